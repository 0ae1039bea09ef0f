// Maintainers' decisions on proposals. The caller must have verified that the user has write access.
import { z } from "zod";
import { getNoticeCommentKey } from "../engine/journal.ts";
import { defineStateKey } from "../engine/state-store.ts";
import type { RepoClient } from "../github/client.ts";
import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import { UserError } from "../lib/user-error.ts";
import { getActionHandler, getTargetNumber, isTargetingAny } from "./actions/index.ts";
import { OUTCOME_STATUS, type Outcome } from "./actions/schemas.ts";
import { APPLY_TASK, endProposal, type LifecycleDependencies, publishProposalState } from "./lifecycle.ts";
import * as messages from "./messages.ts";
import { type DecisionSource, getEndingDecision, isOpen, listProposalSteps, type Proposal } from "./proposal.ts";
import type { ProposalStore } from "./proposal-store.ts";
import { findPendingInvalidation, findUnambiguousProposal, type Invalidation, wasPostedBefore } from "./rules.ts";

/** Set on each run that the command `source` has stopped, so that a redelivery of that command affects no other run. */
export const getStoppedKey = (source: string) => defineStateKey(`stopped/${source}`, z.boolean());

/** Throws the same `UserError` for an unknown `id` and for a proposal of another repository. */
export async function requireProposal(
  { proposals }: { proposals: ProposalStore },
  repoId: number,
  id: string,
): Promise<Proposal> {
  const proposal = await proposals.get(id);
  if (proposal?.repoId !== repoId) throw new UserError(messages.formatUnknownProposal(id));
  return proposal;
}

/**
 * Returns the proposal that a `comment` without a proposal id refers to. Throws a `UserError` if that is ambiguous.
 * With `includesApproved`, that can be an approved proposal whose actions are still waiting.
 */
export async function resolveImplicitProposal(
  { proposals }: { proposals: ProposalStore },
  client: RepoClient,
  comment: { number: number; id: number },
  decisionSource: DecisionSource,
  { includesApproved = false } = {},
): Promise<Proposal> {
  const threadProposals = await proposals.listByThread(client.repo.id, comment.number);
  const alreadyDecided = threadProposals.find((proposal) =>
    [proposal.approval?.source, getEndingDecision(proposal)?.source].includes(decisionSource.source),
  );
  if (alreadyDecided) return alreadyDecided;

  const [approved, ...otherOpen] = threadProposals.filter(isOpen);
  if (includesApproved && approved?.status === "approved" && otherOpen.length === 0) return approved;

  const target = findUnambiguousProposal(threadProposals, decisionSource);
  if (target) {
    // Comment ids increase, so this rejects a proposal that was posted after the command.
    const proposalCommentId = await client.comments.find(comment.number, getNoticeCommentKey(target.runId, target.id));
    if (proposalCommentId && proposalCommentId < comment.id) return target;
  }

  const candidates = threadProposals.filter(includesApproved ? isOpen : ({ status }) => status === "pending");
  throw new UserError(
    candidates.length > 0
      ? messages.formatAmbiguousProposal(candidates)
      : messages.formatNoPendingProposal(threadProposals[0]),
  );
}

/** Validates all `proposals` first, so that a `UserError` for one of them leaves the others unapproved. */
export async function approveProposals(
  dependencies: LifecycleDependencies,
  proposals: Proposal[],
  decisionSource: DecisionSource,
  excludedNumbers: number[] = [],
): Promise<void> {
  const targetNumbers = new Set(proposals.flatMap(({ actions }) => actions.map(getTargetNumber)));
  const unknownNumbers = excludedNumbers.filter((number) => !targetNumbers.has(number));
  if (unknownNumbers.length > 0) throw new UserError(messages.formatUnknownExclusions(unknownNumbers));

  // A comment or callback query can be handled more than once.
  const isApprovedBySource = (proposal: Proposal) => proposal.approval?.source === decisionSource.source;
  for (const proposal of proposals) {
    const current = (await endProposalIfExpired(dependencies, proposal)) ?? proposal;
    if (current.status !== "pending" && !isApprovedBySource(current)) {
      throw new UserError(messages.formatProposalStatus(current));
    }
    if (wasPostedBefore(decisionSource.at, current.restoredAt ?? 0)) {
      throw new UserError(messages.formatApprovalPredatesRestore(current.id));
    }
  }

  for (const { id, digest } of proposals) {
    const updated = await dependencies.proposals.update(id, (proposal) => {
      if (proposal.status !== "pending") return {};
      const outcomes = buildExcludedOutcomes(proposal, excludedNumbers);
      return { status: "approved", approval: { ...decisionSource, digest }, outcomes };
    });
    if (updated && !isApprovedBySource(updated)) throw new UserError(messages.formatProposalStatus(updated));
    await dependencies.jobs.enqueueTask(APPLY_TASK, id);
    if (updated) await publishProposalState(dependencies, updated);
  }
}

function buildExcludedOutcomes(proposal: Proposal, excludedNumbers: number[]): Record<string, Outcome> {
  return Object.fromEntries(
    listProposalSteps(proposal)
      .filter(({ action }) => isTargetingAny(action, excludedNumbers))
      .map(({ index, action }) => [
        index,
        { status: OUTCOME_STATUS.excluded, markdown: getActionHandler(action).formatAction(action) },
      ]),
  );
}

/** Rejects a pending proposal, or withdraws an approval whose actions are still waiting. */
export async function rejectProposal(
  dependencies: LifecycleDependencies,
  proposal: Proposal,
  decisionSource: DecisionSource,
  reason: string,
): Promise<void> {
  if (await endProposal(dependencies, proposal.id, { status: "rejected", reason, decisionSource })) return;
  throw new UserError(messages.formatProposalStatus((await dependencies.proposals.get(proposal.id)) ?? proposal));
}

/**
 * Stops a run and its child runs, and ends their proposals. The run is stopped first: the gate applies nothing for a
 * stopped run, so an interruption after that step is safe.
 */
export async function stopRun(
  dependencies: LifecycleDependencies,
  runId: string,
  summary: SafeMarkdown,
  decisionSource?: DecisionSource,
): Promise<void> {
  const { runs, proposals } = dependencies;
  await runs.stop(runId, summary);
  for (const { id } of (await proposals.listByRun(runId)).filter(isOpen)) {
    await endProposal(dependencies, id, { status: "stopped", reason: messages.END_REASONS.runStopped, decisionSource });
  }
  // Child runs are stopped concurrently, so that a sweep's comment is edited once instead of once per child.
  const childIds = await runs.listChildIds(runId);
  await Promise.all(childIds.map((childId) => stopRun(dependencies, childId, summary, decisionSource)));
}

/** Ends a pending proposal that has expired or whose run has ended, and returns it in that case. */
export async function endProposalIfExpired(
  dependencies: LifecycleDependencies,
  proposal: Proposal,
): Promise<Proposal | undefined> {
  if (proposal.status !== "pending") return undefined;
  const invalidation = findPendingInvalidation(proposal, await dependencies.runs.get(proposal.runId), Date.now());
  return invalidation && invalidateProposal(dependencies, proposal, invalidation);
}

/** After status `void` the run proposes again immediately. Any other status stops the run until `/claw resume`. */
export async function invalidateProposal(
  dependencies: LifecycleDependencies,
  proposal: Proposal,
  invalidation: Invalidation,
): Promise<Proposal | undefined> {
  if (invalidation.status !== "void" && isOpen(proposal)) {
    await dependencies.runs.stop(proposal.runId, messages.formatProposalEnded(proposal.id, invalidation.reason));
  }
  return endProposal(dependencies, proposal.id, invalidation);
}
