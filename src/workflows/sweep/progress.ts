// Tracks the runs that a sweep has started.

import type { Logger } from "pino";
import { z } from "zod";
import type { ProposalStore } from "../../approvals/proposal-store.ts";
import { CHILD_PROGRESS_TASK } from "../../engine/child-runs.ts";
import { getNoticeCommentKey } from "../../engine/journal.ts";
import { isActive, type RunRecord } from "../../engine/record.ts";
import type { RunStore } from "../../engine/run-store.ts";
import { defineStateKey } from "../../engine/state-store.ts";
import type { GitHub } from "../../github/github.ts";
import { ignoreUnwritableThread } from "../../github/locked-thread.ts";
import { computeSha256 } from "../../lib/ids.ts";
import { type SafeMarkdown, safeMarkdownSchema } from "../../lib/safe-markdown.ts";
import type { JobQueue, Task } from "../../queue/job-queue.ts";
import { type ChildRunResult, formatPageIndex, formatSweepReport } from "./report.ts";

export const QUEUED_RUNS_KEY = defineStateKey(
  "queued",
  z.object({
    lead: safeMarkdownSchema,
    ids: z.array(z.string()),
    /** Whether each run's proposal has its own comment, so that the report only lists them. */
    isPaged: z.boolean().optional(),
  }),
);
const POSTED_REPORT_KEY = defineStateKey("digest-shown", z.object({ hash: z.string(), at: z.number() }));
export const REPORT_NOTICE_KEY = "digest";
/** Edits count against the same rate limit as the closes that they report. */
const MIN_EDIT_INTERVAL_MS = 15_000;

interface ProgressDependencies {
  github: GitHub;
  jobs: JobQueue;
  log: Logger;
  proposals: ProposalStore;
  runs: RunStore;
}

export const getReportedKey = ({ resumes }: RunRecord): string => `reported/${resumes}`;

export const haveAllReported = (results: ChildRunResult[]): boolean =>
  results.every(({ run }) => run.state === "waiting" || !isActive(run));

export async function loadChildResults(
  { runs, proposals }: { runs: RunStore; proposals: ProposalStore },
  ids: string[],
): Promise<ChildRunResult[]> {
  const results = await Promise.all(
    ids.map(async (id) => ({ run: await runs.get(id), proposals: await proposals.listByRun(id) })),
  );
  return results.flatMap(({ run, proposals }) => (run ? [{ run, proposals }] : []));
}

async function updateReportComment(
  dependencies: ProgressDependencies,
  sweep: RunRecord,
  report: SafeMarkdown,
  results: ChildRunResult[],
): Promise<void> {
  if (!sweep.thread) return;
  const stateStore = dependencies.runs.getStateStore(sweep.id);
  const posted = await stateStore.get(POSTED_REPORT_KEY);
  if (posted?.hash === computeSha256(report)) return;
  const isApplying = results.some(({ proposals }) => proposals[0]?.status === "approved");
  if (isApplying && posted && posted.at > Date.now() - MIN_EDIT_INTERVAL_MS) {
    return dependencies.jobs.enqueueTask(CHILD_PROGRESS_TASK, sweep.id, { delayMs: MIN_EDIT_INTERVAL_MS });
  }
  const { comments } = await dependencies.github.getClient(sweep.repoId);
  const key = getNoticeCommentKey(sweep.id, REPORT_NOTICE_KEY);
  if ((await comments.find(sweep.thread.number, key)) === undefined) return;
  await comments.upsert(sweep.thread.number, key, report);
  await stateStore.set(POSTED_REPORT_KEY, { hash: computeSha256(report), at: Date.now() });
}

/** Signals a sweep when its last child run has reported, and afterwards keeps its report comment up to date. */
export const sweepProgressTask: Task<ProgressDependencies> = {
  ...CHILD_PROGRESS_TASK,
  async run(dependencies, id) {
    const { runs, log } = dependencies;
    const sweep = await runs.get(id);
    const queued = await runs.getStateStore(id).get(QUEUED_RUNS_KEY);
    if (!sweep || !queued) return;
    const results = await loadChildResults(dependencies, queued.ids);
    if (isActive(sweep) && haveAllReported(results)) await runs.sendSignal(id, getReportedKey(sweep), true);
    if (sweep.state !== "done") return;
    const report = (queued.isPaged ? formatPageIndex : formatSweepReport)(queued.lead, results);
    await ignoreUnwritableThread(log, { run: id }, () => updateReportComment(dependencies, sweep, report, results));
  },
};
