import type { BacklogItem } from "../../../backlog/item.ts";
import type { Candidate } from "../../../backlog/search/candidates.ts";
import { type Cluster, type ClusterItem, findItem, type PullRequestFacts, type Release } from "../cluster/cluster.ts";
import type { Commit } from "../judging/changes.ts";

/** Everything that screening, judging and the close policy read. A repository or a saved backlog provides it. */
export interface TriageSource {
  repoName: string;
  /** Returns every item as the search indexes it, oldest first. */
  listItems(): Promise<BacklogItem[]>;
  /** Returns the candidates of each of `numbers`, in the same order. */
  findCandidates(numbers: number[], limit: number): Promise<Candidate[][]>;
  searchItems(text: string, limit: number): Promise<number[]>;
  /** Returns the current state of the items among `numbers` that exist, oldest first. */
  readItems(numbers: number[]): Promise<ClusterItem[]>;
  readDiff(number: number, pull: PullRequestFacts): Promise<string | undefined>;
  readCommit(sha: string): Promise<Commit | undefined>;
  readPolicyFacts(): Promise<Pick<Cluster, "maintainers" | "distinct">>;
  /** Returns the version tags, newest first. */
  listReleases(): Promise<Release[]>;
  /** Returns the first tag that contains `commit`, which was merged at `mergedAt`. */
  findRelease(commit: string, mergedAt: string): Promise<string | undefined>;
}

/** Adds the version tags to `cluster`, and to each fixed issue among `numbers` the release that contains its fix. */
export async function addReleaseFacts(source: TriageSource, cluster: Cluster, numbers: number[]): Promise<Cluster> {
  if (!cluster.items.some(({ state, pull }) => state === "CLOSED" && !pull)) return cluster;
  const items: ClusterItem[] = [];
  for (const item of cluster.items) {
    const { fix, closedAt, number } = item;
    const release = fix && closedAt && numbers.includes(number) && (await source.findRelease(fix.commit, closedAt));
    items.push(fix && release ? { ...item, fix: { ...fix, release } } : item);
  }
  return { ...cluster, items, releases: await source.listReleases() };
}

/** Refetches the pull requests among `numbers` whose mergeability GitHub had not yet computed. */
export async function refreshConflictStatus(
  source: TriageSource,
  cluster: Cluster,
  numbers: number[],
): Promise<Cluster> {
  const unchecked = numbers.filter((number) => {
    const item = findItem(cluster, number);
    return item?.state === "OPEN" && item.pull && item.pull.hasConflicts === undefined;
  });
  const refetched = { items: await source.readItems(unchecked) };
  const items = cluster.items.map((item) => {
    const hasConflicts = findItem(refetched, item.number)?.pull?.hasConflicts;
    return item.pull && hasConflicts ? { ...item, pull: { ...item.pull, hasConflicts } } : item;
  });
  return { ...cluster, items };
}
