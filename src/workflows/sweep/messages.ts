import { formatCount, formatItemRefs } from "../../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { escapeText, formatCode, formatCodeBlock } from "../../markdown/sanitize.ts";
import type { Judgment } from "../triage/judging/answer.ts";
import { formatClosePrerequisite, formatOutcome, formatVerdict } from "../triage/messages.ts";
import type { Decision } from "../triage/policy/close-policy.ts";
import type { SweepStage } from "./pipeline/context.ts";
import type { CostEstimate } from "./pipeline/estimate.ts";
import type { SweepResult, SweepScope } from "./pipeline/sweep.ts";

const MAX_RATIONALE_LENGTH = 180;
const MAX_QUOTE_LENGTH = 90;
const MAX_LISTED_FAILURES = 50;

const sentenceSegmenter = new Intl.Segmenter("en", { granularity: "sentence" });

const formatNumber = (value: number) => escapeText(value.toLocaleString("en-US"));

export const BUDGET_EXHAUSTED = markdown`Too little of today's budget is left for a sweep. Wait until it resets at midnight UTC, or raise \`budget.day\` in \`.github/claw.yml\`.`;
export const SWEEP_USAGE = markdown`The options of \`/claw sweep\` are \`--label NAME\`, \`--limit N\` with N above zero, and either \`--fixed\` or \`--low-signal\`. Give each at most once.`;
export const NOTHING_TO_PROPOSE = markdown`Nothing to propose.`;
export const RESUMED_WITH_SWEEP = markdown`Resumed with its sweep.`;

export const formatSweepInProgress = (runId: string) =>
  markdown`The same sweep is already in progress, as run ${formatCode(runId)}. To start again, first comment ${formatCode(`/claw stop ${runId}`)}.`;

export const formatSweepTitle = (isLowSignal: boolean) =>
  isLowSignal ? "Sweep for low-signal pull requests" : "Sweep for duplicates";

export function formatSelection(
  selection: { groups: number[][]; found: number; skipped: number; left: number },
  isLowSignal: boolean,
): SafeMarkdown {
  const { groups, found: foundCount, skipped: skippedCount, left: remainingCount } = selection;
  if (foundCount === 0) return markdown`Claw found no open pull requests.`;
  const found = isLowSignal
    ? formatCount(foundCount, "open pull request")
    : markdown`${formatCount(foundCount, "cluster")} of likely duplicates`;
  return joinMarkdown(
    [
      markdown`Claw found ${found} and selected ${isLowSignal ? groups.flat().length : groups.length} for triage.`,
      skippedCount > 0 && markdown`It skipped ${skippedCount} with an open proposal or a recent verdict.`,
      remainingCount > 0 && markdown`The next sweep continues with the other ${remainingCount}.`,
    ],
    " ",
  );
}

export const formatWaitingStatus = (summary: SafeMarkdown) => markdown`${summary} Waiting for the proposals.`;

export const formatReportHeading = (hasProposals: boolean) =>
  markdown`### ${hasProposals ? "Proposals from a sweep" : "Nothing to propose"}`;

export const formatEvidenceDetails = (evidence: SafeMarkdown) =>
  markdown`<details><summary>Evidence</summary>\n\n${evidence}\n\n</details>`;

export const formatActionsOmitted = (proposalId: string, actionCount: number) =>
  markdown`Its ${formatCount(actionCount, "action")} do not fit here. Read them with ${formatCode(`/claw explain ${proposalId}`)}, and approve it separately.`;

export const formatRunsWithoutProposal = (entries: SafeMarkdown[]) =>
  joinMarkdown([
    markdown`#### Without a proposal`,
    markdown`\`/claw explain RUN\` shows a run's verdicts and any question for a maintainer.`,
    joinMarkdown(entries, "\n"),
  ]);

export const formatApproveHint = (ids: string[]) =>
  joinMarkdown([
    ids.length > 1 ? markdown`To approve all ${ids.length}, comment:` : markdown`To approve, comment:`,
    formatCodeBlock(`/claw approve ${ids.join(" ")}`),
    markdown`To approve only some, omit an id or add \`except #N\`. Use \`/claw reject ID\` to reject a proposal, \`/claw steer ID\` followed by instructions to revise it, and \`/claw explain ID\` to see all of its evidence.`,
  ]);

export const formatUndoHint = (ids: string[]) =>
  markdown`To undo ${ids.length > 1 ? markdown`all ${ids.length}` : "it"}, comment:\n\n${formatCodeBlock(`/claw undo ${ids.join(" ")}`)}`;

