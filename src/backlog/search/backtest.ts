import type { BacklogItem } from "../item.ts";
import { BASELINE_BODY_LENGTHS, Bm25Index } from "./bm25.ts";
import { buildGroundTruth } from "./ground-truth.ts";
import { BacklogIndex } from "./index/backlog-index.ts";
import { findSimilarItems } from "./ranker.ts";

/** The number of queries with a correct candidate in the top 1, 5 and 10. */
export type HitCounts = Record<"at1" | "at5" | "at10", number>;

export interface BacktestResult {
  items: number;
  /** For each marked duplicate: the ranked candidates, and the time to index the item and rank them. */
  queries: { number: number; candidates: number[]; ms: number }[];
  found: { claw: HitCounts; bm25: HitCounts };
  /** Per score threshold: the fraction of all items that get a suggestion (`spoke`), and the hit count (`found`). */
  thresholds: { threshold: number; spoke: number; found: number }[];
}

const THRESHOLDS = [0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9];
/** The number of evenly spaced items on which the suggestion rate is measured. */
const SAMPLE_SIZE = 1000;

/** The zero-based rank of a query's first correct candidate (-1 for a miss), and Claw's score for that candidate. */
interface Hit {
  clawRank: number;
  /** One rank for each of `BASELINE_BODY_LENGTHS`. */
  baselineRanks: number[];
  score: number;
}

/** Replays `items` oldest first, ranking each query against earlier items only. Yields the fraction completed. */
export function* runBacktest(items: readonly BacklogItem[]): Generator<number, BacktestResult> {
  const groundTruth = buildGroundTruth(items);
  const index = new BacklogIndex();
  const baselines = { issue: new Bm25Index(), pr: new Bm25Index() };
  const queries: BacktestResult["queries"] = [];
  const hits: Hit[] = [];
  const topScores: number[] = [];
  for (const [position, item] of items.entries()) {
    const { number } = item;
    const isQuery = groundTruth.queries.has(number);
    const isSampled = position % Math.ceil(items.length / SAMPLE_SIZE) === 0;
    const startTime = performance.now();
    index.upsert(item);
    const matches = isQuery || isSampled ? findSimilarItems(index, number) : [];
    const ms = performance.now() - startTime;
    if (isSampled) topScores.push(matches[0]?.score ?? 0);
    if (isQuery) {
      const isCorrect = (other: number) => groundTruth.findGroup(other) === groundTruth.findGroup(number);
      const candidates = matches.map((match) => match.number);
      const rank = candidates.findIndex(isCorrect);
      queries.push({ number, candidates, ms });
      const baselineRanks = BASELINE_BODY_LENGTHS.map((bodyLength) =>
        baselines[item.kind].search(item, bodyLength, 10).findIndex(isCorrect),
      );
      hits.push({ clawRank: rank, baselineRanks, score: matches[rank]?.score ?? 0 });
    }
    baselines[item.kind].add(item);
    yield position / items.length;
  }

  const bm25 = BASELINE_BODY_LENGTHS.map((_, variant) =>
    countHits(hits.map((hit) => hit.baselineRanks[variant] ?? -1)),
  ).reduce((best, counts) => (counts.at10 > best.at10 ? counts : best));
  return {
    items: items.length,
    queries,
    found: { claw: countHits(hits.map((hit) => hit.clawRank)), bm25 },
    thresholds: THRESHOLDS.map((threshold) => ({
      threshold,
      spoke: topScores.filter((score) => score >= threshold).length / (topScores.length || 1),
      found: hits.filter(({ score }) => score >= threshold).length,
    })),
  };
}

/** `ranks` are zero-based, with -1 for a miss. */
export function countHits(ranks: number[]): HitCounts {
  const countWithin = (limit: number) => ranks.filter((rank) => rank >= 0 && rank < limit).length;
  return { at1: countWithin(1), at5: countWithin(5), at10: countWithin(10) };
}
