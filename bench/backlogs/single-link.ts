import type { BacklogItem } from "../../src/backlog/item.ts";
import { tokenizeText } from "../../src/backlog/search/index/tokenizer.ts";
import { TopK } from "../../src/backlog/search/index/top-k.ts";

const NEIGHBOUR_COUNT = 5;
const MAX_MEMBERS = 40;

/**
 * The baseline: single-link clustering by TF-IDF cosine on stemmed words, with titles counted twice. Merges the closest
 * pair until `fraction` of the items is clustered.
 */
export function clusterBySingleLink(items: BacklogItem[], fraction: number): number[][] {
  const clusters = new Map<number, number[]>();
  for (const { a, b } of findNearestPairs(buildUnitVectors(items)).sort((x, y) => y.cosine - x.cosine)) {
    if (clusters.size >= fraction * items.length) break;
    const [first, second] = [clusters.get(a) ?? [a], clusters.get(b) ?? [b]];
    if (first === second || first.length + second.length > MAX_MEMBERS) continue;
    const merged = [...first, ...second];
    for (const member of merged) clusters.set(member, merged);
  }
  return [...new Set(clusters.values())].map((members) => members.map((position) => items[position].number));
}

function countTerms(terms: number[]): Map<number, number> {
  const counts = new Map<number, number>();
  for (const term of terms) counts.set(term, (counts.get(term) ?? 0) + 1);
  return counts;
}

function buildUnitVectors(items: BacklogItem[]): number[][][] {
  const termCounts = items.map(({ title, body }) =>
    countTerms(tokenizeText(`${title}\n${title}\n${body}`).flatMap((word) => word.parts)),
  );
  const documentFrequencies = countTerms(termCounts.flatMap((counts) => [...counts.keys()]));
  return termCounts.map((counts) => {
    const vector = [...counts].map(([term, count]) => [
      term,
      (1 + Math.log(count)) * Math.log(items.length / documentFrequencies.get(term)),
    ]);
    const length = Math.hypot(...vector.map(([, weight]) => weight));
    return vector.map(([term, weight]) => [term, weight / length]);
  });
}

function findNearestPairs(vectors: number[][][]) {
  const postings = new Map<number, { positions: number[]; weights: number[] }>();
  return vectors.flatMap((vector, a) => {
    const cosines = new Float64Array(a);
    for (const [term, weight] of vector) {
      if (!postings.has(term)) postings.set(term, { positions: [], weights: [] });
      const { positions, weights } = postings.get(term);
      for (let index = 0; index < positions.length; index++) cosines[positions[index]] += weight * weights[index];
      positions.push(a);
      weights.push(weight);
    }
    const topK = new TopK<number>(NEIGHBOUR_COUNT);
    for (let b = 0; b < a; b++) topK.add(b, cosines[b]);
    return topK.values.map((b) => ({ a, b, cosine: cosines[b] }));
  });
}
