// Heuristics for cases that are too rare among marked duplicates to fit weights on.
import type { IndexEntry } from "../index/entry.ts";
import type { FieldComparator } from "../index/field-comparator.ts";
import { FIELD } from "../index/fields.ts";
import { PAIR_FEATURES } from "./features.ts";

/** Raises a pair's probability to at least `minProbability`, then multiplies its odds by `oddsFactor`. */
export interface Adjustment {
  minProbability: number;
  oddsFactor: number;
}

const AGREEMENT_FEATURE_INDEXES = [
  "title to text: query coverage",
  "text to title: candidate coverage",
  "text to text: cosine",
].map((name) => PAIR_FEATURES.indexOf(name));
/** The minimum agreement at which a pair counts as a near copy. */
const NEAR_COPY_THRESHOLD = 0.68;
/** The minimum probabilities of an exact copy, and of pull requests that close the same issues. */
const EXACT_COPY_PROBABILITY = 0.95;
const SAME_ISSUE_PROBABILITY = 0.4;
/** The odds factor for pull requests that share no file, and its increase when they share all files. */
const FILE_ODDS_FACTORS = { noneShared: 0.2, gain: 3 };

/**
 * Maintainers rarely mark verbatim copies, so the model underestimates them. The minimum probability rises as each
 * item's text covers the other's title and the two texts converge.
 */
function computeCopyProbability(features: number[]): number {
  const agreement = Math.min(...AGREEMENT_FEATURE_INDEXES.map((index) => features[index] ?? 0)) ** 2;
  return EXACT_COPY_PROBABILITY * Math.max(0, (agreement - NEAR_COPY_THRESHOLD) / (1 - NEAR_COPY_THRESHOLD));
}

/** Pull requests that close the same issues compete regardless of wording. Shared files adjust the odds. */
export function computeAdjustment(
  query: IndexEntry,
  candidate: IndexEntry,
  features: number[],
  comparator: FieldComparator,
): Adjustment {
  const issueSimilarity = comparator.computeOverlap(FIELD.closes, candidate, FIELD.closes).cosine;
  const fileSimilarity = comparator.computeOverlap(FIELD.files, candidate, FIELD.files).cosine;
  const hasFileLists = query.getFieldSize(FIELD.files) > 0 && candidate.getFieldSize(FIELD.files) > 0;
  return {
    minProbability: Math.max(computeCopyProbability(features), SAME_ISSUE_PROBABILITY * issueSimilarity),
    oddsFactor: hasFileLists ? FILE_ODDS_FACTORS.noneShared + FILE_ODDS_FACTORS.gain * fileSimilarity : 1,
  };
}
