import { formatNameList } from "../../../coding/verification/messages.ts";
import { formatCount } from "../../../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../../../lib/safe-markdown.ts";
import { escapeText, formatCode } from "../../../markdown/sanitize.ts";
import type { FailureCause } from "./classification.ts";
import type { Reproduction } from "./reproduction.ts";
import type { CiStatus } from "./status.ts";

export const READING_CHECKS = markdown`Reading the checks and their logs.`;
export const REPRODUCING_FAILURE = markdown`Reproducing the failure on a clean checkout.`;
export const ENDED_WITHOUT_PATCH = markdown`Ended with no patch.`;

const CAUSE_DESCRIPTIONS: Record<FailureCause, SafeMarkdown> = {
  real: markdown`a real failure`,
  runner: markdown`it lost its runner, was cancelled or never started. Run it again`,
  flaky: markdown`flaky, since the same commit both passes and fails. Run it again`,
  inherited: markdown`it fails on the base too. Fix it there, then comment \`/claw rebase\``,
};

export const formatStaleFailure = (commit: string) =>
  markdown`The failure was on ${escapeText(commit)}, which is no longer the head.`;

export const formatNoPatchNeeded = (reason: SafeMarkdown) =>
  markdown`**No patch to this pull request would fix its checks.**\n\n${reason}`;

export const formatStillFailing = (tests: string[]) =>
  markdown`The fix still leaves ${formatNameList(tests)} failing. The work is kept.`;

export function formatDiagnoses({ failures, unread: skippedChecks }: CiStatus): SafeMarkdown {
  const lines = failures.map(({ name, cause, tests }) => {
    const testList = tests.length > 0 ? markdown` (${formatNameList(tests)})` : "";
    return markdown`- ${formatCode(name)}${testList}: ${CAUSE_DESCRIPTIONS[cause]}.`;
  });
  const overflow = skippedChecks.length > 0 && markdown`- Failed too, but not read: ${formatNameList(skippedChecks)}.`;
  return joinMarkdown([...lines, overflow], "\n");
}

export const formatFailedChecks = (status: CiStatus) => markdown`**Failed checks**\n\n${formatDiagnoses(status)}`;

export function formatNoFailure(head: string, { passed: passedCount, pending: pendingCount }: CiStatus): SafeMarkdown {
  const status =
    passedCount + pendingCount === 0
      ? markdown`none has run there`
      : markdown`${formatCount(passedCount, "check")} passed, and ${pendingCount} still running`;
  return markdown`No check has failed on the head, ${escapeText(head)}: ${status}. A failure on an older commit needs no patch.`;
}

export const formatReproduction = ({ reports }: Reproduction) =>
  reports.length > 0
    ? markdown`Before the change, a clean checkout of the head fails ${formatNameList(reports.map(({ command }) => command))}.`
    : markdown`⚠️ **The failure did not reproduce** with the repository's commands, so only CI can confirm this fix.`;
