import type { Comment } from "../../github/items.ts";
import { HOLD_LABEL } from "../../github/labels.ts";
import type { PullRequest } from "../../github/pull-requests.ts";
import { formatCount, formatItemRefs } from "../../lib/format.ts";
import { fillPlaceholders, joinMarkdown, markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { redactSecrets } from "../../lib/secrets.ts";
import { escapeText, formatCode, formatLink, formatQuote, sanitizeMarkdown } from "../../markdown/sanitize.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";
import { extractVisibleText } from "../../markdown/visible-text.ts";
import type {
  CloseAction,
  ConsolidateAction,
  MergeAction,
  OpenIssueAction,
  OpenPullRequestAction,
  PushAction,
  ReleaseAction,
  ReopenAction,
  Resolution,
} from "./schemas.ts";

const MAX_TITLE_LENGTH = 80;
const MAX_REASON_LENGTH = 300;
const MAX_QUOTE_LENGTH = 1500;
const MAX_QUOTED_COMMENTS = 5;
const MAX_LISTED_CHECKS = 5;
const MAX_LISTED_CONFLICTS = 10;

/** Reasons why an action cannot be applied. Each completes a sentence whose subject is an item: "#12 is locked." */
export const BLOCKERS = {
  missing: markdown`has been deleted or moved`,
  closed: markdown`has been closed`,
  alreadyClosed: markdown`is already closed`,
  alreadyMerged: markdown`is already merged`,
  alreadyOpen: markdown`is already open`,
  notOpen: markdown`is no longer open`,
  merged: markdown`has been merged`,
  notMerged: markdown`has not merged`,
  reopened: markdown`has been closed and reopened`,
  resolutionChanged: markdown`has been reopened since this was proposed`,
  closedByUser: markdown`was last closed by a person, not by Claw`,
  locked: markdown`is locked`,
  assigned: markdown`has been assigned`,
  onHold: markdown`has the label ${formatCode(HOLD_LABEL)}`,
  distinct: markdown`has been marked as distinct from it. A maintainer can overrule that with \`/claw close\``,
  changedSinceProposal: markdown`has changed since it was proposed`,
  changedSinceRunStart: markdown`has changed since the work began`,
  editedSinceRunStart: markdown`has been edited since the work began`,
  newPush: markdown`has had a new push, which ends the approval`,
  conflicting: markdown`conflicts with its base. Comment \`/claw rebase\` to fix that`,
  behindBase: markdown`must be up to date with its base. Comment \`/claw rebase\` to fix that`,
};

export const formatBlocker = (number: number, blocker: SafeMarkdown) => markdown`#${number} ${blocker}.`;

export const formatGitHubRejection = (reason: string) =>
  markdown`GitHub refused: ${escapeText(redactSecrets(reason), MAX_REASON_LENGTH)}`;

export const appendWorkflowsRemedy = (cause: SafeMarkdown) =>
  markdown`The App lacks the \`workflows\` permission, which this action needs. \`claw doctor\` shows Claw's operator where to grant it. ${cause}`;

export const appendApprover = (comment: SafeMarkdown, approver: string) =>
  markdown`${comment}\n\n<sub>Approved by ${formatCode(approver)}.</sub>`;

export const formatConsentGiven = (description: SafeMarkdown) => markdown`Allowed: ${description}`;

// Close and reopen

export const UNDO_COMMENT = markdown`This was closed by mistake, so it is open again. Sorry for the trouble.`;

/** Completes "Close #15 …". */
export function formatCloseReason({
  reason,
  survivor: canonicalItem,
  commit,
}: Omit<CloseAction, "comment">): SafeMarkdown {
  const reference = canonicalItem ? markdown`#${canonicalItem.number}` : escapeText(commit ?? "its replacement");
  return {
    duplicate: markdown`as a duplicate of ${reference}`,
    superseded: markdown`as superseded by ${reference}`,
    fixed: markdown`as fixed by ${reference}`,
    low_signal: markdown`as not actionable`,
    not_planned: markdown`as not planned`,
  }[reason];
}

/** Completes "#12 was …". */
export const formatResolution = ({ type, release }: Resolution) =>
  markdown`${type}${release ? markdown` in ${formatCode(release)}` : ""}`;

export function formatCloseAction(action: CloseAction): SafeMarkdown {
  const { item, whenMerged, resolution, rationale } = action;
  const title = escapeText(item.title, MAX_TITLE_LENGTH);
  const condition = whenMerged ? ", when that merges" : "";
  const status = resolution ? markdown`, which was ${formatResolution(resolution)}` : "";
  const line = markdown`**Close** “${title}” (#${item.number}) ${formatCloseReason(action)}${status}${condition}`;
  return rationale ? markdown`${line}. ${rationale}` : line;
}

/** Renders the setting `closing_comment`. The result always gives the reason, even if `template` has no placeholder. */
export function renderClosingComment(template: string, action: CloseAction): SafeMarkdown {
  const completeTemplate = /\{(?:reason|default)\}/.test(template)
    ? template
    : `This is being closed {reason}.\n\n${template}`;
  return fillPlaceholders(sanitizeMarkdown(completeTemplate), {
    reason: formatCloseReason(action),
    default: action.comment,
  });
}

// Not "Closed #12": GitHub would parse that as a closing keyword if it were quoted in a pull request.
export const formatClosed = (action: CloseAction) =>
  markdown`#${action.item.number} is closed ${formatCloseReason(action)}.`;

/** The inverse of `formatClosed`, whose result is the text of a close's ledger entry. */
export function parseClosedMessage(text: string): { number: number; canonicalNumber: number | undefined } | undefined {
  const [, number, canonicalNumber] = /^#(\d+) is closed as [a-z ]+(?:#(\d+))?/.exec(text) ?? [];
  return number ? { number: Number(number), canonicalNumber: Number(canonicalNumber) || undefined } : undefined;
}

export const formatClosedByMerge = (number: number, mergedNumber: number) =>
  markdown`#${number} was already closed when #${mergedNumber} merged.`;

export const formatStaysOpen = (number: number, reasons: SafeMarkdown[]) =>
  markdown`#${number} stays open: ${joinMarkdown(reasons, " ")}`;

export const DISCUSSION_CHANGED = markdown`The discussion has changed since this was proposed.`;

export const formatWaitingForMerge = (number: number) => markdown`Waiting for #${number} to merge.`;

export const appendReplacement = (comment: SafeMarkdown, number: number) =>
  markdown`${comment}\n\nThe work continues in #${number}.`;

export function formatObjections(number: number, comments: Comment[]): SafeMarkdown {
  const quotes = comments.slice(0, MAX_QUOTED_COMMENTS).map(({ author, body }) => {
    const quote = formatQuote(truncateMiddle(extractVisibleText(body), MAX_QUOTE_LENGTH));
    return markdown`${formatCode(author)} wrote:\n\n${quote}`;
  });
  const omittedCount = comments.length - quotes.length;
  return joinMarkdown([
    markdown`#${number} has been commented on since it was proposed.`,
    ...quotes,
    omittedCount > 0 && markdown`See #${number} for ${formatCount(omittedCount, "more comment")}.`,
  ]);
}

export const formatReopenAction = ({ number, distinctFrom }: ReopenAction) =>
  distinctFrom
    ? markdown`**Reopen** #${number}, and remember that it is distinct from #${distinctFrom}`
    : markdown`**Reopen** #${number}`;

export const formatReopened = (number: number) => markdown`#${number} is open again.`;

// Consolidate

type Notes = ConsolidateAction["notes"];

const formatNoteSources = (notes: Notes) => formatItemRefs(notes.map(({ from }) => from));

export const formatConsolidateAction = ({ number, notes }: ConsolidateAction) =>
  markdown`**Comment** on #${number} with the details from ${formatNoteSources(notes)}`;

export const formatConsolidationComment = (notes: Notes) => joinMarkdown(notes.map((note) => note.markdown));

export const formatConsolidated = (number: number, notes: Notes) =>
  markdown`#${number} has a comment with the details from ${formatNoteSources(notes)}.`;

export const formatConsolidationHeld = (number: number) =>
  markdown`The comment on #${number} also waits for your confirmation.`;

export const formatConsolidationUnneeded = (number: number) => markdown`#${number} needed no comment.`;

// Merge

export const CHECKING_FOR_CONFLICTS = markdown`Waiting for GitHub to check for conflicts.`;

function formatCheckNames(names: string[]): SafeMarkdown {
  const list = joinMarkdown(names.slice(0, MAX_LISTED_CHECKS).map(formatCode), ", ");
  return names.length > MAX_LISTED_CHECKS ? markdown`${list} and more` : list;
}

/** Merge conditions. These and the three functions below each complete "Waiting for …". */
export const MERGE_CONDITIONS = {
  draft: markdown`the draft to be marked ready`,
  changesRequested: markdown`a request for changes to be lifted`,
  requiredReview: markdown`a required review`,
  branchRules: markdown`the base branch's rules to be met`,
};

export const formatPendingChecks = (names: string[]) => markdown`${formatCheckNames(names)} to finish`;

export const formatFailedChecks = (names: string[]) => markdown`${formatCheckNames(names)} to pass`;

export const formatUnresolvedThreads = (threadCount: number) =>
  markdown`${formatCount(threadCount, "review thread")} to be resolved`;

export function formatWaitingForConditions(conditions: SafeMarkdown[]): SafeMarkdown {
  const clauses = conditions.map((condition, index) => (index === 0 ? condition : markdown`and for ${condition}`));
  return markdown`Waiting for ${joinMarkdown(clauses, ", ")}.`;
}

export function formatMergeAction({
  pull: { title, number },
  head,
  baseBranch,
  method,
  failedChecks = [],
  usesQueue,
}: MergeAction): SafeMarkdown {
  const route = usesQueue ? markdown`through the merge queue` : markdown`by the ${method} method`;
  const exception = failedChecks.length > 0 ? markdown`, although ${formatCheckNames(failedChecks)} failed` : "";
  return markdown`**Merge** “${escapeText(title, MAX_TITLE_LENGTH)}” (#${number}) at ${formatCode(head)} into ${formatCode(baseBranch)} ${route}, once its required checks pass, its reviews are in and its threads are resolved${exception}`;
}

export const formatEnqueued = (number: number) =>
  markdown`#${number} is in the merge queue. To cancel the merge, remove it from the queue on GitHub.`;

export const formatNewCheckFailures = (names: string[]) =>
  markdown`${formatCheckNames(names)} failed after this was proposed. The base branch requires no check, so approve again to merge anyway.`;

export const MERGE_QUEUE_CHANGED = markdown`The base branch's merge queue was turned on or off after this was proposed.`;

export const formatMerged = (number: number) => markdown`#${number} is merged.`;

export const formatPullRequestEdited = (number: number) =>
  markdown`The title, description or base of #${number} has changed since it was proposed.`;

export const formatMethodDisallowed = (method: MergeAction["method"]) =>
  markdown`The repository no longer allows the ${method} method.`;

// Open an issue

export const formatOpenIssueAction = ({ repoName, title }: OpenIssueAction) =>
  markdown`**Open** the issue “${escapeText(title)}” in ${formatCode(repoName)}`;

export const formatIssueOpened = (repoName: string, number: number) =>
  markdown`Opened ${escapeText(repoName)}#${number}.`;

export const formatNoTargetAccess = (repoName: string) =>
  markdown`The approver has no write access to ${formatCode(repoName)}.`;

export const formatTargetIsPublic = (repoName: string) =>
  markdown`${formatCode(repoName)} is public, and this repository is not.`;

// Open a pull request

export const CHANGE_NOT_STORED = markdown`The approved change is no longer stored.`;

const formatSignOff = (signOff: boolean | undefined) =>
  signOff
    ? markdown`. **Sign off** the commit in the approver's name (\`Signed-off-by\`), which certifies the Developer Certificate of Origin`
    : markdown``;

export const formatOpenPullRequestAction = ({ branch, baseBranch, title, change, signOff }: OpenPullRequestAction) =>
  markdown`**Push** tree ${formatCode(change.tree)} to the new branch ${formatCode(branch)}, and **open** the pull request “${escapeText(title)}” into ${formatCode(baseBranch)}${formatSignOff(signOff)}`;

export const formatPullRequestOpened = (number: number) => markdown`Opened pull request #${number}.`;

export const formatBranchInUse = (branch: string) =>
  markdown`The branch ${formatCode(branch)} exists and holds other work.`;

export const formatBranchMissing = (branch: string) => markdown`The branch ${formatCode(branch)} no longer exists.`;

export const formatBaseRewritten = (baseBranch: string) =>
  markdown`${formatCode(baseBranch)} has been rewritten and no longer contains the commit that the change is based on.`;

export function formatBaseConflicts(baseBranch: string, paths: string[]): SafeMarkdown {
  const files = joinMarkdown(paths.slice(0, MAX_LISTED_CONFLICTS).map(formatCode), ", ");
  return markdown`${formatCode(baseBranch)} has moved, and the change now conflicts with it in ${files}.`;
}

export const formatTreeMismatch = (actualTree: string, approvedTree: string) =>
  markdown`GitHub built the tree ${escapeText(actualTree)}, not the approved ${escapeText(approvedTree)}, so nothing was pushed.`;

// Push

export const COMMITS_NOT_STORED = markdown`The approved commits are no longer stored.`;
export const FORK_DELETED = markdown`its fork has been deleted`;
export const FORK_DISALLOWS_EDITS = markdown`it does not allow edits by maintainers`;

export function formatPushAction({ pull: number, fork, branch, head, content }: PushAction): SafeMarkdown {
  const location = fork ? markdown`${formatCode(branch)} in the fork ${formatCode(fork)}` : formatCode(branch);
  const destination = markdown`${location} (#${number}), if that is still at ${formatCode(head)}`;
  return "commit" in content
    ? markdown`**Push** the unsigned commit ${formatCode(content.commit)} to ${destination}`
    : markdown`**Push** tree ${formatCode(content.change.tree)} as a signed commit to ${destination}${formatSignOff(content.signOff)}`;
}

export const formatPushed = (number: number, sha: string) => markdown`Pushed ${escapeText(sha)} to #${number}.`;

export const formatHeadMoved = ({ pin: snapshot, tip }: PullRequest) =>
  markdown`The head of #${snapshot.number} has moved to ${escapeText(tip)}. Give the command again to start from there.`;

export const formatHeadIsDefaultBranch = (number: number) => markdown`The branch of #${number} is the default branch.`;

export const formatRebaseBaseMissing = (number: number, baseBranch: string) =>
  markdown`${formatCode(baseBranch)} no longer has the commit that #${number} was rebased on. Give the command again.`;

export const formatPushForbidden = (number: number, reason: SafeMarkdown) =>
  markdown`Claw may not push to #${number}: ${reason}.`;

export const formatBranchRenamed = (number: number) =>
  markdown`The branch of #${number}, or its fork, has been renamed.`;

// Release

export const formatReleaseAction = ({ tag, commit, prerelease }: ReleaseAction) =>
  markdown`**Tag** ${formatCode(commit)} as ${formatCode(tag)}, and **publish** it as a ${prerelease ? "pre-release" : "release"} with the notes below`;

export const formatReleased = (tag: string, url: string) => markdown`Released ${formatLink(formatCode(tag), url)}.`;

export const formatWaitingForAssets = (tag: string) =>
  markdown`Waiting for the workflows of ${formatCode(tag)} to succeed. The release stays a draft until then, because this repository's releases are immutable and accept no assets once published.`;

export const formatTagConflict = (tag: string) => markdown`The tag ${formatCode(tag)} exists, on another commit.`;

export const formatAlreadyReleased = (tag: string) => markdown`${formatCode(tag)} is already released.`;
