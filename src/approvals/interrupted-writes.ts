import type { Logger } from "pino";
import { isPermanentGitHubError } from "../github/errors.ts";
import { UserError } from "../lib/user-error.ts";
import type { ActionDependencies } from "./actions/handler.ts";
import { getActionHandler } from "./actions/index.ts";
import { type LifecycleDependencies, publishProposalState, recordOutcome } from "./lifecycle.ts";
import { type Approval, listUnconfirmedSteps, type Proposal, type ProposalStep } from "./proposal.ts";

type Dependencies = LifecycleDependencies & ActionDependencies & { log: Logger };

/**
 * Records each write of the ended proposal `id` that took effect but has no outcome, as after a crash between the two,
 * and then finalizes the proposal. It writes nothing to GitHub. The caller must hold the gate lock.
 */
export async function confirmInterruptedWrites(dependencies: Dependencies, id: string, approval: Approval) {
  const { proposals, log } = dependencies;
  const proposal = await proposals.get(id);
  if (!proposal) return;
  for (const step of listUnconfirmedSteps(proposal)) {
    try {
      await confirmWrite(dependencies, proposal, step, approval);
    } catch (error) {
      if (!(error instanceof UserError) && !isPermanentGitHubError(error)) throw error;
      log.warn({ err: error, proposal: id, index: step.index }, "Failed to read the result of an interrupted write");
    }
  }
  const updated = await proposals.update(id, () => ({ startedIndexes: [] }));
  if (updated) await publishProposalState(dependencies, updated);
}

async function confirmWrite(
  dependencies: Dependencies,
  proposal: Proposal,
  step: ProposalStep,
  { by: approver, accountId: approverId }: Approval,
): Promise<void> {
  const { action, index } = step;
  const handler = getActionHandler(action);
  const client = await dependencies.github.getClient(proposal.repoId);
  const previousOutcome = action.chained ? proposal.outcomes[index - 1] : undefined;
  const context = { dependencies, client, proposal, approver, approverId, previousOutcome };
  const [facts] = await handler.readFacts([action], context);
  const verdict = handler.evaluateAction(action, facts);
  if (verdict.type !== "complete") return;
  await recordOutcome(dependencies, proposal, step, { status: "done", ...verdict.result });
}
