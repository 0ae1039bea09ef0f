import { isUtf8 } from "node:buffer";
import { rm } from "node:fs/promises";
import { UserError } from "../lib/user-error.ts";
import { MAX_CHANGE_BYTES, MAX_CHANGE_FILES, shaSchema } from "./change-set.ts";
import * as messages from "./messages.ts";
import type { GitMirror } from "./mirror.ts";
import { splitRecords } from "./run-git.ts";

export const SUBMODULE_MODE = "160000";
const NULL_SHA = "0".repeat(40);
const RAW_ENTRY = /:(\d+) (\d+) \w+ (\w+) \w\0([^\0]*)\0/g;

/** One changed path, in the shape that GitHub's Git Data API takes. */
export interface TreeEntry {
  path: string;
  /** For a deletion, the mode that the path had. */
  mode: string;
  type: "blob" | "commit";
  /** `null` deletes the path. */
  sha: string | null;
}

/** Lists the entries that turn `from` into `to`, deletions first. Throws if they exceed the limits of a change. */
export async function listChangedEntries(mirror: GitMirror, from: string, to: string): Promise<TreeEntry[]> {
  await mirror.checkTreeSizes(from, to);
  const { stdout } = await mirror.runGit(["diff-tree", "-r", "-z", "--no-renames", from, to]);
  if (!isUtf8(stdout)) throw new UserError(messages.NON_UTF8_PATH);

  const entries = [...stdout.toString().matchAll(RAW_ENTRY)].map(
    ([, oldMode = "", newMode = "", sha = "", path = ""]): TreeEntry => {
      const mode = sha === NULL_SHA ? oldMode : newMode;
      return { path, mode, type: mode === SUBMODULE_MODE ? "commit" : "blob", sha: sha === NULL_SHA ? null : sha };
    },
  );
  if (entries.length > MAX_CHANGE_FILES) throw new UserError(messages.TOO_MANY_FILES);
  if ((await sumBlobBytes(mirror, entries)) > MAX_CHANGE_BYTES) throw new UserError(messages.TOO_MANY_BYTES);
  return entries.sort((a, b) => Number(a.sha !== null) - Number(b.sha !== null));
}

async function sumBlobBytes(mirror: GitMirror, entries: TreeEntry[]): Promise<number> {
  const input = entries.map(({ type, sha }) => (type === "blob" && sha ? `${sha}\n` : "")).join("");
  const sizes = await mirror.runGitText(["cat-file", "--batch-check=%(objectsize)"], { input });
  return splitRecords(sizes, "\n").reduce((total, size) => total + Number(size), 0);
}

/** Applies `entries` to the tree of `base`. Git skips any path that would be unsafe to check out. */
export async function buildTree(mirror: GitMirror, base: string, entries: TreeEntry[]): Promise<string> {
  const env = { GIT_INDEX_FILE: mirror.createTemporaryPath() };
  const input = entries.map(({ path, mode, sha }) => `${sha ? mode : 0} ${sha ?? NULL_SHA}\t${path}\0`).join("");
  try {
    await mirror.runGit(["read-tree", shaSchema.parse(base)], { env });
    await mirror.runGit(["update-index", "-z", "--index-info"], { env, input });
    return await mirror.runGitText(["write-tree"], { env });
  } finally {
    await rm(env.GIT_INDEX_FILE, { force: true });
  }
}

export const writeBlob = (mirror: GitMirror, text: string): Promise<string> =>
  mirror.runGitText(["hash-object", "-w", "--stdin"], { input: text });
