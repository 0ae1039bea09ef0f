import type { IndexEntry } from "../index/entry.ts";
import type { Vocabulary } from "../index/vocabulary.ts";
import { compareByScoreDescending } from "../ranker.ts";
import { LabelClassifier } from "./classifier.ts";

/** The predictions of one label that score at least `minScore`. A ratio with a denominator of 0 is null. */
export interface OperatingPoint {
  minScore: number;
  precision: number | null;
  recall: number | null;
}

export interface LabelMetrics {
  name: string;
  /** The number of test issues that have the label. */
  issues: number;
  /** At `LIKELY_SCORE`. */
  likely: OperatingPoint;
  /** At the lowest score whose precision is at least `MIN_PRECISION`. Null if there is none. */
  precise: OperatingPoint | null;
}

export interface LabelBacktestResult {
  trainingIssues: number;
  testIssues: number;
  /** The number of test issues that have their top-scoring label. */
  firstLabelHits: number;
  /** In descending order of `issues`. */
  labels: LabelMetrics[];
}

interface Outcome {
  score: number;
  isCorrect: boolean;
}

export const MIN_PRECISION = 0.9;
export const LIKELY_SCORE = 0.5;
const TRAINING_FRACTION = 0.8;

/** The lower bound of the Wilson score interval at one standard deviation. Nine hits of nine reach 0.9. */
function computePrecisionLowerBound(hitCount: number, count: number): number {
  return (hitCount + 0.5 - Math.sqrt((hitCount * (count - hitCount)) / count + 0.25)) / (count + 1);
}

/** Tests a lower bound, because the best of many thresholds overestimates its precision. */
function findPreciseScore(outcomes: Outcome[]): number | undefined {
  const sorted = outcomes.toSorted(compareByScoreDescending);
  let preciseScore: number | undefined;
  let hitCount = 0;
  for (const [index, { score, isCorrect }] of sorted.entries()) {
    hitCount += Number(isCorrect);
    const next = sorted[index + 1];
    if (!isCorrect || score === next?.score) continue;
    // Every threshold between two adjacent scores has the same precision, and the midpoint is the most robust.
    const threshold = (score + (next?.score ?? score)) / 2;
    if (computePrecisionLowerBound(hitCount, index + 1) >= MIN_PRECISION) preciseScore = threshold;
  }
  return preciseScore;
}

export function computeLabelMetrics(name: string, outcomes: Outcome[]): LabelMetrics {
  const positives = outcomes.filter((outcome) => outcome.isCorrect);
  const measureAtScore = (minScore: number): OperatingPoint => {
    const countPredicted = (subset: Outcome[]) => subset.filter(({ score }) => score >= minScore).length;
    const [hitCount, predictedCount] = [countPredicted(positives), countPredicted(outcomes)];
    return {
      minScore,
      precision: predictedCount > 0 ? hitCount / predictedCount : null,
      recall: positives.length > 0 ? hitCount / positives.length : null,
    };
  };
  const preciseScore = findPreciseScore(outcomes);
  const precise = preciseScore === undefined ? null : measureAtScore(preciseScore);
  return { name, issues: positives.length, likely: measureAtScore(LIKELY_SCORE), precise };
}

/** Trains on the oldest `TRAINING_FRACTION` of `issues`, which are sorted oldest first, and tests on the others. */
export function* runLabelBacktest(
  issues: IndexEntry[],
  vocabulary: Vocabulary,
): Generator<number, LabelBacktestResult> {
  const trainingCount = Math.floor(TRAINING_FRACTION * issues.length);
  const classifier = yield* LabelClassifier.train(issues.slice(0, trainingCount), vocabulary);
  const outcomes = new Map<string, Outcome[]>();
  let firstLabelHits = 0;
  for (const issue of issues.slice(trainingCount)) {
    for (const [rank, { name, score }] of classifier.predictLabels(issue).entries()) {
      const isCorrect = issue.labels.includes(name);
      outcomes.getOrInsert(name, []).push({ score, isCorrect });
      if (isCorrect && rank === 0) firstLabelHits++;
    }
    yield 1;
  }
  return {
    trainingIssues: trainingCount,
    testIssues: issues.length - trainingCount,
    firstLabelHits,
    labels: [...outcomes].map((pair) => computeLabelMetrics(...pair)).sort((a, b) => b.issues - a.issues),
  };
}
