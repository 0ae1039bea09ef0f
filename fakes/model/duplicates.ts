import { createHash } from "node:crypto";
import type { BacklogItem } from "../../src/backlog/item.ts";
import { buildGroundTruth } from "../../src/backlog/search/ground-truth.ts";

interface ShownItem {
  number: number;
  title: string;
}

/** Decides which of the items in a request are duplicates. */
export interface DuplicateOracle {
  areDuplicates(a: ShownItem, b: ShownItem): boolean;
  /** Whether the screen matches a pair that is not a duplicate. */
  isFalseMatch(a: ShownItem, b: ShownItem): boolean;
  reason: string;
}

export const EQUAL_TITLE_ORACLE: DuplicateOracle = {
  areDuplicates: (a, b) => a.title.trim() === b.title.trim(),
  isFalseMatch: () => false,
  reason: "The titles are equal.",
};

/** A perfect judge: exactly the items that `duplicateOf` connects are duplicates. Its screen can be made to err. */
export function createBacklogOracle(items: BacklogItem[], falseMatchRate = 0): DuplicateOracle {
  const { findGroup } = buildGroundTruth(items);
  const hashPair = (a: ShownItem, b: ShownItem) => createHash("md5").update(`${a.number}/${b.number}`).digest();
  return {
    areDuplicates: (a, b) => findGroup(a.number) === findGroup(b.number),
    isFalseMatch: (a, b) => falseMatchRate > 0 && hashPair(a, b).readUInt32BE() < falseMatchRate * 2 ** 32,
    reason: "The backlog file marks the two as duplicates.",
  };
}
