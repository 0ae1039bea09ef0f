import { getActionHandler, getTargetNumber, isTargetingAny } from "../approvals/actions/index.ts";
import {
  approveProposals,
  rejectProposal,
  requireProposal,
  resolveImplicitProposal,
  stopRun,
} from "../approvals/decisions.ts";
import type { LifecycleDependencies } from "../approvals/lifecycle.ts";
import { isOpen, listUnconfirmedSteps, type Proposal } from "../approvals/proposal.ts";
import type { ProposeDependencies } from "../approvals/propose.ts";
import { createUndoRequest, listUndoActions, loadUndoTargets, undoWorkflow } from "../approvals/undo.ts";
import { joinMarkdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { UserError } from "../lib/user-error.ts";
import { type Command, type CommandContext, getDecisionSource, startRun } from "./command.ts";
import * as messages from "./messages.ts";
import { parseRejection, parseSelection } from "./selection.ts";
import { trackWithdrawals } from "./withdrawal.ts";

type DecisionContext = CommandContext<LifecycleDependencies>;

export const approveCommand: Command<LifecycleDependencies> = {
  name: "approve",
  usage: "[ID…] [except #N…]",
  summary: "Approve a proposal. Claw applies exactly the actions that it lists",
  role: "write",
  async handle(context) {
    const decisionSource = getDecisionSource(context);
    const { ids, excludedItems } = parseSelection(context, context.client.repo.fullName, "approved");
    const proposals = await resolveProposals(context, ids);
    await approveProposals(context.services, proposals, decisionSource, excludedItems);
    return undefined;
  },
};

export const rejectCommand = trackWithdrawals<LifecycleDependencies>({
  name: "reject",
  usage: "[ID…] [REASON]",
  summary: "Reject a proposal, or withdraw an approval that has not been applied yet",
  role: "write",
  async handle(context) {
    const { ids, reason } = parseRejection(context.args);
    const decisionSource = getDecisionSource(context);
    // Each id is handled separately, so that an unknown or ended proposal cannot leave another one approved.
    const errorMessages: SafeMarkdown[] = [];
    for (const selectedIds of ids.length > 0 ? ids.map((id) => [id]) : [[]]) {
      try {
        const [proposal] = await resolveProposals(context, selectedIds, { includesApproved: true });
        if (proposal) await rejectProposal(context.services, proposal, decisionSource, reason);
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        errorMessages.push(error.message);
      }
    }
    if (errorMessages.length > 0) throw new UserError(joinMarkdown(errorMessages));
    return undefined;
  },
});

export const undoCommand = trackWithdrawals<ProposeDependencies>({
  name: "undo",
  usage: "[ID…] [except #N…]",
  summary: "Reopen the items that a proposal closed, and mark them as not duplicates",
  role: "write",
  workflows: [undoWorkflow],
  async handle(context) {
    const decisionSource = getDecisionSource(context);
    const { ids, excludedItems } = parseSelection(context, context.client.repo.fullName, "undone");
    const proposalIds = ids.length > 0 ? ids : [(await requireLastClosingProposal(context)).id];
    const { proposals, actions: undoActions } = await loadUndoTargets(
      context.services,
      context.client.repo.id,
      proposalIds,
    );
    const unknownItems = excludedItems.filter((number) => !undoActions.map(getTargetNumber).includes(number));
    if (unknownItems.length > 0) throw new UserError(messages.formatItemsNotClosed(unknownItems));
    if (!proposals.some(isClosing) && undoActions.every((action) => isTargetingAny(action, excludedItems))) {
      throw new UserError(messages.formatNothingToUndo(excludedItems.length > 0));
    }
    for (const { runId } of proposals.filter(isOpen)) {
      await stopRun(context.services, runId, messages.formatUndoneBy(decisionSource.by), decisionSource);
    }
    const namedBy = ids.length > 0 ? decisionSource : undefined;
    return startRun(context, undoWorkflow, createUndoRequest({ proposalIds, except: excludedItems, namedBy }));
  },
});

/** Loads the proposals in `ids`. If `ids` is empty, returns the proposal that the comment refers to. */
async function resolveProposals(
  context: DecisionContext,
  ids: string[],
  options?: { includesApproved: boolean },
): Promise<Proposal[]> {
  const { services, client, thread, origin } = context;
  if (ids.length > 0) return Promise.all(ids.map((id) => requireProposal(services, client.repo.id, id)));
  // Without `commentId`, as in a review, the command can refer only to a proposal that is already approved.
  if (!thread || (origin.commentId === undefined && !options?.includesApproved)) {
    throw new UserError(messages.PROPOSAL_ID_REQUIRED);
  }
  const comment = { number: thread.number, id: origin.commentId ?? 0 };
  return [await resolveImplicitProposal(services, client, comment, getDecisionSource(context), options)];
}

/** Whether a close may be in progress, with no outcome recorded yet. */
const isClosing = (proposal: Proposal) =>
  (proposal.status === "approved" || listUnconfirmedSteps(proposal).length > 0) &&
  proposal.actions.some((action) => getActionHandler(action).createUndoAction);

/** Returns the newest proposal that closed an item, among the runs that reported on or triaged the thread. */
async function requireLastClosingProposal({ services, client, thread }: DecisionContext): Promise<Proposal> {
  const runs = thread ? await services.runs.list({ repoId: client.repo.id, number: thread.number }) : [];
  for (const run of runs) {
    const proposals = await services.proposals.listByRun(run.id);
    const closingProposal = proposals.find((proposal) => isClosing(proposal) || listUndoActions(proposal).length > 0);
    if (closingProposal) return closingProposal;
  }
  throw new UserError(messages.NO_PROPOSAL_TO_UNDO);
}
