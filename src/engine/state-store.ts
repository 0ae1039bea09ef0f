import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { z } from "zod";
import { defineLuaScript } from "../storage/lua.ts";
import { parseWithBlobs, serializeWithBlobs } from "./pack-blobs.ts";

// Besides each value, the hash has the fields `blobs/NAME` (the blobs that the value refers to), `blob/HASH` and
// `blob-references/HASH`. A blob is deleted with its last reference.

/**
 * KEYS: value hash, set of list names, list. ARGV: a guard field that must not exist, the value's field, its JSON, the
 * hashes of its blobs, the content of each blob, list name, elements. "" omits a field, a content or the list.
 * Returns whether it wrote, or else the hashes whose content it needs.
 */
const writeState = defineLuaScript(
  z.union([z.number(), z.array(z.string())]),
  `local guard, field, json, hashes = unpack(ARGV, 1, 4)
  if guard ~= "" and redis.call("HEXISTS", KEYS[1], guard) == 1 then return 0 end
  local index, missingHashes = 5, {}
  for hash in hashes:gmatch("%x+") do
    if ARGV[index] ~= "" then redis.call("HSETNX", KEYS[1], "blob/" .. hash, ARGV[index])
    elseif redis.call("HEXISTS", KEYS[1], "blob/" .. hash) == 0 then table.insert(missingHashes, hash) end
    index = index + 1
  end
  if #missingHashes > 0 then return missingHashes end

  if guard ~= "" and guard ~= field then redis.call("HSET", KEYS[1], guard, "{}") end
  if field ~= "" then
    local oldHashes = redis.call("HGET", KEYS[1], "blobs/" .. field) or ""
    redis.call("HSET", KEYS[1], field, json)
    if hashes ~= oldHashes then redis.call("HSET", KEYS[1], "blobs/" .. field, hashes) end
    for hash in hashes:gmatch("%x+") do redis.call("HINCRBY", KEYS[1], "blob-references/" .. hash, 1) end
    for hash in oldHashes:gmatch("%x+") do
      if redis.call("HINCRBY", KEYS[1], "blob-references/" .. hash, -1) == 0 then
        redis.call("HDEL", KEYS[1], "blob/" .. hash, "blob-references/" .. hash)
      end
    end
  end

  if ARGV[index] ~= "" then redis.call("SADD", KEYS[2], ARGV[index]) end
  for i = index + 1, #ARGV do redis.call("RPUSH", KEYS[3], ARGV[i]) end
  return 1`,
);

/** KEYS: value hash. ARGV: field. Returns its JSON and its blobs with their hashes, or nil. */
const readValue = defineLuaScript(
  z.tuple([z.string(), z.array(z.tuple([z.string(), z.string()]))]).nullable(),
  `local json, hashes = unpack(redis.call("HMGET", KEYS[1], ARGV[1], "blobs/" .. ARGV[1]))
  if not json then return false end
  local blobs = {}
  for hash in (hashes or ""):gmatch("%x+") do
    blobs[#blobs + 1] = {hash, redis.call("HGET", KEYS[1], "blob/" .. hash)}
  end
  return {json, blobs}`,
);

/** Values are wrapped in an object, so that a stored `undefined` differs from a missing field. */
const wrapperSchema = z.object({ value: z.unknown().optional() });

/** The name of a value or list in a run's state, with the schema of the value or of each list element. */
export interface StateKey<T> {
  readonly name: string;
  readonly schema: z.ZodType<T>;
}

export const defineStateKey = <T>(name: string, schema: z.ZodType<T>): StateKey<T> => ({ name, schema });

export interface StateEntry<T = unknown> {
  key: StateKey<T>;
  value: NoInfer<T>;
}

interface StateWrite {
  guardField?: string;
  stateEntry?: StateEntry | undefined;
  listName?: string;
  elements?: unknown[];
}

/** The state that one run persists between executions: step results, signals, checkpoints and transcripts. */
export class RunStateStore {
  readonly #redis: Redis;
  readonly #valuesKey: string;
  readonly #listNamesKey: string;

  constructor(redis: Redis, runId: string) {
    this.#redis = redis;
    this.#valuesKey = `run:${runId}:values`;
    this.#listNamesKey = `run:${runId}:lists`;
  }

  async has(name: string): Promise<boolean> {
    return (await this.#redis.hexists(this.#valuesKey, name)) === 1;
  }

  /** Like `get`, but distinguishes a stored `undefined` from a missing value. */
  async find<T>({ name, schema }: StateKey<T>): Promise<{ value: T } | undefined> {
    const reply = await readValue(this.#redis, [this.#valuesKey], [name]);
    if (!reply) return undefined;
    const [json, blobs] = reply;
    return { value: schema.parse(wrapperSchema.parse(parseWithBlobs(json, new Map(blobs))).value) };
  }

  async get<T>(key: StateKey<T>): Promise<T | undefined> {
    return (await this.find(key))?.value;
  }

  async set<T>(key: StateKey<T>, value: NoInfer<T>): Promise<void> {
    await this.#writeState({ stateEntry: { key, value } });
  }

  /** Stores `value` unless `key` already has one, and returns whether it was stored. */
  async setOnce<T>(key: StateKey<T>, value: NoInfer<T>): Promise<boolean> {
    return this.#writeState({ guardField: key.name, stateEntry: { key, value } });
  }

  async list<T>({ name, schema }: StateKey<T>): Promise<T[]> {
    return (await this.#redis.lrange(this.#getListKey(name), 0, -1)).map((json) => schema.parse(JSON.parse(json)));
  }

  /**
   * Appends `values` to a list, and stores `stateEntry` in the same atomic write. A second call with the same `once` key
   * is a no-op. The random default deduplicates a command that the client resends after a Redis restart.
   */
  async push<T>(
    { name }: StateKey<T>,
    values: NoInfer<T>[],
    { once = randomUUID(), stateEntry }: { once?: string; stateEntry?: StateEntry } = {},
  ): Promise<void> {
    await this.#writeState({ guardField: once, stateEntry, listName: name, elements: values });
  }

  async listRedisKeys(): Promise<string[]> {
    const names = await this.#redis.smembers(this.#listNamesKey);
    return [this.#valuesKey, this.#listNamesKey, ...names.map((name) => this.#getListKey(name))];
  }

  /** Returns false, without writing, if `guardField` exists. A blob is sent only if Redis lacks it. */
  async #writeState({ guardField = "", stateEntry, listName = "", elements = [] }: StateWrite): Promise<boolean> {
    const { json, blobs } = serializeWithBlobs({ value: stateEntry?.value });
    const keys = [this.#valuesKey, this.#listNamesKey, this.#getListKey(listName)];
    const valueArgs = [guardField, stateEntry?.key.name ?? "", json, [...blobs.keys()].join(" ")];
    const listArgs = [listName, ...elements.map((element) => JSON.stringify(element))];
    for (let missingHashes: string[] = []; ; ) {
      const contents = [...blobs].map(([hash, content]) => (missingHashes.includes(hash) ? content : ""));
      const reply = await writeState(this.#redis, keys, [...valueArgs, ...contents, ...listArgs]);
      if (typeof reply === "number") return reply === 1;
      missingHashes = reply;
    }
  }

  #getListKey(name: string): string {
    return `${this.#listNamesKey}:${name}`;
  }
}
