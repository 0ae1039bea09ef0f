// Publishes the result of any sweep: one run for each page of closes, and a report.
import type { z } from "zod";
import { formatProposalComment } from "../../approvals/messages.ts";
import type { ProposalStore } from "../../approvals/proposal-store.ts";
import type { ProposeDependencies } from "../../approvals/propose.ts";
import { getNoticeCommentKey } from "../../engine/journal.ts";
import type { Run } from "../../engine/run.ts";
import { ignoreUnwritableThread } from "../../github/locked-thread.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import { awaitChildRuns } from "./child-runs.ts";
import { type REVIEW_KEY, sweepPageWorkflow } from "./page-workflow.ts";
import { REPORT_NOTICE_KEY } from "./progress.ts";
import { type ChildRunResult, formatPageIndex } from "./report.ts";

/** Returns the numbers of the items that an open proposal would close. */
export async function listProposedCloses(proposals: ProposalStore, repoId: number): Promise<Set<number>> {
  const actions = (await proposals.listOpen(repoId)).flatMap((proposal) => proposal.actions);
  return new Set(actions.flatMap((action) => (action.kind === "close" ? [action.item.number] : [])));
}

/** The page runs are quiet and concurrent, so the sweep posts their proposals, in order. */
async function postPages({ pageLinks }: ProposeDependencies, run: Run, results: ChildRunResult[]): Promise<void> {
  const { thread } = run.record;
  if (!thread) return;
  await ignoreUnwritableThread(run.log, { run: run.id }, async () => {
    for (const proposal of results.flatMap(({ proposals }) => proposals.slice(-1))) {
      const comment = formatProposalComment(proposal, pageLinks?.createUrl(proposal));
      await run.client.comments.post(thread.number, getNoticeCommentKey(proposal.runId, proposal.id), comment);
    }
  });
}

/** The review must be stored under `REVIEW_KEY`, where the page runs read it. */
export async function publishReview(
  dependencies: ProposeDependencies,
  run: Run,
  { summary, pages, openItemPages }: z.infer<typeof REVIEW_KEY.schema>,
): Promise<SafeMarkdown> {
  // A scheduled sweep posts only if it has something to approve.
  if (pages.length === 0 && run.record.background) return summary;
  const requests = pages.map(({ title }, index) => ({ title, input: { sweepId: run.id, index } }));
  const results = await awaitChildRuns(dependencies, run, {
    workflow: sweepPageWorkflow,
    requests,
    summary,
    isPaged: true,
  });
  await postPages(dependencies, run, results);
  for (const [index, page] of openItemPages.entries()) await run.postNotice(`open-items/${index}`, page);
  await run.postNotice(REPORT_NOTICE_KEY, formatPageIndex(summary, results));
  return summary;
}
