import { formatConsolidationComment, formatResolution } from "../../approvals/actions/messages.ts";
import type { ConsolidateAction, Resolution } from "../../approvals/actions/schemas.ts";
import { hasHoldLabel } from "../../github/labels.ts";
import { formatCount, formatItemRefs } from "../../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { escapeText, formatCode, formatMention, formatUrl } from "../../markdown/sanitize.ts";
import { type ClusterItem, getKindName } from "./cluster/cluster.ts";
import type { Judgment } from "./judging/answer.ts";
import type { Decision, PlannedClose } from "./policy/close-policy.ts";

// Triage status and report

export const WAITING_FOR_FIX = markdown`Waiting for the fix, to propose what can close when it merges.`;

export const formatNoSuchItems = (numbers: number[]) =>
  markdown`This repository has no issue or pull request ${formatItemRefs(numbers)}.`;

export const formatCallLimit = (callCount: number) =>
  markdown`The model gave no answer within ${formatCount(callCount, "model call")}.`;

export const formatRoundStatus = (round: number) =>
  round === 1 ? markdown`Reading and comparing the items.` : markdown`Reading the items again, for round ${round}.`;

export function formatVerdict({ verdict, target, commit }: Judgment): SafeMarkdown {
  const reference = target ? markdown`#${target}` : escapeText(commit ?? "");
  return {
    canonical: markdown`canonical`,
    duplicate: markdown`duplicate of ${reference}`,
    superseded: markdown`superseded by ${reference}`,
    fixed: markdown`fixed by ${reference}`,
    related: reference ? markdown`related to ${reference}` : markdown`related`,
    independent: markdown`independent`,
    needs_human: markdown`needs a human`,
    low_signal: markdown`nothing to review`,
    security_sensitive: markdown``,
  }[verdict];
}

/** Returns undefined if the outcome follows directly from the verdict. */
export function formatOutcome({ close, keepOpenReason, question, judgment }: Decision): SafeMarkdown | undefined {
  if (keepOpenReason) return markdown`Stays open: ${keepOpenReason}.`;
  if (question) return markdown`${judgment.verdict === "needs_human" ? "Question" : "Needs a human"}: **${question}**`;
  if (!close) return undefined;
  const { canonical, whenMerged, commit = "" } = close;
  const reference = canonical ? markdown`#${canonical.number}` : escapeText(commit);
  if (whenMerged) return markdown`Can close when ${reference} merges.`;
  const hasInheritedFix = (canonical?.number ?? null) !== judgment.target;
  return hasInheritedFix ? markdown`Can close, since ${reference} fixed both.` : undefined;
}

/** Returns the command with which a maintainer overrules a protection or answers a question, if there is one. */
export function formatCloseCommand(
  { item, judgment, keepOpenReason, question }: Decision,
  target: ClusterItem | undefined,
): string | undefined {
  if (!keepOpenReason && !question) return undefined;
  const command = `/claw close #${item.number}`;
  if (target) return `${command} ${target.pull && !item.pull ? "--fixed-by" : "--duplicate-of"} #${target.number}`;
  return judgment.commit ? `${command} --fixed-by ${judgment.commit}` : `${command} --not-planned`;
}

/** Returns what a maintainer must do before `/claw close` can close `item`, if anything. */
export const formatClosePrerequisite = ({ labels, locked }: ClusterItem): SafeMarkdown =>
  joinMarkdown(
    [hasHoldLabel(labels) && markdown`Remove \`claw:hold\` first.`, locked && markdown`Unlock it first.`],
    " ",
  );

export const formatOverruleHint = (command: string, item: ClusterItem) =>
  joinMarkdown([markdown`To close it, comment ${formatCode(command)}.`, formatClosePrerequisite(item)], " ");

export const formatMissingItem = (number: number) =>
  markdown`- #${number} does not exist here. It may have been deleted or moved.`;

export const formatClosedItem = ({ number, state, duplicateOf }: ClusterItem) =>
  duplicateOf
    ? markdown`- #${number} is already closed as a duplicate of #${duplicateOf}.`
    : markdown`- #${number} is already ${state === "MERGED" ? "merged" : "closed"}.`;

export const formatReportNotice = (summary: SafeMarkdown, report: SafeMarkdown) =>
  markdown`### Triage\n\n${summary}\n\n${report}`;

/** Names the items with open questions, because a low-signal sweep shows only this summary for a run without a proposal. */
export function formatNothingToClose(decisions: Decision[]): SafeMarkdown {
  const numbers = decisions.filter(({ question }) => question).map(({ item }) => item.number);
  if (numbers.length === 0) return markdown`There is nothing to close.`;
  return markdown`There is nothing to close. A maintainer has to decide on ${formatItemRefs(numbers)}.`;
}

