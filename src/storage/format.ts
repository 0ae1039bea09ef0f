// Applies `MIGRATIONS` to a live store and to the entries of a backup.
import type { Redis } from "ioredis";
import type { Logger } from "pino";
import { z } from "zod";
import { OperatorError } from "../lib/user-error.ts";
import type { BackupEntry } from "./backup-entry.ts";
import { defineLuaScript } from "./lua.ts";
import {
  type BackfillRule,
  isJsonObject,
  type JsonObject,
  MIGRATIONS,
  type Migration,
  type RewriteRule,
} from "./migrations.ts";

const INITIAL_FORMAT = 1;
const SCAN_BATCH_SIZE = 1000;

export const FORMAT_VERSION = MIGRATIONS.at(-1)?.toFormat ?? INITIAL_FORMAT;
export const FORMAT_KEY = "format";
export const KEY_PREFIX = "claw:";

/**
 * Replaces one value if both it and the store's format are unchanged, so that a slow process cannot overwrite what was
 * written after another process completed the migration.
 * KEYS: format, target. ARGV: source format, type, hash field or list index, old value, new value.
 */
const replaceIfUnchanged = defineLuaScript(
  z.number(),
  `if redis.call("GET", KEYS[1]) ~= ARGV[1] then return 0 end
  if ARGV[2] == "string" and redis.call("GET", KEYS[2]) == ARGV[4] then
    redis.call("SET", KEYS[2], ARGV[5], "KEEPTTL")
  elseif ARGV[2] == "hash" and redis.call("HGET", KEYS[2], ARGV[3]) == ARGV[4] then
    redis.call("HSET", KEYS[2], ARGV[3], ARGV[5])
  elseif ARGV[2] == "list" and redis.call("LINDEX", KEYS[2], ARGV[3]) == ARGV[4] then
    redis.call("LSET", KEYS[2], ARGV[3], ARGV[5])
  end
  return 1`,
);

/** Returns the migrations that data in `format` needs. `sourceName` identifies that data in the error message. */
export function listPendingMigrations(format: number, sourceName: string): Migration[] {
  if (!Number.isInteger(format) || format < INITIAL_FORMAT || format > FORMAT_VERSION) {
    throw new OperatorError(
      `${sourceName} is in format ${format}, but this version of Claw reads formats ${INITIAL_FORMAT} to ${FORMAT_VERSION}. Upgrade Claw.`,
    );
  }
  return MIGRATIONS.filter(({ toFormat }) => toFormat > format);
}

/**
 * Upgrades the store to `FORMAT_VERSION`. It needs no lock: rewrites are idempotent and conditional, and the format is
 * incremented last, so several processes can run it at once and an interrupted migration resumes at the next start.
 */
export async function migrateStore(redis: Redis, log: Logger): Promise<void> {
  await redis.setnx(FORMAT_KEY, FORMAT_VERSION);
  const storedFormat = Number(await redis.get(FORMAT_KEY));
  for (const { toFormat, rules, backfills = [] } of listPendingMigrations(storedFormat, "The data in Redis")) {
    const fromFormat = toFormat - 1;
    log.info({ fromFormat, toFormat }, "Migrating the stored data");
    for (const rule of rules) await applyRuleToStore(redis, rule, fromFormat);
    for (const backfill of backfills) await applyBackfill(redis, backfill);
    await replaceIfUnchanged(redis, [FORMAT_KEY, FORMAT_KEY], [fromFormat, "string", "", fromFormat, toFormat]);
  }
}

export function migrateBackupEntries(entries: BackupEntry[], migrations: Migration[]): BackupEntry[] {
  return migrations.reduce((current, { rules, backfills = [] }) => {
    const rewritten = current.map((entry) => rules.reduce(applyRuleToEntry, entry));
    return [...rewritten, ...backfills.flatMap((backfill) => buildBackfillEntries(rewritten, backfill))];
  }, entries);
}

function buildBackfillEntries(entries: BackupEntry[], { keyPattern, listMembers }: BackfillRule): BackupEntry[] {
  const membersByKey = new Map<string, Set<string>>();
  for (const entry of entries) {
    const stored = entry.type === "string" && keyPattern.test(entry.key) && parseJsonObject(entry.value);
    if (!stored) continue;
    const { setKey, members } = listMembers(stored);
    for (const member of members) membersByKey.getOrInsert(setKey, new Set()).add(member);
  }
  return [...membersByKey].map(([key, members]) => ({ key, type: "set", value: [...members] }));
}

function applyRuleToEntry(entry: BackupEntry, rule: RewriteRule): BackupEntry {
  if (entry.type !== rule.type || !rule.keyPattern.test(entry.key)) return entry;
  if (entry.type === "string") return { ...entry, value: rewriteJson(entry.value, rule) };
  // The elements of a hash alternate between fields and values.
  const isSelected = (index: number) =>
    entry.type === "list" || (index % 2 === 1 && matchesField(rule, entry.value[index - 1] ?? ""));
  return { ...entry, value: entry.value.map((json, index) => (isSelected(index) ? rewriteJson(json, rule) : json)) };
}

async function* scanKeys(redis: Redis, type: RewriteRule["type"], keyPattern: RegExp): AsyncGenerator<string> {
  // ioredis applies `keyPrefix` neither to the pattern of SCAN nor to its results.
  const scan = redis.scanStream({ match: `${KEY_PREFIX}*`, type, count: SCAN_BATCH_SIZE });
  for await (const prefixedKeys of scan as AsyncIterable<string[]>) {
    yield* prefixedKeys.map((key) => key.slice(KEY_PREFIX.length)).filter((key) => keyPattern.test(key));
  }
}

async function applyRuleToStore(redis: Redis, rule: RewriteRule, fromFormat: number): Promise<void> {
  for await (const key of scanKeys(redis, rule.type, rule.keyPattern)) {
    for await (const [location, json] of readValues(redis, key, rule)) {
      if (json === null) continue;
      const rewritten = rewriteJson(json, rule);
      if (rewritten === json) continue;
      await replaceIfUnchanged(redis, [FORMAT_KEY, key], [fromFormat, rule.type, location, json, rewritten]);
    }
  }
}

async function applyBackfill(redis: Redis, { keyPattern, listMembers }: BackfillRule): Promise<void> {
  for await (const key of scanKeys(redis, "string", keyPattern)) {
    const stored = parseJsonObject((await redis.get(key)) ?? "");
    if (!stored) continue;
    const { setKey, members } = listMembers(stored);
    if (members.length > 0) await redis.sadd(setKey, members);
  }
}

/** Yields each value of `key` that `rule` selects, with its hash field or list index. */
async function* readValues(
  redis: Redis,
  key: string,
  rule: RewriteRule,
): AsyncGenerator<[location: string | number, json: string | null]> {
  if (rule.type === "string") yield ["", await redis.get(key)];
  if (rule.type === "list") yield* (await redis.lrange(key, 0, -1)).entries();
  if (rule.type === "hash") {
    // Fields are read one at a time, because a step result can hold a git pack of many megabytes.
    for (const field of await redis.hkeys(key)) {
      if (matchesField(rule, field)) yield [field, await redis.hget(key, field)];
    }
  }
}

const matchesField = ({ fieldPattern }: RewriteRule, field: string) => fieldPattern?.test(field) ?? true;

/** Returns undefined if `json` is not a JSON object, so that one corrupt value cannot block an upgrade. */
function parseJsonObject(json: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(json);
    return isJsonObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function rewriteJson(json: string, rule: RewriteRule): string {
  const stored = parseJsonObject(json);
  return stored ? JSON.stringify(rule.rewrite(stored)) : json;
}
