import type { DistinctPair } from "../item.ts";
import type { BacklogIndex } from "./index/backlog-index.ts";
import { findSimilarItems } from "./ranker.ts";

export interface Candidate {
  number: number;
  score: number;
}

/**
 * Returns the `limit` best items to compare with `number`, however low their scores: of its kind, earlier or later,
 * open or closed. Returns none if `number` is not indexed.
 */
export function findCandidates(
  index: BacklogIndex,
  number: number,
  limit: number,
  distinct: readonly DistinctPair[],
): Candidate[] {
  const query = index.find(number);
  if (!query) return [];
  return findSimilarItems(index, number, { limit: Number.POSITIVE_INFINITY, distinct })
    .filter(({ kind }) => kind === query.item.kind)
    .slice(0, limit)
    .map(({ number, score }) => ({ number, score }));
}