export function formatPlanSummary(decisions: Decision[]): SafeMarkdown {
  const numbers = decisions.filter(({ close }) => close).map(({ item }) => item.number);
  if (numbers.length === 0) return markdown`This is only a plan. Nothing would close.`;
  return markdown`This is only a plan. In \`execute\` mode Claw would propose closing ${formatItemRefs(numbers)}.`;
}

export function formatExclusionNotice(repoUrl: string, numbers: number[]): SafeMarkdown {
  const links = numbers.map((number) => markdown`- ${formatUrl(`${repoUrl}/issues/${number}`)}`);
  return joinMarkdown([
    markdown`**Excluded as security-sensitive.** Claw has posted nothing about these items and will not close them:`,
    joinMarkdown(links, "\n"),
    markdown`If an item is not sensitive, list it under \`security_override_refs\` in a job file.`,
  ]);
}

export const formatSensitiveIssueNotice = (repoUrl: string, number: number) =>
  markdown`**A new issue may report a vulnerability or contain a credential.** Claw has posted nothing on it: ${formatUrl(`${repoUrl}/issues/${number}`)}`;

export const PRIVATE_NOTICE_WAITING = markdown`Claw has a private notice for the maintainers. Read it in Telegram, on the dashboard or with \`claw runs\`.`;

// Triage proposals

/** Returns plain text, which is escaped where it is displayed. */
export function formatProposalTitle(decisions: Decision[]): string {
  const closes = decisions.flatMap(({ close }) => close ?? []);
  const [canonical, ...others] = new Set(closes.map(({ canonical }) => canonical));
  const noun = closes.every(({ reason }) => reason === "duplicate") ? "duplicate" : "item";
  const title = `Close ${formatCount(closes.length, noun)}`;
  return canonical && others.length === 0 ? `${title} in favour of #${canonical.number}, ${canonical.title}` : title;
}

export const formatConsolidations = (consolidations: ConsolidateAction[]) =>
  consolidations.map(
    ({ number, notes }) =>
      markdown`<details open><summary>The comment on #${number}</summary>\n\n${formatConsolidationComment(notes)}\n\n</details>`,
  );

export const formatProposalEvidence = (consolidations: ConsolidateAction[], report: SafeMarkdown) =>
  joinMarkdown([...formatConsolidations(consolidations), markdown`#### Why`, report]);

function formatResolvedOriginal(reference: SafeMarkdown, resolution: Resolution): SafeMarkdown {
  const outcome = markdown`${reference} is about the same thing and was ${formatResolution(resolution)}`;
  return resolution.type === "fixed"
    ? markdown`${outcome}, so this is being closed as a duplicate. Please try a version that has the fix.`
    : markdown`${outcome} by the maintainers, so this is being closed as a duplicate. The discussion is there.`;
}

function formatCloseReason(
  { pull }: ClusterItem,
  { reason, canonical, resolution, commit = "" }: PlannedClose,
): SafeMarkdown {
  const reference = canonical ? markdown`#${canonical.number}` : markdown`commit ${escapeText(commit)}`;
  if (resolution) return formatResolvedOriginal(reference, resolution);
  switch (reason) {
    case "duplicate":
      return pull
        ? markdown`${reference} makes the same change, so this is being closed as a duplicate. The review continues there, and your help with it is welcome.`
        : markdown`${reference} is about the same thing, so this is being closed as a duplicate to keep the discussion in one place. Subscribe there to follow it.`;
    case "superseded":
      return markdown`It has been superseded by ${reference}, so this is being closed.`;
    case "fixed":
      return markdown`The problem should be gone since ${reference} was merged, so this is being closed as fixed. The change may not be in a release yet.`;
    case "low_signal":
      return markdown`It contains no change that the maintainers can review, so it is being closed.`;
  }
}

export function formatCloseComment(item: ClusterItem, close: PlannedClose): SafeMarkdown {
  const contribution = item.pull ? "the work on this pull request" : "taking the time to write this up";
  const isFixed = close.reason === "fixed" || close.resolution?.type === "fixed";
  const condition = isFixed ? "If it still happens with that change" : "If this is a mistake";
  return joinMarkdown([
    markdown`Thank you for ${contribution}. ${formatCloseReason(item, close)}`,
    markdown`${condition}, comment \`/claw distinct\` with a short explanation, and a maintainer will be asked to reopen it.`,
  ]);
}

export const formatAuthorCredit = ({ author, number }: ClusterItem) =>
  markdown`${formatCode(author)} worked on this first, in #${number}, and shares the credit.`;

