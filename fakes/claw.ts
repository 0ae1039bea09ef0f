import { setTimeout as sleep } from "node:timers/promises";
import { Queue } from "bullmq";
import { WEBHOOK_PATH } from "../src/app/probot.ts";
import { startApp } from "../src/app/server.ts";
import { listSecrets, readEnv } from "../src/config/env.ts";
import { createLogger } from "../src/config/logger.ts";
import { QUEUE_NAMES, QUEUE_PREFIX } from "../src/queue/job-queue.ts";
import { NO_RATE_LIMIT_VARIABLES, startTestEnvironment } from "./environment.ts";

export const REPO = "acme/widgets";
const IDLE_TIMEOUT_MS = 80_000;
const IDLE_POLL_INTERVAL_MS = 10;

// All queues are checked in one atomic command, because a finishing job may enqueue a job in another queue.
const COUNT_KEYS_SCRIPT = 'return redis.call("EXISTS", unpack(ARGV))';
const BUSY_KEYS = QUEUE_NAMES.flatMap((name) =>
  ["active", "wait", "prioritized"].map((state) => `${QUEUE_PREFIX}:${name}:${state}`),
);

/** Whether any job is active or waiting. Delayed jobs do not count. */
export const hasActiveJobs = async (redis) => (await redis.eval(COUNT_KEYS_SCRIPT, 0, ...BUSY_KEYS)) > 0;

/** Starts the fakes and the whole App in this process, with a dedicated Redis. The caller must call `close`. */
export async function launchClaw({ files, issues = [], env, ...options }: any = {}) {
  const environment = await startTestEnvironment({
    ...(files && { repos: { [REPO]: { files } } }),
    ...options,
    env: { ...NO_RATE_LIMIT_VARIABLES, LOG_LEVEL: "warn", ...env },
  });
  const { github, telegram } = environment;
  const repo = github.getRepo(REPO);
  repo.seedItems(issues);
  const logs: any[] = [];
  /** A webhook is acknowledged before its job is enqueued, so `waitUntilIdle` must also wait for these. */
  const pendingEnqueues = new Set();

  async function startClawApp(mode: "serve" | "worker") {
    const env = readEnv(environment.variables);
    const write = (line: string) => logs.push(JSON.parse(line));
    const app = await startApp(mode, env, createLogger(env.LOG_LEVEL, listSecrets(env), { write }));
    const { jobs, redis } = app.services;
    // Redis is only ever shut down cleanly here, so an fsync after each write would just add latency.
    // It handles SIGTERM on its next timer tick, so a higher `hz` shortens each shutdown, but costs CPU time.
    if (!env.REDIS_URL) await redis.config("SET", "appendfsync", "no", "hz", "25");
    const enqueueThrottled = jobs.enqueueThrottled.bind(jobs);
    jobs.enqueueThrottled = (task, id) => {
      const enqueue = enqueueThrottled(task, id).then(() => void pendingEnqueues.delete(enqueue));
      pendingEnqueues.add(enqueue);
      return enqueue;
    };
    if (mode === "serve") github.hooks.url = `${app.url}${WEBHOOK_PATH}`;
    if (mode === "serve" && telegram) telegram.updates.proxyOrigin = app.url;
    return app;
  }

  let app = await startClawApp("serve");
  const workers = [];
  const listBotCommentRecords = (number: number) =>
    repo.listComments(number).filter(({ user }) => user?.login === github.app.login);

  async function isIdle() {
    await github.hooks.waitUntilIdle();
    if (telegram?.updates.pending.length || pendingEnqueues.size) return false;
    return !(await hasActiveJobs(app.services.redis));
  }

  const claw = {
    ...environment,
    repo,
    /** The App's log entries of level `warn` and above. */
    logs,
    get url() {
      return app.url;
    },
    get services() {
      return app.services;
    },

    /** Resolves when every webhook and Telegram update is delivered and no job is active or waiting. */
    async waitUntilIdle() {
      const deadline = Date.now() + IDLE_TIMEOUT_MS;
      // The check is repeated, because a job may send a webhook between the two parts of one check.
      while (!(await isIdle()) || !(await isIdle())) {
        if (Date.now() > deadline) {
          const queueDepths = await app.services.jobs.getQueueDepths();
          throw new Error(`Claw was not idle after ${IDLE_TIMEOUT_MS} ms: ${JSON.stringify({ queueDepths, logs })}`);
        }
        await sleep(IDLE_POLL_INTERVAL_MS);
      }
    },

    /** Promotes all delayed jobs (retries, rate-limited writes, periodic tasks) and waits until the App is idle. */
    async runDelayedJobs() {
      const connection = app.services.store.connect();
      for (const name of QUEUE_NAMES) {
        const queue = new Queue(name, { connection, prefix: QUEUE_PREFIX });
        await queue.promoteJobs();
        await queue.close();
      }
      connection.disconnect();
      await claw.waitUntilIdle();
    },

    /** Comments on item `number` as `login`, waits until idle, and returns the bodies of Claw's new comments there. */
    async postComment(number: number, body: string, login = "maintainer"): Promise<string[]> {
      const { id } = await github.actAs(login).createComment(REPO, number, body);
      await claw.waitUntilIdle();
      return listBotCommentRecords(number)
        .filter((comment) => comment.id > id)
        .map((comment) => comment.body);
    },

    /** Lists the bodies of Claw's comments on item `number`. */
    listBotComments: (number: number): string[] => listBotCommentRecords(number).map(({ body }) => body),

    /** Returns the id and comment body of the latest proposal on item `number`. */
    getProposal(number: number): { id: string; body: string } {
      const body = claw.listBotComments(number).findLast((text) => text.startsWith("### Proposal"));
      if (!body)
        throw new Error(
          `No proposal on #${number}:\n${claw.listBotComments(number).join("\n")}\n${JSON.stringify(logs, null, 1)}`,
        );
      return { id: [...body.matchAll(/^\/claw approve (\w+)$/gm)].at(-1)[1], body };
    },

    /** Approves the latest proposal on item `number`. */
    approveProposal: (number: number, login = "maintainer") =>
      claw.postComment(number, `/claw approve ${claw.getProposal(number).id}`, login),

    /** Lists Claw's writes to GitHub that require an approval. */
    listGatedWrites: () =>
      github.writes.filter(
        ({ by, action }) =>
          by === github.app.login && !/^(comment|reaction|label|review|review_comment)\./.test(action),
      ),

    /** Stops the App and its Redis, calls `whileStopped`, and starts them again with the same data directory. */
    async restart(whileStopped = async () => {}) {
      await app.close();
      pendingEnqueues.clear();
      await whileStopped();
      app = await startClawApp("serve");
    },

    async addWorker() {
      workers.push(await startClawApp("worker"));
      return workers.at(-1);
    },

    async close() {
      github.clearFaults();
      telegram?.clearFaults();
      await Promise.all(workers.map((worker) => worker.close()));
      await app.close();
      await environment.close();
    },
  };
  return claw;
}
