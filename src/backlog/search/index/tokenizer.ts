import { stemmer } from "stemmer";

/** The stem hashes of one word. `parts` has several entries for a compound identifier such as `readFile`. */
export interface Word {
  whole: number;
  parts: number[];
}

const UNSPACED_SCRIPTS = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Hangul}\p{sc=Thai}`;
const MAX_TOKEN_LENGTH = 64;
/** Matches a version number, a word, or a sequence of characters from a script that has no word spacing. */
const TOKEN_PATTERN = new RegExp(
  String.raw`\d+(?:\.\d+)+|(?:\w|(?![${UNSPACED_SCRIPTS}])[\p{L}\p{M}]){1,${MAX_TOKEN_LENGTH}}|[${UNSPACED_SCRIPTS}]{1,${MAX_TOKEN_LENGTH}}`,
  "uy",
);
const ASCII_LIMIT = 128;
const DOT_CHAR_CODE = ".".charCodeAt(0);
const IS_WORD_CHARACTER = Uint8Array.from({ length: ASCII_LIMIT }, (_, code) =>
  Number(/\w/.test(String.fromCharCode(code))),
);
const UNSPACED_START_PATTERN = new RegExp(`^[${UNSPACED_SCRIPTS}]`, "u");
const IDENTIFIER_PART_PATTERN = /\p{Lu}{2,}(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{Lo}\p{M}]+|\p{Lu}|[\d.]+/gu;
// IDF alone does not suppress these words in a small backlog.
const STOP_WORDS = new Set(
  "a an and are as at be been but by i if in is it its my of on or s so t that the there this to was we when with".split(
    " ",
  ),
);

const MAX_CACHED_TOKENS = 200_000;
/** Keyed by token hash, so that a cache hit needs neither a substring nor stemming. */
const tokenCache = new Map<number, { token: string; words: Word[] }>();

/** FNV-1a, truncated to 30 bits so that V8 stores it as a small integer. */
export function hashText(text: string, start = 0, end = text.length): number {
  let value = 0x811c9dc5;
  for (let index = start; index < end; index++) value = Math.imul(value ^ text.charCodeAt(index), 0x01000193);
  return value >>> 2;
}

/** An order-dependent hash of two hashes. */
export function combineHashes(first: number, second: number): number {
  const value = Math.imul(first ^ (first >>> 15), 0x85ebca6b) + second;
  return Math.imul(value ^ (value >>> 13), 0xc2b2ae35) >>> 2;
}

export function tokenizeText(text: string): Word[] {
  const words: Word[] = [];
  for (let start = 0; start < text.length; ) {
    const end = findTokenEnd(text, start);
    if (end > start) for (const word of analyzeToken(text, start, end)) words.push(word);
    start = Math.max(end, start + 1);
  }
  return words;
}

/** Returns the end of the token at `start`, or `start` if there is none. ASCII words skip the regular expression. */
function findTokenEnd(text: string, start: number): number {
  let end = start;
  let code = 0;
  for (; end < text.length && end - start < MAX_TOKEN_LENGTH; end++) {
    code = text.charCodeAt(end);
    if (code >= ASCII_LIMIT || !IS_WORD_CHARACTER[code]) break;
  }
  const isPossibleVersion = code === DOT_CHAR_CODE && end > start;
  if (code < ASCII_LIMIT && !isPossibleVersion) return end;
  TOKEN_PATTERN.lastIndex = start;
  return TOKEN_PATTERN.test(text) ? TOKEN_PATTERN.lastIndex : start;
}

function analyzeToken(text: string, start: number, end: number): Word[] {
  const key = hashText(text, start, end);
  const cached = tokenCache.get(key);
  // The text comparison guards against hash collisions.
  if (cached?.token.length === end - start && text.startsWith(cached.token, start)) return cached.words;
  if (tokenCache.size >= MAX_CACHED_TOKENS) tokenCache.clear();
  const token = text.slice(start, end);
  const words = UNSPACED_START_PATTERN.test(token) ? hashCharacterBigrams(token) : stemToken(token);
  tokenCache.set(key, { token, words });
  return words;
}

function stemToken(token: string): Word[] {
  if (STOP_WORDS.has(token.toLowerCase())) return [];
  const whole = hashText(stemmer(token.replaceAll("_", "")));
  const parts = token.match(IDENTIFIER_PART_PATTERN) ?? [];
  // Commit SHAs and memory addresses have no meaningful parts.
  const isCompound = parts.length > 1 && !/\d\p{L}+\d/u.test(token);
  return [{ whole, parts: isCompound ? parts.map((part) => hashText(stemmer(part))) : [whole] }];
}

/** In scripts without word spacing, each character bigram is treated as a word. */
function hashCharacterBigrams(token: string): Word[] {
  const characters = [...token];
  return characters.map((character, index) => ({
    whole: hashText(character + (characters[index + 1] ?? "")),
    parts: [hashText(character)],
  }));
}
