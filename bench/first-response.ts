import { setTimeout as sleep } from "node:timers/promises";
import { type LoadEnvironment, withLoadEnvironment } from "./load/environment.ts";
import { measureAppLatency, summarizeLatencies } from "./load/latency.ts";
import { seedPair } from "./load/scenarios.ts";

const INSTALLATION_COUNT = 30;
const SAMPLE_INTERVAL_MS = 200;

/** Sends two commands to each repository, so half of the samples include fetching an installation token. */
async function measureReactions(environment: LoadEnvironment): Promise<number[]> {
  const latencies = [];
  for (const repo of [...environment.repos, ...environment.repos]) {
    const number = seedPair(environment, repo);
    const comment = { repo, number, body: `/claw triage #${number} #${number + 1}` };
    const isReaction = ({ path }) => path.startsWith(`/repos/${repo}/`) && path.endsWith("/reactions");
    latencies.push(...(await measureAppLatency(environment, comment, [isReaction])));
    await sleep(SAMPLE_INTERVAL_MS);
  }
  return latencies;
}

/** Measures the time from `/claw triage` to its reaction. The baseline is an unthrottled Probot app. */
export default function benchmarkFirstResponse() {
  return withLoadEnvironment({ installations: INSTALLATION_COUNT, modelMs: 1000 }, async (environment) => {
    const baselineApp = await environment.servePlainProbot("commands");
    const baseline = await measureReactions(environment);
    await baselineApp.stop();
    await environment.startServer();
    await environment.waitUntilIdle();
    return summarizeLatencies("first-response", await measureReactions(environment), baseline);
  });
}
