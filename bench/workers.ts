import { setTimeout as sleep } from "node:timers/promises";
import { sumValues } from "../src/lib/numbers.ts";
import { createRange, type LoadEnvironment, waitUntil, withLoadEnvironment } from "./load/environment.ts";
import { isProposal, requestTriage, seedPair } from "./load/scenarios.ts";

const INSTALLATION_COUNT = 30;
const MODEL_LATENCY_MS = 1000;
/** The total number of triage slots, divided equally among the processes. */
const SLOT_COUNT = 32;
const WARM_UP_ROUNDS = 5;
const MEASURED_ROUNDS = 8;

const countRedisCommands = async (environment: LoadEnvironment) =>
  Number(/total_commands_processed:(\d+)/.exec(await environment.redis.info())[1]);

/** Runs a closed loop: each proposal triggers a new command, which keeps `2 * SLOT_COUNT` runs in progress. */
async function measureThroughput(environment: LoadEnvironment, processes: any[]) {
  const proposalTimes: number[] = [];
  let commandCount = 0;
  let requestCount = 0;
  const sendCommand = () => {
    const repo = environment.repos[commandCount++ % environment.repos.length];
    return requestTriage(environment, repo, seedPair(environment, repo));
  };
  environment.traffic.on("github", (request) => {
    requestCount++;
    if (!isProposal(request)) return;
    proposalTimes.push(request.receivedAt);
    void sendCommand();
  });
  // The first commands are staggered, so that the slots do not run in lockstep.
  for (const _ of createRange(2 * SLOT_COUNT)) {
    await sendCommand();
    await sleep(MODEL_LATENCY_MS / SLOT_COUNT);
  }

  const readCountersAfter = async (roundCount: number) => {
    await waitUntil("the runs have proposed", () => proposalTimes.length >= roundCount * SLOT_COUNT, 5);
    const counters = { runCount: proposalTimes.length, timeMs: proposalTimes.at(-1), requestCount };
    const redisCommandCount = await countRedisCommands(environment);
    const usages = await Promise.all(processes.map(({ readUsage }) => readUsage()));
    return { ...counters, redisCommandCount, cpuMs: sumValues(usages.map(({ cpuMs }) => cpuMs)) };
  };
  const start = await readCountersAfter(WARM_UP_ROUNDS);
  const end = await readCountersAfter(WARM_UP_ROUNDS + MEASURED_ROUNDS);
  environment.traffic.removeAllListeners("github");
  const computePerRun = (name: keyof typeof end) => (end[name] - start[name]) / (end.runCount - start.runCount);
  return {
    runsPerSecond: 1000 / computePerRun("timeMs"),
    cpuMs: computePerRun("cpuMs"),
    redisCommandCount: computePerRun("redisCommandCount"),
    requestCount: computePerRun("requestCount"),
  };
}

function measureProcesses(processCount: number) {
  const env = { CLAW_TRIAGE_CONCURRENCY: String(SLOT_COUNT / processCount) };
  const options = { installations: INSTALLATION_COUNT, modelMs: MODEL_LATENCY_MS, env };
  return withLoadEnvironment(options, async (environment) => {
    const workers = createRange(processCount - 1).map(() => environment.addWorker());
    return measureThroughput(environment, await Promise.all([environment.startServer(), ...workers]));
  });
}

/** Measures triage throughput from comment to proposal: four processes with 8 slots each, against one with 32. */
export default async function benchmarkWorkers() {
  const baseline = await measureProcesses(1);
  const ours = await measureProcesses(4);
  return [
    { name: "workers", ours: ours.runsPerSecond, baseline: baseline.runsPerSecond, unit: "runs/s" },
    { name: "workers-speed-up", ours: ours.runsPerSecond / baseline.runsPerSecond, baseline: 1, unit: "times" },
    { name: "workers-cpu", ours: ours.cpuMs, baseline: baseline.cpuMs, unit: "ms per run" },
    {
      name: "workers-redis",
      ours: ours.redisCommandCount,
      baseline: baseline.redisCommandCount,
      unit: "commands per run",
    },
    { name: "workers-github", ours: ours.requestCount, baseline: baseline.requestCount, unit: "requests per run" },
  ];
}
