import { distance } from "fastest-levenshtein";

const MAX_EDITS = 3;

/** Returns the candidate with the smallest edit distance to `word`, if it is close enough to be a likely typo. */
export function findClosestMatch(word: string, candidates: readonly string[]): string | undefined {
  const input = normalizeWord(word);
  let closest: string | undefined;
  let minDistance = Math.min(MAX_EDITS, Math.ceil(input.length / 4)) + 1;
  for (const candidate of candidates) {
    const editDistance = computeEditDistance(input, normalizeWord(candidate));
    if (editDistance < minDistance) [closest, minDistance] = [candidate, editDistance];
  }
  return closest;
}

function normalizeWord(word: string): string {
  return word.toLowerCase().replace(/[\s_-]/g, "");
}

function computeEditDistance(input: string, candidate: string): number {
  if (Math.abs(input.length - candidate.length) > MAX_EDITS) return Number.POSITIVE_INFINITY;
  const editCount = distance(input, candidate);
  // A transposition counts as one edit.
  return editCount === 2 && [...input].sort().join() === [...candidate].sort().join() ? 1 : editCount;
}
