import { MAX_BODY_LENGTH } from "../github/comments.ts";
import { formatBulletList, formatCount, formatDuration, formatItemRefs } from "../lib/format.ts";
import { indentMarkdown, joinMarkdown, markdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { escapeText, formatCode, formatCodeBlock, formatLink, sanitizeMarkdown } from "../markdown/sanitize.ts";
import { truncateMarkdown } from "../markdown/truncate.ts";
import { getActionHandler } from "./actions/index.ts";
import { type Action, OUTCOME_STATUS, type Outcome } from "./actions/schemas.ts";
import { getEndingDecision, listProposalSteps, type Proposal } from "./proposal.ts";

const MAX_LISTED_DONE_ACTIONS = 20;
const MAX_REASON_LENGTH = 300;
/** Reserved for the blank lines between the sections of a proposal comment. */
const SEPARATORS_LENGTH = 10;

const OUTCOME_LABELS = {
  [OUTCOME_STATUS.done]: "done",
  [OUTCOME_STATUS.excluded]: "excluded",
  [OUTCOME_STATUS.skipped]: "skipped",
  [OUTCOME_STATUS.held]: "needs confirmation",
  [OUTCOME_STATUS.failed]: "failed",
} as const;

/** Why a proposal ended without a maintainer's decision. */
export const END_REASONS = {
  runStopped: markdown`Its run was stopped.`,
  expired: markdown`It expired.`,
  digestMismatch: markdown`It is not what was approved.`,
  approverLostAccess: markdown`Its approver no longer has write access.`,
  approvalDeleted: markdown`The comment that approved it was deleted.`,
  approvalEdited: markdown`The comment that approved it was edited.`,
  ambiguousRejection: markdown`A maintainer commented \`/claw reject\` without an id, and may have meant this proposal.`,
  restored: markdown`Claw was restored from a backup, and the approval may have been withdrawn since that backup.`,
};

export const NOTHING_CHANGED = markdown`Nothing was changed.`;
export const NOTHING_TO_UNDO = markdown`There is nothing to reopen, and nothing more will close.`;
export const WAITING_FOR_WRITE = markdown`Waiting for a write to finish.`;
export const WAITING_FOR_COMMENTS = markdown`Waiting for GitHub, to check that the approval has not been withdrawn.`;
export const APPROVAL_INVALID = markdown`The approval is no longer valid.`;
export const RETRIES_EXHAUSTED = markdown`Every attempt failed. Claw's log has the error.`;

const formatAction = (action: Action) => getActionHandler(action).formatAction(action);

export const formatActionList = ({ actions }: Pick<Proposal, "actions">) => formatBulletList(actions.map(formatAction));

export const formatPageLink = (pageUrl: string) =>
  markdown`${formatLink(markdown`Open this proposal as a page`, pageUrl)}.`;

/** Returns the comment that asks for approval. The evidence and diff are truncated to fit; the actions never are. */
export function formatProposalComment(proposal: Proposal, pageUrl: string | undefined): SafeMarkdown {
  const { title, evidence, diff } = proposal;
  const header = markdown`### Proposal: ${escapeText(title)}\n\nWith a maintainer's approval, Claw will:\n\n${formatActionList(proposal)}`;
  const footer = formatApprovalInstructions(proposal);
  const truncationNotice = formatTruncationNotice(proposal, pageUrl);
  const fullBody = joinMarkdown([
    evidence,
    !!diff && markdown`<details open><summary>Diff</summary>\n\n${formatCodeBlock(diff, "diff")}\n\n</details>`,
  ]);
  const maxBodyLength = MAX_BODY_LENGTH - header.length - truncationNotice.length - footer.length - SEPARATORS_LENGTH;
  const body = truncateMarkdown(fullBody, maxBodyLength);
  const pageLink = !!pageUrl && formatPageLink(pageUrl);
  return joinMarkdown([header, body, body === fullBody ? pageLink : truncationNotice, footer]);
}

function formatApprovalInstructions({ id, actions, spent: usage, lifetimeMs }: Proposal): SafeMarkdown {
  const exceptHint = actions.length > 1 ? "Add `except #N` to leave an item out. " : "";
  return joinMarkdown([
    markdown`To approve, comment:`,
    formatCodeBlock(`/claw approve ${id}`),
    markdown`${exceptHint}To reject, comment ${formatCode(`/claw reject ${id}`)}. To request a revision, comment \`/claw steer\` with what to change.`,
    markdown`<sub>Expires in ${formatDuration(lifetimeMs)}. Used ${usage}.</sub>`,
  ]);
}

function formatTruncationNotice({ runId }: Proposal, pageUrl: string | undefined): SafeMarkdown {
  const instruction = pageUrl
    ? markdown`${formatLink(markdown`Read all of it on its page`, pageUrl)} before you approve.`
    : markdown`Claw's operator can print all of it with ${formatCode(`claw runs show ${runId} --json`)}.`;
  return markdown`**This is too long for a comment.** ${instruction}`;
}

/** Returns the proposal's status as one line. */
export function formatProposalStatus(proposal: Proposal): SafeMarkdown {
  const { id, status, approval, ended, actions, outcomes } = proposal;
  const subject = markdown`Proposal ${formatCode(id)}`;
  const doneCount = Object.values(outcomes).filter((outcome) => outcome.status === "done").length;
  const progress = markdown`${doneCount} of ${formatCount(actions.length, "action")} done`;
  const approvedBy = markdown`${formatActor(approval)}${approval?.channel === "telegram" ? " in Telegram" : ""}`;
  const endedBy = formatActor(getEndingDecision(proposal));
  const reason = ended?.reason ?? "";
  switch (status) {
    case "pending":
      return markdown`${subject} is waiting for approval.`;
    case "approved":
      return markdown`${subject} was approved${approvedBy}: ${progress} so far.`;
    case "applied":
      return markdown`${subject} was approved${approvedBy}: ${progress}.`;
    case "rejected":
      return reason
        ? markdown`${subject} was rejected${endedBy}: ${escapeText(reason, MAX_REASON_LENGTH)}`
        : markdown`${subject} was rejected${endedBy}.`;
    case "revised":
      return markdown`${subject} was sent back${endedBy} for a revision.`;
    default:
      return approval
        ? markdown`${subject} has ended, with ${progress}. ${sanitizeMarkdown(reason)}`
        : markdown`${subject} has ended. ${sanitizeMarkdown(reason)}`;
  }
}

const formatActor = (decision: { by: string } | undefined) =>
  decision ? markdown` by ${formatCode(decision.by)}` : markdown``;

/** Lists the outcome of each action. Completed actions are limited to `MAX_LISTED_DONE_ACTIONS`; the others never are. */
export function formatOutcomes(proposal: Proposal): SafeMarkdown {
  const steps = listProposalSteps(proposal);
  const outcomes = steps.flatMap(({ outcome }) => outcome ?? []);
  const doneItems = outcomes.filter(({ status }) => status === "done").map((outcome) => outcome.markdown);
  const omittedCount = doneItems.length - MAX_LISTED_DONE_ACTIONS;
  const canUndo = steps.some(
    ({ action, outcome }) => outcome?.status === "done" && getActionHandler(action).createUndoAction,
  );
  return joinMarkdown([
    formatBulletList([
      ...doneItems.slice(0, MAX_LISTED_DONE_ACTIONS),
      ...(omittedCount > 0 ? [markdown`And ${omittedCount} more.`] : []),
      ...outcomes.filter(({ status }) => status !== "done").map(formatIncompleteOutcome),
    ]),
    canUndo && markdown`${formatCode(`/claw undo ${proposal.id}`)} reverses this.`,
  ]);
}

const formatIncompleteOutcome = (outcome: Outcome) =>
  markdown`Not done (${OUTCOME_LABELS[outcome.status]}): ${indentMarkdown(outcome.markdown)}`;

export const formatIncompleteProposal = (proposal: Proposal) =>
  markdown`**Not all of proposal ${formatCode(proposal.id)} was applied.**\n\n${formatOutcomes(proposal)}`;

export const formatActionFailure = (action: Action, cause: SafeMarkdown) => markdown`${formatAction(action)}. ${cause}`;

export const formatUnmetDependency = (action: Action) =>
  markdown`${formatAction(action)}, which depends on the action before it.`;

export const formatWaitingForDecision = (id: string) => markdown`Waiting on proposal ${formatCode(id)}.`;

export const formatStoppedBy = (login: string) =>
  markdown`Stopped by ${formatCode(login)}. Comment \`/claw resume\` to continue.`;

export const formatProposalEnded = (id: string, reason: SafeMarkdown) =>
  markdown`Proposal ${formatCode(id)} has ended. ${reason} Comment \`/claw resume\` to propose it again.`;

export const formatUnrevisableEvidence = (evidence: SafeMarkdown) =>
  markdown`This proposal cannot be revised: approve it or reject it.\n\n${evidence}`;

/** Prefixes `evidence` with why the actions of `previous` are proposed again. */
export function formatRepeatedEvidence(previous: Proposal, holdReasons: SafeMarkdown[], evidence: SafeMarkdown) {
  const explanation =
    holdReasons.length > 0
      ? [markdown`**Please read this, and confirm.**`, ...holdReasons]
      : [formatProposalStatus(previous)];
  return joinMarkdown([...explanation, markdown`---`, evidence]);
}

export const formatUndoTitle = (proposalIds: string[]): string =>
  `Undo ${proposalIds.length === 1 ? proposalIds[0] : formatCount(proposalIds.length, "proposal")}`;

export const formatUndoEvidence = (proposalIds: string[]) =>
  markdown`This reverses ${joinMarkdown(proposalIds.map(formatCode), ", ")}.`;

// User errors

export const formatUnknownProposal = (id: string) => markdown`This repository has no proposal ${formatCode(id)}.`;

export const formatNoPendingProposal = (latest: Proposal | undefined) =>
  joinMarkdown([markdown`No proposal is waiting here.`, latest && formatProposalStatus(latest)], " ");

export function formatAmbiguousProposal(candidates: Proposal[]): SafeMarkdown {
  const list = formatBulletList(candidates.map(({ id, title }) => markdown`${formatCode(id)}: ${escapeText(title)}`));
  return markdown`Claw cannot tell which proposal you mean. Please add the proposal's id to the command.\n\n${list}`;
}

export const formatApprovalPredatesRestore = (id: string) =>
  markdown`Nothing was approved. Claw was restored from a backup after this approval, which may have been withdrawn since. To confirm it, comment ${formatCode(`/claw approve ${id}`)} again.`;

export const formatUnknownExclusions = (numbers: number[]) =>
  markdown`Nothing was approved, because no action is about ${formatItemRefs(numbers)}.`;

export const formatTooManyActions = (actionCount: number) =>
  markdown`${actionCount} actions are too many to show in one proposal. Name fewer items.`;
