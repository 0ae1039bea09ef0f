// A packed term is one integer: the term id, with its frequency minus 1 in the low `REPEAT_BITS` bits.
const REPEAT_BITS = 3;
const MAX_REPEATS = 2 ** REPEAT_BITS - 1;
const REPEAT_WEIGHTS = Float64Array.from({ length: MAX_REPEATS + 1 }, (_, repeats) => 1 + 0.7 * Math.log(1 + repeats));

export const packTerm = (term: number, count: number): number =>
  (term << REPEAT_BITS) | Math.min(count - 1, MAX_REPEATS);
export const unpackTerm = (packed: number): number => packed >>> REPEAT_BITS;
export const unpackFrequencyWeight = (packed: number): number => REPEAT_WEIGHTS[packed & MAX_REPEATS] ?? 0;

/** IDF smoothing: without it, a term that occurs in every item of a small backlog would have weight 0. */
const SMOOTHING_ITEM_COUNT = 10;
/** Pseudo-counts for the title fraction, so that a word's first few items do not determine its boost. */
const TITLE_PRIOR = { titleCount: 0.3, itemCount: 3 };
const INITIAL_CAPACITY = 1024;

// Offsets within a term's record. The fields are interleaved because lookups are bound by memory latency.
const ITEM_COUNT_OFFSET = 0;
const TITLE_COUNT_OFFSET = 1;
const LOG_ITEM_COUNT_OFFSET = 2;
const BOOST_OFFSET = 3;
const RECORD_SIZE = 4;

export interface VocabularySnapshot {
  size: number;
  buckets: Int32Array;
  records: Float32Array;
}

/** Assigns dense ids to term hashes and tracks their weights. Typed arrays keep millions of terms compact. */
export class Vocabulary {
  /** The next id. Ids start at 1, because 0 marks an empty bucket. */
  size: number;
  /** The IDF of a term that occurs in one item. */
  maxIdf = 0;
  /** An open-addressing hash table with a load factor of at most 0.5. Each bucket is an (id, hash) pair. */
  #buckets: Int32Array;
  #records: Float32Array;

  constructor(snapshot?: VocabularySnapshot) {
    this.size = snapshot?.size ?? 1;
    this.#buckets = snapshot?.buckets ?? new Int32Array(4 * INITIAL_CAPACITY);
    this.#records = snapshot?.records ?? new Float32Array(RECORD_SIZE * INITIAL_CAPACITY);
  }

  createSnapshot(): VocabularySnapshot {
    return { size: this.size, buckets: this.#buckets, records: this.#records };
  }

  internTerm(hash: number): number {
    const existingId = this.#buckets[this.#findBucket(hash)];
    if (existingId) return existingId;
    const id = this.size++;
    this.#insert(id, hash);
    if (RECORD_SIZE * this.size === this.#records.length) this.#grow();
    return id;
  }

  setItemCount(count: number): void {
    this.maxIdf = Math.log(count + SMOOTHING_ITEM_COUNT);
  }

  /** Adds `delta` to the document frequency of `term`. */
  updateTermCount(term: number, delta: number): void {
    const record = RECORD_SIZE * term;
    const itemCount = (this.#records[record + ITEM_COUNT_OFFSET] ?? 0) + delta;
    this.#records[record + ITEM_COUNT_OFFSET] = itemCount;
    this.#records[record + LOG_ITEM_COUNT_OFFSET] = itemCount > 1 ? Math.log(itemCount) : 0;
    this.#records[record + BOOST_OFFSET] = 1;
  }

  /**
   * Also updates the word's boost, which grows with the fraction of its items that have it in the title. In any
   * language, topic words occur in titles, while words from templates, logs and greetings occur only in bodies.
   */
  updateWordCount(term: number, delta: number, isInTitle: boolean): void {
    this.updateTermCount(term, delta);
    const record = RECORD_SIZE * term;
    const titleCount = (this.#records[record + TITLE_COUNT_OFFSET] ?? 0) + (isInTitle ? delta : 0);
    const fraction =
      (titleCount + TITLE_PRIOR.titleCount) /
      ((this.#records[record + ITEM_COUNT_OFFSET] ?? 0) + TITLE_PRIOR.itemCount);
    this.#records[record + TITLE_COUNT_OFFSET] = titleCount;
    this.#records[record + BOOST_OFFSET] = Math.sqrt(Math.sqrt(fraction));
  }

  /** Returns the term's IDF multiplied by its boost. */
  getWeight(term: number): number {
    const record = RECORD_SIZE * term;
    return (
      (this.maxIdf - (this.#records[record + LOG_ITEM_COUNT_OFFSET] ?? 0)) * (this.#records[record + BOOST_OFFSET] ?? 0)
    );
  }

  /** Returns the bucket that holds `hash`, or the empty bucket in which to insert it. */
  #findBucket(hash: number): number {
    const buckets = this.#buckets;
    const mask = buckets.length - 2;
    // Fibonacci hashing spreads the 22-bit n-gram hashes over a table of any size.
    let bucket = (Math.imul(hash, 0x9e3779b1) >>> Math.clz32(mask)) & mask;
    while (buckets[bucket] !== 0 && buckets[bucket + 1] !== hash) bucket = (bucket + 2) & mask;
    return bucket;
  }

  #insert(id: number, hash: number): void {
    const bucket = this.#findBucket(hash);
    this.#buckets[bucket] = id;
    this.#buckets[bucket + 1] = hash;
  }

  #grow(): void {
    const [records, buckets] = [this.#records, this.#buckets];
    this.#records = new Float32Array(2 * records.length);
    this.#records.set(records);
    this.#buckets = new Int32Array(2 * buckets.length);
    for (let bucket = 0; bucket < buckets.length; bucket += 2) {
      const id = buckets[bucket];
      if (id) this.#insert(id, buckets[bucket + 1] ?? 0);
    }
  }
}
