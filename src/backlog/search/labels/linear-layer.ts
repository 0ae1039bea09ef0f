import type { SparseVector } from "./vectorizer.ts";

/** A weight matrix from sparse features to dense outputs. Each feature's weights are contiguous, for cache locality. */
export class LinearLayer {
  readonly #outputCount: number;
  readonly #weights: Float32Array;

  constructor(featureCount: number, outputCount: number) {
    this.#outputCount = outputCount;
    this.#weights = new Float32Array(featureCount * outputCount);
  }

  /** Adds the product of the matrix and `vector` to `outputs`. Four rows per pass halve the time. */
  addProduct({ features, values }: SparseVector, outputs: Float64Array): void {
    const [weights, outputCount] = [this.#weights, this.#outputCount];
    for (let index = 0; index < features.length; index += 4) {
      const row0 = (features[index] ?? 0) * outputCount;
      const row1 = (features[index + 1] ?? 0) * outputCount;
      const row2 = (features[index + 2] ?? 0) * outputCount;
      const row3 = (features[index + 3] ?? 0) * outputCount;
      const value0 = values[index] ?? 0;
      const value1 = values[index + 1] ?? 0;
      const value2 = values[index + 2] ?? 0;
      const value3 = values[index + 3] ?? 0;
      for (let output = 0; output < outputCount; output++) {
        outputs[output] =
          (outputs[output] ?? 0) +
          value0 * (weights[row0 + output] ?? 0) +
          value1 * (weights[row1 + output] ?? 0) +
          value2 * (weights[row2 + output] ?? 0) +
          value3 * (weights[row3 + output] ?? 0);
      }
    }
  }

  /** Adds `vector` multiplied by `steps[output]` to the weights of each of `outputs`. */
  updateWeights({ features, values }: SparseVector, outputs: number[], steps: Float64Array): void {
    const weights = this.#weights;
    for (let index = 0; index < features.length; index++) {
      const row = (features[index] ?? 0) * this.#outputCount;
      const value = values[index] ?? 0;
      for (const output of outputs) weights[row + output] = (weights[row + output] ?? 0) + value * (steps[output] ?? 0);
    }
  }
}
