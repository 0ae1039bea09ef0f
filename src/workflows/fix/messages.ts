import type { Tier } from "../../coding/tiers.ts";
import { formatNameList } from "../../coding/verification/messages.ts";
import { formatBulletList, formatCount, formatList } from "../../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { redactSecrets } from "../../lib/secrets.ts";
import {
  escapeText,
  formatCode,
  formatCodeBlock,
  formatQuote,
  sanitizeModelMarkdown,
} from "../../markdown/sanitize.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";
import type { ComplianceCheck } from "./compliance-tools.ts";
import type { Finding } from "./findings.ts";
import { type Deadlock, MAX_REVIEW_ROUNDS } from "./review-rounds.ts";

const MAX_LENGTH = {
  title: 200,
  explanation: 1_500,
  rebuttal: 4_000,
  location: 200,
  cell: 200,
  toolName: 100,
  toolOutput: 2_000,
};

// ask

export const READING_CODE = markdown`Reading the code.`;
export const ANSWERED = markdown`Answered.`;

export const formatSources = (links: SafeMarkdown[]) => markdown`Sources: ${joinMarkdown(links, ", ")}`;

// Specs

export const PLAN_CONSENT = markdown`Keep this spec for the next \`/claw fix\` on this issue`;
export const FIX_CONSENT = markdown`Write the code for this spec, and propose it`;
export const SPEC_APPROVED = markdown`The spec is approved. \`/claw fix\` writes the code for it.`;
export const WAITING_FOR_SPEC = markdown`Waiting for the approved spec.`;

export const formatFollowingSpec = (approver: string) =>
  markdown`Following the spec that ${formatCode(approver)} approved.`;

export const formatSpecRequired = (tier: Tier) =>
  markdown`This is in the ${tier} tier, so a spec comes before the code.`;

export const formatWritingSpec = (version: number) =>
  version === 1 ? markdown`Writing a spec.` : markdown`Writing version ${version} of the spec.`;

export const formatReviewingSpec = (version: number) => markdown`Reviewing version ${version} of the spec.`;

export const formatSpecAccepted = (roundCount: number, tier: Tier) =>
  markdown`The spec's reviewer has no objection, after ${formatCount(roundCount, "round")}. The analyst expects a ${tier} change.`;

// Findings and objections

type DisplayedFinding = Omit<Finding, "preexisting"> & { by?: string };

export function formatObjection(
  { title, explanation }: { title: string; explanation: string },
  attributes?: SafeMarkdown,
): SafeMarkdown {
  const heading = escapeText(redactSecrets(title), MAX_LENGTH.title) || markdown`Untitled`;
  const suffix = attributes ? markdown` (${attributes})` : "";
  return markdown`**${heading}**${suffix}\n\n${sanitizeModelMarkdown(explanation, MAX_LENGTH.explanation)}`;
}

export function formatFinding(finding: DisplayedFinding): SafeMarkdown {
  const { severity, security, path, line, by: reviewer } = finding;
  const location = truncateMiddle(redactSecrets(line > 0 ? `${path}:${line}` : path), MAX_LENGTH.location);
  const attributes = [
    markdown`${severity}`,
    security && markdown`security`,
    path && formatCode(location),
    reviewer && escapeText(reviewer),
  ];
  return formatObjection(finding, joinMarkdown(attributes, ", "));
}

/** Formats the first `limit` findings, followed by a count of the others. */
export function formatFindingList(findings: readonly DisplayedFinding[], limit = findings.length): SafeMarkdown {
  const omittedCount = findings.length - limit;
  const overflow = omittedCount > 0 && markdown`And ${omittedCount} more, which \`claw runs show\` lists.`;
  return joinMarkdown([...findings.slice(0, limit).map(formatFinding), overflow]);
}

