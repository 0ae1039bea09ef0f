import { pino } from "pino";
import { expect, it } from "vitest";
import { ProposalStore } from "../../src/approvals/proposal-store.ts";
import { type BackupEntry, restoreKeys } from "../../src/storage/backup.ts";
import { FORMAT_KEY, migrateBackupEntries, migrateStore } from "../../src/storage/format.ts";
import { MIGRATIONS } from "../../src/storage/migrations.ts";
import { startStore } from "../support/store.ts";

const createClose = (number: number) => ({ kind: "close", item: { number }, survivor: { number: 9 } });

const FORMAT_1_ENTRIES = [
  { status: "rejected", actions: [createClose(10)], outcomes: {} },
  { status: "applied", actions: [2, 3].map(createClose), outcomes: [{ status: "left out" }, { status: "done" }] },
  { status: "pending", actions: [createClose(4)], outcomes: {} },
  { status: "applied", actions: [{ kind: "reopen", number: 5, distinctFrom: 9 }], outcomes: [{ status: "done" }] },
].map(
  (record, id): BackupEntry => ({
    type: "string",
    key: `proposal:${id}`,
    value: JSON.stringify({ id, repoId: 1, ...record }),
  }),
);

it.each([
  ["store", FORMAT_1_ENTRIES, 1],
  ["backup", migrateBackupEntries(FORMAT_1_ENTRIES, [...MIGRATIONS]), 2],
])("records the closes that were rejected, excluded or undone in a format 1 %s", async (_, entries, format) => {
  const { redis } = await startStore();
  await restoreKeys(redis, entries);
  await redis.set(FORMAT_KEY, format);
  await migrateStore(redis, pino({ level: "silent" }));
  const declined = await new ProposalStore(redis).readDeclinedCloses(1);
  expect([10, 2, 3, 4, 5].filter((number) => declined.has(number, 9))).toEqual([10, 2, 5]);
});
