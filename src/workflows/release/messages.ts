import { listUnmetMergeConditions } from "../../approvals/actions/merge.ts";
import type { Mergeability } from "../../github/mergeability.ts";
import { formatAlternatives, formatBulletList, formatCount } from "../../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { escapeText, formatCode, formatLink, formatQuote } from "../../markdown/sanitize.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";

// merge

export const formatNotPullRequest = (number: number) => markdown`#${number} is not a pull request.`;
export const formatMethodNotAllowed = (allowedMethods: Mergeability["methods"]) =>
  markdown`This repository merges only by the ${escapeText(formatAlternatives(allowedMethods))} method.`;

export const QUEUE_SETS_METHOD = markdown`The base branch has a merge queue, which sets the method. Comment \`/claw merge\` without \`--method\`.`;

export const formatQueueRemoval = (number: number, reason: string | null | undefined) =>
  markdown`#${number} left the merge queue without merging: ${escapeText(reason?.replaceAll("_", " ").toLowerCase() ?? "GitHub gave no reason")}. Comment \`/claw merge\` to queue it again.`;

export function formatMergeEvidence(pullRequest: Mergeability): SafeMarkdown {
  const { checks, closes: closedIssues } = pullRequest;
  const passedCount = checks.filter(({ state }) => state === "passed").length;
  const conditions = listUnmetMergeConditions(pullRequest).map((condition) => markdown`for ${condition}`);
  return formatBulletList([
    checks.length > 0
      ? markdown`${passedCount} of ${formatCount(checks.length, "check")} passed.`
      : markdown`No check has reported on this commit.`,
    conditions.length > 0
      ? markdown`The merge will wait ${conditions.reduce((list, condition) => markdown`${list}, and ${condition}`)}.`
      : markdown`Nothing blocks the merge.`,
    ...(closedIssues.length > 0
      ? [markdown`With the merge, GitHub will close these issues: ${escapeText(closedIssues.join(", "))}.`]
      : []),
    markdown`A new push cancels the approval.`,
  ]);
}

// release

export const NO_ACTIONS_RUNS = markdown`The release started no workflow.`;

export function formatInvalidVersion(word: string | undefined): SafeMarkdown {
  const problem = word ? markdown`${formatCode(truncateMiddle(word, 60))} is not a version.` : markdown`Which version?`;
  return markdown`${problem} Write it as in \`/claw release 1.4.0\`.`;
}

export const formatTagExists = (tag: string) => markdown`The tag ${formatCode(tag)} exists already.`;

export const formatReleaseInProgress = (runId: string, version: string) =>
  markdown`Run ${formatCode(runId)} is already releasing ${formatCode(version)}.`;

export const formatReleaseFollowsMerge = (tag: string) =>
  markdown`Once this has merged, Claw proposes the tag ${formatCode(tag)} and the release.`;

export const formatClosedUnmerged = (number: number) =>
  markdown`#${number} was closed without merging, so nothing is released.`;

export const formatWaitingForActions = (tag: string) =>
  markdown`${formatCode(tag)} is released. Waiting for its workflows.`;

export function formatActionsResults(
  tag: string,
  actionsRuns: { name: string; url: string; conclusion: string | null }[],
): SafeMarkdown {
  const hasPassed = actionsRuns.every(({ conclusion }) => conclusion === "success" || conclusion === "skipped");
  const headline = hasPassed
    ? markdown`The workflows of ${formatCode(tag)} have succeeded.`
    : markdown`**A workflow of ${formatCode(tag)} did not succeed.**`;
  const results = actionsRuns.map(
    ({ name, url, conclusion }) => markdown`${escapeText(name, 100)}: ${formatLink(escapeText(conclusion ?? ""), url)}`,
  );
  return joinMarkdown([headline, formatBulletList(results)]);
}

// Follow-up issues

export const NO_REACHABLE_DEPENDENTS = markdown`Claw cannot open an issue in any dependent repository.`;
export const NO_FOLLOW_UP_NEEDED = markdown`No dependent repository has anything to do.`;

export const formatSkippedDependents = (reasons: SafeMarkdown[]) =>
  markdown`Some dependent repositories get no follow-up:\n\n${formatBulletList(reasons)}`;

export const formatFollowUpBody = (body: SafeMarkdown, pullRequestRef: string) =>
  markdown`${body}\n\nThis follows from ${escapeText(pullRequestRef)}.`;

export const formatFollowUpEvidence = (issues: { repoName: string; body: string }[]) =>
  joinMarkdown(issues.map(({ repoName, body }) => markdown`**${formatCode(repoName)}**\n\n${formatQuote(body)}`));
