import { canEditWorkflows, throwAppForbidden } from "../access.ts";
import { requireFound, requireOneOf, requireString, throwApiError } from "../errors.ts";
import { formatIdentity, getGitIdentity, readCommit, readTag, writeCommit } from "../git/commits.ts";
import { serializeGitCommit, serializeRef, serializeTree } from "../json/git.ts";
import { getApiUrl } from "../json/repos.ts";
import { updateRef } from "../model/refs.ts";
import { resolveCommit } from "../queries/refs.ts";
import { ApiResponse, defineRepoRoute } from "./route.ts";

// GitHub documents no limit. Its users report timeouts above these sizes.
const MAX_TREE_ENTRIES = 200;
const MAX_TREE_REQUEST_LENGTH = 2_500_000;

const TYPES_BY_MODE = { "100644": "blob", "100755": "blob", "120000": "blob", "160000": "commit", "040000": "tree" };

export const encodeBase64Lines = (data: Buffer) => data.toString("base64").replace(/.{1,60}/g, "$&\n");
export const createRawResponse = (data: Buffer) =>
  new ApiResponse(200, data, { "content-type": "application/vnd.github.raw; charset=utf-8" });

const defineGitRoute = (pattern: string, handle: (request: any) => unknown) =>
  defineRepoRoute(pattern.replace(" ", " /git"), "contents", handle);
const hasObjectType = (repo, sha: string, type: string) =>
  sha?.length === 40 && repo.git.readObject(sha)?.type === type;

function requireFullSha(sha: unknown) {
  return requireString(sha, "sha").length === 40
    ? (sha as string)
    : throwApiError(422, "Invalid request.\n\nAt least 40 characters are required.");
}

function resolveTree(repo, name: string) {
  if (hasObjectType(repo, name, "tree")) return name;
  const commit = resolveCommit(repo, name);
  return commit && readCommit(repo.git, commit).tree;
}

/** Validates one entry of a new tree, and converts it to file edits. */
function parseTreeEntry(actor, repo, existing: Set<string>, { path, mode, type, sha, content }) {
  if (
    requireString(path, "path")
      .split("/")
      .some((part) => /^(|\.|\.\.|\.git)$/i.test(part))
  ) {
    throwApiError(422, "tree.path contains a malformed path component");
  }
  if (path.startsWith(".github/workflows/") && !canEditWorkflows(actor)) throwAppForbidden();
  const expected = TYPES_BY_MODE[mode] ?? throwApiError(422, "Must supply a valid tree.mode");
  if (type && type !== expected) throwApiError(422, "tree.type does not match tree.mode");
  if ((sha === undefined) === (content === undefined))
    throwApiError(422, "Must supply either tree.sha or tree.content.");
  if (content !== undefined) return [{ path, mode, sha: repo.git.writeObject("blob", content) }];
  if (sha === null && !existing.has(path)) throwApiError(422, "GitRPC::BadObjectState");
  if (sha !== null && expected !== "commit" && !hasObjectType(repo, sha, expected))
    throwApiError(422, `tree.sha ${sha} is not a valid ${expected}`);
  if (expected !== "tree") return [{ path, mode, sha }];
  const removals = [...existing]
    .filter((oldPath) => oldPath.startsWith(`${path}/`))
    .map((oldPath) => ({ path: oldPath }));
  const files = sha ? repo.git.listTree(sha, true).filter((entry) => entry.type !== "tree") : [];
  return [...removals, ...files.map((file) => ({ ...file, path: `${path}/${file.path}` }))];
}

function requireRef({ repo, params }) {
  return repo.git.refs.has(`refs/${params.ref}`)
    ? `refs/${params.ref}`
    : throwApiError(422, "Reference does not exist");
}

const listMatchingRefs = (repo, prefix = "") =>
  [...repo.git.refs.keys()]
    .filter((ref) => ref.startsWith(`refs/${prefix}`))
    .sort()
    .map((ref) => serializeRef(repo, ref));

