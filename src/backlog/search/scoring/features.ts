// Feature extraction. Each list of feature names is in the order of the corresponding function's result.
import type { IndexEntry } from "../index/entry.ts";
import type { FieldComparator } from "../index/field-comparator.ts";
import { FIELD } from "../index/fields.ts";
import type { History } from "./history.ts";

/** Pairs of a query field and the candidate field that it is compared with. */
const COMPARED_FIELD_NAMES = [
  ["title", "text"],
  ["text", "title"],
  ["text", "text"],
  ["lead", "lead"],
  ["bigrams", "bigrams"],
  ["characterNgrams", "characterNgrams"],
  ["errors", "errors"],
] as const;
const COMPARED_FIELDS = COMPARED_FIELD_NAMES.map(([queryField, candidateField]) => ({
  queryField: FIELD[queryField],
  candidateField: FIELD[candidateField],
}));
const OVERLAP_METRICS = [
  "cosine",
  "unweighted",
  "query coverage",
  "candidate coverage",
  "max shared weight",
  "max unshared weight",
];
const SIZED_FIELD_NAMES = ["title", "text", "errors"] as const;
const SIZED_FIELDS = SIZED_FIELD_NAMES.map((name) => FIELD[name]);

/** The assumed time between two items when either has no creation date. */
const DEFAULT_GAP_DAYS = 60;

export const getDaysBetween = (a: IndexEntry, b: IndexEntry): number =>
  a.createdDay && b.createdDay ? Math.abs(a.createdDay - b.createdDay) : DEFAULT_GAP_DAYS;

export const SIZE_FEATURES = SIZED_FIELD_NAMES.map((field) => `size of ${field}`);

export const computeSizeFeatures = (entry: IndexEntry): number[] =>
  SIZED_FIELDS.map((field) => Math.log(1 + entry.getFieldSize(field)));

export const PAIR_FEATURES = [
  ...COMPARED_FIELD_NAMES.flatMap(([queryField, candidateField]) =>
    OVERLAP_METRICS.map((metric) => `${queryField} to ${candidateField}: ${metric}`),
  ),
  ...SIZE_FEATURES,
  "days apart",
  "same hour",
];

/** Computes the features that depend only on the text and creation dates of the two items. */
export function computePairFeatures(query: IndexEntry, candidate: IndexEntry, comparator: FieldComparator): number[] {
  const features: number[] = [];
  for (const { queryField, candidateField } of COMPARED_FIELDS) {
    const { cosine, unweighted, queryCoverage, candidateCoverage, maxSharedWeight, maxUnsharedWeight } =
      comparator.computeOverlap(queryField, candidate, candidateField);
    features.push(Math.sqrt(cosine), Math.sqrt(unweighted), Math.sqrt(queryCoverage), Math.sqrt(candidateCoverage));
    features.push(maxSharedWeight, maxUnsharedWeight);
  }
  const days = getDaysBetween(query, candidate);
  // Similar items created within an hour are usually one author's series of tasks, not duplicates.
  features.push(...computeSizeFeatures(candidate), Math.log(1 + days), 1 / (1 + 24 * days));
  return features;
}

export const HISTORY_FEATURES = ["open", "days closed", "is a duplicate", "duplicate count", "duplicate recency"];

export function computeHistoryFeatures(
  candidate: IndexEntry,
  { canonical, daysClosed, duplicateAgesInDays }: History,
): number[] {
  return [
    Number(daysClosed === null),
    Math.log(1 + (daysClosed ?? 0)),
    Number(canonical !== candidate),
    Math.log(1 + duplicateAgesInDays.length),
    1 / Math.log(3 + Math.min(...duplicateAgesInDays)),
  ];
}
