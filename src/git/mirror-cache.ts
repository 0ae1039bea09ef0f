import { randomUUID } from "node:crypto";
import { mkdir, readdir, rename, rm, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { ignoreErrorCodes } from "../lib/file-errors.ts";
import { DAY_MS } from "../lib/time.ts";
import { GitMirror, type GitRemote } from "./mirror.ts";
import { runGit } from "./run-git.ts";

const MAX_IDLE_MS = 14 * DAY_MS;

/** A directory with one git mirror per repository. Processes may share it, and any mirror may be deleted. */
export class GitMirrorCache {
  readonly #directory: string;

  constructor(directory: string) {
    this.#directory = resolve(directory);
  }

  getMirror(remote: GitRemote): GitMirror {
    return new GitMirror(this.#getMirrorPath(remote.id), remote);
  }

  remove(repositoryId: number): Promise<void> {
    return deleteMirror(this.#getMirrorPath(repositoryId));
  }

  /** Evicts mirrors idle for `MAX_IDLE_MS`, deletes temporary files of killed processes and merges small packs. */
  async prune(): Promise<void> {
    await mkdir(this.#directory, { recursive: true });
    for (const name of await readdir(this.#directory)) {
      const path = join(this.#directory, name);
      if (name.endsWith(".tmp")) await removeIfAbandoned(path);
      if (!name.endsWith(".git")) continue;
      if ((await getIdleMs(path)) > MAX_IDLE_MS) await deleteMirror(path);
      else await compactPacks(path);
    }
  }

  #getMirrorPath(repositoryId: number): string {
    return join(this.#directory, `${repositoryId}.git`);
  }
}

/** Renames first, so that no process sees a partly deleted mirror. */
async function deleteMirror(path: string): Promise<void> {
  const deletedPath = `${path}.${randomUUID()}.tmp`;
  await rename(path, deletedPath).catch(ignoreErrorCodes("ENOENT"));
  await rm(deletedPath, { recursive: true, force: true, maxRetries: 3 });
}

async function compactPacks(path: string): Promise<void> {
  const packDirectory = join(path, "objects", "pack");
  for (const name of await readdir(packDirectory)) {
    if (/^\.?tmp|\.keep$/.test(name)) await removeIfAbandoned(join(packDirectory, name));
  }
  // A geometric repack drops no object, so it is safe with concurrent readers.
  await runGit(path, ["repack", "-dqn", "--geometric=2", "--no-write-bitmap-index"]);
}

async function removeIfAbandoned(path: string): Promise<void> {
  if ((await getIdleMs(path)) > DAY_MS) await rm(path, { recursive: true, force: true });
}

async function getIdleMs(path: string): Promise<number> {
  const stats = await stat(path).catch(ignoreErrorCodes("ENOENT"));
  return stats ? Date.now() - stats.mtimeMs : Number.POSITIVE_INFINITY;
}
