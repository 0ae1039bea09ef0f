import { DelayedError, type Job, Worker } from "bullmq";
import type { Logger } from "pino";
import { RetryLaterError } from "../lib/retry-later.ts";
import { MINUTE_MS } from "../lib/time.ts";
import type { Store } from "../storage/store.ts";
import { addDeadLetter } from "./dead-letters.ts";
import { type JobQueue, KEEP_SCHEDULE, QUEUE_PREFIX, type QueueName, type Task, TIMER_PREFIX } from "./job-queue.ts";

const BASE_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 5 * MINUTE_MS;

export interface WorkerOptions {
  concurrency: Record<QueueName, number>;
  /** How long after a worker crashes or freezes its job is given to another worker. */
  leaseMs: number;
  /** Returns the id of the run that a job's `id` refers to, if any, for the log. */
  findRunId(id: string): Promise<string | undefined>;
}

const computeBackoffMs = (attemptCount: number) => Math.min(BASE_BACKOFF_MS * 2 ** attemptCount, MAX_BACKOFF_MS);

/** Starts a worker for each queue of `tasks`. The returned function stops them and waits for the jobs in progress. */
export async function startWorkers<Dependencies extends { jobs: JobQueue; log: Logger }>(
  store: Store,
  dependencies: Dependencies,
  tasks: Task<Dependencies>[],
  { concurrency, leaseMs, findRunId }: WorkerOptions,
): Promise<() => Promise<void>> {
  const { jobs, log } = dependencies;

  async function processJob(job: Job<unknown>, lockToken?: string): Promise<void> {
    const { name: jobName, queueName, data: id } = job;
    await jobs.intakePriority.waitForSlot(queueName);
    const task = tasks.find(({ name, queue }) => queue === queueName && [name, TIMER_PREFIX + name].includes(jobName));
    if (!task || typeof id !== "string") {
      const reason = task ? "job.data is not a string" : "job.name matches no task of this process";
      const letter = { task: jobName, source: queueName, reason, payload: JSON.stringify(id) };
      return addDeadLetter({ redis: store.redis, log }, letter);
    }
    if (jobName !== task.name) return jobs.enqueueTask(task, id, { ...KEEP_SCHEDULE, background: job.priority > 0 });
    try {
      await task.run(dependencies, id, { isLast: job.attemptsMade + 1 >= (job.opts.attempts ?? 1) });
    } catch (error) {
      if (!(error instanceof RetryLaterError)) {
        const runId = await findRunId(id).catch(() => undefined);
        log.error({ err: error, task: task.name, id, run: runId }, "A job failed");
        throw error;
      }
      await job.moveToDelayed(Date.now() + error.waitMs, lockToken);
      throw new DelayedError();
    }
  }

  const connection = store.connect();
  const workers = [...new Set(tasks.map(({ queue }) => queue))].map((queue) =>
    new Worker(queue, processJob, {
      connection,
      prefix: QUEUE_PREFIX,
      concurrency: concurrency[queue],
      lockDuration: leaseMs,
      stalledInterval: leaseMs / 2,
      maxStalledCount: 20,
      runRetryDelay: 1000,
      settings: { backoffStrategy: computeBackoffMs },
    }).on("error", (error) => log.debug({ err: error, queue }, "A worker reported an error")),
  );
  await Promise.all(workers.map((worker) => worker.waitUntilReady()));
  async function schedulePeriodicTasks(): Promise<void> {
    for (const task of tasks) {
      const { intervalMs } = task;
      if (intervalMs === undefined) continue;
      await jobs.schedulePeriodicTask(task, typeof intervalMs === "number" ? intervalMs : intervalMs(leaseMs));
      await jobs.enqueueTask(task, "");
    }
  }
  await schedulePeriodicTasks();
  // Timers use the monotonic clock, so this one still fires after the wall clock has been set back.
  let previousTime = Date.now();
  const clockTimer = setInterval(() => {
    if (Date.now() < previousTime) {
      schedulePeriodicTasks().catch((error: unknown) => log.error({ err: error }, "Could not reschedule tasks"));
    }
    previousTime = Date.now();
  }, leaseMs).unref();
  return async () => {
    clearInterval(clockTimer);
    await Promise.all(workers.map((worker) => worker.close()));
  };
}
