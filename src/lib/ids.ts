import { createHash } from "node:crypto";

// Excludes vowels, so that no id spells a word, and characters that look alike.
const ALPHABET = "23456789bcdfghjkmnpqrstvwxz";
const ID_LENGTH = 9;

export const computeSha256 = (data: string | Uint8Array): string => createHash("sha256").update(data).digest("hex");

/** Derives a short id that users can type. It is deterministic, so a retried step finds its own record. */
export function createShortId(prefix: string, source: string): string {
  const bytes = createHash("sha256").update(source).digest().subarray(0, ID_LENGTH);
  return prefix + Array.from(bytes, (byte) => ALPHABET.charAt(byte % ALPHABET.length)).join("");
}

/** Whether `word` has the format of a short id, give or take three characters. */
export const isSimilarToShortId = (prefix: string, word: string): boolean =>
  new RegExp(`^${prefix}[${ALPHABET}]{${ID_LENGTH - 3},${ID_LENGTH + 3}}$`, "i").test(word);

export const isShortId = (prefix: string, word: string): boolean =>
  new RegExp(`^${prefix}[${ALPHABET}]{${ID_LENGTH}}$`, "i").test(word);
