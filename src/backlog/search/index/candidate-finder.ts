import type { IndexEntry } from "./entry.ts";
import { FIELD } from "./fields.ts";
import type { IntegerListsSnapshot } from "./integer-lists.ts";
import { InvertedIndex, type SearchLimits, type WeightedTerms } from "./postings.ts";
import type { Vocabulary } from "./vocabulary.ts";

/** Term weights for retrieval, relative to a word that occurs once in the body. */
const TERM_BOOSTS = { titleWord: 2, errorNgram: 0.3, other: 0.7 };
/** The fields that are searched in addition to `FIELD.text`. */
const OTHER_FIELDS = [FIELD.titleBigrams, FIELD.errors, FIELD.files, FIELD.closes];

/** An entry's prior relevance, from 0 to 1, independent of its terms. 0 excludes the entry. */
type Prior = (entry: IndexEntry) => number;

export interface FinderSnapshot<Entry> {
  postings: IntegerListsSnapshot;
  entries: (Entry | undefined)[];
}

/** The retrieval stage: selects candidates for ranking by approximate term matching. */
export class CandidateFinder {
  readonly #vocabulary: Vocabulary;
  readonly #postings: InvertedIndex;
  /** Indexed by slot, the id that the postings store for an entry. A removed entry's slot is reused. */
  readonly #entries: (IndexEntry | undefined)[];
  readonly #freeSlots: number[];

  constructor(vocabulary: Vocabulary, snapshot?: FinderSnapshot<IndexEntry>) {
    this.#vocabulary = vocabulary;
    this.#entries = snapshot?.entries ?? [];
    this.#postings = new InvertedIndex(snapshot?.postings, this.#entries.length);
    this.#freeSlots = this.#entries.flatMap((entry, slot) => (entry ? [] : [slot]));
  }

  createSnapshot(): FinderSnapshot<IndexEntry> {
    return { postings: this.#postings.createSnapshot(), entries: this.#entries };
  }

  add(entry: IndexEntry): void {
    const slot = this.#freeSlots.pop() ?? this.#entries.length;
    this.#entries[slot] = entry;
    this.#postings.add(slot, getSearchTerms(entry));
  }

  remove(entry: IndexEntry): void {
    const slot = this.#entries.lastIndexOf(entry);
    this.#entries[slot] = undefined;
    this.#freeSlots.push(slot);
    this.#postings.remove(slot, getSearchTerms(entry).terms);
  }

  /** Returns candidates in descending order of match score, excluding `query`. */
  findCandidates(query: IndexEntry, limits: SearchLimits, getPrior: Prior): IndexEntry[] {
    const { terms, weights } = getSearchTerms(query);
    // Postings omit the vocabulary weight, which changes with every item, so the query applies it twice.
    for (let index = 0; index < terms.length; index++) {
      weights[index] = (weights[index] ?? 0) * this.#vocabulary.getWeight(terms[index] ?? 0) ** 2;
    }
    const slots = this.#postings.search({ terms, weights }, limits, (slot) => {
      const entry = this.#entries[slot];
      return entry && entry !== query ? getPrior(entry) : 0;
    });
    return slots.map((slot) => this.#entries[slot]).filter((entry) => entry !== undefined);
  }
}

function getSearchTerms(entry: IndexEntry): WeightedTerms {
  const terms: number[] = [];
  const weights: number[] = [];
  for (const field of OTHER_FIELDS) {
    for (let index = entry.getFieldStart(field), end = entry.getFieldEnd(field); index < end; index++) {
      terms.push(entry.getTerm(index));
      weights.push(field === FIELD.errors ? TERM_BOOSTS.errorNgram : TERM_BOOSTS.other);
    }
  }
  for (let index = entry.getFieldStart(FIELD.text), end = entry.getFieldEnd(FIELD.text); index < end; index++) {
    terms.push(entry.getTerm(index));
    weights.push(entry.getFrequencyWeight(index) + (entry.isInTitle(index) ? TERM_BOOSTS.titleWord : 0));
  }
  return { terms, weights };
}
