import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { z } from "zod";
import { defineLuaScript } from "../../storage/lua.ts";
import { type BacklogItem, backlogItemSchema } from "../item.ts";
import type { ItemVersion, SyncBatch } from "./fetch-batch.ts";
import { type ItemCounts, type SyncProgress, syncProgressSchema } from "./progress.ts";

/**
 * `state` holds the sync progress, a logical clock, and an epoch that changes when the mirror is recreated. The other
 * keys map item numbers to: the item (`items`), GitHub's `updatedAt` (`updated`), and the clock tick at which the item
 * was last fetched (`read`), modified (`changed`), listed (`seen`) and marked for refetching (`stale`).
 */
const KEY_SUFFIXES = ["state", "items", "updated", "read", "changed", "seen", "stale"] as const;
type KeySuffix = (typeof KEY_SUFFIXES)[number];

/** Small enough that parsing one page does not block the event loop noticeably. */
const PAGE_SIZE = 200;

/** Defines a Lua script that is a no-op if the mirror has been removed. */
const defineWriteScript = (lua: string) =>
  defineLuaScript(
    z.number(),
    `local ${KEY_SUFFIXES.join(", ")} = unpack(KEYS)
    if redis.call("EXISTS", state) == 0 then return 0 end
    local function tick() return redis.call("HINCRBY", state, "clock", 1) end
    ${lua}`,
  );

const parseItems = (stored: (string | null)[]): BacklogItem[] =>
  stored.filter((json) => json !== null).map((json) => backlogItemSchema.parse(JSON.parse(json)));

const tickScript = defineWriteScript("return tick()");
const saveProgressScript = defineWriteScript(`return redis.call("HSET", state, "progress", ARGV[1])`);

// Each script below returns the number of items that it marked as stale.
const MARK_ALL_STALE_LUA = `for _, number in ipairs(numbers) do redis.call("ZADD", stale, tick(), number) end
  return #numbers`;
const markStaleScript = defineWriteScript(`local numbers = ARGV
  ${MARK_ALL_STALE_LUA}`);
const markUnseenScript = defineWriteScript(`local numbers = redis.call("ZRANGEBYSCORE", seen, "-inf", "(" .. ARGV[1])
  ${MARK_ALL_STALE_LUA}`);
const saveVersionsScript = defineWriteScript(`local numbers = {}
  for i = 2, #ARGV, 2 do
    redis.call("ZADD", seen, ARGV[1], ARGV[i])
    if tonumber(redis.call("HGET", updated, ARGV[i]) or -1) < tonumber(ARGV[i + 1]) then
      numbers[#numbers + 1] = ARGV[i]
    end
  end
  ${MARK_ALL_STALE_LUA}`);

// Of two concurrent fetches, the later `startTick` wins. Neither clears a stale mark newer than its `startTick`.
const saveItemsScript = defineWriteScript(`local startTick = tonumber(ARGV[1])
  for i = 2, #ARGV, 3 do
    local number, json = ARGV[i], ARGV[i + 1]
    if tonumber(redis.call("ZSCORE", stale, number) or 0) < startTick then redis.call("ZREM", stale, number) end
    if tonumber(redis.call("HGET", read, number) or 0) < startTick then
      redis.call("HSET", read, number, startTick)
      if (redis.call("HGET", items, number) or "") ~= json then redis.call("ZADD", changed, tick(), number) end
      if json == "" then
        redis.call("HDEL", items, number)
        redis.call("HDEL", updated, number)
        redis.call("ZREM", seen, number)
      else
        redis.call("HSET", items, number, json)
        redis.call("HSET", updated, number, ARGV[i + 2])
        redis.call("ZADD", seen, startTick, number)
      end
    end
  end
  return 0`);

interface Changes {
  items: BacklogItem[];
  removed: number[];
  /** The tick to pass to the next `readChangesAfter` call. */
  tick: number;
}

/** One repository's backlog mirror in Redis. */
export class BacklogMirrorStore {
  readonly #redis: Redis;
  readonly #repoId: number;
  readonly #keys: string[];

  constructor(redis: Redis, repoId: number) {
    this.#redis = redis;
    this.#repoId = repoId;
    this.#keys = KEY_SUFFIXES.map((suffix) => this.#getKey(suffix));
  }

