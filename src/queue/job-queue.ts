import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { setPaused } from "../storage/pause.ts";
import type { Store } from "../storage/store.ts";
import { IntakePriority } from "./intake-priority.ts";

/** Each kind of work has its own queue, so that a backlog of one kind does not delay the others. */
export const QUEUE_NAMES = ["events", "gate", "triage", "coding", "comments", "telegram", "chores"] as const;
export type QueueName = (typeof QUEUE_NAMES)[number];

export const QUEUE_PREFIX = "claw-jobs";

/** With the workers' exponential backoff, the attempts span about 15 minutes. */
const MAX_ATTEMPTS = 12;

/** The name prefix of a delayed job that only enqueues the task named after the prefix. */
export const TIMER_PREFIX = "timer/";

export interface TaskRef {
  name: string;
  queue: QueueName;
}

/**
 * The handler for one job name. A job carries only an id: `run` reads the current state from the store and does the
 * work that remains, so it is idempotent.
 */
export interface Task<Dependencies> extends TaskRef {
  /**
   * Makes the task periodic: it also runs with an empty id at start-up and at this interval. A task that recovers
   * from crashed processes derives its interval from `leaseMs`.
   */
  intervalMs?: number | ((leaseMs: number) => number);
  run(dependencies: Dependencies, id: string, attempt: { isLast: boolean }): Promise<void>;
}

export interface EnqueueOptions {
  /** If undefined, the job runs immediately, even if a retry backoff or a rate limit had delayed it. */
  delayMs?: number | undefined;
  /** Gives the job lower priority than all other jobs. */
  background?: boolean;
}

/** For a job that may have been lost: adds it if it is absent, and leaves a delayed job's schedule unchanged. */
export const KEEP_SCHEDULE: EnqueueOptions = { delayMs: 0 };

const JOB_OPTIONS = { attempts: MAX_ATTEMPTS, backoff: { type: "custom" }, removeOnComplete: true, removeOnFail: 100 };

export class JobQueue {
  readonly intakePriority = new IntakePriority();
  readonly #redis: Redis;
  readonly #connection: Redis;
  readonly #queues = new Map<QueueName, Queue<string>>();

  constructor(store: Store) {
    this.#redis = store.redis;
    this.#connection = store.connect();
  }

  /** Enqueues `task` for `id`. Calls are deduplicated: each `id` has at most one active job and one pending job. */
  async enqueueTask(task: TaskRef, id: string, { delayMs, background }: EnqueueOptions = {}): Promise<void> {
    // BullMQ keeps only the last duplicate added while a job is active. A delayed job therefore gets its own name and
    // deduplication id, so that it cannot replace an immediate one.
    const name = delayMs ? `${TIMER_PREFIX}${task.name}` : task.name;
    await this.#getQueue(task.queue).add(name, id, {
      deduplication: { id: `${name}/${id}/${delayMs ?? 0}`, keepLastIfActive: true, reschedule: delayMs === undefined },
      delay: delayMs ?? 0,
      priority: background ? 1 : 0,
    });
  }

  /** Enqueues `task` at lower priority than intake. Errors are ignored, so a reconciler must also enqueue this task. */
  async enqueueThrottled(task: TaskRef, id: string): Promise<void> {
    await this.intakePriority.waitForSlot("enqueue");
    await this.enqueueTask(task, id).catch(() => {});
  }

  async schedulePeriodicTask(task: TaskRef, intervalMs: number): Promise<void> {
    const template = { name: task.name, data: "", opts: { ...JOB_OPTIONS, attempts: 1 } };
    const queue = this.#getQueue(task.queue);
    // BullMQ keeps the time of the next iteration, which is far in the future after the clock has been set back.
    const nextTime = (await queue.getJobScheduler(task.name))?.next ?? 0;
    if (nextTime > Date.now() + 2 * intervalMs) await queue.removeJobScheduler(task.name);
    await queue.upsertJobScheduler(task.name, { every: intervalMs }, template);
  }

  /** While paused, no job starts and active jobs are rescheduled at their next step or write. Intake continues. */
  async setPaused(isPaused: boolean): Promise<void> {
    await setPaused(this.#redis, isPaused);
    await Promise.all(
      QUEUE_NAMES.map((name) => (isPaused ? this.#getQueue(name).pause() : this.#getQueue(name).resume())),
    );
  }

  async getQueueDepths(): Promise<{ queue: QueueName; active: number; waiting: number; delayed: number }[]> {
    return Promise.all(
      QUEUE_NAMES.map(async (queue) => {
        const counts = await this.#getQueue(queue).getJobCounts("active", "waiting", "prioritized", "delayed");
        const { active = 0, waiting = 0, prioritized = 0, delayed = 0 } = counts;
        return { queue, active, waiting: waiting + prioritized, delayed };
      }),
    );
  }

  async close(): Promise<void> {
    await Promise.all([...this.#queues.values()].map((queue) => queue.close()));
  }

  #getQueue(name: QueueName): Queue<string> {
    let queue = this.#queues.get(name);
    if (!queue) {
      queue = new Queue<string>(name, {
        connection: this.#connection,
        prefix: QUEUE_PREFIX,
        defaultJobOptions: JOB_OPTIONS,
        streams: { events: { maxLen: 100 } },
      });
      // The store already logs the errors of this connection.
      queue.on("error", () => {});
      this.#queues.set(name, queue);
    }
    return queue;
  }
}
