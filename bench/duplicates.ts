import { BASELINE_BODY_LENGTHS } from "../src/backlog/search/bm25.ts";
import { buildGroundTruth } from "../src/backlog/search/ground-truth.ts";
import { runFts5Backtest } from "./backlogs/fts5.ts";
import { computePercentile, loadBacklogs, runClawCommand } from "./backlogs/sources.ts";

const computeP95Ms = (results) =>
  computePercentile(
    results.map(({ ms }) => ms),
    0.95,
  );

/** Compares `claw backtest` with a tuned SQLite FTS5 on the same queries, using FTS5's best query variant. */
export default async function benchmarkDuplicates() {
  const figures = [];
  for await (const { name, items } of loadBacklogs()) {
    const { findGroup, queries } = buildGroundTruth(items);
    const computeRecall = (results, cutoff: number) =>
      results.filter(({ number, candidates }) => candidates.slice(0, cutoff).map(findGroup).includes(findGroup(number)))
        .length / queries.size;
    const ours = (await runClawCommand("backtest", items)).queries;
    const [baseline] = BASELINE_BODY_LENGTHS.map((bodyLength) => runFts5Backtest(items, queries, bodyLength)).sort(
      (a, b) => computeRecall(b, 10) - computeRecall(a, 10),
    );
    figures.push(
      ...[1, 10].map((cutoff) => ({
        name: `${name}-recall@${cutoff}`,
        ours: computeRecall(ours, cutoff),
        baseline: computeRecall(baseline, cutoff),
        unit: "share",
      })),
      { name: `${name}-query-p95`, ours: computeP95Ms(ours), baseline: computeP95Ms(baseline), unit: "ms" },
    );
  }
  return figures;
}