  /** Creates the mirror if it does not exist, and returns its epoch. */
  async open(): Promise<string> {
    await this.#redis.hsetnx(this.#getKey("state"), "epoch", randomUUID());
    return this.getEpoch();
  }

  /** Returns an empty string if the mirror does not exist. */
  async getEpoch(): Promise<string> {
    return (await this.#redis.hget(this.#getKey("state"), "epoch")) ?? "";
  }

  /** Returns the stored items among `numbers`. */
  async getItems(numbers: number[]): Promise<BacklogItem[]> {
    return numbers.length > 0 ? parseItems(await this.#redis.hmget(this.#getKey("items"), ...numbers.map(String))) : [];
  }

  async remove(): Promise<void> {
    await this.#redis.unlink(...this.#keys);
  }

  incrementClock(): Promise<number> {
    return tickScript(this.#redis, this.#keys);
  }

  async getProgress(): Promise<SyncProgress> {
    return syncProgressSchema.parse(JSON.parse((await this.#redis.hget(this.#getKey("state"), "progress")) ?? "{}"));
  }

  async saveProgress(progress: SyncProgress): Promise<void> {
    await saveProgressScript(this.#redis, this.#keys, [JSON.stringify(progress)]);
  }

  /** Ignores stale marks newer than `tick`. Otherwise a busy repository would never become current. */
  async getCounts(tick: number): Promise<ItemCounts> {
    const [knownCount, staleCount] = await Promise.all([
      this.#redis.zcard(this.#getKey("seen")),
      this.#redis.zcount(this.#getKey("stale"), "-inf", tick),
    ]);
    return { knownCount, staleCount };
  }

  countItems(): Promise<number> {
    return this.#redis.hlen(this.#getKey("items"));
  }

  /** Returns up to `limit` stale items, most recently marked first. */
  async listStaleNumbers(limit: number): Promise<number[]> {
    return (await this.#redis.zrevrange(this.#getKey("stale"), 0, limit - 1)).map(Number);
  }

  async markStale(numbers: number[]): Promise<void> {
    await markStaleScript(this.#redis, this.#keys, numbers);
  }

  /** Marks the items that were not listed since `tick` as stale, and returns their count. */
  markUnseenSince(tick: number): Promise<number> {
    return markUnseenScript(this.#redis, this.#keys, [tick]);
  }

  /** Records `versions` as seen, marks those newer than the stored copy as stale in order, and returns that count. */
  saveVersions(startTick: number, versions: ItemVersion[]): Promise<number> {
    const args = versions.flatMap(({ number, updatedAt }) => [number, updatedAt]);
    return saveVersionsScript(this.#redis, this.#keys, [startTick, ...args]);
  }

  async saveItems(startTick: number, fetchedItems: SyncBatch["fetchedItems"]): Promise<void> {
    const args = fetchedItems.flatMap(({ number, snapshot }) =>
      snapshot ? [number, JSON.stringify(snapshot.item), snapshot.updatedAt] : [number, "", 0],
    );
    await saveItemsScript(this.#redis, this.#keys, [startTick, ...args]);
  }

  /** Yields the changes after `startTick` in pages. A `startTick` of 0 yields the whole mirror. */
  async *readChangesAfter(startTick: number): AsyncGenerator<Changes> {
    for (let tick = startTick; ; ) {
      const changeLog = await this.#redis.zrangebyscore(
        this.#getKey("changed"),
        `(${tick}`,
        "+inf",
        "WITHSCORES",
        "LIMIT",
        0,
        PAGE_SIZE,
      );
      if (changeLog.length === 0) return;
      const numbers = changeLog.filter((_, index) => index % 2 === 0);
      const stored = await this.#redis.hmget(this.#getKey("items"), ...numbers);
      tick = Number(changeLog.at(-1));
      yield {
        items: parseItems(stored),
        removed: numbers.filter((_, index) => stored[index] === null).map(Number),
        tick,
      };
    }
  }

  #getKey(suffix: KeySuffix): string {
    return `backlog:${this.#repoId}:${suffix}`;
  }
}