export function formatRebuttal(author: "analyst" | "implementer", rebuttal: string | null): SafeMarkdown {
  if (!rebuttal?.trim()) return markdown`The ${author} disputed nothing in the last review that it saw.`;
  const quote = formatQuote(truncateMiddle(redactSecrets(rebuttal), MAX_LENGTH.rebuttal));
  return markdown`**The ${author}'s last answer:**\n\n${quote}`;
}

const DEADLOCK_REASONS: Record<Deadlock, SafeMarkdown> = {
  repeat: markdown`The same objection was raised a second time`,
  limit: markdown`Objections remain after ${MAX_REVIEW_ROUNDS} rounds of review`,
};

/** Presents the objections and the rebuttal to the maintainer, whose decision on the proposal resolves the deadlock. */
export const formatDeadlock = (deadlock: Deadlock, positions: readonly SafeMarkdown[]) =>
  joinMarkdown([
    markdown`### ⚠️ The review did not end in agreement`,
    markdown`${DEADLOCK_REASONS[deadlock]}, so a maintainer must decide. Approve to overrule the review, or use \`/claw steer\` to request changes.`,
    ...positions,
  ]);

// Change review

export const formatReviewingChange = (lineCount: number, tier: Tier) =>
  markdown`Reviewing ${formatCount(lineCount, "changed line")}, in the ${tier} tier.`;

export const formatSecurityFindings = (findings: readonly DisplayedFinding[]) =>
  markdown`**Security findings from the review of a change**\n\n${formatFindingList(findings)}`;

const formatWithheldLocation = (runId: string) =>
  markdown`Maintainers who have linked Telegram get them there, and the operator reads them with ${formatCode(`claw runs show ${runId}`)}.`;

export function formatWithheldObjections(objectionCount: number, runId: string): SafeMarkdown {
  const objections =
    objectionCount > 0 ? markdown`${formatCount(objectionCount, "objection")} about security, and ` : "";
  return markdown`**Not posted, since this repository is public:** ${objections}the implementer's answers. ${formatWithheldLocation(runId)}`;
}

export const formatRemarks = (remarks: readonly DisplayedFinding[], limit: number) =>
  joinMarkdown([
    markdown`<details><summary>${formatCount(remarks.length, "remark")} on minor or pre-existing problems</summary>`,
    formatFindingList(remarks, limit),
    markdown`</details>`,
  ]);

export function formatReviewRounds(reviewerTitles: string[], roundCount: number, deadlock: Deadlock | undefined) {
  const titles = reviewerTitles.map((title) => markdown`a ${escapeText(title)}`);
  const reviewers = titles.length > 1 ? markdown` by ${formatList(titles)},` : "";
  return markdown`**Reviewed**${reviewers} in ${formatCount(roundCount, "round")}${deadlock ? "" : ": no objection"}.`;
}

export function formatTierSummary(tier: Tier, plannedTier: Tier, lineCount: number): SafeMarkdown {
  const escalation = tier === plannedTier ? "" : markdown`, moved up from ${plannedTier}`;
  return markdown`Tier: ${tier}${escalation} (${formatCount(lineCount, "changed line")}).`;
}

export const formatUnreadDiffs = (paths: string[]) =>
  markdown`Diffs that no reviewer was shown: ${formatNameList(paths)}.`;

const MAX_LISTED_EXTRA_CHANGES = 10;
const REQUIREMENT_ICONS = { met: "✅", "partly met": "⚠️", "not met": "❌" } as const;

interface RequirementRow {
  id: SafeMarkdown;
  statement: string;
  status: keyof typeof REQUIREMENT_ICONS;
  evidence: string;
}

const formatCell = (text: string) => escapeText(redactSecrets(text), MAX_LENGTH.cell);

export function formatScopeCreep(extraChanges: string[]): SafeMarkdown {
  if (extraChanges.length === 0) return markdown`**Scope creep:** none.`;
  return markdown`**Scope creep:**\n${formatBulletList(extraChanges.slice(0, MAX_LISTED_EXTRA_CHANGES).map(formatCell))}`;
}

