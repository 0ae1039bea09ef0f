// Reads a consistent snapshot of a live store in short commands. Redis reports each key that is written during the scan
// (client-side caching), and those keys are read again until one round completes without a write.
import type { Redis } from "ioredis";
import { z } from "zod";
import { MINUTE_MS } from "../lib/time.ts";
import { OperatorError } from "../lib/user-error.ts";
import { backupEntrySchema, type KeyState } from "./backup-entry.ts";
import { FORMAT_KEY, KEY_PREFIX } from "./format.ts";
import { defineLuaScript, LUA_NOW } from "./lua.ts";
import type { Store } from "./store.ts";

/** Caches that are rebuilt, and state that is valid only for the running processes and their queues. */
const EXCLUDED_KEY_PREFIXES = ["backlog:", "lease:", "lease-line:", "session:", "snoozed:", FORMAT_KEY];
const INVALIDATION_CHANNEL = "__redis__:invalidate";
/** The approximate limits of one command's reply. */
const PAGE_BYTES = 1024 * 1024;
const PAGE_LENGTH = 500;
const REREAD_TIMEOUT_MS = 5 * MINUTE_MS;

/**
 * Reads KEYS in order until it has read ARGV[1] bytes. Returns each one's type, expiry time and value. For a key with
 * more than ARGV[1] bytes or ARGV[2] elements, it returns the number of elements in a page instead of the value.
 */
const readSmallKeys = defineLuaScript(
  z.array(z.tuple([z.string(), z.number(), z.unknown()])),
  `${LUA_NOW}
  local commands = {
    string = {"EXISTS", "GET"}, set = {"SCARD", "SMEMBERS"}, hash = {"HLEN", "HGETALL"}, list = {"LLEN", "LRANGE", 0, -1},
    zset = {"ZCARD", "ZRANGE", 0, -1, "WITHSCORES"}, stream = {"XLEN", "XRANGE", "-", "+"},
  }
  local maxBytes, maxLength, totalBytes, replies = tonumber(ARGV[1]), tonumber(ARGV[2]), 0, {}
  for _, key in ipairs(KEYS) do
    local keyType, ttl, value = redis.call("TYPE", key).ok, redis.call("PTTL", key), ""
    local command = commands[keyType]
    if command then
      local length, bytes = redis.call(command[1], key), redis.call("MEMORY", "USAGE", key, "SAMPLES", maxLength)
      if bytes > maxBytes or length > maxLength then
        value = math.max(1, math.min(maxLength, math.floor(length * maxBytes / bytes)))
      else
        value = redis.call(command[2], key, unpack(command, 3))
      end
      totalBytes = totalBytes + bytes
    end
    replies[#replies + 1] = {keyType, ttl >= 0 and now + ttl or 0, value}
    if totalBytes > maxBytes then break end
  end
  return replies`,
);

async function* readPages(redis: Redis, key: string, type: string, count: number): AsyncGenerator<unknown[]> {
  if (type === "hash") return yield* redis.hscanStream(key, { count });
  if (type === "set") return yield* redis.sscanStream(key, { count });
  if (type === "zset") return yield* redis.zscanStream(key, { count });
  if (type === "list") {
    const length = await redis.llen(key);
    for (let start = 0; start < length; start += count) yield await redis.lrange(key, start, start + count - 1);
    return;
  }
  for (let start = "-"; ; ) {
    const page = await redis.xrange(key, start, "+", "COUNT", count);
    yield page;
    if (page.length < count) return;
    start = `(${page.at(-1)?.[0]}`;
  }
}

async function readLargeValue(redis: Redis, key: string, type: string, pageLength: number): Promise<unknown> {
  if (type === "string") return (await redis.get(key)) ?? "";
  return (await Array.fromAsync(readPages(redis, key, type, pageLength))).flat();
}

/** `prefixedKeys` are as Redis reports them: ioredis adds `KEY_PREFIX` to arguments, but not to replies. */
async function* readKeys(redis: Redis, prefixedKeys: Iterable<string>): AsyncGenerator<KeyState> {
  const keys = Array.from(prefixedKeys, (key) => key.slice(KEY_PREFIX.length));
  while (keys.length > 0) {
    for (const [type, expiresAt, reply] of await readSmallKeys(redis, keys.slice(0, 100), [PAGE_BYTES, PAGE_LENGTH])) {
      const key = keys.shift() ?? "";
      if (type === "none") {
        yield { key, type };
        continue;
      }
      const value = typeof reply === "number" ? await readLargeValue(redis, key, type, reply) : reply;
      yield backupEntrySchema.parse({ key, type, value, ...(expiresAt && { expiresAt }) });
    }
  }
}

const isDurable = (prefixedKey: string) =>
  !EXCLUDED_KEY_PREFIXES.some((prefix) => prefixedKey.startsWith(prefix, KEY_PREFIX.length));

/** Starts to collect the durable keys that any client writes. */
async function trackWrites(store: Pick<Store, "connect">, resources: DisposableStack) {
  // In RESP2 the invalidations arrive as pub/sub messages, on a second connection.
  const openConnection = () => resources.adopt(store.connect({ protocol: 2 }), (redis) => redis.disconnect());
  const [tracker, subscriber] = [openConnection(), openConnection()];
  const writtenKeys = new Set<string>();
  let isTracking = true;
  const clientId = await subscriber.client("ID");
  await subscriber.subscribe(INVALIDATION_CHANNEL);
  subscriber.on("messageBuffer", (_, keys: unknown) => {
    // FLUSHDB is reported without keys.
    if (!Array.isArray(keys)) isTracking = false;
    else for (const key of keys.map(String).filter(isDurable)) writtenKeys.add(key);
  });
  await tracker.call("CLIENT", "TRACKING", "ON", "REDIRECT", clientId, "BCAST", "PREFIX", KEY_PREFIX).catch((error) => {
    throw new OperatorError(`A backup needs CLIENT TRACKING, which this Redis refused: ${error.message}`);
  });
  for (const connection of [tracker, subscriber]) connection.once("close", () => (isTracking = false));

  /** Returns the keys written since the previous call. */
  return async function takeWrittenKeys(): Promise<string[]> {
    // Redis sends invalidations at the end of an event loop iteration, so they precede the reply to a later PING.
    await subscriber.ping();
    if (!isTracking) throw new OperatorError("Redis was restarted or flushed during the backup. Run it again.");
    const keys = [...writtenKeys];
    writtenKeys.clear();
    return keys;
  };
}

/**
 * Yields the state of every durable key, possibly several times. The last state of each key is the state at one instant.
 * BullMQ's queues are excluded: a job only refers to a record, and the reconcilers recreate it.
 */
export async function* scanKeys(store: Pick<Store, "redis" | "connect">): AsyncGenerator<KeyState> {
  const { redis } = store;
  using resources = new DisposableStack();
  const takeWrittenKeys = await trackWrites(store, resources);
  for await (const keys of redis.scanStream({ match: `${KEY_PREFIX}*`, count: PAGE_LENGTH }) as AsyncIterable<
    string[]
  >) {
    yield* readKeys(redis, keys.filter(isDurable));
  }
  const timeout = AbortSignal.timeout(REREAD_TIMEOUT_MS);
  for (let keys = await takeWrittenKeys(); keys.length > 0; keys = await takeWrittenKeys()) {
    if (timeout.aborted) {
      throw new OperatorError("Claw's data changed too fast for a consistent backup. Run `claw pause` first.");
    }
    yield* readKeys(redis, keys);
  }
}
