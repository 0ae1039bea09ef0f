import { formatCount, formatList } from "../../../lib/format.ts";
import { indentMarkdown, joinMarkdown, markdown, type SafeMarkdown } from "../../../lib/safe-markdown.ts";
import { escapeText, formatCode, formatCodeBlock, formatLink } from "../../../markdown/sanitize.ts";
import { truncateMarkdown } from "../../../markdown/truncate.ts";
import type { CommitFacts } from "../commit-facts.ts";
import {
  formatCommitFacts,
  formatModelText,
  formatOrigin,
  formatRelease,
  formatReproduction,
  REOPEN_HINT,
} from "../messages.ts";
import type { MeasuredReport } from "../report.ts";
import type { CloseOutcome, IssueOutcome } from "./outcome.ts";
import { type Citation, splitQuote } from "./reading.ts";

const MAX_REPRODUCTION_LENGTH = 2_500;
const MAX_REASON_LENGTH = 400;
const MAX_TITLE_LENGTH = 80;

export const SWEEP_TITLE = "Sweep for fixed issues";
/** Names no issue, because any of them may turn out to be security-sensitive. */
export const ISSUE_RUN_TITLE = "Check whether an issue is fixed";
export const ISSUE_CHECKED = markdown`Checked. The result is in the sweep's report.`;
export const NO_RESOLUTION_FOUND = markdown`It has no reproduction, and no change that resolves it was found.`;

export const formatProgress = (checkedCount: number, issueCount: number) =>
  markdown`Checked ${checkedCount} of ${formatCount(issueCount, "issue")}.`;

export const formatRunEnded = (runId: string) => markdown`Run ${formatCode(runId)} ended without a result.`;

/** Links to the cited lines under `blobUrl`, which names a commit. */
export const formatCitationLinks = (blobUrl: string, citations: Citation[]) =>
  formatList(
    citations.map((citation) => {
      const { path, line } = citation;
      const url = `${blobUrl}/${path.split("/").map(encodeURIComponent).join("/")}`;
      return formatLink(formatCode(`${path}:${line}`), `${url}#L${line}-L${line + splitQuote(citation).length - 1}`);
    }),
  );

export const formatReadingRationale = (facts: CommitFacts) =>
  markdown`**Judged from reading**, and not run (${formatRelease(facts)}).`;

export const formatReadingComment = (facts: CommitFacts, reason: string, links: SafeMarkdown) =>
  joinMarkdown([
    markdown`This was resolved by ${formatCommitFacts(facts)}.`,
    formatModelText(reason),
    markdown`This is judged from reading ${links}, and was not tested. ${REOPEN_HINT}`,
  ]);

export const formatReadingEvidence = (number: number, reason: string, links: SafeMarkdown) =>
  joinMarkdown([markdown`**#${number}, judged from reading** ${links}.`, formatModelText(reason)]);

export const formatProvedEvidence = (number: number, report: MeasuredReport) =>
  joinMarkdown([
    joinMarkdown([markdown`**#${number}, proved.**`, formatOrigin(report)], " "),
    formatReproduction(report.reproduction, MAX_REPRODUCTION_LENGTH),
  ]);

export const formatProtectedIssue = ({ close: { item, rationale }, protectionReason, commit }: CloseOutcome) =>
  joinMarkdown([
    joinMarkdown(
      [
        markdown`#${item.number} “${escapeText(item.title, MAX_TITLE_LENGTH)}”: **fixed**.`,
        rationale,
        protectionReason && markdown`Stays open: ${protectionReason}.`,
      ],
      " ",
    ),
    formatCodeBlock(`/claw close #${item.number} --fixed-by ${commit}`),
  ]);

export function formatOpenIssue(
  number: number,
  { type, reason }: Extract<IssueOutcome, { reason: unknown }>,
): SafeMarkdown {
  const prefix = type === "unchecked" ? "Not checked. " : "";
  return markdown`- #${number}: ${prefix}${indentMarkdown(truncateMarkdown(reason, MAX_REASON_LENGTH))}`;
}

export const formatOpenIssues = (entries: SafeMarkdown[]) =>
  joinMarkdown([markdown`### Not shown to be fixed`, joinMarkdown(entries, "\n")]);

/** The counts omit security-sensitive issues. */
export function formatSummary(
  outcomes: IssueOutcome[],
  { skippedCount, deferredCount }: { skippedCount: number; deferredCount: number },
): SafeMarkdown {
  const countOutcomes = (type: IssueOutcome["type"]) => outcomes.filter((outcome) => outcome.type === type).length;
  const provedCount = outcomes.filter((outcome) => outcome.type === "close" && outcome.isProved).length;
  const [closeCount, openCount, uncheckedCount] = [
    countOutcomes("close"),
    countOutcomes("open"),
    countOutcomes("unchecked"),
  ];
  return joinMarkdown(
    [
      markdown`Checked ${formatCount(closeCount + openCount, "open issue")} that a merged change mentions or resembles.`,
      markdown`Proved fixed: ${provedCount}. Judged fixed from reading: ${closeCount - provedCount}.`,
      uncheckedCount > 0 && markdown`Could not check ${uncheckedCount} more.`,
      skippedCount > 0 && markdown`Skipped ${skippedCount} already proposed, declined or checked recently.`,
      deferredCount > 0 && markdown`Left ${deferredCount} for the next sweep.`,
    ],
    " ",
  );
}
