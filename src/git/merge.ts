import type { ChangeSet } from "./change-set.ts";
import { computeChange, importChange } from "./changes.ts";
import type { GitMirror } from "./mirror.ts";
import { splitRecords } from "./run-git.ts";

export interface MergeResult {
  /** The merged tree, in which conflicted text files contain conflict markers. */
  tree: string;
  isClean: boolean;
  conflicts: string[];
  /** The labels after `<<<<<<<` and `>>>>>>>` in the conflict markers. */
  labels: string[];
}

/** Reapplies `change` on `newBase`, or returns the paths that conflict. */
export async function rebaseChange(
  mirror: GitMirror,
  change: ChangeSet,
  newBase: string,
): Promise<{ change: ChangeSet } | { conflicts: string[] }> {
  await importChange(mirror, change);
  await mirror.fetchCommit(newBase);
  const merge = await mergeTrees(mirror, { ancestor: change.base, ours: newBase, theirs: change.tree });
  return merge.isClean ? { change: await computeChange(mirror, newBase, merge.tree) } : { conflicts: merge.conflicts };
}

/** Runs a three-way merge of commits or trees. Without `ancestor`, the files of both sides count as added. */
export async function mergeTrees(
  mirror: GitMirror,
  sides: { ancestor: string | undefined; ours: string; theirs: string },
): Promise<MergeResult> {
  // Git derives the merge base from history, so each side gets a synthetic commit whose only parent is `ancestor`.
  const parents = sides.ancestor ? [await writeSyntheticCommit(mirror, sides.ancestor, [])] : [];
  const labels = await Promise.all(
    [sides.ours, sides.theirs].map((side) => writeSyntheticCommit(mirror, side, parents)),
  );
  const flags = ["--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories"];
  const { stdout, exitCode } = await mirror.runGit(["merge-tree", ...flags, ...labels], {
    allowedExitCodes: [1],
  });
  const [tree = "", ...conflicts] = splitRecords(stdout.toString());
  return { tree, isClean: exitCode === 0, conflicts, labels };
}

async function writeSyntheticCommit(mirror: GitMirror, revision: string, parents: string[]): Promise<string> {
  const identity = "Claw <> 0 +0000";
  return writeCommit(
    mirror,
    await mirror.resolveTree(revision),
    parents,
    `author ${identity}\ncommitter ${identity}\n\n`,
  );
}

/** Writes a commit object. `authorAndMessage` is its raw content from the `author` line on. */
export function writeCommit(
  mirror: GitMirror,
  tree: string,
  parents: string[],
  authorAndMessage: string | Buffer,
): Promise<string> {
  const header = `tree ${tree}\n${parents.map((parent) => `parent ${parent}\n`).join("")}`;
  const input = Buffer.concat([Buffer.from(header), Buffer.from(authorAndMessage)]);
  return mirror.runGitText(["hash-object", "-w", "-t", "commit", "--stdin"], { input });
}
