import { z } from "zod";
import { Conversation } from "../../agent/conversation.ts";
import { loadPrompt } from "../../agent/prompts.ts";
import type { ProposalStore } from "../../approvals/proposal-store.ts";
import { type CodingContext, type CodingDependencies, createDefaultBranchContext } from "../../coding/context.ts";
import { type CodingRequest, codingRequestSchema } from "../../coding/request.ts";
import { buildRequestPrompt, buildTaskPrompt } from "../../coding/task-prompt.ts";
import { type Tier, tierEstimateSchema, tierSchema } from "../../coding/tiers.ts";
import { isActive } from "../../engine/record.ts";
import type { RunStore } from "../../engine/run-store.ts";
import type { Workflow } from "../../engine/workflow.ts";
import { RetryLaterError } from "../../lib/retry-later.ts";
import * as messages from "./messages.ts";
import { type ApprovedSpec, approvedSpecSchema, createIssueSpecStore, formatSpec } from "./spec.ts";
import { obtainApprovedSpec, type SpecRejection } from "./spec-loop.ts";

const SPEC_RETRY_DELAY_MS = 500;

export const fixRequestSchema = codingRequestSchema.extend({
  tier: tierSchema.optional(),
  /** Undefined for the default branch. */
  baseBranch: z.string().optional(),
});
export type FixRequest = z.infer<typeof fixRequestSchema>;

/** The decisions that precede implementation. */
export interface Plan {
  tier: Tier;
  approvedSpec: ApprovedSpec | undefined;
}

/** `/claw plan`: only the spec stage of a fix. */
export const planWorkflow: Workflow<CodingRequest, CodingDependencies> = {
  name: "plan",
  queue: "coding",
  input: codingRequestSchema,
  async run(run, request, services) {
    const { context } = await createDefaultBranchContext(services, run, "base");
    const result = await obtainApprovedSpec(context, request, messages.PLAN_CONSENT);
    return "rejectionSummary" in result ? result.rejectionSummary : messages.SPEC_APPROVED;
  },
};

/** Returns the active `/claw plan` run on issue `number`, if there is one. */
export async function findActivePlanRun(
  { runs, proposals }: { runs: RunStore; proposals: ProposalStore },
  repoId: number,
  number: number,
) {
  const planRun = (await runs.list({ repoId, number })).find(
    (run) => run.workflow === planWorkflow.name && isActive(run),
  );
  if (!planRun) return undefined;
  return { ...planRun, isApproved: (await proposals.listByRun(planRun.id))[0]?.approval !== undefined };
}

/** Selects the tier, and obtains an approved spec unless the tier is `small`. A stored spec takes precedence. */
export async function createPlan(context: CodingContext, request: FixRequest): Promise<Plan | SpecRejection> {
  const { run } = context;
  const storedSpec = await run.step("kept-spec", approvedSpecSchema.optional(), () => loadStoredSpec(context, request));
  if (storedSpec) {
    await run.reportStatus(messages.formatFollowingSpec(storedSpec.by));
    return { tier: request.tier ?? storedSpec.spec.tier, approvedSpec: storedSpec };
  }
  const tier = request.tier ?? (await run.step("tier", tierSchema, () => estimateTier(context, request)));
  if (tier === "small") return { tier, approvedSpec: undefined };

  await run.reportStatus(messages.formatSpecRequired(tier));
  const result = await obtainApprovedSpec(context, request, messages.FIX_CONSENT);
  return "rejectionSummary" in result ? result : { tier, approvedSpec: result };
}

/** Builds the task prompt of the implementer and its reviewers. */
export async function buildPlannedTaskPrompt(
  context: CodingContext,
  request: CodingRequest,
  { approvedSpec }: Plan,
): Promise<string> {
  const specSections = approvedSpec ? [loadPrompt("fix/approved-spec"), formatSpec(approvedSpec.spec)] : [];
  return [await buildTaskPrompt(context, request), ...specSections].join("\n\n");
}

/** Call this once the pull request is open, so that later runs on the issue do not follow the same spec. */
export async function deleteStoredSpec(
  { services, run }: CodingContext,
  { item }: CodingRequest,
  { approvedSpec }: Plan,
): Promise<void> {
  if (approvedSpec && item) await createIssueSpecStore(services.redis, run.record.repoId, item.pin.number).delete();
}

async function loadStoredSpec(
  { services, run }: CodingContext,
  { item }: CodingRequest,
): Promise<ApprovedSpec | undefined> {
  if (!item) return undefined;
  const { repoId } = run.record;
  // `/claw fix` can arrive after the approval but before the plan run has stored the spec.
  if ((await findActivePlanRun(services, repoId, item.pin.number))?.isApproved) {
    throw new RetryLaterError(messages.WAITING_FOR_SPEC, SPEC_RETRY_DELAY_MS);
  }
  return createIssueSpecStore(services.redis, repoId, item.pin.number).get();
}

/** Makes one model call without tools. An underestimate is harmless, because the review escalates the tier by diff size. */
async function estimateTier({ services, run }: CodingContext, request: CodingRequest): Promise<Tier> {
  const output = z.object({ tier: tierEstimateSchema });
  const sizer = new Conversation(services.models, run.createAgentHost("tier"), { name: "sizer", output });
  return (await sizer.ask("tier", buildRequestPrompt(request, run.record.origin.actor))).tier;
}
