import { randomBytes } from "node:crypto";
import { mkdtempDisposable } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { readBackup, writeBackup } from "../../src/storage/backup-file.ts";
import { scanKeys } from "../../src/storage/key-scan.ts";
import { openStore } from "../../src/storage/store.ts";
import { BYTES_PER_MB, readInfoField } from "./redis-info.ts";

const generateText = (length: number) => randomBytes(length * 0.75).toString("base64");

/** Stores 208 MB: 30 packs in one run, 30 runs with one pack each, 8,000 records and a ledger of 50,000 entries. */
async function populateStore(redis) {
  await redis.config("SET", "appendonly", "no");
  for (let index = 0; index < 30; index++) {
    await redis.hset("run:large:values", `blob/${index}`, generateText(3e6));
    await redis.hset(`run:${index}:values`, "blob/0", generateText(3e6));
  }
  await Promise.all(Array.from({ length: 8000 }, (_, index) => redis.set(`run:${index}`, generateText(1000))));
  await Promise.all(Array.from({ length: 50_000 }, () => redis.rpush("ledger", generateText(400))));
}

/** Backs up a store while a client keeps two keys equal, and checks that they are equal in the backup. */
export async function measureBackup() {
  await using directory = await mkdtempDisposable(join(tmpdir(), "claw-"));
  const store = await openStore({ redisUrl: undefined, dataDir: directory.path }, pino({ level: "silent" }));
  await using _cleanup = { [Symbol.asyncDispose]: store.close };
  const { redis } = store;
  await populateStore(redis);
  await redis.config("SET", "slowlog-log-slower-than", 1000, "slowlog-max-len", 10_000);
  await redis.slowlog("RESET");
  const idleBytes = await readInfoField(redis, "used_memory");

  const path = join(directory.path, "backup.gz");
  const backup = writeBackup(path, scanKeys(store));
  for (let version = 0; await Promise.race([backup.then(() => false), sleep(20, true)]); version++) {
    await redis.mset({ first: version, second: version });
  }
  const peakBytes = await readInfoField(redis, "used_memory_peak");
  const durationsMs = ((await redis.slowlog("GET", -1)) as number[][]).map(([, , microseconds]) => microseconds / 1000);
  const [first, second] = (await readBackup(path)).keys.filter(({ key }) => key === "first" || key === "second");
  if (first.value !== second.value) throw new Error("The backup is not consistent.");
  return [
    {
      name: "growth-backup-memory",
      ours: peakBytes / BYTES_PER_MB,
      baseline: idleBytes / BYTES_PER_MB,
      unit: "MB in Redis",
    },
    { name: "growth-backup-pause", ours: Math.max(1, ...durationsMs), unit: "ms" },
  ];
}
