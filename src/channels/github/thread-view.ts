import type { Logger } from "pino";
import { z } from "zod";
import { notifyParentRun } from "../../engine/child-runs.ts";
import { getNoticeCommentKey, type Notice, type StoredJournalEntry } from "../../engine/journal.ts";
import { formatRunStatus } from "../../engine/messages.ts";
import type { RunRecord } from "../../engine/record.ts";
import type { RunStore } from "../../engine/run-store.ts";
import { defineStateKey } from "../../engine/state-store.ts";
import type { RepoClient } from "../../github/client.ts";
import type { GitHub } from "../../github/github.ts";
import { addLabels, removeLabel } from "../../github/labels.ts";
import { ignoreUnwritableThread } from "../../github/locked-thread.ts";
import { computeSha256 } from "../../lib/ids.ts";
import type { JobQueue, Task } from "../../queue/job-queue.ts";
import { updateCheckRun } from "./check-run-view.ts";

/** What this view last wrote to the thread. */
const VIEW_STATE_KEY = defineStateKey(
  "thread-view",
  z.object({
    /** The SHA-256 of the status comment's body. */
    status: z.string().optional(),
    label: z.string().optional(),
    /** The request that adds `label` has no response yet, so the thread may or may not have the label. */
    isInDoubt: z.boolean().optional(),
  }),
);

/** Renders a run's journal to its thread: the status comment, one comment for each notice, a check run and the stage label. */
export const threadViewTask: Task<{ runs: RunStore; jobs: JobQueue; github: GitHub; log: Logger }> = {
  name: "thread-view",
  queue: "comments",
  async run({ runs, jobs, github, log }, runId) {
    const run = await runs.get(runId);
    if (!run) return;
    await notifyParentRun({ jobs, runs }, run);
    const { thread, repoId } = run;
    if (!thread) return;
    await ignoreUnwritableThread(log, { run: runId }, async () =>
      updateThread(await github.getClient(repoId), runs, run, thread.number),
    );
  },
};

/** Excludes private notices, and a quiet run's failures and first proposal, which its parent reports. */
function listPublicNotices({ quiet }: RunRecord, journal: StoredJournalEntry[]): Notice[] {
  const notices = journal.filter((entry) => entry.type === "notice").filter(({ kind }) => kind !== "private");
  if (!quiet) return notices;
  const firstProposal = notices.find(({ kind }) => kind === "proposal");
  return notices.filter((notice) => notice !== firstProposal && notice.kind !== "failure");
}

async function updateThread(client: RepoClient, runs: RunStore, run: RunRecord, threadNumber: number): Promise<void> {
  const stateStore = runs.getStateStore(run.id);
  const journal = await runs.getJournal(run.id).read();
  const viewState = (await stateStore.get(VIEW_STATE_KEY)) ?? {};

  const status = formatRunStatus(run, journal);
  const statusHash = computeSha256(status);
  if (!run.background && viewState.status !== statusHash) {
    await client.comments.upsert(threadNumber, `${run.id}/status`, status);
    viewState.status = statusHash;
    await stateStore.set(VIEW_STATE_KEY, viewState);
  }
  for (const { key, markdown } of listPublicNotices(run, journal)) {
    await client.comments.post(threadNumber, getNoticeCommentKey(run.id, key), markdown);
  }
  if (!run.background) await updateCheckRun(client, stateStore, run, status);
  if (run.quiet || (viewState.label === run.label && !viewState.isInDoubt)) return;
  if (viewState.label && viewState.label !== run.label) await removeLabel(client, threadNumber, viewState.label);
  if (run.label) {
    await stateStore.set(VIEW_STATE_KEY, { ...viewState, label: run.label, isInDoubt: true });
    await addLabels(client, threadNumber, [run.label]);
  }
  await stateStore.set(VIEW_STATE_KEY, { ...viewState, label: run.label, isInDoubt: false });
}
