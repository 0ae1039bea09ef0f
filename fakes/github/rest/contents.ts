import { posix } from "node:path";
import { requireFound, requireString, throwApiError } from "../errors.ts";
import { commitFiles } from "../git/commits.ts";
import { serializeGitCommit } from "../json/git.ts";
import { getWebUrl } from "../json/repos.ts";
import { updateRef } from "../model/refs.ts";
import { resolveCommit } from "../queries/refs.ts";
import { createRawResponse, encodeBase64Lines } from "./git-data.ts";
import { ApiResponse, defineRepoRoute } from "./route.ts";

const MAX_INLINE_BYTES = 1024 * 1024;

function serializeEntry(repo, path: string, { sha, type, size = 0 }) {
  return {
    type: type === "tree" ? "dir" : "file",
    name: posix.basename(path),
    path,
    sha,
    size,
    html_url: getWebUrl(repo, `/blob/HEAD/${path}`),
  };
}

function getContents({ repo, query, accept }, path: string) {
  const commit =
    resolveCommit(repo, query.ref ?? "HEAD") ?? throwApiError(404, `No commit found for the ref ${query.ref}`);
  const { sha, type, data } = requireFound<any>(repo.git.readObject(`${commit}:${path}`));
  if (type === "tree")
    return repo.git.listTree(sha).map((entry) => serializeEntry(repo, posix.join(path, entry.path), entry));
  if (accept.includes("raw")) return createRawResponse(data);
  const content =
    data.length > MAX_INLINE_BYTES
      ? { encoding: "none", content: "" }
      : { encoding: "base64", content: encodeBase64Lines(data) };
  return { ...serializeEntry(repo, path, { sha, type, size: data.length }), ...content };
}

/** Commits `content` at `params.path`, or deletes the file if `content` is null. */
function commitFile({ actor, repo, params: { path }, body }, content: Buffer | null) {
  const { branch = repo.defaultBranch, author, committer } = body;
  const ref = `refs/heads/${branch}`;
  const parent = repo.git.refs.get(ref);
  if (!parent && repo.git.refs.size > 0) throwApiError(404, `Branch ${branch} not found`);
  const existing = parent && repo.git.readObject(`${parent}:${path}`);
  requireFound(existing || content);
  if (existing && requireString(body.sha, "sha") !== existing.sha)
    throwApiError(409, `${path} does not match ${body.sha}`);
  const sha = commitFiles(
    actor,
    repo,
    parent,
    { [path]: content },
    { message: requireString(body.message, "message"), author, committer },
  );
  updateRef(actor, repo, ref, sha);
  const file =
    content && serializeEntry(repo, path, { ...repo.git.readObject(`${sha}:${path}`), size: content.length });
  return new ApiResponse(existing ? 200 : 201, { content: file, commit: serializeGitCommit(repo, sha) });
}

export const contentRoutes = [
  defineRepoRoute("GET /contents", "contents", (request) => getContents(request, "")),
  defineRepoRoute("GET /contents/{path+}", "contents", (request) => getContents(request, request.params.path)),
  defineRepoRoute("GET /readme", "contents", (request) => getContents(request, "README.md")),
  defineRepoRoute("PUT /contents/{path+}", "contents", (request) =>
    commitFile(request, Buffer.from(requireString(request.body.content, "content"), "base64")),
  ),
  defineRepoRoute("DELETE /contents/{path+}", "contents", (request) => commitFile(request, null)),
];
