import type { IndexEntry } from "../index/entry.ts";
import { FIELD, type Field } from "../index/fields.ts";

/** Parallel arrays of feature ids and values. */
export interface SparseVector {
  features: Int32Array;
  values: Float32Array;
}

/** Each field's TF-IDF vector is scaled to this Euclidean norm, so that a long body does not outweigh the title. */
const FIELD_NORMS: [Field, number][] = [
  [FIELD.title, 0.6],
  [FIELD.text, 1.3],
  [FIELD.lead, 0.5],
  [FIELD.bigrams, 0.7],
  [FIELD.characterNgrams, 0.5],
  [FIELD.style, 0.8],
];
const MIN_DOCUMENT_FREQUENCY = 2;

/** Returns the terms of `field` that occur in at least `MIN_DOCUMENT_FREQUENCY` of `entries`. */
function listFrequentTerms(entries: IndexEntry[], field: Field, vocabularySize: number) {
  const frequencies = new Int32Array(vocabularySize);
  const terms: number[] = [];
  for (const entry of entries) {
    for (let index = entry.getFieldStart(field), end = entry.getFieldEnd(field); index < end; index++) {
      const term = entry.getTerm(index);
      frequencies[term] = (frequencies[term] ?? 0) + 1;
      if (frequencies[term] === MIN_DOCUMENT_FREQUENCY) terms.push(term);
    }
  }
  return terms.map((term) => ({ field, term, frequency: frequencies[term] ?? 0 }));
}

/** Converts entries to TF-IDF vectors over the `maxFeatures` most frequent terms of the training entries. */
export class Vectorizer {
  readonly featureCount: number;
  /** Per field: the feature id of each term. */
  readonly #featureIds = new Map<Field, Map<number, number>>();
  readonly #idfs: Float32Array;

  constructor(entries: IndexEntry[], vocabularySize: number, maxFeatures: number) {
    const features = FIELD_NORMS.flatMap(([field]) => listFrequentTerms(entries, field, vocabularySize))
      .sort((a, b) => b.frequency - a.frequency)
      .slice(0, maxFeatures);
    for (const [id, { field, term }] of features.entries()) {
      this.#featureIds.getOrInsertComputed(field, () => new Map()).set(term, id);
    }
    this.featureCount = features.length;
    this.#idfs = Float32Array.from(features, ({ frequency }) => 1 + Math.log(entries.length / frequency));
  }

  vectorize(entry: IndexEntry): SparseVector {
    const features = new Int32Array(entry.terms.length);
    const values = new Float32Array(entry.terms.length);
    let length = 0;
    for (const [field, norm] of FIELD_NORMS) {
      const featureIds = this.#featureIds.get(field);
      const start = length;
      let squaredNorm = 0;
      for (let index = entry.getFieldStart(field), end = entry.getFieldEnd(field); index < end; index++) {
        const feature = featureIds?.get(entry.getTerm(index));
        if (feature === undefined) continue;
        const value = entry.getFrequencyWeight(index) * (this.#idfs[feature] ?? 0);
        features[length] = feature;
        values[length++] = value;
        squaredNorm += value * value;
      }
      const scale = norm / Math.sqrt(squaredNorm);
      for (let index = start; index < length; index++) values[index] = (values[index] ?? 0) * scale;
    }
    return { features: features.subarray(0, length), values: values.subarray(0, length) };
  }
}