export function formatRequirementTable(approver: string, rows: RequirementRow[]): SafeMarkdown {
  const lines = rows.map(
    ({ id, statement, status, evidence }) =>
      markdown`| ${id} | ${formatCell(statement)} | ${REQUIREMENT_ICONS[status]} ${status} | ${formatCell(evidence)} |`,
  );
  return joinMarkdown([
    markdown`**Against the spec** that ${formatCode(approver)} approved, according to the reviewer:`,
    joinMarkdown([markdown`| | Requirement | Status | Evidence |\n|---|---|---|---|`, ...lines], "\n"),
  ]);
}

export const formatLicenseHeaderRequirement = (license: string) =>
  markdown`New source files in this repository must start with a comment that contains ${formatCode(`SPDX-License-Identifier: ${license}`)}.`;

// audit

/** The number of findings that fit in one comment. */
const MAX_LISTED_AUDIT_FINDINGS = 25;

export const AUDIT_DONE = markdown`The audit is done.`;

/** The text does not depend on whether there are security findings, because even their count helps an attacker. */
export const formatWithholdingNotice = (runId: string) =>
  markdown`This repository is public, so findings about security, if there are any, are neither posted nor counted. ${formatWithheldLocation(runId)}`;

export const formatAuditHeading = (commit: string, isWithheld = false) =>
  markdown`### Audit of ${escapeText(commit)}${isWithheld ? ": not posted" : ""}`;

export function formatAuditFindings(findings: readonly DisplayedFinding[]): SafeMarkdown {
  if (findings.length === 0) return markdown`No findings to show.`;
  return markdown`${formatCount(findings.length, "finding")}, most severe first.\n\n${formatFindingList(findings, MAX_LISTED_AUDIT_FINDINGS)}`;
}

// Compliance

const COMPLIANCE_TITLES = { audit: "Dependency audit", sbom: "SBOM" } as const;

export const RUNNING_COMPLIANCE = markdown`Running the compliance checks.`;
export const TOOL_PASSED = markdown`passed.`;
export const SBOM_TOO_LARGE = markdown`⚠️ its output is over 16 MB, and was not kept.`;
export const SBOM_INVALID = markdown`⚠️ it printed no CycloneDX or SPDX JSON.`;

export const formatNoComplianceTool = (check: ComplianceCheck) =>
  markdown`⚠️ **${COMPLIANCE_TITLES[check]}:** not run. Claw knows no tool for this project. Set \`compliance.${check}\` to a command.`;

export const formatComplianceResult = (check: ComplianceCheck, toolName: string, result: SafeMarkdown) =>
  markdown`**${COMPLIANCE_TITLES[check]}** (${formatCode(truncateMiddle(toolName, MAX_LENGTH.toolName))}): ${result}`;

export function formatToolFailure(result: { exitCode: number; timedOut: boolean; stdout: string }): SafeMarkdown {
  const status = result.timedOut ? markdown`timed out` : markdown`ended with status ${result.exitCode}`;
  const output = truncateMiddle(redactSecrets(result.stdout.trim()), MAX_LENGTH.toolOutput);
  return markdown`⚠️ ${status}.\n\n${formatCodeBlock(output, "text")}`;
}

export const formatSbomStored = (componentCount: number, runId: string) =>
  markdown`${formatCount(componentCount, "component")}. ${formatCode(`claw runs show ${runId}`)} has the document.`;

export const REPRODUCTION_PASSES = markdown`The reproduction from \`/claw verify\` passes with this change.`;

export const formatReproductionFailing = (output: string) =>
  joinMarkdown([
    markdown`The reproduction from \`/claw verify\` still does not pass, so nothing is proposed. \`/claw resume\` tries again. If the reproduction is wrong, replace it with \`/claw verify TEXT\` and start a new fix.`,
    formatCodeBlock(output, "text"),
  ]);
