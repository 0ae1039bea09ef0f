// The rules of the approval gate, as pure functions.
import { isActive, type RunRecord } from "../engine/record.ts";
import { isSameLogin } from "../github/repo.ts";
import type { Role } from "../github/roles.ts";
import { joinMarkdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { DAY_MS } from "../lib/time.ts";
import { getActionHandler, isTargetingAny } from "./actions/index.ts";
import type { Action } from "./actions/schemas.ts";
import { END_REASONS } from "./messages.ts";
import {
  type DecisionSource,
  type FinalStatus,
  getEndingDecision,
  getExpiryTime,
  isDigestValid,
  type Proposal,
  type ProposalStep,
} from "./proposal.ts";

/** The lifetime of an approval for an action that waits for a merge or for checks. */
const CONDITIONAL_APPROVAL_LIFETIME_MS = 90 * DAY_MS;
const MAX_BATCH_SIZE = 20;
/** GitHub and Telegram truncate timestamps to whole seconds. */
const TIMESTAMP_RESOLUTION_MS = 1000;

export interface Invalidation {
  status: FinalStatus;
  reason: SafeMarkdown;
}

export interface AuthorizationFacts {
  proposal: Proposal;
  run: RunRecord | undefined;
  approverRole: Role;
  now: number;
}

const RUN_STOPPED: Invalidation = { status: "stopped", reason: END_REASONS.runStopped };
const EXPIRED: Invalidation = { status: "expired", reason: END_REASONS.expired };

/** Whether a command with the timestamp `postedAt` was certainly posted before `time`. */
export const wasPostedBefore = (postedAt: number, time: number): boolean => postedAt + TIMESTAMP_RESOLUTION_MS <= time;

/** Returns why a pending proposal can no longer be approved, or undefined if it can. */
export function findPendingInvalidation(
  proposal: Proposal,
  run: RunRecord | undefined,
  now: number,
): Invalidation | undefined {
  if (run?.state === "stopped") return { ...RUN_STOPPED, reason: joinMarkdown([RUN_STOPPED.reason, run.summary], " ") };
  if (!run || !isActive(run)) return RUN_STOPPED;
  return now > getExpiryTime(proposal) ? EXPIRED : undefined;
}

/** Returns why the approval does not authorize `action` at `now`. The gate writes only if the result is undefined. */
export function findAuthorizationFailure(
  action: Action,
  { proposal, run, approverRole, now }: AuthorizationFacts,
): Invalidation | undefined {
  const { approval } = proposal;
  if (proposal.status !== "approved" || !approval || !run || !isActive(run)) return RUN_STOPPED;
  if (!isDigestValid(proposal, approval.digest)) return { status: "stopped", reason: END_REASONS.digestMismatch };
  const isConditional = getActionHandler(action).getAwaitedItem?.(action) !== undefined;
  if (now > approval.at + (isConditional ? CONDITIONAL_APPROVAL_LIFETIME_MS : proposal.lifetimeMs)) return EXPIRED;
  return approverRole === "write" ? undefined : { status: "void", reason: END_REASONS.approverLostAccess };
}

/**
 * Returns the proposal that a command without an id refers to, given all `proposals` of its thread. Returns undefined
 * if the author could have been reading another: a second pending one, or one that another user decided recently.
 */
export function findUnambiguousProposal(proposals: Proposal[], decisionSource: DecisionSource): Proposal | undefined {
  const [pending, secondPending] = proposals.filter(({ status }) => status === "pending");
  if (!pending || secondPending) return undefined;
  const isPossibleTarget = (proposal: Proposal) => {
    const { status, approval, ended } = proposal;
    const isRecent = (ended?.at ?? approval?.at ?? 0) > pending.createdAt - DAY_MS;
    const decidedBy = (getEndingDecision(proposal) ?? approval)?.by ?? "";
    // Requesting a revision does not imply having read the revised proposal.
    return isRecent && (status === "revised" || !isSameLogin(decidedBy, decisionSource.by));
  };
  return proposals.some((proposal) => proposal !== pending && isPossibleTarget(proposal)) ? undefined : pending;
}

/**
 * Returns the next steps whose facts can be read together: they have the same kind, and none depends on an item that an
 * earlier one changes. A chained action depends on the preceding outcome, so it is always alone in its batch.
 */
export function selectNextBatch(
  steps: ProposalStep[],
  waitingIndexes: { has(index: number): boolean },
): ProposalStep[] {
  const batch: ProposalStep[] = [];
  for (const step of steps.filter(({ index, outcome }) => !outcome && !waitingIndexes.has(index))) {
    if (batch.length === MAX_BATCH_SIZE || !batch.every(({ action }) => canShareBatch(action, step.action))) break;
    batch.push(step);
  }
  return batch;
}

function canShareBatch(earlier: Action, later: Action): boolean {
  if (earlier.kind !== later.kind || earlier.chained || later.chained) return false;
  return !isTargetingAny(earlier, getActionHandler(later).listItemNumbers(later));
}
