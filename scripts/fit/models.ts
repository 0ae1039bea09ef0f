import {
  computeCalibrationFeatures,
  computeDotProduct,
  computeLogSumExp,
  FILING_FEATURES,
  type RankingModel,
} from "../../src/backlog/search/scoring/model.ts";
import type { Example } from "./examples.ts";
import { type Choice, fitSoftmax } from "./regression.ts";

const RANKING_PENALTY = 0.04;
/**
 * Maintainers mark only some duplicates, so the marks underestimate the base rate. Scores are calibrated for a backlog
 * in which this fraction of new items is a duplicate.
 */
const ASSUMED_DUPLICATE_FRACTION = 0.25;
/** Calibration is fitted only on the candidates that would be displayed. */
const DISPLAYED_CANDIDATE_COUNT = 10;

/** Fits a model on the first `featureCount` features. Only the filing model uses the `logSoftmax` feature. */
export function fitModel(examples: Example[], featureCount: number): RankingModel {
  const choices = examples.map(({ query, evidence, isCorrect }) => {
    const sameKind = evidence.filter(({ candidate }) => candidate.item.kind === query.item.kind);
    return {
      rows: sameKind.map(({ features }) => features.slice(0, featureCount)),
      isCorrect: sameKind.map(({ candidate }) => isCorrect(candidate.item.number)),
      weight: 1,
    };
  });
  const answerable = choices.filter((choice) => choice.isCorrect.includes(true));
  const ranking = fitSoftmax(answerable, RANKING_PENALTY);

  const duplicateCount = examples.filter((example) => example.isDuplicate).length;
  const samples = examples.flatMap(({ query, isDuplicate }, index) => {
    const weight = isDuplicate
      ? ASSUMED_DUPLICATE_FRACTION / duplicateCount
      : (1 - ASSUMED_DUPLICATE_FRACTION) / (examples.length - duplicateCount);
    const { rows, isCorrect } = choices[index];
    const scores = rows.map((row) => computeDotProduct(ranking, row));
    const total = computeLogSumExp(scores);
    return scores
      .map((score, option) => ({
        score,
        option,
        logSoftmax: featureCount === FILING_FEATURES.length ? score - total : 0,
      }))
      .sort((a, b) => b.score - a.score)
      .slice(0, DISPLAYED_CANDIDATE_COUNT)
      .map(({ option, ...candidateScore }) => ({
        row: computeCalibrationFeatures(query, rows[option], candidateScore),
        isCorrect: isCorrect[option],
        weight,
      }));
  });
  return { ranking, calibration: fitLogisticRegression(samples) };
}

/** Fits a logistic regression as a softmax over each row and a row of zeros. Feature 0 is the intercept. */
function fitLogisticRegression(samples: { row: number[]; isCorrect: boolean; weight: number }[]): number[] {
  // Centring the features makes the intercept converge much faster.
  const means = samples[0].row.map((_, index) =>
    index === 0 ? 0 : samples.reduce((sum, { row }) => sum + row[index], 0) / samples.length,
  );
  const choices = samples.map(
    ({ row, isCorrect, weight }): Choice => ({
      rows: [row.map((value, index) => value - means[index]), row.map(() => 0)],
      isCorrect: [isCorrect, !isCorrect],
      weight,
    }),
  );
  const weights = fitSoftmax(choices, 0);
  return weights.with(0, weights[0] - computeDotProduct(weights, means));
}
