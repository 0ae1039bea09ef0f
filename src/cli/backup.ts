import { withStorageServices } from "../app/storage-services.ts";
import { isApprovedProposalEntry, voidRestoredApproval } from "../approvals/maintenance.ts";
import { formatCount } from "../lib/format.ts";
import { OperatorError } from "../lib/user-error.ts";
import { restoreKeys } from "../storage/backup.ts";
import { readBackup, writeBackup } from "../storage/backup-file.ts";
import { scanKeys } from "../storage/key-scan.ts";
import { isPaused } from "../storage/pause.ts";

async function* requireAnyKey<T>(states: AsyncIterable<T>): AsyncGenerator<T> {
  let isEmpty = true;
  for await (const state of states) {
    isEmpty = false;
    yield state;
  }
  if (isEmpty) throw new OperatorError("Claw has stored nothing here to save. Check REDIS_URL or CLAW_DATA_DIR.");
}

export async function createBackup(path: string): Promise<void> {
  const keyCount = await withStorageServices(({ store }) => writeBackup(path, requireAnyKey(scanKeys(store))));
  console.log(
    `Saved ${formatCount(keyCount, "key")} in ${path}. Keep .env and the App's private key too: neither is in it.`,
  );
}

export async function restoreBackup(path: string): Promise<void> {
  const { madeAt, keys: savedKeys } = await readBackup(path);
  const keys = savedKeys.map(voidRestoredApproval);
  const voidedCount = savedKeys.filter(isApprovedProposalEntry).length;
  const report = await withStorageServices(
    async ({ redis, jobs }) => {
      await restoreKeys(redis, keys);
      const wasPaused = await isPaused(redis);
      if (wasPaused) await jobs.setPaused(true);
      return [
        `Restored ${formatCount(keys.length, "key")}, as they were at ${madeAt}.`,
        voidedCount > 0 &&
          `Claw will ask again for ${formatCount(voidedCount, "approval")} that it had not finished applying.`,
        wasPaused && "Claw was paused when the backup was made, and still is. `claw pause --off` ends the pause.",
      ];
    },
    { allowEmpty: true },
  );
  console.log(report.filter(Boolean).join("\n"));
}
