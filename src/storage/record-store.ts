import type { Redis } from "ioredis";
import { z } from "zod";
import { DAY_MS } from "../lib/time.ts";
import { defineLuaScript } from "./lua.ts";

/** KEYS: record, indexes. ARGV: JSON, score, id. */
const createIndexedRecord = defineLuaScript(
  z.number(),
  `if not redis.call("SET", KEYS[1], ARGV[1], "NX") then return 0 end
  for i = 2, #KEYS do redis.call("ZADD", KEYS[i], ARGV[2], ARGV[3]) end
  return 1`,
);

/** KEYS: record, snoozed ids. ARGV: expected JSON, new JSON, id. */
const replaceIfUnchanged = defineLuaScript(
  z.number(),
  `if redis.call("GET", KEYS[1]) ~= ARGV[1] then return 0 end
  redis.call("SET", KEYS[1], ARGV[2])
  redis.call("ZREM", KEYS[2], ARGV[3])
  return 1`,
);

/**
 * Returns the ids that are not snoozed, and snoozes them until now, so that a later update is visible as a removal.
 * KEYS: index, snoozed ids. ARGV: now, the latest valid end of a snooze, which is exceeded if the clock was set back.
 */
const claimDueIds = defineLuaScript(
  z.array(z.string()),
  `redis.call("ZREMRANGEBYSCORE", KEYS[2], "-inf", ARGV[1])
  redis.call("ZREMRANGEBYSCORE", KEYS[2], "(" .. ARGV[2], "+inf")
  local ids = redis.call("ZDIFF", 2, KEYS[1], KEYS[2])
  for _, id in ipairs(ids) do redis.call("ZADD", KEYS[2], ARGV[1], id) end
  return ids`,
);

const MAX_SNOOZE_MS = DAY_MS;
const RECONCILE_BATCH_SIZE = 100;

/** Returns the time before which the record needs no attention unless it is updated. The default is now. */
export type Reconcile<T> = (record: T) => Promise<number | undefined>;

/** JSON records of one kind, validated on read. An index is a sorted set of ids, scored by insertion time. */
export class RecordStore<T> {
  readonly #redis: Redis;
  readonly #kind: string;
  readonly #schema: z.ZodType<T>;
  /** A sorted set of the ids that `reconcileDue` skips, scored by the end of their snooze. */
  readonly #snoozedKey: string;

  constructor(redis: Redis, kind: string, schema: z.ZodType<T>) {
    this.#redis = redis;
    this.#kind = kind;
    this.#schema = schema;
    this.#snoozedKey = `snoozed:${kind}`;
  }

  async get(id: string): Promise<T | undefined> {
    const [record] = await this.getMany([id]);
    return record;
  }

  async getMany(ids: string[]): Promise<T[]> {
    if (ids.length === 0) return [];
    const values = await this.#redis.mget(ids.map((id) => this.#getRecordKey(id)));
    return values.filter((json) => json !== null).map((json) => this.#parseRecord(json));
  }

  /** Lists the records in `index`, newest first. */
  async list(index: string, { limit = 100, offset = 0 } = {}): Promise<T[]> {
    return this.getMany(await this.#redis.zrevrange(this.#getIndexKey(index), offset, offset + limit - 1));
  }

  async listIntersection(index: string, otherIndex: string): Promise<T[]> {
    return this.getMany(await this.#redis.zinter(2, this.#getIndexKey(index), this.#getIndexKey(otherIndex)));
  }

  /** Lists the ids in `index`, oldest first. */
  listIds(index: string, createdBefore = Date.now() + 1): Promise<string[]> {
    return this.#redis.zrangebyscore(this.#getIndexKey(index), "-inf", `(${createdBefore}`);
  }

  /** Stores `record` unless `id` exists, and returns whether it was stored. */
  async create(id: string, record: T, indexes: string[] = []): Promise<boolean> {
    const keys = [this.#getRecordKey(id), ...indexes.map((index) => this.#getIndexKey(index))];
    return (await createIndexedRecord(this.#redis, keys, [JSON.stringify(record), Date.now(), id])) === 1;
  }

  /** Stores a record that belongs to no index and expires after `ttlMs`. */
  async setWithTtl(ttlMs: number, id: string, record: T): Promise<void> {
    await this.#redis.set(this.#getRecordKey(id), JSON.stringify(record), "PX", ttlMs);
  }

  /**
   * Replaces a record by compare-and-swap. `transform` runs again after a concurrent write, so it must be pure.
   * Returns the new record, or undefined if `id` does not exist or `transform` returns undefined.
   */
  async update(id: string, transform: (record: T) => T | undefined): Promise<T | undefined> {
    for (;;) {
      const currentJson = await this.#redis.get(this.#getRecordKey(id));
      const updated = currentJson === null ? undefined : transform(this.#parseRecord(currentJson));
      if (currentJson === null || updated === undefined) return undefined;
      const keys = [this.#getRecordKey(id), this.#snoozedKey];
      if (await replaceIfUnchanged(this.#redis, keys, [currentJson, JSON.stringify(updated), id])) return updated;
    }
  }

  /** Calls `reconcile` for the records in `index` that are due, oldest first. Snoozed records cost no command. */
  async reconcileDue(this: RecordStore<T & { id: string }>, index: string, reconcile: Reconcile<T>): Promise<void> {
    const now = Date.now();
    const ids = await claimDueIds(
      this.#redis,
      [this.#getIndexKey(index), this.#snoozedKey],
      [now, now + MAX_SNOOZE_MS],
    );
    while (ids.length > 0) {
      const snoozes: (string | number)[] = [];
      for (const record of await this.getMany(ids.splice(0, RECONCILE_BATCH_SIZE))) {
        snoozes.push(Math.min((await reconcile(record)) ?? now, now + MAX_SNOOZE_MS), record.id);
      }
      if (snoozes.length > 0) await this.#redis.zadd(this.#snoozedKey, "XX", ...snoozes);
    }
  }

  /** Cancels the record's snooze, after a change that is stored outside the record. */
  async markDue(id: string): Promise<void> {
    await this.#redis.zrem(this.#snoozedKey, id);
  }

  async addToIndex(index: string, id: string): Promise<void> {
    await this.#redis.zadd(this.#getIndexKey(index), "NX", Date.now(), id);
  }

  async removeFromIndex(index: string, id: string): Promise<void> {
    await this.#redis.zrem(this.#getIndexKey(index), id);
  }

  async delete(id: string, indexes: string[] = []): Promise<void> {
    await Promise.all([
      this.#redis.del(this.#getRecordKey(id)),
      this.markDue(id),
      ...indexes.map((index) => this.removeFromIndex(index, id)),
    ]);
  }

  #getRecordKey(id: string): string {
    return `${this.#kind}:${id}`;
  }

  #getIndexKey(index: string): string {
    return `${this.#kind}-index:${index}`;
  }

  #parseRecord(json: string): T {
    return this.#schema.parse(JSON.parse(json));
  }
}
