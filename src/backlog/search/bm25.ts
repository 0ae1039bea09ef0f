import { stemmer } from "stemmer";
import type { BacklogItem } from "../item.ts";
import { IntegerLists } from "./index/integer-lists.ts";
import { TopK } from "./index/top-k.ts";

const K1 = 1.2;
const B = 0.75;
const COUNT_BITS = 10;
const MAX_COUNT = 2 ** COUNT_BITS - 1;

export const TITLE_WEIGHT = 4;
const STOP_WORDS = new Set(
  (
    "a an and are as at be but by can do does for from has have i if in is it its not of on or should so that the " +
    "this to was we when which will with you"
  ).split(" "),
);

/** The query variants of the baseline: the title alone, and the title with the start of the body. */
export const BASELINE_BODY_LENGTHS = [0, 600];

const splitWords = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

/** The distinct words of the title and the first `bodyLength` characters of the body, without stop words. */
export const listQueryWords = ({ title, body }: BacklogItem, bodyLength: number): string[] => [
  ...new Set(splitWords(`${title} ${body.slice(0, bodyLength)}`)).difference(STOP_WORDS),
];

/** The backtest's baseline: BM25 as SQLite's FTS5 computes it, with Porter stemming and a title weight. */
export class Bm25Index {
  readonly #stemIds = new Map<string, number>();
  /** Caches the stem id of each word, since stemming dominates the indexing time. */
  readonly #wordIds = new Map<string, number>();
  /** Per stem: each posting is an item's position, with the weighted term frequency in the low `COUNT_BITS` bits. */
  readonly #postings = new IntegerLists();
  readonly #numbers: number[] = [];
  readonly #lengths: number[] = [];
  #totalLength = 0;

  add({ number, title, body }: BacklogItem): void {
    const titleWords = splitWords(title);
    const words = [...titleWords, ...splitWords(body)];
    const position = this.#numbers.push(number) - 1;
    this.#lengths.push(words.length);
    this.#totalLength += words.length;
    const counts = new Map<number, number>();
    for (const [index, word] of words.entries()) {
      const id = this.#getStemId(word);
      counts.set(id, (counts.get(id) ?? 0) + (index < titleWords.length ? TITLE_WEIGHT : 1));
    }
    for (const [id, count] of counts) this.#postings.push(id, (position << COUNT_BITS) | Math.min(count, MAX_COUNT));
  }

  search(item: BacklogItem, bodyLength: number, limit: number): number[] {
    const itemCount = this.#numbers.length;
    const inverseMeanLength = itemCount / this.#totalLength;
    const scores = new Float64Array(itemCount);
    for (const word of listQueryWords(item, bodyLength)) {
      const list = this.#postings.get(this.#getStemId(word));
      const idf = Math.max(1e-6, Math.log((itemCount - list.length + 0.5) / (list.length + 0.5)));
      for (let index = 0; index < list.length; index++) {
        const posting = list[index] ?? 0;
        const position = posting >>> COUNT_BITS;
        const count = posting & MAX_COUNT;
        const lengthNorm = K1 * (1 - B + B * (this.#lengths[position] ?? 0) * inverseMeanLength);
        scores[position] = (scores[position] ?? 0) + (idf * count * (K1 + 1)) / (count + lengthNorm);
      }
    }
    const topK = new TopK<number>(limit);
    for (let position = 0; position < itemCount; position++)
      topK.add(this.#numbers[position] ?? 0, scores[position] ?? 0);
    return topK.values;
  }

  #getStemId(word: string): number {
    return this.#wordIds.getOrInsertComputed(word, () => this.#stemIds.getOrInsert(stemmer(word), this.#stemIds.size));
  }
}