// The sweep for duplicates

export const SUMMARY_HEADING = markdown`### Sweep summary`;
export const NOTHING_LEFT_AFTER_REVISION = markdown`After the revision, nothing on this page is left to close.`;

export const formatNoItemsWithLabel = (label: string) =>
  markdown`No open issue or pull request has the label ${formatCode(label)}. Quote a label that has spaces.`;

export function formatScope(
  { openCount, selectedCount, newCount }: SweepScope,
  { steps, tokens, dollars }: CostEstimate,
): SafeMarkdown {
  const selection = selectedCount < openCount ? markdown`${formatNumber(selectedCount)} of ` : "";
  const price = dollars > 0 && markdown`$${escapeText(dollars.toFixed(2))}`;
  const cost = joinMarkdown([formatCount(steps, "model call"), formatCount(tokens, "token"), price], ", ");
  return markdown`Checking ${selection}${formatCount(openCount, "open item")}, ${formatNumber(newCount)} of them new or changed. Estimated cost: ${cost}.`;
}

export const formatProgress = (stage: SweepStage, fraction: number) =>
  markdown`${stage === "screening" ? "Screening the candidates" : "Judging the matches"}: ${Math.round(100 * fraction)}%.`;

export const formatWaitingForBudget = (limit: SafeMarkdown) =>
  markdown`The sweep has used its share of the daily budget of ${limit}. It continues by itself after midnight UTC, or within an hour if you raise \`budget.day\` in \`.github/claw.yml\`.`;

export function formatSweepSummary(
  { scope, decisions, failedNumbers }: SweepResult,
  skippedCount: number,
  usage: SafeMarkdown,
): SafeMarkdown {
  const closeCount = decisions.filter(({ close }) => close).length;
  const openCount = decisions.length - closeCount;
  const uncheckedCount = scope.openCount - scope.selectedCount;
  return joinMarkdown(
    [
      markdown`Claw checked ${formatCount(scope.selectedCount, "open item")} and found ${closeCount > 0 ? closeCount : "none"} to close.`,
      openCount > 0 && markdown`It left ${formatCount(openCount, "item")} for a maintainer to decide.`,
      skippedCount > 0 && markdown`It skipped ${skippedCount} that are already proposed or were declined.`,
      uncheckedCount > 0 && markdown`The limit left out ${formatCount(uncheckedCount, "item")}.`,
      failedNumbers.length > 0 &&
        markdown`The model gave no valid answer on ${formatCount(failedNumbers.length, "item")}, which the next sweep tries again: ${formatItemRefs(failedNumbers.slice(0, MAX_LISTED_FAILURES))}.`,
      markdown`Used ${usage}.`,
    ],
    " ",
  );
}

export const formatSweepUsage = (usage: SafeMarkdown) => markdown`${usage} for the whole sweep`;

/** Returns plain text. */
export const formatPageTitle = (closeCount: number, index: number, pageCount: number): string =>
  `Close ${formatCount(closeCount, "item")} from a sweep${pageCount > 1 ? `, page ${index + 1} of ${pageCount}` : ""}`;

export function formatRationale({ reason }: Judgment): SafeMarkdown {
  const [firstSentence] = sentenceSegmenter.segment(reason);
  return escapeText(firstSentence?.segment ?? "", MAX_RATIONALE_LENGTH);
}

/** Returns one list item with a quotation from the judged item and one from the item that it was compared with. */
export function formatQuotes({ number, evidence }: Judgment): SafeMarkdown {
  const quotes = [evidence.find(({ item }) => item === number), evidence.find(({ item }) => item !== number)].map(
    (citation) => citation && markdown`#${citation.item}: “${escapeText(citation.quote, MAX_QUOTE_LENGTH)}”`,
  );
  return markdown`- ${joinMarkdown(quotes, " · ")}`;
}

export function formatOpenItem(decision: Decision, command: string): SafeMarkdown {
  const { item, judgment } = decision;
  const heading = markdown`#${item.number} “${escapeText(item.title, 80)}”: **${formatVerdict(judgment)}**.`;
  return joinMarkdown([
    joinMarkdown([heading, formatRationale(judgment), formatOutcome(decision), formatClosePrerequisite(item)], " "),
    formatCodeBlock(command),
  ]);
}

export const formatOpenItems = (entries: SafeMarkdown[]) =>
  joinMarkdown([
    markdown`### For a maintainer to decide`,
    markdown`Claw does not propose closing these. To close one, comment the line below it.`,
    ...entries,
  ]);
