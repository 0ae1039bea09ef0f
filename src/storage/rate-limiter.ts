import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { z } from "zod";
import { defineLuaScript, LUA_NOW } from "./lua.ts";

/** Allows at most `limit` permits in any period of `ms` milliseconds. */
export interface RateWindow {
  ms: number;
  limit: number;
}

/**
 * Returns the milliseconds until a permit is available. If that is 0 and a permit id is given, records the permit.
 * KEYS: permits scored by time, block marker. ARGV: windows as JSON, optional permit id.
 */
const checkWindows = defineLuaScript(
  z.number(),
  `${LUA_NOW}
  local waitMs, maxWindowMs = math.max(0, redis.call("PTTL", KEYS[2])), 0
  for _, window in ipairs(cjson.decode(ARGV[1])) do
    local index = -math.max(1, math.floor(window.limit))
    local oldestAt = redis.call("ZRANGE", KEYS[1], index, index, "WITHSCORES")[2]
    if oldestAt then waitMs = math.max(waitMs, oldestAt + window.ms - now) end
    maxWindowMs = math.max(maxWindowMs, window.ms)
  end
  redis.call("ZREMRANGEBYSCORE", KEYS[1], "-inf", now - maxWindowMs)
  if waitMs == 0 and ARGV[2] then
    redis.call("ZADD", KEYS[1], now, ARGV[2])
    redis.call("PEXPIRE", KEYS[1], maxWindowMs)
  end
  return waitMs`,
);

/** A sliding-window rate limiter that all processes share. */
export class RateLimiter {
  readonly #redis: Redis;
  readonly #keys: [permits: string, blockMarker: string];

  constructor(redis: Redis, name: string) {
    this.#redis = redis;
    this.#keys = [`writes:${name}`, `hold-off:${name}`];
  }

  /** Acquires a permit and returns 0, or returns the milliseconds until one is available. */
  tryAcquire(windows: RateWindow[]): Promise<number> {
    return checkWindows(this.#redis, this.#keys, [JSON.stringify(windows), randomUUID()]);
  }

  /** Returns the same value as `tryAcquire`, without acquiring a permit. */
  getWaitMs(windows: RateWindow[]): Promise<number> {
    return checkWindows(this.#redis, this.#keys, [JSON.stringify(windows)]);
  }

  /** Denies all permits for `durationMs`, for example after a response with `Retry-After`. */
  async blockFor(durationMs: number): Promise<void> {
    await this.#redis.set(this.#keys[1], "", "PX", Math.max(1, durationMs));
  }
}
