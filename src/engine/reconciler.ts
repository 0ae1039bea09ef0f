import { HOUR_MS, MINUTE_MS } from "../lib/time.ts";
import { type EnqueueOptions, KEEP_SCHEDULE, type Task } from "../queue/job-queue.ts";
import * as messages from "./messages.ts";
import { isActive, type RunRecord } from "./record.ts";
import type { RunStore } from "./run-store.ts";

/** Nearly all of the reconciler's jobs are no-ops, so they have lower priority than interactive work. */
const LOW_PRIORITY: EnqueueOptions = { ...KEEP_SCHEDULE, background: true };

/** Refreshing a waiting run's views only repairs a lost job, so each pass does few, however many runs are waiting. */
const MAX_REFRESHES_PER_PASS = 5;
/** About as long as a job's retries last. */
const REFRESH_INTERVAL_MS = 15 * MINUTE_MS;

const isPast = (timestamp: number | undefined) => timestamp !== undefined && timestamp < Date.now();

/** Returns the time of the run's next check, if it is waiting. `pass` is shared by the runs of one pass. */
async function reconcileRun(runs: RunStore, run: RunRecord, pass: { refreshCount: number; intervalMs: number }) {
  const { id, wait, updatedAt } = run;
  if (!isActive(run)) {
    await runs.refreshViews(id, LOW_PRIORITY);
    await runs.finalize(id);
  } else if (!wait || (await runs.getStateStore(id).has(wait.key))) {
    await runs.enqueue(run, LOW_PRIORITY);
  } else if (isPast(wait.until)) {
    await runs.stop(id, messages.formatRunTimedOut(id, wait));
  } else if (isPast(wait.lookAgainAt)) {
    await runs.enqueue(run, LOW_PRIORITY);
  } else {
    const deadline = Math.min(wait.until ?? Infinity, wait.lookAgainAt ?? Infinity);
    if (isPast(updatedAt + HOUR_MS)) return deadline;
    // The runs beyond the quota are spread over the next passes.
    const deferredPassCount = Math.floor(pass.refreshCount++ / MAX_REFRESHES_PER_PASS);
    if (deferredPassCount > 0) return Math.min(deadline, Date.now() + deferredPassCount * pass.intervalMs);
    await runs.refreshViews(id, LOW_PRIORITY);
    return Math.min(deadline, Date.now() + REFRESH_INTERVAL_MS);
  }
  return undefined;
}

/**
 * Stops runs whose wait has timed out. It also enqueues the jobs of unfinalized runs again, because a process can crash
 * between writing a change and enqueuing the job for it.
 */
export const runReconcilerTask: Task<{ runs: RunStore; leaseMs: number }> = {
  name: "run-patrol",
  queue: "chores",
  intervalMs: (leaseMs) => leaseMs,
  async run({ runs, leaseMs }) {
    const pass = { refreshCount: 0, intervalMs: leaseMs };
    await runs.reconcileDue((run) => reconcileRun(runs, run, pass));
  },
};
