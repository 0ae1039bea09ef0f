import type { ChainableCommander, Redis } from "ioredis";
import { OperatorError } from "../lib/user-error.ts";
import type { BackupEntry } from "./backup-entry.ts";
import { FORMAT_KEY, FORMAT_VERSION, KEY_PREFIX } from "./format.ts";

export type { BackupEntry };

/** The number of elements in one write command. It is even, so that a batch never splits a pair. */
const WRITE_BATCH_SIZE = 1000;
const NOT_EMPTY_MESSAGE =
  "Claw already has data here, and a restore never overwrites data. Set CLAW_DATA_DIR to a new directory, or REDIS_URL to an empty database.";

/** Writes `entries`, which must be in `FORMAT_VERSION`, to an empty store in one transaction. */
export async function restoreKeys(redis: Redis, entries: BackupEntry[]): Promise<void> {
  // Of two concurrent restores, the first to write `FORMAT_KEY` aborts the other's transaction.
  await redis.watch(FORMAT_KEY);
  const existingKeys = await redis.keys(`${KEY_PREFIX}*`);
  if (existingKeys.some((key) => key !== `${KEY_PREFIX}${FORMAT_KEY}`)) throw new OperatorError(NOT_EMPTY_MESSAGE);
  const transaction = redis.multi().set(FORMAT_KEY, FORMAT_VERSION);
  for (const entry of entries) {
    addWriteCommands(transaction, entry);
    if (entry.expiresAt) transaction.pexpireat(entry.key, entry.expiresAt);
  }
  const results = await transaction.exec().catch((error: Error) => [[error]]);
  if (!results) throw new OperatorError(NOT_EMPTY_MESSAGE);
  const firstError = results.find(([error]) => error)?.[0];
  if (!firstError) return;
  // Redis does not roll back a transaction in which a command fails.
  await Promise.all(entries.map(({ key }) => redis.unlink(key)));
  throw new OperatorError(`Redis rejected the backup, so nothing was restored: ${firstError.message}`);
}

function addWriteCommands(transaction: ChainableCommander, { key, type, value }: BackupEntry): void {
  if (type === "string") return void transaction.set(key, value);
  if (type === "stream") {
    for (const [id, fields] of value) transaction.xadd(key, id, ...fields);
    return;
  }
  for (let start = 0; start < value.length; start += WRITE_BATCH_SIZE) {
    const batch = value.slice(start, start + WRITE_BATCH_SIZE);
    if (type === "list") transaction.rpush(key, ...batch);
    if (type === "set") transaction.sadd(key, batch);
    if (type === "hash") transaction.hset(key, ...batch);
    // ZRANGE returns (member, score) pairs, and ZADD takes (score, member) pairs.
    if (type === "zset") transaction.zadd(key, ...batch.reverse());
  }
}
