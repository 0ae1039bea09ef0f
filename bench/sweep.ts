import { buildGroundTruth } from "../src/backlog/search/ground-truth.ts";
import { clusterBySingleLink } from "./backlogs/single-link.ts";
import { loadBacklogs, runClawCommand } from "./backlogs/sources.ts";

const CLUSTERED_FRACTION = 0.2;

/** Compares `claw sweep` with TF-IDF single-link clustering, on issues with their state and duplicate marks removed. */
export default async function benchmarkSweep() {
  const figures = [];
  for await (const { name, items } of loadBacklogs()) {
    const { findGroup } = buildGroundTruth(items);
    const issues = items.filter((item) => item.kind === "issue");
    const marked = new Set(issues.filter((item) => item.duplicateOf).map((item) => item.number));
    const unlabelled = issues.map((item) => ({ ...item, state: "open" as const, closedAt: null, duplicateOf: null }));

    const { clusters, seconds } = await runClawCommand("sweep", unlabelled, "--share", String(CLUSTERED_FRACTION));
    const ours = clusters.map((cluster) => cluster.members);
    const start = performance.now();
    const baseline = clusterBySingleLink(unlabelled, CLUSTERED_FRACTION);
    const baselineSeconds = (performance.now() - start) / 1000;

    const listFoundDuplicates = (members) =>
      members.filter(
        (member) =>
          marked.has(member) && members.some((other) => other !== member && findGroup(other) === findGroup(member)),
      );
    const computeRecall = (allClusters) => allClusters.flatMap(listFoundDuplicates).length / marked.size;
    const countPairs = (allClusters) => allClusters.reduce((sum, { length }) => sum + (length * (length - 1)) / 2, 0);
    figures.push(
      { name: `${name}-sweep-finds`, ours: computeRecall(ours), baseline: computeRecall(baseline), unit: "share" },
      { name: `${name}-sweep-pairs`, ours: countPairs(ours), baseline: countPairs(baseline), unit: "pairs" },
      { name: `${name}-sweep-time`, ours: seconds, baseline: baselineSeconds, unit: "s" },
    );
  }
  return figures;
}
