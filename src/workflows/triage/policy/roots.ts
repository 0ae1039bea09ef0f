import { compareByCreation } from "../../../backlog/item.ts";
import { type Cluster, type ClusterItem, findItem, isSameKind } from "../cluster/cluster.ts";
import { isClosingVerdict, type Judgment } from "../judging/answer.ts";

/**
 * Maps each judged item to its chain of targets, which ends at the canonical item. Chains continue through items that
 * were already closed as duplicates. A cycle is broken at one member, whose path is empty: open items rank first, then
 * those in `preferred`, then the oldest.
 */
export function findPathsToRoots(
  cluster: Cluster,
  judgments: Judgment[],
  preferred: number[],
): Map<number, ClusterItem[]> {
  const targets = new Map(
    judgments.map(({ number, verdict, target }) => [number, isClosingVerdict(verdict) ? target : null]),
  );
  const getTarget = (item: ClusterItem) => findItem(cluster, targets.get(item.number) ?? item.duplicateOf);
  // A chain of issues does not continue into the pull request that fixes one of them.
  const getSuccessor = (item: ClusterItem) => {
    const target = getTarget(item);
    return target && isSameKind(target, item) ? target : undefined;
  };
  const getRootRank = ({ number, state }: ClusterItem) =>
    (state === "OPEN" ? 0 : 2) + (preferred.includes(number) ? 0 : 1);

  function findPath(start: ClusterItem): ClusterItem[] {
    const visited = [start];
    let next = getTarget(start);
    for (; next && !visited.includes(next); next = getSuccessor(next)) visited.push(next);
    const cycle = next ? visited.slice(visited.indexOf(next)) : [];
    const [root] = cycle.sort((a, b) => getRootRank(a) - getRootRank(b) || compareByCreation(a, b));
    return visited.slice(1, root && visited.indexOf(root) + 1);
  }

  return new Map(
    cluster.items.filter(({ number }) => targets.has(number)).map((item) => [item.number, findPath(item)]),
  );
}
