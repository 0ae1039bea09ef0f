/** Retains the `capacity` highest-scoring values without a full sort. Ignores scores of 0 or less. */
export class TopK<Value> {
  /** In descending order of score. */
  readonly values: Value[] = [];
  /** `add` ignores a score that is not greater than this. */
  minScore = 0;
  readonly #scores: Float64Array;

  constructor(capacity: number) {
    this.#scores = new Float64Array(capacity);
  }

  add(value: Value, score: number): void {
    if (score <= this.minScore) return;
    const { values } = this;
    const scores = this.#scores;
    let index = Math.min(values.length, scores.length - 1);
    for (; index > 0 && (scores[index - 1] ?? 0) < score; index--) {
      scores[index] = scores[index - 1] ?? 0;
      values[index] = values[index - 1] ?? value;
    }
    scores[index] = score;
    values[index] = value;
    this.minScore = scores[scores.length - 1] ?? 0;
  }
}
