import { UserError } from "../../../lib/user-error.ts";
import type { BacklogItem } from "../../item.ts";
import * as messages from "../../messages.ts";
import { CandidateFinder, type FinderSnapshot } from "./candidate-finder.ts";
import { type EntrySnapshot, IndexEntry } from "./entry.ts";
import { FieldComparator } from "./field-comparator.ts";
import { FIELD } from "./fields.ts";
import { Vocabulary, type VocabularySnapshot } from "./vocabulary.ts";

/** Together with `FIELD.text`, these fields contain each term of an item exactly once. */
const OTHER_FIELDS = [FIELD.bigrams, FIELD.characterNgrams, FIELD.errors, FIELD.files, FIELD.closes];

/** The state of a `BacklogIndex`, for structured cloning. It shares memory with the index until it is cloned. */
export interface IndexSnapshot {
  vocabulary: VocabularySnapshot;
  finder: FinderSnapshot<EntrySnapshot>;
}

/** An incrementally updated search index over one repository's items. */
export class BacklogIndex {
  readonly vocabulary: Vocabulary;
  readonly finder: CandidateFinder;
  readonly comparator: FieldComparator;
  readonly #entries = new Map<number, IndexEntry>();
  readonly #duplicates = new Map<number, IndexEntry[]>();

  constructor(snapshot?: IndexSnapshot) {
    const entries = snapshot?.finder.entries.map((entry) => entry && new IndexEntry(entry)) ?? [];
    this.vocabulary = new Vocabulary(snapshot?.vocabulary);
    this.finder = new CandidateFinder(this.vocabulary, snapshot && { ...snapshot.finder, entries });
    this.comparator = new FieldComparator(this.vocabulary);
    for (const entry of entries) if (entry) this.#registerEntry(entry);
  }

  createSnapshot(): IndexSnapshot {
    return { vocabulary: this.vocabulary.createSnapshot(), finder: this.finder.createSnapshot() };
  }

  find(number: number): IndexEntry | undefined {
    return this.#entries.get(number);
  }

  get(number: number): IndexEntry {
    const entry = this.find(number);
    if (!entry) throw new UserError(messages.formatItemNotFound(number));
    return entry;
  }

  listEntries(): IndexEntry[] {
    return [...this.#entries.values()];
  }

  /** Returns the items that maintainers closed as duplicates of `number`. */
  listDuplicates(number: number): readonly IndexEntry[] {
    return this.#duplicates.get(number) ?? [];
  }

  upsert(item: BacklogItem): IndexEntry {
    this.remove(item.number);
    const entry = IndexEntry.fromItem(item, this.vocabulary);
    this.#registerEntry(entry);
    this.#updateTermCounts(entry, 1);
    this.finder.add(entry);
    return entry;
  }

  remove(number: number): void {
    const entry = this.find(number);
    if (!entry) return;
    this.#entries.delete(number);
    this.vocabulary.setItemCount(this.#entries.size);
    this.#updateTermCounts(entry, -1);
    this.finder.remove(entry);
    const { duplicateOf } = entry.item;
    if (!duplicateOf) return;
    const others = this.listDuplicates(duplicateOf).filter((other) => other !== entry);
    this.#duplicates.set(duplicateOf, others);
  }

  #registerEntry(entry: IndexEntry): void {
    const { number, duplicateOf } = entry.item;
    this.#entries.set(number, entry);
    this.vocabulary.setItemCount(this.#entries.size);
    if (duplicateOf) this.#duplicates.set(duplicateOf, [...this.listDuplicates(duplicateOf), entry]);
  }

  #updateTermCounts(entry: IndexEntry, delta: number): void {
    const { vocabulary } = this;
    for (let index = entry.getFieldStart(FIELD.text), end = entry.getFieldEnd(FIELD.text); index < end; index++) {
      vocabulary.updateWordCount(entry.getTerm(index), delta, entry.isInTitle(index));
    }
    for (const field of OTHER_FIELDS) {
      for (let index = entry.getFieldStart(field), end = entry.getFieldEnd(field); index < end; index++) {
        vocabulary.updateTermCount(entry.getTerm(index), delta);
      }
    }
  }
}
