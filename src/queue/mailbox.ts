import type { Redis } from "ioredis";
import type { Logger } from "pino";
import { z } from "zod";
import { getErrorMessage } from "../lib/errors.ts";
import { RetryLaterError } from "../lib/retry-later.ts";
import { DAY_MS } from "../lib/time.ts";
import { defineLuaScript } from "../storage/lua.ts";
import { addDeadLetter } from "./dead-letters.ts";
import { type JobQueue, KEEP_SCHEDULE, type Task, type TaskRef } from "./job-queue.ts";

/** Exceeds the period during which GitHub can redeliver a webhook. */
const DEDUPLICATION_TTL_MS = 8 * DAY_MS;

/** KEYS: deduplication marker, partition, partition set. ARGV: message, partition name, marker TTL. */
const pushMessageOnce = defineLuaScript(
  z.number(),
  `if not redis.call("SET", KEYS[1], "", "NX", "PX", ARGV[3]) then return 0 end
  redis.call("SADD", KEYS[3], ARGV[2])
  return redis.call("RPUSH", KEYS[2], ARGV[1])`,
);

/**
 * Removes the handled message, unless another worker already has, and returns the next one.
 * KEYS: partition, partition set. ARGV: handled message, partition name.
 */
const acknowledgeMessage = defineLuaScript(
  z.string().nullable(),
  `if redis.call("LINDEX", KEYS[1], 0) == ARGV[1] then redis.call("LPOP", KEYS[1]) end
  local head = redis.call("LINDEX", KEYS[1], 0)
  if not head then redis.call("SREM", KEYS[2], ARGV[2]) end
  return head`,
);

export interface MailboxDependencies {
  redis: Redis;
  jobs: JobQueue;
}

type MessageHandler<Dependencies, Message> = (dependencies: Dependencies, message: Message) => Promise<void>;

/** A durable message queue that preserves order within a partition, so that `approve` never precedes an earlier `stop`. */
export class Mailbox<Message> {
  readonly #task: TaskRef;
  readonly #schema: z.ZodType<Message>;
  /** The set of non-empty partitions. */
  readonly #partitionSetKey: string;

  constructor(task: TaskRef, schema: z.ZodType<Message>) {
    this.#task = task;
    this.#schema = schema;
    this.#partitionSetKey = `mail-lanes:${task.name}`;
  }

  /** Stores `message`, unless one with the same `id` was sent before, and enqueues the job that handles it. */
  async send({ redis, jobs }: MailboxDependencies, partition: string, id: string, message: Message): Promise<void> {
    await this.#storeMessage(redis, partition, id, message);
    await jobs.enqueueTask(this.#task, partition);
  }

  /** Like `send`, but resolves as soon as `message` is stored, for a caller that must acknowledge it quickly. */
  async accept({ redis, jobs }: MailboxDependencies, partition: string, id: string, message: Message): Promise<void> {
    await jobs.intakePriority.trackWrite(this.#storeMessage(redis, partition, id, message));
    void jobs.enqueueThrottled(this.#task, partition);
  }

  /**
   * Returns the task that passes each message to `handleMessage`, and a periodic task that enqueues partitions whose job
   * was lost. `handleFailure` receives a message for which every attempt has failed.
   */
  createTasks<Dependencies extends MailboxDependencies & { log: Logger }>(
    handleMessage: MessageHandler<Dependencies, Message>,
    handleFailure?: MessageHandler<Dependencies, Message>,
  ): Task<Dependencies>[] {
    const drainPartition: Task<Dependencies>["run"] = async (dependencies, partition, { isLast }) => {
      const { redis, log } = dependencies;
      const partitionKey = this.#getPartitionKey(partition);
      let head = await redis.lindex(partitionKey, 0);
      for (let isFirstMessage = true; head !== null; isFirstMessage = false) {
        const parsed = await this.#parseOrDeadLetter(dependencies, partition, head);
        if (parsed) {
          try {
            await handleMessage(dependencies, parsed.message);
          } catch (error) {
            // Only the first message of the last attempt has exhausted its retries and may be dropped.
            if (!isLast || !isFirstMessage || error instanceof RetryLaterError) throw error;
            log.error({ err: error, task: this.#task.name, partition }, "Dropped a message after its last attempt");
            await handleFailure?.(dependencies, parsed.message);
          }
        }
        head = await acknowledgeMessage(redis, [partitionKey, this.#partitionSetKey], [head, partition]);
      }
    };
    const enqueuePartitions: Task<Dependencies>["run"] = async ({ redis, jobs }) => {
      for (const partition of await redis.smembers(this.#partitionSetKey)) {
        await jobs.enqueueTask(this.#task, partition, KEEP_SCHEDULE);
      }
    };
    return [
      { ...this.#task, run: drainPartition },
      { name: `${this.#task.name}-patrol`, queue: "chores", intervalMs: (leaseMs) => leaseMs, run: enqueuePartitions },
    ];
  }

  /** Returns undefined for an invalid `payload`, after copying it to the dead-letter list: no retry could parse it. */
  async #parseOrDeadLetter(
    dependencies: { redis: Redis; log: Logger },
    partition: string,
    payload: string,
  ): Promise<{ message: Message } | undefined> {
    try {
      return { message: this.#schema.parse(JSON.parse(payload)) };
    } catch (error) {
      const reason = error instanceof z.ZodError ? z.prettifyError(error) : getErrorMessage(error);
      await addDeadLetter(dependencies, { task: this.#task.name, source: partition, reason, payload });
      return undefined;
    }
  }

  #storeMessage(redis: Redis, partition: string, id: string, message: Message): Promise<unknown> {
    const keys = [`mail-seen:${this.#task.name}:${id}`, this.#getPartitionKey(partition), this.#partitionSetKey];
    return pushMessageOnce(redis, keys, [JSON.stringify(message), partition, DEDUPLICATION_TTL_MS]);
  }

  #getPartitionKey(partition: string): string {
    return `mail:${this.#task.name}:${partition}`;
  }
}
