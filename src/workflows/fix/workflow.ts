// `/claw fix` on an issue, from the request to an open pull request:
//
//   1. Select a tier, and get a spec approved if it needs one.   plan.ts
//   2. The implementer works in a sandbox.                       coding/implementation-loop.ts
//   3. The change is verified on a clean checkout.               coding/verification/verify.ts
//   4. Reviewers read it, and may request changes.               review-loop.ts
//   5. It is proposed, and the run suspends.                     coding/propose-change.ts
//   6. On approval the gate pushes, and appends to the ledger.   approvals/apply.ts
import { z } from "zod";
import { OUTDATED_CAUSE } from "../../approvals/actions/handler.ts";
import type { ProposalDraft } from "../../approvals/propose.ts";
import { AgentWorkspace } from "../../coding/agent-workspace.ts";
import { type CodingContext, type CodingDependencies, createDefaultBranchContext } from "../../coding/context.ts";
import { ensureEnvironment } from "../../coding/environment-repair.ts";
import { sanitizeTitle } from "../../coding/evidence.ts";
import { ImplementationLoop } from "../../coding/implementation-loop.ts";
import type { VerifiedWork } from "../../coding/implementer.ts";
import { draftNewPullRequest } from "../../coding/new-pull-request.ts";
import { endWithoutChange, failWithRetainedWork, proposeUntilFinal } from "../../coding/propose-change.ts";
import type { CodingRequest } from "../../coding/request.ts";
import { selectImplementer } from "../../coding/select-implementer.ts";
import type { Run } from "../../engine/run.ts";
import type { Workflow } from "../../engine/workflow.ts";
import { type ChangeSet, shaSchema } from "../../git/change-set.ts";
import { markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { checkCompliance } from "./compliance.ts";
import * as messages from "./messages.ts";
import {
  buildPlannedTaskPrompt,
  createPlan,
  deleteStoredSpec,
  type FixRequest,
  fixRequestSchema,
  type Plan,
} from "./plan.ts";
import { initialPromptSchema, reapplyChange } from "./reapply-change.ts";
import {
  appendReproduction,
  createReproductionChange,
  createReproductionCheck,
  loadReproduction,
} from "./reproduction.ts";
import { answerWithRebuttalSchema, ReviewLoop } from "./review-loop.ts";
import { addStageLabel, getWaitingLabel } from "./stages.ts";

/** An implementation of the request on one commit of the base branch. A conflict with that branch starts another. */
interface Attempt {
  name: string;
  context: CodingContext;
  baseBranch: string;
  request: CodingRequest;
  plan: Plan;
  /** The change of the previous attempt. */
  outdatedChange: ChangeSet | undefined;
}

export const fixWorkflow: Workflow<FixRequest, CodingDependencies> = {
  name: "fix",
  queue: "coding",
  input: fixRequestSchema,
  async run(run, request, services) {
    const initialBase = await createBranchContext(services, run, "base", request.baseBranch);
    const plan = await createPlan(initialBase.context, request);
    if ("rejectionSummary" in plan) return plan.rejectionSummary;

    let outdatedChange: ChangeSet | undefined;
    for (let attemptNumber = 1; ; attemptNumber++) {
      const name = attemptNumber === 1 ? "fix" : `fix-${attemptNumber}`;
      // The base branch can advance while a spec waits for approval.
      const needsNewBase = outdatedChange || plan.approvedSpec;
      const { context, branch: baseBranch } = needsNewBase
        ? await createBranchContext(services, run, `${name}/base`, request.baseBranch)
        : initialBase;

      const { work, decision } = await runAttempt({ name, context, baseBranch, request, plan, outdatedChange });
      if (!decision) return endWithoutChange(run, work.answer);
      const [openResult] = decision.results;
      if (openResult?.status === "done") await deleteStoredSpec(context, request, plan);
      if (openResult?.cause !== OUTDATED_CAUSE) return decision.summary;

      await failWithRetainedWork(run, name, decision);
      outdatedChange = work.change;
    }
  },
};

/** Creates a context at the tip of `branch`, by default the default branch, as of the first execution of step `key`. */
async function createBranchContext(services: CodingDependencies, run: Run, key: string, branch: string | undefined) {
  const defaultBase = await createDefaultBranchContext(services, run, key);
  if (branch === undefined || branch === defaultBase.branch) return defaultBase;
  const { context } = defaultBase;
  const commit = await run.step(`${key}/commit`, shaSchema, () => context.mirror.fetchBranch(branch));
  return { branch, context: { ...context, base: { commit, isDefaultBranch: false } } };
}

async function runAttempt(attempt: Attempt) {
  const { name, context, request, plan, outdatedChange } = attempt;
  const { run } = context;
  const reproduction = await loadReproduction(context, request);
  const task = await run.step(`${name}/task`, z.string(), async () => {
    await ensureEnvironment(context);
    return appendReproduction(await buildPlannedTaskPrompt(context, request, plan), reproduction);
  });
  const { message, start: initialChange } = await run.step(`${name}/briefing`, initialPromptSchema, async () =>
    outdatedChange
      ? reapplyChange(context, outdatedChange, task)
      : { message: task, start: await createReproductionChange(context, reproduction) },
  );

  const checkReproduction = createReproductionCheck(context, reproduction);
  const reviewLoop = new ReviewLoop(context, plan, task);
  const loop = new ImplementationLoop(new AgentWorkspace(context, { name, initialChange }), {
    implementer: addStageLabel(selectImplementer(plan.tier)),
    task: message,
    output: answerWithRebuttalSchema,
    reviewWork: async (work, key) => (await checkReproduction(work, key)) ?? reviewLoop.reviewWork(work, key),
  });

  return proposeUntilFinal(loop, {
    initialOutcome: await loop.runUntilVerified(),
    async draftProposal(work, key) {
      const reviewNotes = await reviewLoop.buildNotes(key);
      const complianceNotes = await checkCompliance(context, key, work.change);
      const reproductionNotes = reproduction ? [messages.REPRODUCTION_PASSES] : [];
      return draftFix(attempt, work, [...reproductionNotes, ...reviewNotes, ...complianceNotes]);
    },
    getStageLabel: () => getWaitingLabel(reviewLoop.isDeadlocked),
  });
}

function draftFix(
  { context, baseBranch, request }: Attempt,
  work: VerifiedWork,
  notes: SafeMarkdown[],
): Promise<ProposalDraft> {
  const { run } = context;
  const issue = request.item?.pin;
  const defaultName = issue ? `issue-${issue.number}-${run.id}` : `task-${run.id}`;
  return draftNewPullRequest(context, work, {
    title: sanitizeTitle(work.answer.title, run.record.title),
    branch: `claw/${request.branch?.replace(/^claw\//, "") ?? defaultName}`,
    baseBranch,
    issue,
    links: issue ? [markdown`Fixes #${issue.number}`] : [],
    notes,
  });
}
