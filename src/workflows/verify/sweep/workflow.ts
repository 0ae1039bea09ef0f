// `/claw sweep --fixed`: selects candidates, checks each in its own run, and publishes the closes as a sweep's pages.
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { formatActionList } from "../../../approvals/messages.ts";
import type { BacklogService } from "../../../backlog/sync/backlog-service.ts";
import { type CodingContext, createDefaultBranchContext } from "../../../coding/context.ts";
import { getChildDoneKey } from "../../../engine/child-runs.ts";
import { isActive } from "../../../engine/record.ts";
import type { Run } from "../../../engine/run.ts";
import type { RunStore } from "../../../engine/run-store.ts";
import { formatUsage, type UsageTotals } from "../../../engine/usage-store.ts";
import type { Workflow } from "../../../engine/workflow.ts";
import { joinMarkdown } from "../../../lib/safe-markdown.ts";
import { DAY_MS, MINUTE_MS } from "../../../lib/time.ts";
import { formatEvidenceDetails, formatOpenItems, formatPageTitle } from "../../sweep/messages.ts";
import { REVIEW_KEY } from "../../sweep/page-workflow.ts";
import { type Page, paginate } from "../../sweep/pages.ts";
import { listProposedCloses, publishReview } from "../../sweep/publish.ts";
import { formatExclusionNotice } from "../../triage/messages.ts";
import { candidateSchema, type FixCandidate, findFixCandidates } from "./candidates.ts";
import { type IssueDependencies, sweepIssueWorkflow } from "./issue-workflow.ts";
import * as messages from "./messages.ts";
import { type CloseOutcome, type IssueOutcome, OUTCOME_KEY } from "./outcome.ts";

const RECENT_CHECK_MS = 30 * DAY_MS;
/** A run that fails or is stopped sends no signal, so the sweep also polls. */
const POLL_INTERVAL_MS = MINUTE_MS;

const inputSchema = z.object({ label: z.string().optional(), limit: z.number().optional() });
type FixedSweepInput = z.infer<typeof inputSchema>;

const selectionSchema = z.object({
  candidates: z.array(candidateSchema),
  skippedCount: z.number(),
  deferredCount: z.number(),
});
type Selection = z.infer<typeof selectionSchema>;

type FixedSweepDependencies = IssueDependencies & { backlogs: BacklogService };

/** Whether a recent sweep left the issue open, and no other change has been linked to it since. */
async function wasCheckedRecently(runs: RunStore, repoId: number, candidate: FixCandidate): Promise<boolean> {
  const run = (await runs.list({ repoId, number: candidate.number })).find(
    ({ workflow }) => workflow === sweepIssueWorkflow.name,
  );
  if (!run || run.updatedAt < Date.now() - RECENT_CHECK_MS) return false;
  const listCommits = ({ changes }: FixCandidate) => new Set(changes.map(({ commit }) => commit));
  const hasSameChanges = isDeepStrictEqual(listCommits(candidateSchema.parse(run.input)), listCommits(candidate));
  return hasSameChanges && (await runs.getStateStore(run.id).get(OUTCOME_KEY))?.type === "open";
}

async function selectCandidates(
  { backlogs, proposals, runs }: FixedSweepDependencies,
  context: CodingContext,
  { label, limit }: FixedSweepInput,
): Promise<Selection> {
  const { repoId } = context.run.record;
  const found = await findFixCandidates(context, backlogs, label);
  const proposed = await listProposedCloses(proposals, repoId);
  const declined = await proposals.readDeclinedCloses(repoId);
  const unhandled: FixCandidate[] = [];
  for (const candidate of found.filter(({ number }) => !proposed.has(number) && !declined.has(number, undefined))) {
    if (!(await wasCheckedRecently(runs, repoId, candidate))) unhandled.push(candidate);
  }
  const candidates = unhandled.slice(0, limit);
  return {
    candidates,
    skippedCount: found.length - unhandled.length,
    deferredCount: unhandled.length - candidates.length,
  };
}

