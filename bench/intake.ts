import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { computePercentile } from "./backlogs/sources.ts";
import { createRange, type LoadEnvironment, waitUntil, withLoadEnvironment } from "./load/environment.ts";
import { fillCodingQueue, seedBacklog, seedPair } from "./load/scenarios.ts";

const INSTALLATION_COUNT = 100;
const WARM_UP_COUNT = 1000;
const BURST_LOAD = { count: 4000, connections: 50 };
const STEADY_LOAD = { count: 2000, perSecond: 200 };
const BACKLOG_ITEM_COUNT = 1000;
const CLUSTER_COUNT = 50;
/** Long enough that the sweep is still running when the steady load ends. */
const SCREEN_LATENCY_MS = 3000;

/** Posts `count` `/claw status` comments on separate threads, and returns their webhook bodies without sending them. */
async function recordCommandDeliveries(
  environment: LoadEnvironment,
  repos: string[],
  count: number,
): Promise<string[]> {
  const { hooks } = environment.github;
  let heldDeliveries = [];
  hooks.url = "held";
  hooks.holdDeliveries();
  for (const index of createRange(count)) {
    const repo = repos[index % repos.length];
    await environment.maintainer.createComment(repo, seedPair(environment, repo), "/claw status");
  }
  await hooks.releaseDeliveries((deliveries) => {
    heldDeliveries = deliveries;
    return [];
  });
  return heldDeliveries.map(({ payload }) => JSON.stringify(payload));
}

/** Sends `bodies` to `app` from a worker thread, at the rate or concurrency that `load` specifies. */
async function measureDeliveries(environment: LoadEnvironment, app, bodies: string[], load: object) {
  const workerData = { url: app.hookUrl, secret: environment.github.app.webhookSecret, bodies, ...load };
  const initialUsage = await app.readUsage();
  const sender = new Worker(new URL("load/sender.mjs", import.meta.url), { workerData, execArgv: [] });
  const [{ rate, latenciesMs }] = await once(sender, "message");
  const cpuMs = ((await app.readUsage()).cpuMs - initialUsage.cpuMs) / bodies.length;
  return { rate, cpuMs, median: computePercentile(latenciesMs, 0.5), p99: computePercentile(latenciesMs, 0.99) };
}

/** Claw stores each command before it responds, and runs the commands concurrently. The baseline only responds. */
export default function benchmarkIntake() {
  return withLoadEnvironment({ installations: INSTALLATION_COUNT, modelMs: 1000 }, async (environment) => {
    const { maintainer, model, runs } = environment;
    const [sweepRepo, firstCodingRepo, secondCodingRepo, ...commandRepos] = environment.repos;
    const [sweepIssueNumber] = seedBacklog(environment, sweepRepo, BACKLOG_ITEM_COUNT, CLUSTER_COUNT);
    model.setDefaultStep("screener", () => sleep(SCREEN_LATENCY_MS, undefined, { ref: false }));
    const warmUpBodies = await recordCommandDeliveries(environment, commandRepos, WARM_UP_COUNT);
    const steadyBodies = await recordCommandDeliveries(environment, commandRepos, STEADY_LOAD.count);
    const burstBodies = await recordCommandDeliveries(environment, commandRepos, BURST_LOAD.count);

    const baselineApp = await environment.servePlainProbot("nothing");
    await measureDeliveries(environment, baselineApp, warmUpBodies, BURST_LOAD);
    const baselineSteady = await measureDeliveries(environment, baselineApp, steadyBodies, STEADY_LOAD);
    const baselineBurst = await measureDeliveries(environment, baselineApp, burstBodies, BURST_LOAD);
    await baselineApp.stop();

    const claw = await environment.startServer();
    await measureDeliveries(environment, claw, warmUpBodies, BURST_LOAD);
    await environment.waitUntilIdle();
    await fillCodingQueue(environment, [firstCodingRepo, secondCodingRepo]);
    await maintainer.createComment(sweepRepo, sweepIssueNumber, "/claw sweep");
    const isSweepRunning = async () =>
      (await runs.listUnfinalized()).some(({ workflow, state }) => workflow === "sweep" && state === "running");
    await waitUntil("the sweep is running", isSweepRunning, 100);
    const steadyResult = await measureDeliveries(environment, claw, steadyBodies, STEADY_LOAD);
    if (!(await isSweepRunning())) throw new Error("The sweep ended before the steady load. Raise SCREEN_LATENCY_MS.");
    const burst = await measureDeliveries(environment, claw, burstBodies, BURST_LOAD);

    return [
      { name: "intake", ours: burst.rate, baseline: baselineBurst.rate, unit: "webhooks/s" },
      { name: "intake-cpu", ours: burst.cpuMs, baseline: baselineBurst.cpuMs, unit: "ms per webhook" },
      { name: "intake-median", ours: steadyResult.median, baseline: baselineSteady.median, unit: "ms" },
      { name: "intake-p99", ours: steadyResult.p99, baseline: baselineSteady.p99, unit: "ms" },
    ];
  });
}
