import { DAY_MS } from "../../../lib/time.ts";
import { type BacklogItem, UNKNOWN_CREATED_AT } from "../../item.ts";
import { extractFields, FIELD, FIELD_COUNT, type Field } from "./fields.ts";
import { ensureCapacity } from "./integer-lists.ts";
import { packTerm, unpackFrequencyWeight, unpackTerm, type Vocabulary } from "./vocabulary.ts";

/** The data properties of an `IndexEntry`, which is what structured cloning keeps of it. */
export type EntrySnapshot = Pick<IndexEntry, "item" | "labels" | "createdDay" | "closedDay" | "terms">;

/** The indexed form of an item. */
export class IndexEntry {
  readonly item: Pick<BacklogItem, "number" | "kind" | "title" | "state" | "duplicateOf">;
  readonly labels: readonly string[];
  /** Days since the Unix epoch, or 0 if unknown. */
  readonly createdDay: number;
  /** Days since the Unix epoch, or Infinity if the item is open or the date is unknown. */
  readonly closedDay: number;
  /** `FIELD_COUNT + 1` field offsets, followed by the packed terms of all fields. One allocation per item. */
  readonly terms: Int32Array;

  constructor({ item, labels, createdDay, closedDay, terms }: EntrySnapshot) {
    this.item = item;
    this.labels = labels;
    this.createdDay = createdDay;
    this.closedDay = closedDay;
    this.terms = terms;
  }

  static fromItem(item: BacklogItem, vocabulary: Vocabulary): IndexEntry {
    const { number, kind, title, state, duplicateOf, labels } = item;
    return new IndexEntry({
      item: { number, kind, title, state, duplicateOf },
      labels,
      createdDay: item.createdAt === UNKNOWN_CREATED_AT ? 0 : Date.parse(item.createdAt) / DAY_MS,
      closedDay: item.closedAt ? Date.parse(item.closedAt) / DAY_MS : Number.POSITIVE_INFINITY,
      terms: packFields(extractFields(item), vocabulary),
    });
  }

  getFieldStart(field: Field): number {
    return this.terms[field] ?? 0;
  }

  getFieldEnd(field: Field): number {
    return this.terms[field + 1] ?? 0;
  }

  getFieldSize(field: Field): number {
    return this.getFieldEnd(field) - this.getFieldStart(field);
  }

  getTerm(index: number): number {
    return unpackTerm(this.terms[index] ?? 0);
  }

  getFrequencyWeight(index: number): number {
    return unpackFrequencyWeight(this.terms[index] ?? 0);
  }

  /** Whether the term at `index` of `FIELD.text` occurs in the title. That field starts with the title's terms. */
  isInTitle(index: number): boolean {
    return index < this.getFieldStart(FIELD.text) + this.getFieldSize(FIELD.title);
  }
}

/** The frequency of each term in the field being packed. All zeros between fields. */
let termCounts: Int32Array = new Int32Array(0);
/** Holds an item's packed terms until their count is known. */
let scratchBuffer: Int32Array = new Int32Array(0);

function packFields(fields: number[][], vocabulary: Vocabulary): Int32Array {
  let end = FIELD_COUNT + 1;
  for (const [field, hashes] of fields.entries()) {
    termCounts = ensureCapacity(termCounts, vocabulary.size + hashes.length);
    scratchBuffer = ensureCapacity(scratchBuffer, end + hashes.length);
    scratchBuffer[field] = end;
    end = packField(hashes, vocabulary, end);
  }
  scratchBuffer[FIELD_COUNT] = end;
  return scratchBuffer.slice(0, end);
}

/** Writes the field's distinct terms to `scratchBuffer` in order of first occurrence. Returns the end offset. */
function packField(hashes: number[], vocabulary: Vocabulary, start: number): number {
  let end = start;
  for (const hash of hashes) {
    const term = vocabulary.internTerm(hash);
    const count = termCounts[term] ?? 0;
    if (count === 0) scratchBuffer[end++] = term;
    termCounts[term] = count + 1;
  }
  for (let index = start; index < end; index++) {
    const term = scratchBuffer[index] ?? 0;
    scratchBuffer[index] = packTerm(term, termCounts[term] ?? 0);
    termCounts[term] = 0;
  }
  return end;
}
