import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { z } from "zod";
import { RetryLaterError } from "../lib/retry-later.ts";
import { markdown } from "../lib/safe-markdown.ts";
import { DAY_MS } from "../lib/time.ts";
import { defineLuaScript, LUA_NOW } from "./lua.ts";

/** A distributed semaphore with at most `capacity` holders. With the default capacity of 1 it is a lock. */
export interface Semaphore {
  name: string;
  capacity?: number;
}

/** An entry in the wait queue of a full semaphore. The lowest `rank` is dequeued first. */
export interface Waiter {
  id: string;
  rank: number;
}

/** Removes the keys that a crashed process left behind. Live holders and waiters refresh it. */
const KEY_TTL_MS = DAY_MS;

// In each script, KEYS has two entries per semaphore: its holders scored by expiry, and its waiters scored by rank.

/** ARGV: token, lease TTL, waiter id, waiter rank, one capacity per semaphore. */
const acquireSemaphores = defineLuaScript(
  z.number(),
  `${LUA_NOW}
  for i = 1, #KEYS, 2 do
    redis.call("ZREMRANGEBYSCORE", KEYS[i], "-inf", now)
    local capacity = tonumber(ARGV[4 + (i + 1) / 2])
    if not redis.call("ZSCORE", KEYS[i], ARGV[1]) and redis.call("ZCARD", KEYS[i]) >= capacity then
      redis.call("ZADD", KEYS[i + 1], ARGV[4], ARGV[3])
      redis.call("PEXPIRE", KEYS[i + 1], ${KEY_TTL_MS})
      return 0
    end
  end
  for i = 1, #KEYS, 2 do
    redis.call("ZADD", KEYS[i], now + ARGV[2], ARGV[1])
    redis.call("PEXPIRE", KEYS[i], ${KEY_TTL_MS})
    redis.call("ZREM", KEYS[i + 1], ARGV[3])
  end
  return 1`,
);

/** ARGV: token, lease TTL. */
const renewSemaphores = defineLuaScript(
  z.number(),
  `${LUA_NOW}
  for i = 1, #KEYS, 2 do
    if not redis.call("ZSCORE", KEYS[i], ARGV[1]) then return 0 end
    redis.call("ZADD", KEYS[i], now + ARGV[2], ARGV[1])
    redis.call("PEXPIRE", KEYS[i], ${KEY_TTL_MS})
  end
  return 1`,
);

/** ARGV: token, one capacity per semaphore. */
const releaseSemaphores = defineLuaScript(
  z.array(z.string()),
  `local waiterIds = {}
  for i = 1, #KEYS, 2 do
    redis.call("ZREM", KEYS[i], ARGV[1])
    if redis.call("ZCARD", KEYS[i]) < tonumber(ARGV[1 + (i + 1) / 2]) then
      waiterIds[#waiterIds + 1] = redis.call("ZPOPMIN", KEYS[i + 1])[1]
    end
  end
  return waiterIds`,
);

const countHolders = defineLuaScript(z.number(), `${LUA_NOW} return redis.call("ZCOUNT", KEYS[1], "(" .. now, "+inf")`);

const getWaitQueueKey = ({ name }: Semaphore) => `lease-line:${name}`;
const listRedisKeys = (semaphores: Semaphore[]) =>
  semaphores.flatMap((semaphore) => [`lease:${semaphore.name}`, getWaitQueueKey(semaphore)]);
const listCapacities = (semaphores: Semaphore[]) => semaphores.map(({ capacity = 1 }) => capacity);

export const isHeld = async (redis: Redis, semaphore: Semaphore): Promise<boolean> =>
  (await countHolders(redis, listRedisKeys([semaphore]))) > 0;

export const hasWaiters = async (redis: Redis, semaphore: Semaphore): Promise<boolean> =>
  (await redis.exists(getWaitQueueKey(semaphore))) === 1;

/** The semaphores that one job holds. A heartbeat renews them, so they expire if the process crashes or freezes. */
export class Lease {
  readonly #redis: Redis;
  readonly #ttlMs: number;
  readonly #waiter: Waiter;
  readonly #token = randomUUID();
  readonly #abortController = new AbortController();
  readonly #heartbeat: NodeJS.Timeout;
  readonly #acquired: Semaphore[] = [];
  readonly #requested: Semaphore[] = [];

  constructor(redis: Redis, ttlMs: number, waiter: Waiter) {
    this.#redis = redis;
    this.#ttlMs = ttlMs;
    this.#waiter = waiter;
    // The rejection is ignored because `signal` reports a lost lease.
    this.#heartbeat = setInterval(() => this.renew().catch(() => {}), ttlMs / 3).unref();
  }

  /** Aborts when the lease has expired and another job has evicted it from one of its semaphores. */
  get signal(): AbortSignal {
    return this.#abortController.signal;
  }

  /** Acquires all of `semaphores`, or acquires none and joins the wait queue of the first one that is full. */
  async acquire(semaphores: Semaphore[]): Promise<boolean> {
    this.#requested.push(...semaphores);
    const args = [this.#token, this.#ttlMs, this.#waiter.id, this.#waiter.rank, ...listCapacities(semaphores)];
    if (!(await acquireSemaphores(this.#redis, listRedisKeys(semaphores), args))) return false;
    this.#acquired.push(...semaphores);
    return true;
  }

  /** Extends the lease, and throws if it was lost. Call it immediately before a write that only the holder may make. */
  async renew(): Promise<void> {
    if (!(await renewSemaphores(this.#redis, listRedisKeys(this.#acquired), [this.#token, this.#ttlMs]))) {
      this.#abortController.abort(new RetryLaterError(markdown`Another worker has taken over.`, this.#ttlMs));
    }
    this.signal.throwIfAborted();
  }

  /**
   * Returns the ids of the waiters that the caller must enqueue. It covers requested semaphores as well as acquired
   * ones, so a waiter that was dequeued but failed to acquire does not strand the waiters after it.
   */
  release(): Promise<string[]> {
    clearInterval(this.#heartbeat);
    const args = [this.#token, ...listCapacities(this.#requested)];
    return releaseSemaphores(this.#redis, listRedisKeys(this.#requested), args);
  }
}