export const formatPassageSource = ({ author, number }: ClusterItem) =>
  markdown`#${number}, opened by ${formatCode(author)}, adds this:`;

// Fixes that a triage starts

export const FIX_NEEDS_WRITE_ACCESS = markdown`That needs write access.`;

export const formatFixAlreadyRunning = (runId: string) => markdown`Run ${formatCode(runId)} is already fixing it.`;

export const formatFixNotStarted = (number: number, reason: SafeMarkdown) =>
  markdown`No fix was started for #${number}. ${reason}`;

export const formatFixStarted = (runId: string, number: number) =>
  markdown`Run ${formatCode(runId)} is writing a fix for #${number}, and will ask for its own approval.`;

// Reopening

export function formatObjectionReopen(
  number: number,
  actor: string,
  distinctFrom: number | undefined,
  approver: string | undefined,
) {
  const objection = distinctFrom ? markdown`is distinct from #${distinctFrom}` : markdown`was closed by mistake`;
  return {
    title: `Reopen #${number}`,
    comment: markdown`This ${objection}, so it is open again. Sorry for the trouble.`,
    evidence: joinMarkdown(
      [
        markdown`${formatCode(actor)} objects that #${number} ${objection}.`,
        !!approver && approver !== actor && markdown`${formatMention(approver)}, you approved that close.`,
      ],
      " ",
    ),
  };
}

export function formatOrphanReopen({ number, isPull }: { number: number; isPull: boolean }, orphans: number[]) {
  const closeReason = isPull ? "without being merged" : "as not planned";
  return {
    title: `Reopen what was closed in favour of #${number}`,
    comment: markdown`This was closed in favour of #${number}, which has since been closed ${closeReason}, so it is open again.`,
    evidence: markdown`#${number} has been closed ${closeReason}, so no open item covers ${formatItemRefs(orphans)} any more.`,
  };
}

// Similar items and suggestions

export const NO_SUGGESTION = markdown`Claw made no suggestion.`;
export const MODEL_UNAVAILABLE = markdown`The model's server is unavailable.`;

interface SimilarItem {
  item: ClusterItem;
  score: number;
  isMatch: boolean;
}

function formatSimilarRow({ item, score, isMatch }: SimilarItem, isScreened: boolean): SafeMarkdown {
  const { number, title, state, duplicateOf } = item;
  const status = duplicateOf
    ? markdown`duplicate of #${duplicateOf}`
    : escapeText(`${state.toLowerCase()} ${getKindName(item)}`);
  const row = markdown`| #${number} | ${escapeText(title, 100)} | ${status} | ${Math.round(100 * score)}% |`;
  return isScreened ? markdown`${row} ${isMatch ? "may be the same" : "looks different"} |` : row;
}

/** `screenFailure` is the reason why the model did not screen the search results. */
export function formatSimilarItems(number: number, matches: SimilarItem[], screenFailure?: SafeMarkdown): SafeMarkdown {
  const isScreened = screenFailure === undefined;
  const failureNote = !isScreened && markdown`This is the search's result alone, without the model. ${screenFailure}`;
  if (matches.length === 0) {
    return joinMarkdown([markdown`Claw found nothing similar to #${number}, open or closed.`, failureNote]);
  }
  const header = isScreened
    ? markdown`| Item | Title | State | Search score | Model's first reading |\n|---|---|---|---|---|`
    : markdown`| Item | Title | State | Search score |\n|---|---|---|---|`;
  return joinMarkdown([
    markdown`#${number} may be a duplicate of one of these:`,
    joinMarkdown([header, ...matches.map((match) => formatSimilarRow(match, isScreened))], "\n"),
    failureNote ||
      markdown`Comment \`/claw triage\` to have the model compare them in full, or \`/claw distinct #N\` if #N is not a duplicate.`,
  ]);
}

export const formatSimilarSummary = (matchCount: number) => markdown`Listed ${formatCount(matchCount, "item")}.`;

export function formatSuggestion(labels: string[], duplicates: { number: number; reason: string }[]): SafeMarkdown {
  const lines = duplicates.map(({ number, reason }) => markdown`- #${number}: ${escapeText(reason, 300)}`);
  return joinMarkdown([
    lines.length > 0 && markdown`This may have been reported before:`,
    joinMarkdown(lines, "\n"),
    labels.length > 0 && markdown`Labels that seem to fit: ${joinMarkdown(labels.map(formatCode), ", ")}.`,
    markdown`<sub>This is an automatic suggestion. The issue stays open unless a maintainer decides otherwise.</sub>`,
  ]);
}
