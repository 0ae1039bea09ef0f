import { rm } from "node:fs/promises";
import type { ChangeSet } from "./change-set.ts";
import { listChangeEntries } from "./changes.ts";
import type { GitMirror } from "./mirror.ts";

const LFS_POINTER = /^version https:\/\/git-lfs\.github\.com\/spec\/v1\n/;

/** Lists the files that `change` stores as plain blobs although .gitattributes assigns them to Git LFS. */
export async function listRawLfsFiles(mirror: GitMirror, change: ChangeSet): Promise<string[]> {
  const entries = (await listChangeEntries(mirror, change)).filter(({ sha, mode }) => sha && mode.startsWith("100"));
  if (!(await mirror.listFiles(change.tree)).some((path) => path.endsWith(".gitattributes"))) return [];

  const env = { GIT_INDEX_FILE: mirror.createTemporaryPath() };
  let attributes: string;
  try {
    await mirror.runGit(["read-tree", change.tree], { env });
    const input = entries.map(({ path }) => `${path}\0`).join("");
    attributes = await mirror.runGitText(["check-attr", "--cached", "-z", "--stdin", "filter"], { env, input });
  } finally {
    await rm(env.GIT_INDEX_FILE, { force: true });
  }

  const isRaw = async (revision: string, path: string) => {
    const bytes = await mirror.readFile(revision, path);
    return !!bytes?.length && !LFS_POINTER.test(bytes.toString("latin1", 0, 100));
  };
  const rawPaths = [];
  for (const [, path = "", filter] of attributes.matchAll(/([^\0]+)\0filter\0([^\0]*)\0/g)) {
    // A file that the base has as a plain blob is not in Git LFS either.
    if (filter === "lfs" && (await isRaw(change.tree, path)) && !(await isRaw(change.base, path))) rawPaths.push(path);
  }
  return rawPaths;
}
