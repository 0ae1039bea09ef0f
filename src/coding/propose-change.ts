import { z } from "zod";
import { OUTDATED_CAUSE } from "../approvals/actions/handler.ts";
import { actionSchema } from "../approvals/actions/schemas.ts";
import { endProposal } from "../approvals/lifecycle.ts";
import { type ProposalDecision, type ProposalDraft, proposeActions } from "../approvals/propose.ts";
import { type Run, RunSuspendedError } from "../engine/run.ts";
import { type SafeMarkdown, safeMarkdownSchema } from "../lib/safe-markdown.ts";
import type { AgentWorkspace } from "./agent-workspace.ts";
import { formatSummary } from "./evidence.ts";
import { failUntilResumed, type ImplementationLoop } from "./implementation-loop.ts";
import type { ImplementationOutcome, ImplementerAnswer, VerifiedWork } from "./implementer.ts";
import * as messages from "./messages.ts";
import { hasUnreadSteering, STEERED_PROMPT } from "./steering.ts";

export const draftSchema = z.object({
  title: z.string(),
  actions: z.array(actionSchema),
  evidence: safeMarkdownSchema,
  diff: z.string().optional(),
});

type StageLabel = Parameters<Run["setStageLabel"]>[0];
type ActionOutcome = ProposalDecision["results"][number];

/**
 * Proposes `draft`. If a `steer` arrived after the agent's last step but before the proposal existed, the proposal is
 * ended as revised immediately.
 */
export async function proposeOnce(
  { context: { services, run }, name }: AgentWorkspace,
  { key, draft, label }: { key: string; draft: ProposalDraft; label: StageLabel | undefined },
): Promise<ProposalDecision> {
  try {
    return await proposeActions(services, run, key, draft);
  } catch (error) {
    if (!(error instanceof RunSuspendedError)) throw error;
    // The proposal has been published, and the run is suspending.
    if (await hasUnreadSteering(run, name)) {
      for (const { id } of await services.proposals.listByRun(run.id)) {
        await endProposal(services, id, { status: "revised", reason: messages.SUPERSEDED_BY_STEER });
      }
    }
    if (label) await run.setStageLabel(label);
    throw error;
  }
}

interface ProposeChangeOptions<Output extends ImplementerAnswer> {
  initialOutcome: ImplementationOutcome<Output>;
  /** Called inside a step, once per revision. The draft's first action must be the one that publishes the work. */
  draftProposal(work: VerifiedWork<Output>, key: string): Promise<ProposalDraft>;
  /** Returns the thread's label while a proposal is pending. */
  getStageLabel?(): StageLabel;
  /** Called if the first action was approved but not applied. Retained work is proposed again after `resume`. */
  onActionNotApplied?(result: ActionOutcome): "retain" | "repropose" | "end";
}

/** The last revision of the work and the decision on it. There is no decision if the revision is empty. */
type FinalOutcome<Output extends ImplementerAnswer> =
  | { work: VerifiedWork<Output>; decision: ProposalDecision }
  | { work: ImplementationOutcome<Output>; decision?: undefined };

/** Proposes a change, revising it or retrying as needed, until it is published or abandoned. */
export async function proposeUntilFinal<Output extends ImplementerAnswer>(
  loop: ImplementationLoop<Output>,
  {
    initialOutcome,
    draftProposal,
    getStageLabel,
    onActionNotApplied = retainUnlessOutdated,
  }: ProposeChangeOptions<Output>,
): Promise<FinalOutcome<Output>> {
  const { context, name } = loop.agentWorkspace;
  let work = initialOutcome;
  for (let revision = 1; work.change; revision++) {
    const key = `${name}/proposal-${revision}`;
    const verified = work;
    const draft = await context.run.step(key, draftSchema, () => draftProposal(verified, key));
    const decision = await proposeOnce(loop.agentWorkspace, { key, draft, label: getStageLabel?.() });
    if (decision.outcome === "revised") {
      work = await loop.runUntilVerified(STEERED_PROMPT);
      continue;
    }
    const unapplied = findUnappliedResult(decision);
    const nextStep = unapplied ? onActionNotApplied(unapplied) : "end";
    if (nextStep === "end") return { work, decision };
    if (nextStep === "retain") await failWithRetainedWork(context.run, key, decision);
  }
  return { work };
}

function findUnappliedResult({ outcome, results: [first] }: ProposalDecision): ActionOutcome | undefined {
  const isUnapplied = first?.status === "set aside" || first?.status === "failed";
  return outcome === "applied" && isUnapplied ? first : undefined;
}

/** Outdated work would be skipped again, so it is not retained. */
export const retainUnlessOutdated = ({ cause }: ActionOutcome) => (cause === OUTDATED_CAUSE ? "end" : "retain");

/** Fails the run with the decision's summary, until it is resumed. */
export const failWithRetainedWork = (run: Run, key: string, { summary }: ProposalDecision): Promise<void> =>
  failUntilResumed(run, `${key}/not-applied`, async () => messages.formatChangeNotApplied(summary));

/** Posts the implementer's explanation and returns the run's result. */
export async function endWithoutChange(run: Run, answer: ImplementerAnswer): Promise<SafeMarkdown> {
  await run.postNotice("no-change", messages.formatNoChange(formatSummary(answer)));
  return messages.ENDED_WITHOUT_CHANGE;
}
