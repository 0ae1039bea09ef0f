import type { BacklogIndex } from "../index/backlog-index.ts";
import type { IndexEntry } from "../index/entry.ts";

/** A candidate's state at the query's creation time. Later events are excluded, so backtests have no leakage. */
export interface History {
  /** The end of the candidate's `duplicateOf` chain, or the candidate itself. */
  canonical: IndexEntry;
  /** The days since the canonical item was closed, or null if it was open. */
  daysClosed: number | null;
  /** The days since each duplicate of the canonical item was closed. */
  duplicateAgesInDays: number[];
}

export const compareEntriesByAge = (a: IndexEntry, b: IndexEntry): number =>
  a.createdDay - b.createdDay || a.item.number - b.item.number;

export const isCreatedBefore = (a: IndexEntry, b: IndexEntry): boolean => compareEntriesByAge(a, b) < 0;

export const getDaysClosed = (entry: IndexEntry, query: IndexEntry): number | null =>
  entry.closedDay < query.createdDay && isCreatedBefore(entry, query) ? query.createdDay - entry.closedDay : null;

export function getHistory(index: BacklogIndex, candidate: IndexEntry, query: IndexEntry): History {
  const visited: IndexEntry[] = [];
  let canonical = candidate;
  while (canonical.item.duplicateOf && getDaysClosed(canonical, query) !== null) {
    const next = index.find(canonical.item.duplicateOf);
    visited.push(canonical);
    if (!next || !isCreatedBefore(next, query) || visited.includes(next)) break;
    canonical = next;
  }
  return {
    canonical,
    daysClosed: getDaysClosed(canonical, query),
    duplicateAgesInDays: index
      .listDuplicates(canonical.item.number)
      .flatMap((duplicate) => getDaysClosed(duplicate, query) ?? []),
  };
}
