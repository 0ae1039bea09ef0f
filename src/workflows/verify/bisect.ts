// Bisection over a commit graph. It has no side effects except the calls of `probeCommit`.
import type { ReproductionResult } from "../../coding/reproduction.ts";

export type CommitStatus = ReproductionResult["status"];

/** After this many inconclusive commits in one search, the remaining range is the result. */
export const MAX_SKIP_COUNT = 24;

export interface Commit {
  sha: string;
  parents: string[];
}

export interface BisectionDependencies {
  /** Called at most once for each commit. */
  probeCommit(sha: string): Promise<CommitStatus>;
  /** Lists `newCommit` and its first-parent ancestors, oldest first, excluding `oldCommit` and its ancestors. */
  listFirstParents(oldCommit: string, newCommit: string): Promise<Commit[]>;
}

export interface CommitRange {
  oldCommit: string;
  newCommit: string;
}

/** The narrowest range found whose ends differ in status. */
export interface Boundary extends CommitRange {
  /** The count of commits that may have changed the status. If it is 1, `newCommit` did. */
  candidateCount: number;
}

type Side = "old" | "new" | "unknown";

/**
 * Returns the middle of the largest unprobed interval between `low` and `high`. Intervals at either end come first,
 * because inconclusive commits are usually consecutive.
 */
function selectIndex(low: number, high: number, skipped: number[]): number | undefined {
  const limits = [low, ...skipped.filter((index) => index > low && index < high).sort((a, b) => a - b), high];
  const [interval] = limits
    .slice(1)
    .map((end, index) => ({ start: limits[index] ?? low, end }))
    .map(({ start, end }) => ({ start, length: end - start, isAtEnd: start === low || end === high }))
    .filter(({ length }) => length > 1)
    .sort((a, b) => Number(b.isAtEnd) - Number(a.isAtEnd) || b.length - a.length);
  return interval && interval.start + Math.floor(interval.length / 2);
}

/** Returns the indexes of the last old and the first new commit. Index -1 counts as old, and the last index as new. */
async function searchCommits(commits: Commit[], getSide: (sha: string) => Promise<Side>) {
  let low = -1;
  let high = commits.length - 1;
  const skipped: number[] = [];
  while (skipped.length < MAX_SKIP_COUNT) {
    const index = selectIndex(low, high, skipped);
    const commit = index === undefined ? undefined : commits[index];
    if (index === undefined || !commit) break;
    const side = await getSide(commit.sha);
    if (side === "old") low = index;
    else if (side === "new") high = index;
    else skipped.push(index);
  }
  return { low, high };
}

/**
 * Finds the commit in `range` at which the status changes from `oldStatus` to its opposite. It follows first parents,
 * and enters a merged branch only if its merge made the change: a branch that forked before the bug existed also
 * passes, and would mislead a search of the whole graph. Returns undefined if no ancestor of `range.newCommit` is
 * found with `oldStatus`, which can happen only if `range.oldCommit` is on another branch.
 */
export function bisectCommits(
  { probeCommit, listFirstParents }: BisectionDependencies,
  range: CommitRange,
  oldStatus: "failing" | "passing",
): Promise<Boundary | undefined> {
  const sides = new Map<string, Promise<Side>>([
    [range.oldCommit, Promise.resolve("old")],
    [range.newCommit, Promise.resolve("new")],
  ]);
  const getSide = (sha: string) =>
    sides.getOrInsertComputed(sha, async () => {
      const status = await probeCommit(sha);
      if (status === "inconclusive") return "unknown";
      return status === oldStatus ? "old" : "new";
    });

  /** The last of `commits` has the new status. */
  async function findBoundary(commits: Commit[]): Promise<Boundary | undefined> {
    const { low, high } = await searchCommits(commits, getSide);
    const oldCommit = commits[low]?.sha ?? commits[0]?.parents[0];
    const commit = commits[high];
    if (!oldCommit || !commit || (await getSide(oldCommit)) !== "old") return undefined;
    const boundary = { oldCommit, newCommit: commit.sha, candidateCount: high - low };
    if (boundary.candidateCount > 1) return boundary;

    for (const mergedParent of commit.parents.slice(1)) {
      if ((await getSide(mergedParent)) !== "new") continue;
      const branchBoundary = await findBoundary(await listFirstParents(oldCommit, mergedParent));
      if (branchBoundary?.candidateCount === 1) return branchBoundary;
    }
    return boundary;
  }

  return listFirstParents(range.oldCommit, range.newCommit).then(findBoundary);
}
