import { type LoadEnvironment, waitUntil, withLoadEnvironment } from "./load/environment.ts";
import { isProposal, parseProposalId, requestTriage, seedPair } from "./load/scenarios.ts";

const RUN_COUNT = 10_000;
const EARLY_RUN_COUNT = RUN_COUNT / 5;
/** Each installation is limited to 500 writes an hour. */
const INSTALLATION_COUNT = 200;
const MAX_RUNS_IN_PROGRESS = 32;
const RETENTION_SECONDS = 20;
const MEGABYTE = 2 ** 20;

// Scans one page of keys, and returns the two-segment prefix, memory usage and TTL of each.
const MEMORY_USAGE_SCRIPT = `local page = redis.call("SCAN", ARGV[1], "COUNT", 2000)
  local keys = {}
  for _, key in ipairs(page[2]) do
    keys[#keys + 1] = { string.match(key, "^[^:]*:?[^:]*"), redis.call("MEMORY", "USAGE", key, "SAMPLES", 0), redis.call("TTL", key) }
  end
  return { page[1], keys }`;

/** Retention does not delete these keys, which grow with the GitHub data and not with the runs. */
const CATEGORIES_BY_PREFIX = { "claw:ledger": "ledger", "claw:closed-for": "ledger", "claw:backlog": "mirror" };

/** Returns the bytes in Redis by category: keys with a TTL, the ledger, the backlog mirrors, and all other keys. */
async function measureStoreSize(environment: LoadEnvironment) {
  const bytes = { expiring: 0, ledger: 0, mirror: 0, other: 0 };
  let cursor = "0";
  do {
    const [next, keys]: any = await environment.plainRedis.eval(MEMORY_USAGE_SCRIPT, 0, cursor);
    for (const [prefix, size, ttl] of keys) {
      bytes[ttl >= 0 ? "expiring" : (CATEGORIES_BY_PREFIX[prefix] ?? "other")] += size;
    }
    cursor = next;
  } while (cursor !== "0");
  return bytes;
}

/** Measures memory growth over 10,000 triage runs. Half propose nothing, a quarter are approved, a quarter rejected. */
export default function benchmarkSoak() {
  const env = { CLAW_RETENTION_DAYS: String(RETENTION_SECONDS / 86_400) };
  return withLoadEnvironment(
    { installations: INSTALLATION_COUNT, env, nodeOptions: "--expose-gc" },
    async (environment) => {
      const claw = await environment.startServer();
      let [startedCount, reportedCount, proposalCount] = [0, 0, 0];
      environment.traffic.on("github", (request) => {
        if (request.method === "POST" && /^### (Triage|Proposal)/.test(request.body?.body)) reportedCount++;
        if (!isProposal(request)) return;
        const [, repo, number] = /^\/repos\/(.+)\/issues\/(\d+)/.exec(request.path);
        environment.maintainer.createComment(
          repo,
          Number(number),
          `/claw ${proposalCount++ % 2 ? "approve" : "reject"} ${parseProposalId(request)}`,
        );
      });

      async function measureAfterRuns(runCount: number) {
        for (; startedCount < runCount; startedCount++) {
          await waitUntil("a run has reported", () => startedCount - reportedCount < MAX_RUNS_IN_PROGRESS, 5);
          const repo = environment.repos[startedCount % INSTALLATION_COUNT];
          await requestTriage(
            environment,
            repo,
            seedPair(environment, repo, { areDuplicates: Math.floor(startedCount / INSTALLATION_COUNT) % 2 === 0 }),
          );
          if (startedCount % 1000 === 999) console.error(`${startedCount + 1} runs`);
        }
        await waitUntil("every run has reported", () => reportedCount === runCount);
        await waitUntil("every run has been deleted", async () => (await environment.runs.list()).length === 0, 200);
        await environment.waitUntilIdle();
        return { ...(await claw.readUsage()), ...(await measureStoreSize(environment)) };
      }

      const [early, late] = [await measureAfterRuns(EARLY_RUN_COUNT), await measureAfterRuns(RUN_COUNT)];
      const createLevelFigure = (name: string, metric: string) => ({
        name,
        ours: late[metric] / MEGABYTE,
        baseline: early[metric] / MEGABYTE,
        unit: "MB",
      });
      const createGrowthFigure = (name: string, metric: string) => ({
        name,
        ours: (late[metric] - early[metric]) / (RUN_COUNT - EARLY_RUN_COUNT),
        baseline: early[metric] / EARLY_RUN_COUNT,
        unit: "bytes per run",
      });
      return [
        createLevelFigure("soak", "liveBytes"),
        createLevelFigure("soak-resident", "rss"),
        createLevelFigure("soak-stored", "other"),
        createGrowthFigure("soak-stored-expiring", "expiring"),
        createGrowthFigure("soak-stored-ledger", "ledger"),
        createGrowthFigure("soak-stored-mirror", "mirror"),
      ];
    },
  );
}
