import { generateItems, getDayTimestamp } from "../fakes/backlog-items.ts";
import { BacklogMirrorStore } from "../src/backlog/sync/mirror-store.ts";
import { syncProgressSchema } from "../src/backlog/sync/progress.ts";
import { type LoadEnvironment, withLoadEnvironment } from "./load/environment.ts";
import { measureAppLatency } from "./load/latency.ts";

const ITEM_COUNT = 30_000;
const SEED_BATCH_SIZE = 500;

/** Seeds the fake GitHub and the backlog mirror alike, because the fake takes minutes to serve the initial sync. */
async function seedSyncedBacklog({ github, repos, redis }: LoadEnvironment) {
  const items = [...generateItems(ITEM_COUNT)];
  // The two queried items are copies of earlier ones, so that each answer lists a match.
  for (const [index, { title, body }] of items.slice(0, 2).entries())
    Object.assign(items.at(-1 - index), { title, body });
  const repo = github.getRepo(repos[0]);
  repo.seedItems(items);
  const store = new BacklogMirrorStore(redis, repo.id);
  await store.open();
  // Later than every generated date, so that no item is stale.
  const updatedAt = Date.parse(getDayTimestamp(ITEM_COUNT));
  for (let start = 0; start < ITEM_COUNT; start += SEED_BATCH_SIZE) {
    const batch = items.slice(start, start + SEED_BATCH_SIZE);
    const fetchedItems = batch.map((item) => ({ number: item.number, snapshot: { item, updatedAt } }));
    await store.saveItems(await store.incrementClock(), fetchedItems);
  }
  const latest = { issues: updatedAt, pullRequests: 0 };
  await store.saveProgress(syncProgressSchema.parse({ isInitialized: true, total: ITEM_COUNT, latest }));
}

/** Starts Claw, and returns the latency and the CPU time of its first `/claw similar`, in seconds. */
async function measureFirstQuery(environment: LoadEnvironment, number: number) {
  const [repo] = environment.repos;
  const server = await environment.startServer();
  const { cpuMs: startCpuMs } = await server.readUsage();
  const isAnswer = ({ path, body }) => path.endsWith(`/${number}/comments`) && body?.body?.includes("| #");
  const [latencyMs] = await measureAppLatency(environment, { repo, number, body: "/claw similar" }, [isAnswer]);
  const { cpuMs } = await server.readUsage();
  await environment.waitUntilIdle();
  await server.stop();
  return { latency: latencyMs / 1000, cpu: (cpuMs - startCpuMs) / 1000 };
}

/** Measures the first `/claw similar` after a restart. The baseline has no snapshot, and rebuilds the search index. */
export default function benchmarkRestart() {
  return withLoadEnvironment({ installations: 1 }, async (environment) => {
    await seedSyncedBacklog(environment);
    const baseline = await measureFirstQuery(environment, ITEM_COUNT - 1);
    const ours = await measureFirstQuery(environment, ITEM_COUNT);
    return [
      { name: "restart-first-query", ours: ours.latency, baseline: baseline.latency, unit: "s" },
      { name: "restart-first-query-cpu", ours: ours.cpu, baseline: baseline.cpu, unit: "s" },
    ];
  });
}
