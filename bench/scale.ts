import { execaNode } from "execa";
import { resolvePackagePath } from "../src/lib/package-path.ts";

async function measureIndex(itemCount: number) {
  const program = [resolvePackagePath("bench/backlogs/measure-index.ts"), String(itemCount)];
  return JSON.parse((await execaNode(program[0], program.slice(1))).stdout);
}

/** Compares an index of 300,000 generated items with one of 30,000. */
export default async function benchmarkScale() {
  const baseline = await measureIndex(30_000);
  const ours = await measureIndex(300_000);
  return [
    { name: "generated-300k-memory", ours: ours.megabytes, baseline: baseline.megabytes, unit: "MB" },
    { name: "generated-300k-index-time", ours: ours.perItem, baseline: baseline.perItem, unit: "µs an item" },
    { name: "generated-300k-query-p95", ours: ours.p95, baseline: baseline.p95, unit: "ms" },
  ];
}
