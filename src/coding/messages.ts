import type { FileDiff } from "../git/diff.ts";
import { formatCount } from "../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { redactSecrets } from "../lib/secrets.ts";
import { formatCode, formatCodeBlock, formatQuote } from "../markdown/sanitize.ts";
import { truncateMiddle } from "../markdown/truncate.ts";
import { describeFiles, formatPatch } from "./diffs.ts";
import { describeProblems, formatNameList, MAX_POSTED_OUTPUT_LENGTH } from "./verification/messages.ts";
import type { CommandReport } from "./verification/report.ts";
import type { Verification } from "./verification/verdict.ts";

const MAX_FAILING_DIFF_LENGTH = 20_000;
const WORK_RETAINED = markdown`The work is kept.`;

export const INSTALLING_DEPENDENCIES = markdown`Installing dependencies.`;
export const VERIFICATION_HEADING = markdown`### Verification`;
export const SUPERSEDED_BY_STEER = markdown`A maintainer sent new instructions.`;
export const ENDED_WITHOUT_CHANGE = markdown`Ended with no change to propose.`;
export const OPERATOR_ATTACHED = markdown`Paused: an operator has opened a shell in the sandbox.`;

export const MISSING_SIGN_OFF = markdown`⚠️ The repository requires a sign-off. These commits are created before approval, so Claw adds none.`;

export const formatSubmoduleUnavailable = (path: string): SafeMarkdown =>
  markdown`The submodule ${formatCode(path)} stays empty, because Claw may not read it.`;

export const formatItemUnavailable = (number: number): SafeMarkdown => markdown`#${number} has been deleted or moved.`;

export const formatItemEdited = (number: number): SafeMarkdown =>
  markdown`#${number} was edited after this command. Read it, then repeat the command.`;

export const formatSetupFailure = ({ command, outcome, output }: CommandReport): SafeMarkdown =>
  joinMarkdown([
    markdown`Set-up (${formatCode(command)}) ${outcome === "timed-out" ? "timed out" : "failed"} on the default branch.`,
    formatCodeBlock(truncateMiddle(output, MAX_POSTED_OUTPUT_LENGTH), "text"),
    markdown`Set another command as \`setup:\` in \`.github/claw.yml\`, or list the hosts that it needs under \`network:\`.`,
  ]);

export const formatImplementingStatus = (turn: number): SafeMarkdown =>
  turn === 1 ? markdown`Working on the change.` : markdown`Working on the change, turn ${turn}.`;

export const formatVerifyingStatus = (turn: number): SafeMarkdown =>
  turn === 1
    ? markdown`Checking the change on a clean checkout.`
    : markdown`Checking turn ${turn} on a clean checkout.`;

export const formatQuestion = (question: string): SafeMarkdown =>
  markdown`**Claw has a question.**\n\n${formatQuote(redactSecrets(question))}`;

/** Omits the diff if it contains a secret. */
export function describeFailingWork(
  verification: Verification,
  files: readonly FileDiff[],
  roundCount: number,
): SafeMarkdown {
  const patch = formatCodeBlock(truncateMiddle(formatPatch(files), MAX_FAILING_DIFF_LENGTH), "diff");
  return joinMarkdown([
    markdown`The change still fails its checks after ${formatCount(roundCount, "round")}, so it is not offered for approval.`,
    describeProblems(verification, MAX_POSTED_OUTPUT_LENGTH),
    describeFiles(files),
    verification.inspection.secrets.length === 0 &&
      markdown`<details><summary>Diff</summary>\n\n${patch}\n\n</details>`,
    WORK_RETAINED,
  ]);
}

/** The leading blank line separates `summary` from the engine's "Claw could not finish." */
export const formatChangeNotApplied = (summary: SafeMarkdown): SafeMarkdown =>
  markdown`\n\n${summary}\n\n${WORK_RETAINED}`;

export const formatNoChange = (summary: SafeMarkdown): SafeMarkdown =>
  markdown`**Claw changed nothing.**\n\n${summary}`;

export const formatWorkflowPermissionWarning = (paths: readonly string[]): SafeMarkdown =>
  markdown`⚠️ **GitHub will refuse this push.** It changes ${formatNameList(paths)}, and the App lacks the \`workflows\` permission. Grant it before you approve, or comment \`/claw steer\` to exclude those files.`;

export const formatSignature = (actor: string, runId: string, tree: string): SafeMarkdown =>
  markdown`<sub>Written by Claw for ${formatCode(actor)} in run ${formatCode(runId)}, and checked on a clean checkout of tree ${formatCode(tree)}.</sub>`;

export const formatOperatorDetached = (fileCount: number): SafeMarkdown =>
  markdown`The operator closed the shell after changing ${formatCount(fileCount, "file")}.`;

/** States the size of `command`, because a long line scrolls out of view on GitHub. */
export function formatCommandAction(command: string): SafeMarkdown {
  const lineCount = formatCount(command.trimEnd().split("\n").length, "line");
  const characterCount = formatCount([...command].length, "character");
  return markdown`Run the agent's command (${lineCount}, ${characterCount}) in the sandbox, once`;
}

export function formatCommandEvidence(command: string, hosts: readonly string[]): SafeMarkdown {
  const networkAccess =
    hosts.length > 0
      ? markdown`It can reach ${joinMarkdown(hosts.map(formatCode), ", ")}.`
      : markdown`It has no network.`;
  return markdown`${formatCodeBlock(command, "bash")}\n\n${networkAccess} If you reject it, the agent reads your reason and continues.`;
}
