import { setTimeout as sleep } from "node:timers/promises";
import { createRange, type LoadEnvironment, waitUntil, withLoadEnvironment } from "./load/environment.ts";
import { summarizeLatencies } from "./load/latency.ts";
import { isProposal, matchWriteTo, requestTriage, seedPair } from "./load/scenarios.ts";

const QUEUED_RUN_COUNT = 1000;
/** Extra runs, which complete during the measurement, so that at least `QUEUED_RUN_COUNT` stay queued. */
const EXTRA_RUN_COUNT = 150;
const SAMPLE_COUNT = 20;
const WARM_UP_COUNT = 10;
const MODEL_LATENCY_MS = 1000;
/** Given `MODEL_LATENCY_MS`, this interval limits the measured commands to two slots. */
const SAMPLE_INTERVAL_MS = 600;

/** Returns the milliseconds from each `/claw triage` until its run gets a worker and reads the items. */
async function measureQueueDelays(environment: LoadEnvironment, repos: string[]): Promise<number[]> {
  const delays = [];
  const proposals = [];
  for (const repo of repos) {
    const number = seedPair(environment, repo);
    const itemsRequest = environment.waitForRequest(({ body }) => body?.variables?.owner === repo.split("/")[0]);
    proposals.push(environment.waitForRequest((request) => matchWriteTo(repo, number)(request) && isProposal(request)));
    const start = performance.now();
    await requestTriage(environment, repo, number);
    delays.push((await itemsRequest).receivedAt - start);
    await sleep(SAMPLE_INTERVAL_MS);
  }
  await Promise.all(proposals);
  return delays;
}

/** Measures a command's queueing delay while another repository has 1,000 runs queued, against an idle Claw. */
export default function benchmarkFairness() {
  return withLoadEnvironment(
    { installations: 1 + WARM_UP_COUNT + 2 * SAMPLE_COUNT, modelMs: MODEL_LATENCY_MS },
    async (environment) => {
      const [busyRepo, ...repos] = environment.repos;
      const claw = await environment.startServer();
      await Promise.all(repos.splice(0, WARM_UP_COUNT).map((repo) => measureQueueDelays(environment, [repo])));
      const baseline = await measureQueueDelays(environment, repos.splice(0, SAMPLE_COUNT));

      const repoId = environment.github.getRepo(busyRepo).id;
      const countQueuedRuns = async () =>
        (await environment.runs.list({ repoId }, { limit: QUEUED_RUN_COUNT + EXTRA_RUN_COUNT })).filter(
          ({ state }) => state === "queued",
        ).length;
      const lastIndex = QUEUED_RUN_COUNT + EXTRA_RUN_COUNT - 1;
      for (const _ of createRange(QUEUED_RUN_COUNT + EXTRA_RUN_COUNT))
        await requestTriage(environment, busyRepo, seedPair(environment, busyRepo));
      await waitUntil(
        "the runs are queued",
        async () => (await environment.runs.list({ repoId }, { offset: lastIndex })).length,
        100,
      );
      await claw.readUsage();
      const ours = await measureQueueDelays(environment, repos);
      await claw.readUsage();
      const queuedFigure = { name: "fairness-queued-at-end", ours: await countQueuedRuns(), baseline: 0, unit: "runs" };
      return [...summarizeLatencies("fairness", ours, baseline), queuedFigure];
    },
  );
}
