// The sweep for low-signal pull requests: it selects the likeliest ones, and triages them in groups.
import { z } from "zod";
import { getActionHandler } from "../../approvals/actions/index.ts";
import type { ProposalStore } from "../../approvals/proposal-store.ts";
import type { BacklogItem } from "../../backlog/item.ts";
import type { BacklogService } from "../../backlog/sync/backlog-service.ts";
import type { Settings } from "../../config/settings.ts";
import { isActive, type RunRecord } from "../../engine/record.ts";
import type { Run } from "../../engine/run.ts";
import type { RunStore } from "../../engine/run-store.ts";
import { defineStateKey } from "../../engine/state-store.ts";
import type { UsageTotals } from "../../engine/usage-store.ts";
import { hasHoldLabel } from "../../github/labels.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import { DAY_MS, MINUTE_MS } from "../../lib/time.ts";
import { UserError } from "../../lib/user-error.ts";
import { extractVisibleText } from "../../markdown/visible-text.ts";
import { frontMatterSchema, type JobSpec } from "../triage/job-spec/schema.ts";
import { createTriageRequest, triageWorkflow } from "../triage/workflow.ts";
import { awaitChildRuns } from "./child-runs.ts";
import * as messages from "./messages.ts";
import { splitIntoChunks } from "./pipeline/batches.ts";
import { hasLabel, type SweepFilter } from "./pipeline/sweep.ts";
import { REPORT_NOTICE_KEY } from "./progress.ts";
import { formatSweepReport } from "./report.ts";

const RECENT_VERDICT_MS = 30 * DAY_MS;
const PULL_REQUESTS_PER_RUN = 10;
/** A conservative estimate of one triage run's usage. Most runs use far less. */
const ESTIMATED_RUN_COST = { steps: 5, tokens: 100_000, minutes: 2 };
const DOCUMENTATION_PATH_PATTERN = /\.(?:md|mdx|rst|txt|adoc)$|(?:^|\/)(?:readme|license|contributing)[^/]*$/i;

interface SelectionDependencies {
  backlogs: BacklogService;
  proposals: ProposalStore;
  runs: RunStore;
}

const selectionSchema = z.object({
  /** One group of item numbers per triage run. */
  groups: z.array(z.array(z.number())),
  /** Counts of pull requests: in total, already handled, and deferred to the next sweep. */
  found: z.number(),
  skipped: z.number(),
  left: z.number(),
});

type SweepSelection = z.infer<typeof selectionSchema>;

export const SELECTION_KEY = defineStateKey("choice", selectionSchema);

/** Returns the number of triage runs that the remaining daily budget covers. */
function countAffordableRuns(usage: UsageTotals, dailyBudget: Settings["budget"]["day"]): number {
  const runs = [
    (dailyBudget.steps - usage.steps) / ESTIMATED_RUN_COST.steps,
    (dailyBudget.tokens - usage.tokens) / ESTIMATED_RUN_COST.tokens,
    (dailyBudget.minutes - usage.ms / MINUTE_MS) / ESTIMATED_RUN_COST.minutes,
  ];
  return Math.max(0, Math.floor(Math.min(...runs)));
}

/** Whether `run` is an active or recent low-signal review of the pull request `number`. */
function isCoveredByRun(run: RunRecord, number: number): boolean {
  if (run.workflow !== triageWorkflow.name || !run.items.includes(number)) return false;
  const { mode, job } = triageWorkflow.input.parse(run.input);
  if (mode === "plan" || job?.triage_policy !== "low_signal_prs") return false;
  return isActive(run) || (run.state === "done" && run.updatedAt > Date.now() - RECENT_VERDICT_MS);
}

/** Drops the pull requests that have an open proposal or a recent review. */
async function filterUnhandled(
  { proposals, runs }: SelectionDependencies,
  repoId: number,
  numbers: number[],
): Promise<number[]> {
  const actions = (await proposals.listOpen(repoId)).flatMap((proposal) => proposal.actions);
  const proposed = new Set(actions.flatMap((action) => getActionHandler(action).listItemNumbers(action)));
  const unhandled: number[] = [];
  for (const number of numbers.filter((candidate) => !proposed.has(candidate))) {
    if (!(await runs.list({ repoId, number })).some((run) => isCoveredByRun(run, number))) unhandled.push(number);
  }
  return unhandled;
}

