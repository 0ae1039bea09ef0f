import { SKIP_REASONS, type SkippedFile } from "../../../coding/review/diff-parts.ts";
import { type Finding, locateInDiff } from "../../../coding/review/findings.ts";
import type { FileDiff } from "../../../git/diff.ts";
import { MAX_BODY_LENGTH } from "../../../github/comments.ts";
import type { Review } from "../../../github/reviews.ts";
import { formatCount } from "../../../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../../../lib/safe-markdown.ts";
import { redactSecrets } from "../../../lib/secrets.ts";
import { escapeText, formatCode, formatCodeBlock, sanitizeModelMarkdown } from "../../../markdown/sanitize.ts";
import { truncateMarkdown } from "../../../markdown/truncate.ts";

const MAX_LENGTH = { title: 200, summary: 2_000, explanation: 4_000, suggestion: 6_000, skippedFiles: 35_000 };
const SEVERITY_NAMES = { blocker: "Blocker", major: "Major", minor: "Minor" } as const;

export interface ReviewReport {
  commit: string;
  summaries: string[];
  findings: Finding[];
  /** The number of findings that were omitted because an earlier review reported them. */
  duplicateCount: number;
  fileCount: number;
  skippedFiles: SkippedFile[];
}

export const formatReadingDiff = (partNumber: number, partCount: number) =>
  partCount > 1 ? markdown`Reading the diff, part ${partNumber} of ${partCount}.` : markdown`Reading the diff.`;

/**
 * One click commits a `suggestion` block, so the code is never truncated or redacted: it is omitted instead. It is a
 * plain code block unless the comment covers exactly the lines that it replaces.
 */
function formatFinding({ severity, title, explanation, suggestion }: Finding, isExactRange: boolean): SafeMarkdown {
  const canShowSuggestion =
    suggestion && suggestion.length <= MAX_LENGTH.suggestion && redactSecrets(suggestion) === suggestion;
  return joinMarkdown([
    markdown`**${SEVERITY_NAMES[severity]}:** ${escapeText(redactSecrets(title), MAX_LENGTH.title)}`,
    sanitizeModelMarkdown(explanation, MAX_LENGTH.explanation),
    canShowSuggestion && formatCodeBlock(suggestion, isExactRange ? "suggestion" : ""),
  ]);
}

export function formatSkippedFiles(skippedFiles: SkippedFile[]): SafeMarkdown {
  const filesByReason = Map.groupBy(skippedFiles, ({ reason }) => reason);
  const sections = SKIP_REASONS.map((reason) => {
    const paths = filesByReason.get(reason)?.map(({ path }) => formatCode(path));
    return paths && joinMarkdown([markdown`**${reason}:**`, ...paths], "\n");
  });
  return joinMarkdown(sections);
}

function formatSkippedFilesDetails(skippedFiles: SkippedFile[]): SafeMarkdown {
  const list = formatSkippedFiles(skippedFiles);
  return joinMarkdown([
    markdown`<details><summary>${formatCount(skippedFiles.length, "file")} not read</summary>`,
    truncateMarkdown(list, MAX_LENGTH.skippedFiles),
    list.length > MAX_LENGTH.skippedFiles && markdown`The run's page and \`claw runs show\` have the whole list.`,
    markdown`</details>`,
  ]);
}

export function formatReviewHeadline({ commit, findings, duplicateCount, fileCount, skippedFiles }: ReviewReport) {
  const result = findings.length > 0 ? formatCount(findings.length, "finding") : markdown`no findings`;
  const duplicates =
    duplicateCount > 0
      ? markdown` Not repeated: ${formatCount(duplicateCount, "finding")} from an earlier review.`
      : "";
  return markdown`Read ${fileCount - skippedFiles.length} of ${formatCount(fileCount, "changed file")} at ${escapeText(commit)}: ${result}.${duplicates}`;
}

/** Findings inside the hunks of `files` become inline comments. The others go in the review body. */
export function composeReview(report: ReviewReport, files: readonly FileDiff[]): Omit<Review, "key"> {
  const comments: Review["comments"] = [];
  const bodyFindings: SafeMarkdown[] = [];
  for (const finding of report.findings) {
    const { path, line } = finding;
    const range = locateInDiff(finding, files);
    if (range) comments.push({ path, line, startLine: range.startLine, body: formatFinding(finding, range.isExact) });
    else bodyFindings.push(markdown`#### ${formatCode(`${path}:${line}`)}\n\n${formatFinding(finding, false)}`);
  }
  const summaries = [...new Set(report.summaries)].map((summary) => sanitizeModelMarkdown(summary, MAX_LENGTH.summary));
  const header = joinMarkdown([markdown`### Claw's review`, formatReviewHeadline(report), ...summaries]);
  const footer = report.skippedFiles.length > 0 ? formatSkippedFilesDetails(report.skippedFiles) : "";
  // Divide the remaining length equally, so that a long finding cannot displace another finding or the footer.
  const maxFindingLength = Math.floor((MAX_BODY_LENGTH - header.length - footer.length) / (bodyFindings.length + 1));
  const body = joinMarkdown([header, ...bodyFindings.map((text) => truncateMarkdown(text, maxFindingLength)), footer]);
  return { commit: report.commit, body, comments };
}