/** Starts a run for each candidate, and suspends `run` until all of them have ended. Returns the outcomes by issue. */
async function checkCandidates(
  runs: RunStore,
  run: Run,
  candidates: FixCandidate[],
): Promise<Map<number, IssueOutcome>> {
  const children = await run.step("checks", z.array(z.object({ number: z.number(), id: z.string() })), async () => {
    const { origin, thread } = run.record;
    const options = {
      title: messages.ISSUE_RUN_TITLE,
      origin,
      thread,
      background: true,
      quiet: true,
      parentId: run.id,
    };
    const children = [];
    for (const input of candidates) {
      run.signal.throwIfAborted();
      const { number } = input;
      const request = { ...options, input, source: `${run.id}/issue-${number}`, items: [number] };
      children.push({ number, id: (await runs.start(run.client, sweepIssueWorkflow, request)).id });
    }
    return children;
  });
  const outcomes = new Map<number, IssueOutcome>();
  for (const { number, id } of children) {
    const child = await runs.get(id);
    if (child && isActive(child)) {
      const wait = { key: getChildDoneKey(id), on: "event", lookAgainAt: Date.now() + POLL_INTERVAL_MS } as const;
      await run.waitForSignal(wait, z.boolean(), messages.formatProgress(outcomes.size, children.length));
    }
    const outcome = await runs.getStateStore(id).get(OUTCOME_KEY);
    outcomes.set(number, outcome ?? { type: "unchecked", reason: messages.formatRunEnded(id) });
  }
  return outcomes;
}

/** Proved closes come first. */
function buildPages(closes: CloseOutcome[]): Page[] {
  const pages = paginate(
    closes.toSorted((a, b) => Number(b.isProved) - Number(a.isProved)),
    ({ close, evidence }) => joinMarkdown([formatActionList({ actions: [close] }), evidence]).length + 2,
  );
  return pages.map((page, index) => ({
    title: formatPageTitle(page.length, index, pages.length),
    actions: page.map(({ close }) => close),
    evidence: formatEvidenceDetails(joinMarkdown(page.map(({ evidence }) => evidence))),
  }));
}

/** Sums the usage of the runs that checked the issues. */
async function formatTotalUsage(runs: RunStore, run: Run) {
  const total = { ...(await run.getUsage()) };
  for (const id of await runs.listChildIds(run.id)) {
    const usage = await runs.usage.getRunUsage(id);
    for (const field of Object.keys(usage) as (keyof UsageTotals)[]) total[field] += usage[field];
  }
  return formatUsage(total);
}

async function buildReview(runs: RunStore, run: Run, selection: Selection, outcomes: Map<number, IssueOutcome>) {
  const sensitiveNumbers = [...outcomes].flatMap(([number, { type }]) => (type === "sensitive" ? [number] : []));
  if (sensitiveNumbers.length > 0) {
    await run.postNotice("excluded", formatExclusionNotice(run.client.url, sensitiveNumbers), "private");
  }
  const closes = [...outcomes.values()].filter((outcome) => outcome.type === "close");
  const protectedEntries = closes.filter(({ protectionReason }) => protectionReason).map(messages.formatProtectedIssue);
  const openEntries = [...outcomes].flatMap(([number, outcome]) =>
    "reason" in outcome ? [messages.formatOpenIssue(number, outcome)] : [],
  );
  const getLength = ({ length }: string) => length + 2;
  return {
    summary: messages.formatSummary([...outcomes.values()], selection),
    pages: buildPages(closes.filter(({ protectionReason }) => !protectionReason)),
    openItemPages: [
      ...paginate(protectedEntries, getLength).map(formatOpenItems),
      ...paginate(openEntries, getLength).map(messages.formatOpenIssues),
    ],
    comparisons: [],
    usage: await formatTotalUsage(runs, run),
  };
}

export const fixedSweepWorkflow: Workflow<FixedSweepInput, FixedSweepDependencies> = {
  name: "sweep-fixed",
  queue: "coding",
  input: inputSchema,
  async run(run, input, dependencies) {
    const { context } = await createDefaultBranchContext(dependencies, run, "base");
    const selection = await run.step("selection", selectionSchema, () =>
      selectCandidates(dependencies, context, input),
    );
    const outcomes = await checkCandidates(dependencies.runs, run, selection.candidates);
    const review = await run.step(REVIEW_KEY.name, REVIEW_KEY.schema, () =>
      buildReview(dependencies.runs, run, selection, outcomes),
    );
    return publishReview(dependencies, run, review);
  },
};