export const gitDataRoutes = [
  defineGitRoute("POST /blobs", ({ github, actor, repo, body: { content, encoding = "utf-8" } }) => {
    const sha = repo.git.writeObject(
      "blob",
      Buffer.from(requireString(content, "content"), requireOneOf(encoding, ["utf-8", "base64"], "encoding")),
    );
    github.logWrite(actor, "git.blob", repo, { sha });
    return { sha, url: getApiUrl(repo, `/git/blobs/${sha}`) };
  }),

  defineGitRoute("GET /blobs/{sha}", ({ repo, params: { sha }, accept }) => {
    const { data } = requireFound(hasObjectType(repo, sha, "blob") && repo.git.readObject(sha));
    return accept.includes("raw")
      ? createRawResponse(data)
      : { sha, size: data.length, encoding: "base64", content: encodeBase64Lines(data) };
  }),

  defineGitRoute("POST /trees", ({ github, actor, repo, body }) => {
    if (!body.tree?.length) throwApiError(422, "Invalid tree info");
    if (body.tree.length > MAX_TREE_ENTRIES || JSON.stringify(body.tree).length > MAX_TREE_REQUEST_LENGTH)
      throwApiError(422, "The request timed out, probably because it is too large. Build the tree incrementally.");
    const base =
      body.base_tree && (resolveTree(repo, body.base_tree) ?? throwApiError(422, "base_tree is not a valid tree oid"));
    const needsPaths = base && body.tree.some(({ sha, mode }) => sha === null || mode === "040000");
    const existing = new Set<string>(needsPaths ? repo.git.listTree(base, true).map(({ path }) => path) : []);
    const sha = repo.git.editTree(
      base,
      body.tree.flatMap((entry) => parseTreeEntry(actor, repo, existing, entry)),
    );
    github.logWrite(actor, "git.tree", repo, { sha });
    return serializeTree(repo, sha);
  }),

  defineGitRoute("GET /trees/{name+}", ({ repo, params, query }) =>
    serializeTree(repo, requireFound(resolveTree(repo, params.name)), "recursive" in query),
  ),

  defineGitRoute("POST /commits", ({ github, actor, repo, body }) => {
    const { tree, parents = [] } = body;
    requireString(body.message, "message");
    if (!hasObjectType(repo, tree, "tree")) throwApiError(422, "Tree SHA does not exist");
    if (!parents.every((parent) => hasObjectType(repo, parent, "commit")))
      throwApiError(422, "Parent SHA does not exist or is not a commit object");
    const sha = writeCommit(actor, repo, { ...body, parents });
    github.logWrite(actor, "git.commit", repo, { sha });
    return serializeGitCommit(repo, sha);
  }),

  defineGitRoute("GET /commits/{sha}", ({ repo, params: { sha } }) =>
    serializeGitCommit(repo, requireFound(hasObjectType(repo, sha, "commit") && sha)),
  ),

  defineGitRoute(
    "POST /tags",
    ({ github, actor, repo, body: { tag, message, object, type, tagger = getGitIdentity(actor.user) } }) => {
      if (!hasObjectType(repo, object, requireString(type, "type"))) throwApiError(422, "Object does not exist");
      const head = `object ${object}\ntype ${type}\ntag ${requireString(tag, "tag")}\ntagger ${formatIdentity(github, tagger)}`;
      const sha = repo.git.writeObject("tag", `${head}\n\n${requireString(message, "message")}\n`);
      github.logWrite(actor, "git.tag", repo, { sha });
      return readTag(repo.git, sha);
    },
  ),

  defineGitRoute("GET /tags/{sha}", ({ repo, params: { sha } }) =>
    readTag(repo.git, requireFound(hasObjectType(repo, sha, "tag") && sha)),
  ),

  defineGitRoute("GET /ref/{ref+}", ({ repo, params }) =>
    serializeRef(repo, requireFound(repo.git.refs.has(`refs/${params.ref}`) && `refs/${params.ref}`)),
  ),
  defineGitRoute("GET /matching-refs(?:/{ref+})?", ({ repo, params }) => listMatchingRefs(repo, params.ref)),

  defineGitRoute("GET /refs(?:/{ref+})?", ({ repo, params }) => {
    const refs = listMatchingRefs(repo, params.ref);
    return refs.find(({ ref }) => ref === `refs/${params.ref}`) ?? requireFound(refs.length > 0 && refs);
  }),

  defineGitRoute("POST /refs", ({ actor, repo, body: { ref, sha } }) => {
    if (!/^refs\/[^/]+\/./.test(requireString(ref, "ref")))
      throwApiError(422, "Reference name must start with 'refs/' and have at least two slashes.");
    if (repo.git.refs.has(ref)) throwApiError(422, "Reference already exists");
    updateRef(actor, repo, ref, requireFullSha(sha));
    return serializeRef(repo, ref);
  }),

  defineGitRoute("PATCH /refs/{ref+}", (request) => {
    const ref = requireRef(request);
    updateRef(request.actor, request.repo, ref, requireFullSha(request.body.sha), request.body.force);
    return serializeRef(request.repo, ref);
  }),

  defineGitRoute("DELETE /refs/{ref+}", (request) => updateRef(request.actor, request.repo, requireRef(request), null)),
];
