import { setTimeout as sleep } from "node:timers/promises";
import { launchClaw, REPO } from "../fakes/claw.ts";
import { createBacklogOracle } from "../fakes/model/duplicates.ts";
import type { BacklogItem } from "../src/backlog/item.ts";
import { buildGroundTruth } from "../src/backlog/search/ground-truth.ts";
import { isActive } from "../src/engine/record.ts";
import { loadBacklogs } from "./backlogs/sources.ts";

const FALSE_MATCH_RATE = 0.02;
const POLL_INTERVAL_MS = 250;

/** Reopens each marked duplicate, and hides the marks. */
const toSeed = ({ number, title, body, labels, createdAt, closedAt, state, duplicateOf }: BacklogItem) => ({
  ...{ number, title, body, labels, createdAt },
  ...(duplicateOf || state === "open" ? { state: "open" } : { state, closedAt }),
});

/** Sweeps through comments, with the whole App in this process, a perfect judge and default settings. */
async function measureSweep(items: BacklogItem[], falseMatchRate: number) {
  const issues = items.filter(({ kind }) => kind === "issue");
  const seeds = issues.map(toSeed);
  const thread = items.reduce((highest, { number }) => Math.max(highest, number), 0) + 1;
  const claw = await launchClaw({
    issues: [...seeds, { number: thread, title: "Backlog sweep", author: "maintainer" }],
    model: { oracle: createBacklogOracle(items, falseMatchRate) },
  });
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(claw.close);
  const { runs, backlogs, github } = claw.services;

  async function postAndWait(body: string, isDone: (allRuns) => boolean) {
    const runCount = (await runs.list()).length;
    await claw.github.actAs("maintainer").createComment(REPO, thread, body);
    while (!isDone({ allRuns: await runs.list(), runCount })) await sleep(POLL_INTERVAL_MS);
    await claw.waitUntilIdle();
  }
  const runSweep = () =>
    postAndWait(
      "/claw sweep",
      ({ allRuns, runCount }) =>
        allRuns.length > runCount && !allRuns.some((run) => run.workflow === "sweep" && isActive(run)),
    );

  // The initial sync is timed separately, because it happens once, after installation.
  await claw.waitUntilIdle();
  const syncStartedAt = performance.now();
  const client = await github.getClient(claw.repo.id);
  while (!(await backlogs.syncNextBatch(client)).isCurrent);
  await backlogs.warmIndex(claw.repo.id);
  const syncSeconds = (performance.now() - syncStartedAt) / 1000;

  const [startedAt, initialCpuUsage] = [performance.now(), process.cpuUsage()];
  await runSweep();
  const seconds = (performance.now() - startedAt) / 1000;
  const { user, system } = process.cpuUsage(initialCpuUsage);
  const callCount = claw.model.requests.length;
  const inputBytes = claw.model.requests.reduce((sum, { bytes }) => sum + bytes, 0);
  await runSweep();
  const repeatedCallCount = claw.model.requests.length - callCount;

  const approvalLines = claw.listBotComments(thread).flatMap((body) => body.match(/^\/claw approve .*/gm) ?? []);
  const approvedAt = performance.now();
  for (const [index, line] of approvalLines.entries()) {
    await postAndWait(line, ({ allRuns }) => allRuns.filter(isActive).length < approvalLines.length - index);
  }
  const closeSeconds = (performance.now() - approvedAt) / 1000;

  const { findGroup } = buildGroundTruth(items);
  const closes = await claw.services.pairs.listClosedItems(claw.repo.id);
  const closedNumbers = [...closes.keys()].filter((number) => claw.repo.getIssue(number).state === "closed");
  const correctCount = closedNumbers.filter((number) => findGroup(number) === findGroup(closes.get(number))).length;
  // Any member of a group may be the one that stays, so closes are counted by group.
  const closesByGroup = Map.groupBy(closedNumbers, findGroup);
  const duplicates = issues.filter(({ duplicateOf }) => duplicateOf);
  const clearedCount = [...Map.groupBy(duplicates, ({ number }) => findGroup(number))].reduce(
    (sum, [group, members]) => sum + Math.min(members.length, closesByGroup.get(group)?.length ?? 0),
    0,
  );
  const openCount = seeds.filter(({ state }) => state === "open").length;
  return {
    clearance: clearedCount / duplicates.length,
    closeCount: closedNumbers.length,
    wrongCount: closedNumbers.length - correctCount,
    kilobytesPerIssue: inputBytes / 1000 / openCount,
    approvalCount: approvalLines.length,
    cpuSeconds: (user + system) / 1e6,
    ...{ openCount, callCount, repeatedCallCount, seconds, syncSeconds, closeSeconds },
  };
}

/** Measures the share of a backlog's known duplicates that one sweep closes. It measures the pipeline, not a model. */
export default async function benchmarkClearance() {
  const figures = [];
  for await (const { name, items } of loadBacklogs()) {
    if (!items.some(({ kind, duplicateOf }) => kind === "issue" && duplicateOf)) continue;
    const exact = await measureSweep(items, 0);
    const noisy = await measureSweep(items, FALSE_MATCH_RATE);
    const rows = [
      ["clearance", exact.clearance, "share"],
      ["open-issues", exact.openCount, "issues"],
      ["closes", exact.closeCount, "issues"],
      ["wrong-closes", exact.wrongCount, "issues"],
      ["approvals", exact.approvalCount, "comments"],
      ["model-calls", exact.callCount, "calls"],
      ["model-input", exact.kilobytesPerIssue, "KB per open issue"],
      ["second-sweep-model-calls", exact.repeatedCallCount, "calls"],
      ["initial-sync-wall-time", exact.syncSeconds, "s"],
      ["sweep-wall-time", exact.seconds, "s"],
      ["close-wall-time", exact.closeSeconds, "s"],
      ["sweep-cpu-time-with-fakes", exact.cpuSeconds, "s"],
      ["noisy-screen-clearance", noisy.clearance, "share"],
      ["noisy-screen-wrong-closes", noisy.wrongCount, "issues"],
      ["noisy-screen-cost", noisy.kilobytesPerIssue / exact.kilobytesPerIssue, "times"],
    ];
    figures.push(...rows.map(([figure, ours, unit]) => ({ name: `${name}-${figure}`, ours, unit })));
  }
  return figures;
}
