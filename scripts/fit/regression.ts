import { computeDotProduct } from "../../src/backlog/search/scoring/model.ts";

/** A softmax sample: one feature row per option. More than one option can be correct. */
export interface Choice {
  rows: number[][];
  isCorrect: boolean[];
  weight: number;
}

const STEP_COUNT = 1500;
const BATCH_COUNT = 50;
const LEARNING_RATE = 0.03;

/**
 * Fits a linear softmax model with deterministic Adam. `penalty` is the L2 coefficient on standardized features, which
 * lets weights fitted on a few backlogs generalize to others.
 */
export function fitSoftmax(choices: Choice[], penalty: number): number[] {
  const deviations = computeStandardDeviations(choices.flatMap((choice) => choice.rows.slice(0, 40)));
  const weights = deviations.map(() => 0);
  const [firstMoments, secondMoments] = [[...weights], [...weights]];
  const batchCount = Math.min(BATCH_COUNT, choices.length);
  const batchWeight = choices.reduce((sum, choice) => sum + choice.weight, 0) / batchCount;
  for (let step = 0; step < STEP_COUNT; step++) {
    const gradient = deviations.map(() => 0);
    for (let index = step % batchCount; index < choices.length; index += batchCount)
      addGradient(choices[index], weights, gradient);
    for (const [index, deviation] of deviations.entries()) {
      const slope = gradient[index] / batchWeight / deviation + penalty * weights[index] * deviation;
      firstMoments[index] = 0.9 * firstMoments[index] + 0.1 * slope;
      secondMoments[index] = 0.99 * secondMoments[index] + 0.01 * slope ** 2;
      weights[index] -=
        (LEARNING_RATE * (1 - step / STEP_COUNT) * firstMoments[index]) /
        (Math.sqrt(secondMoments[index]) + 1e-8) /
        deviation;
    }
  }
  return weights;
}

function addGradient({ rows, isCorrect, weight }: Choice, weights: number[], gradient: number[]): void {
  const odds = rows.map((row) => Math.exp(computeDotProduct(weights, row)));
  const total = odds.reduce((sum, value) => sum + value);
  const correctOdds = odds.reduce((sum, value, index) => (isCorrect[index] ? sum + value : sum), 0);
  for (const [index, row] of rows.entries()) {
    const error = weight * odds[index] * (1 / total - (isCorrect[index] ? 1 / correctOdds : 0));
    for (let feature = 0; feature < row.length; feature++) gradient[feature] += error * row[feature];
  }
}

function computeStandardDeviations(rows: number[][]): number[] {
  return rows[0].map((_, feature) => {
    const mean = rows.reduce((sum, row) => sum + row[feature], 0) / rows.length;
    return Math.sqrt(rows.reduce((sum, row) => sum + (row[feature] - mean) ** 2, 0) / rows.length) || 1;
  });
}
