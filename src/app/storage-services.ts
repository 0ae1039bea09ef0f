import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Logger } from "pino";
import { Ledger } from "../approvals/ledger.ts";
import { ProposalStore } from "../approvals/proposal-store.ts";
import { PairStore } from "../backlog/pair-store.ts";
import { threadViewTask } from "../channels/github/thread-view.ts";
import { listSecrets, readStoreEnv, type StoreEnv } from "../config/env.ts";
import { readVariables } from "../config/env-file.ts";
import { createLogger } from "../config/logger.ts";
import { RunStore } from "../engine/run-store.ts";
import { OperatorError } from "../lib/user-error.ts";
import { JobQueue, type TaskRef } from "../queue/job-queue.ts";
import { openStore } from "../storage/store.ts";

export type StorageServices = Awaited<ReturnType<typeof openStorageServices>>;

/** Opens the services that need only Redis. `extraViews` are enqueued, like the thread view, when a run changes. */
export async function openStorageServices(env: StoreEnv, log: Logger, extraViews: TaskRef[] = []) {
  const store = await openStore({ redisUrl: env.REDIS_URL, dataDir: env.CLAW_DATA_DIR }, log);
  const { redis } = store;
  const jobs = new JobQueue(store);
  return {
    store,
    redis,
    log,
    jobs,
    runs: new RunStore(redis, jobs, [threadViewTask, ...extraViews]),
    proposals: new ProposalStore(redis),
    ledger: new Ledger(redis),
    pairs: new PairStore(redis),
    async close() {
      await jobs.close();
      await store.close();
    },
  };
}

/** For CLI commands that use only stored data. They need REDIS_URL or the data directory, but no credentials. */
export async function withStorageServices<T>(
  callback: (services: StorageServices) => Promise<T>,
  { allowEmpty = false } = {},
): Promise<T> {
  const env = readStoreEnv(readVariables());
  // In the wrong working directory, a pause or a backup would otherwise appear to succeed on a new, empty Redis.
  if (!allowEmpty && !env.REDIS_URL && !existsSync(join(env.CLAW_DATA_DIR, "redis"))) {
    throw new OperatorError(`There is no Claw data in ${env.CLAW_DATA_DIR}. Set REDIS_URL or CLAW_DATA_DIR.`);
  }
  const services = await openStorageServices(env, createLogger(env.LOG_LEVEL, listSecrets(env)));
  return callback(services).finally(services.close);
}
