import type { BacklogItem } from "../../src/backlog/item.ts";
import { buildGroundTruth } from "../../src/backlog/search/ground-truth.ts";
import { BacklogIndex } from "../../src/backlog/search/index/backlog-index.ts";
import type { IndexEntry } from "../../src/backlog/search/index/entry.ts";
import { collectFilingEvidence, type FilingEvidence } from "../../src/backlog/search/ranker.ts";

/** A training example: an item at its creation time, with its candidates and their ground truth. */
export interface Example {
  query: IndexEntry;
  evidence: FilingEvidence[];
  isCorrect(number: number): boolean;
  /** Whether the item's duplicate group has an earlier member. */
  isDuplicate: boolean;
  /** Whether the item was also closed as a duplicate. */
  isQuery: boolean;
}

/** Builds an example for each duplicate in `items`, and for a similar number of issues with no known duplicate. */
export function buildExamples(items: BacklogItem[]): Example[] {
  const { findGroup, duplicates, queries } = buildGroundTruth(items);
  const stride = Math.ceil(items.filter((item) => item.kind === "issue").length / duplicates.size);
  const index = new BacklogIndex();
  const examples: Example[] = [];
  let issueCount = 0;
  for (const item of items) {
    const query = index.upsert(item);
    const isDuplicate = duplicates.has(item.number);
    if (!isDuplicate && (item.kind !== "issue" || ++issueCount % stride > 0)) continue;
    examples.push({
      query,
      evidence: collectFilingEvidence(index, query),
      isCorrect: (number) => findGroup(number) === findGroup(item.number),
      isDuplicate,
      isQuery: queries.has(item.number),
    });
  }
  return examples;
}
