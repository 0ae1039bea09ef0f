import type { IndexEntry } from "./entry.ts";
import { FIELD_COUNT, FIELDS, type Field } from "./fields.ts";
import type { Vocabulary } from "./vocabulary.ts";

/** Similarity metrics between a query field and a candidate field, each from 0 to about 1. */
export interface Overlap {
  cosine: number;
  /** The cosine similarity with all term weights equal. */
  unweighted: number;
  /** The fraction of the query's squared weight that is in shared terms, and the same for the candidate. */
  queryCoverage: number;
  candidateCoverage: number;
  /** The highest weight among shared terms, and among terms that only the candidate has. */
  maxSharedWeight: number;
  maxUnsharedWeight: number;
}

const NO_OVERLAP: Overlap = {
  cosine: 0,
  unweighted: 0,
  queryCoverage: 0,
  candidateCoverage: 0,
  maxSharedWeight: 0,
  maxUnsharedWeight: 1,
};

/** Compares one query with many candidates. `setQuery` builds a lookup table, so each comparison is one pass. */
export class FieldComparator {
  readonly #vocabulary: Vocabulary;
  /** The query's terms. `#rows` maps a term to its row in `#weights`, or to the empty row 0 if the query lacks it. */
  #terms: number[] = [];
  #rows = new Uint16Array(0);
  /** One row per term, with its weight in each of the query's fields. */
  #weights = new Float32Array(0);
  /** Per field: the query's term count, and the sum of its squared term weights. */
  readonly #sizes = new Int32Array(FIELD_COUNT);
  readonly #squaredNorms = new Float64Array(FIELD_COUNT);

  constructor(vocabulary: Vocabulary) {
    this.#vocabulary = vocabulary;
  }

  setQuery(query: IndexEntry): void {
    this.#resetTable(query);
    const rows = this.#rows;
    for (const field of FIELDS) {
      let squaredNorm = 0;
      for (let index = query.getFieldStart(field), end = query.getFieldEnd(field); index < end; index++) {
        const term = query.getTerm(index);
        const weight = query.getFrequencyWeight(index) * this.#vocabulary.getWeight(term);
        rows[term] ||= this.#terms.push(term);
        this.#weights[(rows[term] ?? 0) * FIELD_COUNT + field] = weight;
        squaredNorm += weight * weight;
      }
      this.#sizes[field] = query.getFieldSize(field);
      this.#squaredNorms[field] = squaredNorm;
    }
  }

  computeOverlap(queryField: Field, candidate: IndexEntry, candidateField: Field): Overlap {
    const querySquaredNorm = this.#squaredNorms[queryField];
    if (!querySquaredNorm) return NO_OVERLAP;
    const vocabulary = this.#vocabulary;
    const rows = this.#rows;
    const weights = this.#weights;
    let dotProduct = 0;
    let queryCoverage = 0;
    let candidateCoverage = 0;
    let candidateSquaredNorm = 0;
    let sharedCount = 0;
    let maxSharedWeight = 0;
    let maxUnsharedWeight = 0;
    const end = candidate.getFieldEnd(candidateField);
    for (let index = candidate.getFieldStart(candidateField); index < end; index++) {
      const term = candidate.getTerm(index);
      const termWeight = vocabulary.getWeight(term);
      const weight = candidate.getFrequencyWeight(index) * termWeight;
      candidateSquaredNorm += weight * weight;
      const queryWeight = weights[(rows[term] ?? 0) * FIELD_COUNT + queryField];
      if (!queryWeight) {
        if (termWeight > maxUnsharedWeight) maxUnsharedWeight = termWeight;
        continue;
      }
      sharedCount++;
      dotProduct += weight * queryWeight;
      queryCoverage += queryWeight * queryWeight;
      candidateCoverage += weight * weight;
      if (termWeight > maxSharedWeight) maxSharedWeight = termWeight;
    }
    if (sharedCount === 0) return NO_OVERLAP;
    return {
      cosine: dotProduct / Math.sqrt(querySquaredNorm * candidateSquaredNorm),
      unweighted: sharedCount / Math.sqrt((this.#sizes[queryField] ?? 0) * candidate.getFieldSize(candidateField)),
      queryCoverage: queryCoverage / querySquaredNorm,
      candidateCoverage: candidateCoverage / candidateSquaredNorm,
      maxSharedWeight: maxSharedWeight / vocabulary.maxIdf,
      maxUnsharedWeight: maxUnsharedWeight / vocabulary.maxIdf,
    };
  }

  /** Clears the lookup table and grows it to fit `query`. */
  #resetTable(query: IndexEntry): void {
    for (const term of this.#terms) this.#rows[term] = 0;
    this.#weights.fill(0, 0, (this.#terms.length + 1) * FIELD_COUNT);
    this.#terms = [];
    const cellCount = query.terms.length * FIELD_COUNT;
    if (this.#weights.length < cellCount) this.#weights = new Float32Array(cellCount);
    if (this.#rows.length < this.#vocabulary.size) this.#rows = new Uint16Array(2 * this.#vocabulary.size);
  }
}