/** A heuristic that only determines the order in which the model reviews pull requests. */
function scoreLowSignal({ body, files = [], closes = [] }: BacklogItem): number {
  const indicators = [
    body.length < 2000 && extractVisibleText(body).trim().length < 40,
    files.every((path) => DOCUMENTATION_PATH_PATTERN.test(path)),
    closes.length === 0,
  ];
  return indicators.filter(Boolean).length;
}

async function selectPullRequests(
  dependencies: SelectionDependencies,
  { client, settings }: Run,
  { label, limit = Number.POSITIVE_INFINITY }: SweepFilter,
): Promise<SweepSelection> {
  const affordableCount = countAffordableRuns(
    await dependencies.runs.usage.getDailyUsage(client.repo.id),
    settings.budget.day,
  );
  if (affordableCount === 0) throw new UserError(messages.BUDGET_EXHAUSTED);
  const openPullRequests = await dependencies.backlogs.listItems(
    client,
    (item) => item.kind === "pr" && item.state === "open" && !hasHoldLabel(item.labels) && hasLabel(item, label),
  );
  const ranked = openPullRequests
    .map((pull) => ({ number: pull.number, score: scoreLowSignal(pull) }))
    .sort((a, b) => b.score - a.score)
    .map(({ number }) => number);
  const unhandled = await filterUnhandled(dependencies, client.repo.id, ranked);
  const maxRuns = Math.min(settings.sweep.clusters, affordableCount);
  const selected = unhandled.slice(0, Math.min(limit, maxRuns * PULL_REQUESTS_PER_RUN));
  return {
    groups: splitIntoChunks(selected, PULL_REQUESTS_PER_RUN),
    found: openPullRequests.length,
    skipped: openPullRequests.length - unhandled.length,
    left: unhandled.length - selected.length,
  };
}

/** Expressing the review as a job spec subjects it to the close policy and all of its protections. */
function createLowSignalJobSpec(repo: string, candidates: number[]): JobSpec {
  const frontMatter = frontMatterSchema.parse({
    repo,
    cluster_id: "low-signal",
    mode: "execute",
    triage_policy: "low_signal_prs",
    allowed_actions: ["comment", "close"],
    allow_low_signal_pr_close: true,
    candidates,
  });
  return { ...frontMatter, path: "sweep --low-signal", body: "" };
}

/** Starts a triage run for each selected group, then reports all of their proposals in one comment. */
export async function sweepInGroups(
  dependencies: SelectionDependencies,
  run: Run,
  input: SweepFilter & { isLowSignal: boolean },
): Promise<SafeMarkdown> {
  const selection = await run.step(SELECTION_KEY.name, SELECTION_KEY.schema, () =>
    selectPullRequests(dependencies, run, input),
  );
  const summary = messages.formatSelection(selection, input.isLowSignal);
  // A user-initiated sweep always posts its result. A scheduled sweep posts only if a maintainer has to act.
  const isUserInitiated = !run.record.background;
  if (selection.groups.length === 0) {
    if (isUserInitiated) await run.postNotice("nothing", summary);
    return messages.NOTHING_TO_PROPOSE;
  }
  const requests = selection.groups.map((numbers) => {
    const job = input.isLowSignal ? createLowSignalJobSpec(run.record.repoName, numbers) : undefined;
    return createTriageRequest({ numbers, mode: "execute", job });
  });
  const results = await awaitChildRuns(dependencies, run, {
    workflow: triageWorkflow,
    requests,
    summary,
    isPaged: false,
  });
  const report = formatSweepReport(summary, results);
  const hasNoProposals = results.every(({ run, proposals }) => run.state === "done" && proposals.length === 0);
  if (hasNoProposals && !isUserInitiated) return report;
  await run.postNotice(REPORT_NOTICE_KEY, report);
  return summary;
}
