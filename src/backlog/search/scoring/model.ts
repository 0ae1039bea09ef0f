import type { IndexEntry } from "../index/entry.ts";
import { computeSizeFeatures, HISTORY_FEATURES, PAIR_FEATURES, SIZE_FEATURES } from "./features.ts";
import fittedWeights from "./weights.json" with { type: "json" };

/** Two linear stages: `ranking` scores a query's candidates, and `calibration` converts a score to log odds. */
export interface RankingModel {
  ranking: number[];
  calibration: number[];
}

export const FILING_FEATURES = [...PAIR_FEATURES, ...HISTORY_FEATURES, "retrieval rank"];

/** These features predict whether a query is a duplicate at all, so calibration uses them as well. */
const REUSED_FEATURES = ["same hour", "bigrams to bigrams: max shared weight", "text to title: max unshared weight"];
const REUSED_FEATURE_INDEXES = REUSED_FEATURES.map((name) => PAIR_FEATURES.indexOf(name));

export const CALIBRATION_FEATURES = [
  "constant",
  "score",
  "log softmax",
  ...SIZE_FEATURES.map((name) => `query's ${name}`),
  ...REUSED_FEATURES,
];

export interface CandidateScore {
  score: number;
  /** The log-softmax of `score` over all of the query's candidates, or 0 for a candidate scored in isolation. */
  logSoftmax: number;
}

export function computeCalibrationFeatures(
  query: IndexEntry,
  features: number[],
  { score, logSoftmax }: CandidateScore,
): number[] {
  return [
    1,
    score,
    logSoftmax,
    ...computeSizeFeatures(query),
    ...REUSED_FEATURE_INDEXES.map((index) => features[index] ?? 0),
  ];
}

export function computeDotProduct(weights: readonly number[], features: readonly number[]): number {
  let sum = 0;
  for (let index = 0; index < weights.length; index++) sum += (weights[index] ?? 0) * (features[index] ?? 0);
  return sum;
}

export const computeLogSumExp = (scores: number[]): number =>
  Math.log(scores.reduce((sum, score) => sum + Math.exp(score), 0));

type NamedWeights = Record<string, number>;

function loadModel(
  names: string[],
  { ranking, calibration }: { ranking: NamedWeights; calibration: NamedWeights },
): RankingModel {
  // A missing weight defaults to 0, so that the fitting script can load this module after a feature is added.
  return {
    ranking: names.map((name) => ranking[name] ?? 0),
    calibration: CALIBRATION_FEATURES.map((name) => calibration[name] ?? 0),
  };
}

/** Ranks the candidates for a new item, using their history up to its creation time. */
export const FILING_MODEL = loadModel(FILING_FEATURES, fittedWeights.filing);

/** Scores a pair of items from their text and creation dates only. */
export const PAIR_MODEL = loadModel(PAIR_FEATURES, fittedWeights.pair);
