import { IntegerLists, type IntegerListsSnapshot } from "./integer-lists.ts";
import { TopK } from "./top-k.ts";

/** Parallel arrays of term ids and weights. */
export interface WeightedTerms {
  terms: number[];
  weights: number[];
}

export interface SearchLimits {
  maxCandidates: number;
  maxPostings: number;
}

// A posting is one integer: a slot, with the term's weight in the low `WEIGHT_BITS` bits.
const WEIGHT_BITS = 8;
const MAX_WEIGHT = 2 ** WEIGHT_BITS - 1;

/** An upper bound on the number of terms in one item. */
const MAX_TERM_COUNT = 2 ** 16;
const COST_PRECISION = 2 ** 16;

/** Maps each term to the slots of the items that contain it, in insertion order. */
export class InvertedIndex {
  readonly #lists: IntegerLists;
  /** Each slot's score accumulator during a search. All zeros between searches. */
  #sums: Float32Array;
  /** The slots with a non-zero accumulator. */
  #touched: Int32Array;

  constructor(snapshot?: IntegerListsSnapshot, slotCount = 0) {
    this.#lists = new IntegerLists(snapshot);
    this.#sums = new Float32Array(slotCount);
    // `#accumulateScores` writes one element past the last touched slot.
    this.#touched = new Int32Array(slotCount + 1);
  }

  createSnapshot(): IntegerListsSnapshot {
    return this.#lists.createSnapshot();
  }

  add(slot: number, { terms, weights }: WeightedTerms): void {
    if (slot >= this.#sums.length) {
      this.#sums = new Float32Array(2 * slot + 2);
      this.#touched = new Int32Array(2 * slot + 2);
    }
    const norm = Math.sqrt(weights.reduce((sum, weight) => sum + weight * weight, 0));
    for (let index = 0; index < terms.length; index++) {
      const weight = Math.ceil(MAX_WEIGHT * Math.min((weights[index] ?? 0) / norm, 1));
      this.#lists.push(terms[index] ?? 0, (slot << WEIGHT_BITS) | weight);
    }
  }

  remove(slot: number, terms: number[]): void {
    for (const term of terms) {
      const position = this.#lists.get(term).findLastIndex((posting) => posting >>> WEIGHT_BITS === slot);
      this.#lists.removeAt(term, position);
    }
  }

  /** Returns the top slots in descending order of match score multiplied by `getPrior(slot)`, which is from 0 to 1. */
  search(query: WeightedTerms, limits: SearchLimits, getPrior: (slot: number) => number): number[] {
    const touchedCount = this.#accumulateScores(query, limits.maxPostings);
    const [sums, touched] = [this.#sums, this.#touched];
    const topK = new TopK<number>(limits.maxCandidates);
    for (let index = 0; index < touchedCount; index++) {
      const slot = touched[index] ?? 0;
      const sum = sums[slot] ?? 0;
      sums[slot] = 0;
      if (sum > topK.minScore) topK.add(slot, sum * getPrior(slot));
    }
    return topK.values;
  }

  /**
   * Accumulates match scores and returns the number of slots touched. Reading at most `maxPostings` postings makes the
   * cost of a query nearly independent of the backlog's size.
   */
  #accumulateScores(query: WeightedTerms, maxPostings: number): number {
    const [sums, touched, postings] = [this.#sums, this.#touched, this.#lists.values];
    let touchedCount = 0;
    let remaining = maxPostings;
    for (const position of this.#sortTermsByCost(query)) {
      const term = query.terms[position] ?? 0;
      const weight = query.weights[position] ?? 0;
      const length = Math.min(this.#lists.getLength(term), remaining);
      const end = this.#lists.getEnd(term);
      for (let index = end - length; index < end; index++) {
        const posting = postings[index] ?? 0;
        const slot = posting >>> WEIGHT_BITS;
        const sum = sums[slot] ?? 0;
        // An unconditional write with a conditional count avoids an unpredictable branch.
        touched[touchedCount] = slot;
        touchedCount += Number(sum === 0);
        sums[slot] = sum + weight * (posting & MAX_WEIGHT);
      }
      remaining -= length;
      if (remaining === 0) break;
    }
    return touchedCount;
  }

  /** Returns the positions of the query's terms in ascending order of posting count divided by weight. */
  #sortTermsByCost({ terms, weights }: WeightedTerms): Float64Array {
    // Packs cost and position into one number, because a typed array sorts several times faster without a comparator.
    const keys = new Float64Array(terms.length);
    for (let position = 0; position < keys.length; position++) {
      const cost = this.#lists.getLength(terms[position] ?? 0) / (weights[position] ?? 1);
      keys[position] = Math.round(cost * COST_PRECISION) * MAX_TERM_COUNT + position;
    }
    return keys.sort().map((key) => key % MAX_TERM_COUNT);
  }
}
