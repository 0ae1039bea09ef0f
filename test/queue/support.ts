import { pino } from "pino";
import { onTestFinished } from "vitest";
import { JobQueue, type Task } from "../../src/queue/job-queue.ts";
import { startWorkers, type WorkerOptions } from "../../src/queue/workers.ts";
import { startStore } from "../support/store.ts";

const WORKER_OPTIONS = { concurrency: { events: 4 }, leaseMs: 30_000 } as WorkerOptions;

/** Starts a store and a worker that runs `task`, which must use the `events` queue. */
export async function startQueue(task: Task<any>) {
  const store = await startStore();
  const logs: any[] = [];
  const log = pino({ level: "warn" }, { write: (line) => logs.push(JSON.parse(line)) });
  const dependencies = { redis: store.redis, jobs: new JobQueue(store), log };
  const stopWorkers = await startWorkers(store, dependencies, [task], WORKER_OPTIONS);
  onTestFinished(() => stopWorkers().then(() => dependencies.jobs.close()));
  return { ...dependencies, logs };
}
