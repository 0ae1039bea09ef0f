// Reasons are lower-case clauses, which a report completes: "Stays open: REASON."
import { HOLD_LABEL } from "../../../github/labels.ts";
import { formatCount, formatItemRefs } from "../../../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../../../lib/safe-markdown.ts";
import { formatCode } from "../../../markdown/sanitize.ts";
import type { ClusterItem, PullRequestFacts } from "../cluster/cluster.ts";

const MAX_LISTED_CHECKS = 3;

const formatCodeList = (values: string[]) => joinMarkdown(values.map(formatCode), ", ");

// Why an item is protected

export const NOT_A_CANDIDATE = markdown`the job does not list it in \`candidates\``;
export const ON_HOLD = markdown`it has the label ${formatCode(HOLD_LABEL)}`;
export const LOCKED = markdown`it is locked, so its author could not object`;
export const OPENED_BY_MAINTAINER = markdown`a maintainer opened it`;
export const RECENTLY_DISCUSSED = markdown`a maintainer has discussed it in the last 7 days`;
export const formatAssigned = (assignees: string[]) => markdown`it is assigned to ${formatCodeList(assignees)}`;

// Why the job's restrictions prevent a close

export const CLOSES_NOT_ALLOWED = markdown`the job allows no closes`;
export const LOW_SIGNAL_NOT_ALLOWED = markdown`the job does not allow low-signal closes`;
export const CLOSE_AFTER_MERGE_NOT_ALLOWED = markdown`the job allows no close that waits for a merge`;
export const FIX_REQUIRED = markdown`the job closes nothing before there is a fix`;

// Why the canonical item prevents a close

/** Refers to the item that the report entry is about when `number` is undefined. */
const formatSubject = (number: number | undefined) => (number === undefined ? markdown`it` : markdown`#${number}`);

export const formatCanonicalClosed = ({ number, pull }: ClusterItem) =>
  markdown`#${number} ${pull ? "was closed without merging" : "was closed without a fix or a maintainer's decision"}`;
export const formatRegression = (release: string, number: number) =>
  markdown`it names ${formatCode(release)}, which has the fix for #${number}, so it may be a regression`;
export const formatCanonicalLocked = (number: number) => markdown`#${number} is locked`;
export const formatCanonicalClosing = (number: number) => markdown`#${number} is also proposed for closing`;
export const formatCanonicalUndecided = (number: number) =>
  markdown`its canonical item is unclear until the question about #${number} is answered`;
export const formatMarkedDistinct = (number: number | undefined, distinctFrom: number) =>
  markdown`${formatSubject(number)} has been marked as distinct from #${distinctFrom}`;
export const formatBranchMismatch = (number: number | undefined, base: string) =>
  markdown`${formatSubject(number)} is for another branch, ${formatCode(base)}`;

// Questions about a canonical pull request

export function formatFailingChecksQuestion(number: number, { failingChecks }: PullRequestFacts): SafeMarkdown {
  const names = formatCodeList(failingChecks.slice(0, MAX_LISTED_CHECKS));
  return markdown`Is #${number} still the change to keep, although its checks fail${names ? markdown` (${names})` : ""}?`;
}

export const formatConflictQuestion = (number: number, { base }: PullRequestFacts) =>
  markdown`Is #${number} still the change to keep, although it conflicts with ${formatCode(base)}?`;

export const formatFindingQuestion = (number: number, { author, path }: { author: string; path: string }) =>
  markdown`Does the unanswered finding of ${formatCode(author)} in ${formatCode(path)} rule out #${number}?`;

export const formatBroadChangeQuestion = (number: number, { changedFiles, changedLines }: PullRequestFacts) =>
  markdown`Do you want a change as broad as #${number} (${formatCount(changedFiles, "file")}, ${formatCount(changedLines, "line")})?`;

// Why no fix is started

export const FIX_ITEM_ON_HOLD = markdown`it is on hold or locked.`;
export const FIX_ITEM_ASSIGNED = markdown`someone is assigned to it.`;
export const FIX_UNCLEAR = markdown`it does not describe a well-understood defect.`;
export const FIX_TOO_BROAD = markdown`it needs a maintainer's decision. **Do you want a broad change for it?** If so, comment \`/claw fix\` on it.`;
export const formatFixInProgress = (pullRequests: number[]) =>
  markdown`a fix is already in progress in ${formatItemRefs(pullRequests)}.`;
export const formatFixLimitReached = (maxFixes: number) => markdown`one triage starts at most ${maxFixes} fixes.`;
export const formatFixSkipped = (number: number, reason: SafeMarkdown) =>
  markdown`No fix was started for #${number}: ${reason}`;
