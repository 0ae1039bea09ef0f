import type { BacklogItem } from "../../item.ts";
import { type Sections, splitSections } from "./sections.ts";
import { combineHashes, hashText, tokenizeText, type Word } from "./tokenizer.ts";

/** The comparable fields of an item. Each is a bag of hashed terms. */
export const FIELD = {
  title: 0,
  /** The title and the whole body. */
  text: 1,
  /** The title and the first `LEAD_WORD_COUNT` words of prose. */
  lead: 2,
  /** Word bigrams of the title, and of the whole text. */
  titleBigrams: 3,
  bigrams: 4,
  /** Character 4-grams of the title, which tolerate typos and missing spaces. */
  characterNgrams: 5,
  /** Word trigrams of error messages. */
  errors: 6,
  files: 7,
  closes: 8,
  /** Form headings, and the wording and shape of the text. They predict labels, and are not searched. */
  style: 9,
} as const;

export type Field = (typeof FIELD)[keyof typeof FIELD];
export const FIELDS = Object.values(FIELD);
export const FIELD_COUNT = FIELDS.length;

const MAX_TITLE_LENGTH = 300;
const LEAD_WORD_COUNT = 40;
const MAX_BIGRAM_WORDS = 400;
const MAX_ERROR_LINES = 8;
const MAX_FORM_LINES = 20;
const MAX_FUNCTION_WORD_LENGTH = 4;
const MAX_LIST_LENGTH = 300;
/** Most n-grams occur once, so they share 2^22 hashes. This bounds memory, and a collision barely affects scores. */
const NGRAM_HASH_MASK = 2 ** 22 - 1;
/** Line numbers, memory addresses and directories differ between reports of the same error. */
const DIRECTORY_OR_NUMBER_PATTERN = /(?<!\S)\S*[/\\]|\b\d\w*/g;
const TITLE_TOKEN_PATTERN = /[\p{L}\p{N}]+|\S/gu;
const CLOSING_KEYWORD_PATTERN = /\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)/gi;

/** Returns the term hashes of each field, including repeats, in the order of `FIELD`. */
export function extractFields(item: BacklogItem): number[][] {
  const normalizedTitle = item.title.slice(0, MAX_TITLE_LENGTH).normalize("NFKC");
  const sections = splitSections(item.body);
  const title = tokenizeText(normalizedTitle);
  const prose = tokenizeText(sections.prose.join("\n"));
  const code = tokenizeText(sections.code.join("\n"));
  const body = prose.concat(code);
  const titleTerms = listTerms(title);
  return [
    titleTerms,
    titleTerms.concat(listTerms(body)),
    titleTerms.concat(listTerms(prose.slice(0, LEAD_WORD_COUNT))),
    hashNgrams(listWordParts(title), 2),
    hashNgrams(listWordParts(title.concat(body).slice(0, MAX_BIGRAM_WORDS)), 2),
    hashCharacterNgrams(normalizedTitle),
    sections.errors.slice(0, MAX_ERROR_LINES).flatMap(hashErrorNgrams),
    (item.files ?? []).slice(0, MAX_LIST_LENGTH).map((path) => hashText(`file ${path}`)),
    listClosedIssues(item)
      .slice(0, MAX_LIST_LENGTH)
      .map((number) => hashText(`closes ${number}`)),
    listStyleMarkers(normalizedTitle, sections).map((marker) => hashText(`style ${marker}`)),
  ];
}

/** The title's tokens keep the stop words and punctuation that tell a question from a request or a report. */
function listStyleMarkers(title: string, { form, prose, code, errors }: Sections): string[] {
  const tokens = title.toLowerCase().match(TITLE_TOKEN_PATTERN) ?? [];
  const questions = prose.filter((line) => line.includes("?"));
  return [
    ...tokens.filter((token) => token.length <= MAX_FUNCTION_WORD_LENGTH),
    `first ${tokens[0]}`,
    `first ${tokens[0]} ${tokens[1]}`,
    ...form.slice(0, MAX_FORM_LINES).map((line) => line.trim()),
    ...Object.entries({ prose, code, errors, questions }).map(([name, lines]) => `${name} ${Math.clz32(lines.length)}`),
  ];
}

/** Returns the parts of each word, plus the whole word for compound identifiers. */
function listTerms(words: Word[]): number[] {
  const result = listWordParts(words);
  for (const word of words) if (word.whole !== word.parts[0]) result.push(word.whole);
  return result;
}

function listWordParts(words: Word[]): number[] {
  const result: number[] = [];
  for (const word of words) for (const part of word.parts) result.push(part);
  return result;
}

/** Returns a hash for each n-gram of `length` consecutive values in `sequence`. */
function hashNgrams(sequence: number[], length: number): number[] {
  const result: number[] = [];
  for (let end = length; end <= sequence.length; end++) {
    let ngramHash = length;
    for (let index = end - length; index < end; index++) ngramHash = combineHashes(ngramHash, sequence[index] ?? 0);
    result.push(ngramHash & NGRAM_HASH_MASK);
  }
  return result;
}

function hashCharacterNgrams(title: string): number[] {
  const joined = title.toLowerCase().replace(/\s+/g, "");
  const codes = joined.split("").map((character) => character.charCodeAt(0));
  return hashNgrams(codes, 4);
}

const hashErrorNgrams = (line: string): number[] =>
  hashNgrams(listWordParts(tokenizeText(line.replace(DIRECTORY_OR_NUMBER_PATTERN, " "))), 3);

function listClosedIssues(item: BacklogItem): number[] {
  if (item.kind === "issue") return [];
  return item.closes ?? [...item.body.matchAll(CLOSING_KEYWORD_PATTERN)].map((match) => Number(match[1]));
}
