import { isActive } from "../engine/record.ts";
import { HOUR_MS } from "../lib/time.ts";
import type { Task } from "../queue/job-queue.ts";
import type { BackupEntry } from "../storage/backup.ts";
import type { LifecycleDependencies } from "./lifecycle.ts";
import * as messages from "./messages.ts";
import { type ProposalRecord, proposalRecordSchema } from "./proposal.ts";

/** Deletes the runs that ended more than `retentionMs` ago, with their proposals. Ledger entries are never deleted. */
export const createRetentionTask = (retentionMs: number): Task<LifecycleDependencies> => ({
  name: "retention",
  queue: "chores",
  intervalMs: Math.min(retentionMs, HOUR_MS),
  async run({ runs, proposals, ledger }) {
    const cutoffTime = Date.now() - retentionMs;
    for (const id of await runs.listIdsCreatedBefore(cutoffTime)) {
      const run = await runs.get(id);
      if (!run || isActive(run) || run.updatedAt > cutoffTime) continue;
      for (const proposal of await proposals.listByRun(id)) {
        await ledger.deleteIdempotencyKeys(proposal.id);
        await proposals.delete(proposal);
      }
      await runs.delete(run);
    }
  },
});

function parseProposalEntry(entry: BackupEntry): ProposalRecord | undefined {
  const isProposal = entry.type === "string" && entry.key.startsWith("proposal:");
  return isProposal ? proposalRecordSchema.parse(JSON.parse(entry.value)) : undefined;
}

export const isApprovedProposalEntry = (entry: BackupEntry): boolean =>
  parseProposalEntry(entry)?.status === "approved";

/**
 * Voids an approved proposal in a backup before it is written to the store, because the approval may have been withdrawn
 * after the backup was taken. Once the reconciler has published that status, the run proposes the remaining actions again.
 * A pending proposal gets `restoredAt`, because delivery recovery can replay an approval that was withdrawn since.
 */
export function voidRestoredApproval(entry: BackupEntry): BackupEntry {
  const record = parseProposalEntry(entry);
  if (!record || entry.type !== "string") return entry;
  if (record.status === "pending") return { ...entry, value: JSON.stringify({ ...record, restoredAt: Date.now() }) };
  if (record.status !== "approved") return entry;
  const ended = { at: Date.now(), reason: messages.END_REASONS.restored };
  return { ...entry, value: JSON.stringify({ ...record, status: "void", ended } satisfies ProposalRecord) };
}
