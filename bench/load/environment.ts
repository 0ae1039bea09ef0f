import { EventEmitter, on, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { pino } from "pino";
import { hasActiveJobs } from "../../fakes/claw.ts";
import { spawnClaw } from "../../fakes/claw-process.ts";
import { startTestEnvironment } from "../../fakes/environment.ts";
import { WEBHOOK_PATH } from "../../src/app/probot.ts";
import { openStorageServices } from "../../src/app/storage-services.ts";
import { readStoreEnv } from "../../src/config/env.ts";

const PROBE_URL = new URL("probe.mjs", import.meta.url).href;
const BASELINE_APP_PATH = fileURLToPath(new URL("plain-probot.mjs", import.meta.url));
const TIMEOUT_MS = 180_000;

export const createRange = (count: number) => Array.from({ length: count }, (_, index) => index);

export async function waitUntil(description: string, predicate: () => unknown, intervalMs = 20) {
  for (const deadline = Date.now() + TIMEOUT_MS; !(await predicate()); await sleep(intervalMs)) {
    if (Date.now() > deadline) throw new Error(`Timed out after ${TIMEOUT_MS} ms waiting until ${description}.`);
  }
}

/**
 * Starts the fakes, for real Claw processes to run against. Each repository has its own installation, GitHub's rate
 * limits are enforced, and Claw has its default configuration except for `env`.
 */
async function startLoadEnvironment({ installations, env = {}, nodeOptions = "", modelMs = 0, ...github }: any) {
  const owners = createRange(installations).map((index) => `owner${index}`);
  const repos = owners.map((owner) => `${owner}/widgets`);
  const environment = await startTestEnvironment({
    repos: Object.fromEntries(repos.map((name) => [name, {}])),
    limits: true,
    record: false,
    ...github,
    model: { latencyMs: modelMs, record: false },
    env: {
      CLAW_ALLOWED_OWNERS: owners.join(),
      NODE_OPTIONS: `--import ${PROBE_URL} ${nodeOptions}`,
      CLAW_BENCH_PROFILES: process.env.CLAW_BENCH_PROFILES,
      ...env,
    },
  });
  environment.github.hooks.concurrency = 16;
  // Opened first, so that Redis outlives every process that is measured.
  const storage = await openStorageServices(readStoreEnv(environment.variables), pino({ level: "silent" }));
  const plainRedis = storage.store.connect();
  const apps = [];

  /** Emits `github` for each completed GitHub request, with its `receivedAt` and `respondedAt` times. */
  const traffic = new EventEmitter().setMaxListeners(0);
  environment.github.injectFault({
    times: Infinity,
    before: (request) => Object.assign(request, { receivedAt: performance.now() }),
    after: (request) => traffic.emit("github", Object.assign(request, { respondedAt: performance.now() })),
  });

  async function startProcess(mode: string, program?: string, variables = {}) {
    const log = new EventEmitter();
    const onLog = (line: string) => {
      if (line.startsWith('{"probe"')) log.emit("probe", JSON.parse(line).probe);
      else if (/"level":(50|60|"error")/.test(line)) console.error(line.slice(0, 600));
    };
    const app = await spawnClaw(mode as "serve", { ...environment.variables, ...variables }, onLog, program);
    const hookUrl = app.url && `${app.url}${WEBHOOK_PATH}`;
    if (hookUrl) environment.github.hooks.url = hookUrl;
    const readUsage = async () => {
      app.child.kill("SIGUSR2");
      return (await once(log, "probe"))[0];
    };
    apps.push(app);
    return { ...app, hookUrl, readUsage };
  }

  return {
    ...environment,
    ...storage,
    repos,
    traffic,
    plainRedis,
    maintainer: environment.github.actAs("maintainer"),
    startServer: () => startProcess("serve"),
    addWorker: () => startProcess("worker"),
    /** Starts the baseline Probot app in place of Claw. */
    servePlainProbot: (mode: "nothing" | "commands", variables = {}) =>
      startProcess(mode, BASELINE_APP_PATH, variables),

    /** Resolves to the next GitHub request that matches `predicate`. */
    async waitForRequest(predicate: (request: any) => boolean) {
      for await (const [request] of on(traffic, "github", { signal: AbortSignal.timeout(TIMEOUT_MS) })) {
        if (predicate(request)) return request;
      }
    },

    /** Resolves when no webhook is in flight and no job is active or waiting. */
    async waitUntilIdle() {
      // A delivery is acknowledged before its job is queued.
      const hasWork = async () => (await plainRedis.exists("claw:mail-lanes:event")) || hasActiveJobs(plainRedis);
      const isIdle = () => environment.github.hooks.waitUntilIdle().then(async () => !(await hasWork()));
      await waitUntil("Claw is idle", async () => (await isIdle()) && isIdle(), 10);
    },

    async close() {
      environment.github.hooks.url = undefined;
      await Promise.all(apps.map((app) => app.stop("SIGKILL")));
      await storage.close();
      await environment.close();
    },
  };
}

export type LoadEnvironment = Awaited<ReturnType<typeof startLoadEnvironment>>;

export async function withLoadEnvironment<T>(
  options: object,
  measure: (environment: LoadEnvironment) => Promise<T>,
): Promise<T> {
  const environment = await startLoadEnvironment(options);
  return measure(environment).finally(environment.close);
}
