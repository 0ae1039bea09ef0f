import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, it } from "vitest";
import { computeSha256 } from "../../src/lib/ids.ts";
import { restoreKeys } from "../../src/storage/backup.ts";
import type { BackupEntry } from "../../src/storage/backup-entry.ts";
import { readBackup } from "../../src/storage/backup-file.ts";
import { FORMAT_VERSION } from "../../src/storage/format.ts";
import { MIGRATIONS } from "../../src/storage/migrations.ts";
import { exportKeys, startStore } from "../support/store.ts";

const FIXTURE_PATH = join(import.meta.dirname, "formats/1-workflows/store.jsonl.gz");

const [, ...FORMAT_1_ENTRIES] = gunzipSync(readFileSync(FIXTURE_PATH))
  .toString()
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));

async function startFormat1Store(entries: BackupEntry[]) {
  const store = await startStore();
  await restoreKeys(store.redis, entries);
  await store.redis.set("format", 1);
  return store;
}

/** Returns the values by key, independent of the order in which Redis returns set members and hash fields. */
const normalizeEntries = (entries: BackupEntry[]) =>
  Object.fromEntries(
    entries.map(({ key, type, value }) => [key, type === "set" || type === "hash" ? value.toSorted() : value]),
  );

it("numbers the migrations consecutively", () => {
  expect(MIGRATIONS.map(({ toFormat }) => toFormat)).toEqual(MIGRATIONS.map((_, index) => index + 2));
});

it("migrates a store like a backup when several processes start at once, and never changes the ledger", async () => {
  const { redis, connect, open } = await startFormat1Store(FORMAT_1_ENTRIES);
  await Promise.all([open(), open(), open()]);

  const migrated = normalizeEntries(await exportKeys({ redis, connect }));
  const original = normalizeEntries(FORMAT_1_ENTRIES);
  expect(await redis.get("format")).toBe(String(FORMAT_VERSION));
  expect(migrated).toEqual(normalizeEntries((await readBackup(FIXTURE_PATH)).keys));
  expect(migrated).not.toEqual(original);
  expect(migrated.ledger).toEqual(original.ledger);
});

it("stores the bytes that each format 1 proposal digest was computed from", async () => {
  const { keys: entries } = await readBackup(FIXTURE_PATH);
  const proposals = entries.filter(({ key }) => key.startsWith("proposal:")).map(({ value }) => JSON.parse(`${value}`));
  expect(proposals).toHaveLength(16);
  for (const { canonicalJson, digest } of proposals) expect(computeSha256(canonicalJson)).toBe(digest);
});

it("resumes an interrupted migration", async () => {
  const { keys: migratedEntries } = await readBackup(FIXTURE_PATH);
  const partlyMigratedEntries = FORMAT_1_ENTRIES.map((entry, index) => (index % 2 ? migratedEntries[index] : entry));
  const { redis, connect, open } = await startFormat1Store(partlyMigratedEntries);
  await open();
  expect(normalizeEntries(await exportKeys({ redis, connect }))).toEqual(normalizeEntries(migratedEntries));
});

it("renames the fields of format 2, and leaves other and corrupt values unchanged", async () => {
  const { redis, open } = await startFormat1Store([]);
  const stepResult = '{"value":{"change":1,"proof":{"tree":2}}}';
  await redis.set("run:r1", '{"id":"r1"}');
  await redis.set("run:r2", "not JSON");
  await redis.hset("run:r1:values", { proof: stepResult, "fix/turn-1/proof": stepResult, waterproof: stepResult });
  await redis.rpush("run:r1:lists:transcript/fix", '{"heard":3,"text":"heard"}', '{"type":"steer"}');
  await redis.hset("backlog:1:state", { clock: 7, progress: '{"isFilled":true,"census":{"since":1},"restUntil":5}' });
  await open();

  const renamedResult = '{"value":{"change":1,"verification":{"tree":2,"stages":[]}}}';
  expect(await redis.mget("run:r1", "run:r2")).toEqual(['{"workflowVersion":1,"id":"r1"}', "not JSON"]);
  expect(await redis.hgetall("run:r1:values")).toEqual({
    proof: renamedResult,
    "fix/turn-1/proof": renamedResult,
    waterproof: stepResult,
  });
  expect(await redis.lrange("run:r1:lists:transcript/fix", 0, -1)).toEqual([
    '{"steerCount":3,"text":"heard"}',
    '{"type":"steer"}',
  ]);
  expect(await redis.hgetall("backlog:1:state")).toEqual({
    clock: "7",
    progress: '{"isInitialized":true,"fullScan":{"since":1},"pausedUntil":5}',
  });
});

it("rejects a store or a backup in a newer format", async () => {
  const { redis, dataDir, open } = await startStore();
  await redis.set("format", 99);
  await expect(open()).rejects.toThrow(/format 99.*Upgrade Claw/);

  const backupPath = join(dataDir, "backup.jsonl.gz");
  await writeFile(backupPath, gzipSync(JSON.stringify({ claw: "backup", format: 99, madeAt: "", keys: 0 })));
  await expect(readBackup(backupPath)).rejects.toThrow(/format 99.*Upgrade Claw/);
});
