import type { BacklogItem } from "../item.ts";

/** The duplicate groups that maintainers have marked. For evaluation and fitting only, never for ranking. */
export interface GroundTruth {
  /** Returns the root of the item's duplicate group (union-find). */
  findGroup(number: number): number;
  /** The items that have an earlier item in their group. */
  duplicates: Set<number>;
  /** The members of `duplicates` that were themselves closed as duplicates. */
  queries: Set<number>;
}

/** `items` must be sorted oldest first. */
export function buildGroundTruth(items: readonly BacklogItem[]): GroundTruth {
  const parents = new Map<number, number>();
  const findGroup = (number: number): number => {
    let root = number;
    for (let parent = parents.get(root); parent !== undefined; parent = parents.get(root)) root = parent;
    return root;
  };
  for (const { number, duplicateOf } of items) {
    if (duplicateOf && findGroup(number) !== findGroup(duplicateOf))
      parents.set(findGroup(number), findGroup(duplicateOf));
  }

  const [seenGroups, duplicates, queries] = [new Set<number>(), new Set<number>(), new Set<number>()];
  for (const { number, duplicateOf } of items) {
    if (seenGroups.has(findGroup(number))) {
      duplicates.add(number);
      if (duplicateOf) queries.add(number);
    }
    seenGroups.add(findGroup(number));
  }
  return { findGroup, duplicates, queries };
}
