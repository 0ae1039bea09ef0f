// The sweep for duplicates as a run: it reviews the backlog, then starts a run for each page of closes.
import type { ProposeDependencies } from "../../approvals/propose.ts";
import type { Prices } from "../../config/env.ts";
import type { Run } from "../../engine/run.ts";
import { formatUsage } from "../../engine/usage-store.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import { UserError } from "../../lib/user-error.ts";
import { formatExclusionNotice } from "../triage/messages.ts";
import type { Decision } from "../triage/policy/close-policy.ts";
import * as messages from "./messages.ts";
import { REVIEW_KEY } from "./page-workflow.ts";
import { buildClosePages, formatOpenItemPages } from "./pages.ts";
import { estimateCost } from "./pipeline/estimate.ts";
import { type SweepFilter, sweepBacklog } from "./pipeline/sweep.ts";
import { listProposedCloses, publishReview } from "./publish.ts";
import { createSweepContext, type RunContextDependencies } from "./run-context.ts";

export type DuplicateSweepDependencies = RunContextDependencies & ProposeDependencies & { prices: Prices };

/** Drops each decision that involves an item whose close is already proposed, and those that a maintainer declined. */
async function filterUnhandled(
  { proposals }: ProposeDependencies,
  repoId: number,
  decisions: Decision[],
): Promise<Decision[]> {
  const proposed = await listProposedCloses(proposals, repoId);
  const declined = await proposals.readDeclinedCloses(repoId);
  return decisions.filter(({ item: { number }, close }) => {
    const canonical = close?.canonical?.number;
    return !proposed.has(number) && !proposed.has(canonical ?? number) && !(close && declined.has(number, canonical));
  });
}

async function reviewBacklog(dependencies: DuplicateSweepDependencies, run: Run, filter: SweepFilter) {
  const { models, prices } = dependencies;
  const context = await createSweepContext(dependencies, run, REVIEW_KEY.name);
  const result = await sweepBacklog(context, filter, async (scope) => {
    if (filter.label && scope.openCount === 0) throw new UserError(messages.formatNoItemsWithLabel(filter.label));
    await run.reportStatus(messages.formatScope(scope, estimateCost(scope.newCount, models, prices)));
  });
  if (result.flaggedNumbers.length > 0) {
    await run.postNotice("excluded", formatExclusionNotice(run.client.url, result.flaggedNumbers), "private");
  }
  const decisions = await filterUnhandled(dependencies, run.record.repoId, result.decisions);
  const skippedCount = result.decisions.length - decisions.length;
  const usage = formatUsage(await run.getUsage());
  return {
    usage,
    summary: messages.formatSweepSummary({ ...result, decisions }, skippedCount, usage),
    pages: buildClosePages(decisions),
    openItemPages: formatOpenItemPages(result.cluster, decisions),
    comparisons: result.comparisons,
  };
}

export async function sweepForDuplicates(
  dependencies: DuplicateSweepDependencies,
  run: Run,
  filter: SweepFilter,
): Promise<SafeMarkdown> {
  const review = await run.step(REVIEW_KEY.name, REVIEW_KEY.schema, () => reviewBacklog(dependencies, run, filter));
  return publishReview(dependencies, run, review);
}
