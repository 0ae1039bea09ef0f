import { posix } from "node:path";
import type { GitMirror, GitRemote } from "../git/mirror.ts";
import { listSubmodules } from "../git/submodules.ts";
import { isPrivateRepo, readDefaultBranchFile } from "../github/contents.ts";
import { ignoreNotFound } from "../github/errors.ts";
import { isSameLogin, splitRepoName } from "../github/repo.ts";
import { UserError } from "../lib/user-error.ts";
import type { Submodule } from "../sandbox/workspace/install.ts";
import type { CodingContext } from "./context.ts";
import * as messages from "./messages.ts";

const MAX_SUBMODULE_COUNT = 50;

const submoduleCache = new WeakMap<CodingContext, Promise<Submodule[]>>();

/** Fetches the submodules of the context's base that the App may read, parents first. The others stay empty. */
export function fetchSubmodules(context: CodingContext): Promise<Submodule[]> {
  return submoduleCache.getOrInsertComputed(context, () => fetchRecursively(context));
}

async function fetchRecursively(context: CodingContext): Promise<Submodule[]> {
  const { run, base, services } = context;
  await context.mirror.fetchCommit(base.commit);
  const queue: (Submodule & { repoName?: string })[] = [{ path: ".", commit: base.commit, mirror: context.mirror }];
  for (const parent of queue) {
    for (const link of await listSubmodules(parent.mirror, parent.commit)) {
      const path = posix.join(parent.path, link.path);
      const repoName = resolveRepoName(run.client.url, parent.repoName ?? run.client.repo.fullName, link.url);
      const remote = queue.length <= MAX_SUBMODULE_COUNT && repoName && (await findRemote(context, repoName, link.url));
      const mirror = remote && services.mirrors.getMirror(remote);
      if (mirror && (await tryFetchCommit(mirror, link.commit)))
        queue.push({ path, commit: link.commit, mirror, repoName });
      else await run.reportStatus(messages.formatSubmoduleUnavailable(path));
    }
  }
  return queue.slice(1);
}

/** Returns `owner/name` if `url` is a repository on the GitHub host of `repoUrl`. */
function resolveRepoName(repoUrl: string, parentName: string, url: string): string | undefined {
  const absoluteUrl = url.replace(/^\w+@([\w.-]+):\/?/, "ssh://$1/");
  const resolved = URL.parse(absoluteUrl, new URL(`/${parentName}/`, repoUrl).href);
  if (resolved?.hostname !== new URL(repoUrl).hostname) return undefined;
  return /^\/([\w.-]+\/[\w.-]+?)(?:\.git)?\/?$/.exec(resolved.pathname)?.[1];
}

/**
 * A command's output and the agent's text are posted, so a private repository is available only to a private one of
 * the same owner, whose default branch lists it.
 */
async function findRemote(
  { run: { client }, services }: CodingContext,
  repoName: string,
  url: string,
): Promise<GitRemote | undefined> {
  const response = await ignoreNotFound(client.request("GET /repos/{owner}/{repo}", splitRepoName(repoName)));
  if (response && !response.data.private) {
    return {
      id: Number(response.data.id),
      url: new URL(`../${repoName}.git`, client.url).href,
      getToken: async () => "",
    };
  }
  if (!isSameLogin(splitRepoName(repoName).owner, client.repoParams.owner) || !(await isPrivateRepo(client)))
    return undefined;
  const trustedUrls = (await readDefaultBranchFile(client, ".gitmodules"))?.split(/[\s="]+/);
  if (!trustedUrls?.includes(url)) return undefined;
  try {
    return (await services.github.getClientByName(repoName)).remote;
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}

async function tryFetchCommit(mirror: GitMirror, commit: string): Promise<boolean> {
  try {
    await mirror.fetchCommit(commit);
    return true;
  } catch (error) {
    if (error instanceof UserError) return false;
    throw error;
  }
}
