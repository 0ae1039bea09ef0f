// Indexes `argv[2]` generated items. Runs as a separate process, so that its peak memory can be measured.

import { generateItems } from "../../fakes/backlog-items.ts";
import { BacklogIndex } from "../../src/backlog/search/index/backlog-index.ts";
import { findSimilarItems } from "../../src/backlog/search/ranker.ts";
import { computePercentile } from "./sources.ts";

const QUERY_COUNT = 500;
const itemCount = Number(process.argv[2]);
const index = new BacklogIndex();

function measureMs(operation: () => unknown): number {
  const start = performance.now();
  operation();
  return performance.now() - start;
}

let indexMs = 0;
for (const item of generateItems(itemCount)) indexMs += measureMs(() => index.upsert(item));
const queryMs = Array.from({ length: QUERY_COUNT }, (_, offset) =>
  measureMs(() => findSimilarItems(index, itemCount - offset)),
);
const megabytes = process.resourceUsage().maxRSS / 1024;
console.log(
  JSON.stringify({ perItem: (1000 * indexMs) / itemCount, p95: computePercentile(queryMs, 0.95), megabytes }),
);
