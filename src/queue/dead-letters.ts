// Mailbox messages and jobs that this version cannot parse are kept for the operator to inspect, and never retried.
import type { Redis } from "ioredis";
import type { Logger } from "pino";
import { DAY_MS } from "../lib/time.ts";

const DEAD_LETTERS_KEY = "dead-letters";
const MAX_DEAD_LETTERS = 1000;
/** The list can hold private text, so it expires this long after its last entry was added. */
const DEAD_LETTERS_TTL_MS = 30 * DAY_MS;

export interface DeadLetter {
  task: string;
  /** The mailbox partition, or the job's queue. */
  source: string;
  reason: string;
  /** The stored message, or the job's data as JSON. */
  payload: string;
}

/** Stores `letter` and logs it, without its payload. */
export async function addDeadLetter({ redis, log }: { redis: Redis; log: Logger }, letter: DeadLetter): Promise<void> {
  await redis
    .multi()
    .rpush(DEAD_LETTERS_KEY, JSON.stringify({ ...letter, at: Date.now() }))
    .ltrim(DEAD_LETTERS_KEY, -MAX_DEAD_LETTERS, -1)
    .pexpire(DEAD_LETTERS_KEY, DEAD_LETTERS_TTL_MS)
    .exec();
  const { task, source, reason } = letter;
  log.error({ task, source, reason }, "Moved an unreadable message to the dead-letter list");
}

export const countDeadLetters = (redis: Redis): Promise<number> => redis.llen(DEAD_LETTERS_KEY);
