import type { Redis } from "ioredis";
import { z } from "zod";
import { DAY_MS } from "../lib/time.ts";
import { defineLuaScript } from "../storage/lua.ts";

const RETENTION_MS = 100 * DAY_MS;
const KEYS = { recent: "merges", total: "merges-total" };

const addMergeOnce = defineLuaScript(
  z.number(),
  `if redis.call("ZADD", KEYS[1], "NX", ARGV[1], ARGV[2]) == 1 then redis.call("INCR", KEYS[2]) end
  return redis.call("ZREMRANGEBYSCORE", KEYS[1], "-inf", ARGV[3])`,
);

/** Counts Claw's merged pull requests, whoever merged them. The ledger records only the merges that Claw performed. */
export class MergeHistory {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async add(repoId: number, number: number, mergedAt: number): Promise<void> {
    await addMergeOnce(
      this.#redis,
      [KEYS.recent, KEYS.total],
      [mergedAt, `${repoId}/${number}`, Date.now() - RETENTION_MS],
    );
  }

  countBetween(start: number, end: number): Promise<number> {
    return this.#redis.zcount(KEYS.recent, start, `(${end}`);
  }

  async countTotal(): Promise<number> {
    return Number(await this.#redis.get(KEYS.total));
  }
}
