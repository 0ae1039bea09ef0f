import { gunzipSync } from "node:zlib";
import { execa } from "execa";
import { Hono } from "hono";
import { canEditWorkflows, canSeeRepo, canWrite, requireRead } from "./access.ts";
import { authenticateRequest } from "./auth.ts";
import { ApiError, throwApiError } from "./errors.ts";
import { ZERO_SHA } from "./git/store.ts";
import { getProtectedRef, handleRefUpdate } from "./model/refs.ts";
import { listPullRequestsFromRepo } from "./queries/pull-requests.ts";

/** In protocol version 2 the first response lists only git's capabilities, so it is the same for every repository. */
let capabilityAdvertisement: Uint8Array | undefined;

/** Routes for fetch and push over the smart HTTP protocol, served by git subprocesses. */
export function createGitRoutes(github) {
  const routes = new Hono();
  routes.get("/:owner/:name/info/refs", (c) => serveGitRequest(github, c, c.req.query("service")));
  routes.post("/:owner/:name/git-upload-pack", (c) => serveGitRequest(github, c, "git-upload-pack"));
  routes.post("/:owner/:name/git-receive-pack", (c) => serveGitRequest(github, c, "git-receive-pack"));
  routes.onError((error, c) => {
    if (!(error instanceof ApiError)) throw error;
    return c.text(
      error.message,
      error.status as any,
      error.status === 401 ? { "www-authenticate": 'Basic realm="GitHub"' } : {},
    );
  });
  return routes;
}

async function serveGitRequest(github, c, service?: string) {
  const isPush = service === "git-receive-pack";
  if (!isPush && service !== "git-upload-pack") throwApiError(403, "Please upgrade your git client.");
  const actor: any = authenticateRequest(github, c.req.header("authorization"));
  const repo = github.findRepo(`${c.req.param("owner")}/${c.req.param("name").replace(/\.git$/, "")}`);
  if (!actor.user && (isPush || !canSeeRepo(actor, repo))) throwApiError(401, "Authentication required.");
  if (!canSeeRepo(actor, repo)) throwApiError(404, "Repository not found.");
  requireRead(actor, repo, "contents");

  const protocol = c.req.header("git-protocol") ?? "";
  const env = { ...repo.git.env, GIT_PROTOCOL: protocol, ...(isPush && getPushPermissions(actor, repo)) };
  const runService = async (flags: string[], input?: Buffer) => {
    const args = [service.slice(4), "--stateless-rpc", ...flags, repo.git.dir];
    return (
      await execa("git", args, {
        env,
        extendEnv: false,
        input,
        encoding: "buffer",
        reject: false,
        stripFinalNewline: false,
        maxBuffer: 2 ** 30,
      })
    ).stdout;
  };

  if (c.req.method === "GET") {
    const line = `# service=${service}\n`;
    const isVersion2 = !isPush && protocol.includes("version=2");
    const preface = isVersion2 ? "" : `${(line.length + 4).toString(16).padStart(4, "0")}${line}0000`;
    const advertisement = (isVersion2 && capabilityAdvertisement) || (await runService(["--advertise-refs"]));
    if (isVersion2 && advertisement.length > 0) capabilityAdvertisement = advertisement;
    const body = Buffer.concat([Buffer.from(preface), advertisement]);
    return c.body(body, 200, { "content-type": `application/x-${service}-advertisement` });
  }
  const requestBody = Buffer.from(await c.req.arrayBuffer());
  const input = c.req.header("content-encoding") === "gzip" ? gunzipSync(requestBody) : requestBody;
  const output = await runService([], input);
  if (isPush) emitPushEvents(actor, repo, input);
  return c.body(Buffer.from(output), 200, { "content-type": `application/x-${service}-result` });
}

/** Returns the environment variables that the pre-receive hook enforces. */
function getPushPermissions(actor, repo) {
  const permissions = {
    PROTECTED_REF: getProtectedRef(actor, repo) ?? "",
    NO_WORKFLOWS: canEditWorkflows(actor) ? "" : "1",
  };
  if (canWrite(actor, repo, "contents")) return permissions;
  const editable = listPullRequestsFromRepo(repo).filter(
    (pull) => pull.maintainerCanModify && canWrite(actor, pull.repo, "contents"),
  );
  if (editable.length === 0) throwApiError(403, `Permission to ${repo.fullName}.git denied to ${actor.user.login}.`);
  return { ...permissions, ONLY_REFS: editable.map((pull) => `refs/heads/${pull.headRefName}`).join(" ") };
}

function emitPushEvents(actor, repo, request: Buffer) {
  repo.git.reloadRefs();
  // The request starts with a length-prefixed line for each ref: "OLD NEW REF".
  const readPacketLength = (offset: number) => Number.parseInt(request.toString("latin1", offset, offset + 4), 16);
  for (let offset = 0; readPacketLength(offset) > 0; offset += readPacketLength(offset)) {
    const [before, after, ref] = request
      .toString("utf8", offset + 4, offset + readPacketLength(offset))
      .split(/[ \0\n]/);
    if (ref && before !== after && (repo.git.refs.get(ref) ?? ZERO_SHA) === after)
      handleRefUpdate(actor, repo, ref, before, after);
  }
}
