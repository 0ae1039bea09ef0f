import type { BugReproduction, ReproductionResult } from "../../coding/reproduction.ts";
import { formatCount } from "../../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { redactSecrets } from "../../lib/secrets.ts";
import { escapeText, formatCode, formatCodeBlock, sanitizeModelMarkdown } from "../../markdown/sanitize.ts";
import { truncateMarkdown, truncateMiddle } from "../../markdown/truncate.ts";
import type { Boundary } from "./bisect.ts";
import type { CommitFacts } from "./commit-facts.ts";
import type { MeasuredReport } from "./report.ts";

const MAX_SUMMARY_LENGTH = 1_000;
const MAX_SUBJECT_LENGTH = 120;
const MAX_OUTPUT_LENGTH = 3_000;
const MAX_REPRODUCTION_LENGTH = 20_000;

export const WRITING_REPRODUCTION = markdown`Writing a reproduction.`;
export const RUNNING_REPRODUCTION = markdown`Running the reproduction on the reported version and on the default branch.`;
export const COULD_NOT_RUN = markdown`Could not run a reproduction.`;
/** Gives no reason, because it would draw attention to a vulnerability. */
export const NOT_VERIFIED = markdown`Claw leaves this issue to the maintainers.`;
export const ISSUE_REQUIRED = markdown`\`/claw verify\` works on issues. To check a pull request, use \`/claw review\`.`;

const FIX_HINT = markdown`\`/claw fix\` starts from this reproduction, and proposes only a change that makes it pass.`;
const REGRESSION_TEST_OFFER = joinMarkdown([
  markdown`To keep the reproduction as a regression test, in a pull request that you approve separately, comment:`,
  formatCodeBlock("/claw fix Add the reproduction as a regression test"),
]);

const STATUS_TEXTS = { failing: "fails", passing: "passes", inconclusive: "cannot tell" } as const;
const CAUSE_TEXTS = {
  setup: "its setup failed",
  timeout: "the command timed out",
  "other-failure": "the command failed for another reason than the reported one",
  "masked-failure": "the command printed the reported failure but exited with 0",
} as const;

/** GitHub shortens and links a full hash. */
const formatCommit = (sha: string) => escapeText(sha);

export const formatVerifyInProgress = (runId: string) =>
  markdown`Run ${formatCode(runId)} is already verifying this issue.`;

export const formatBisectingStatus = (commitCount: number) =>
  markdown`Bisecting ${formatCount(commitCount, "commit")}.`;

const formatStatus = ({ status, cause }: ReproductionResult) =>
  cause ? markdown`skipped: ${CAUSE_TEXTS[cause]}` : markdown`${STATUS_TEXTS[status]}`;

export const formatProbeActivity = (sha: string, result: ReproductionResult): string =>
  `Reproduction at ${sha}: ${formatStatus(result)}`;

export const formatModelText = (text: string) => sanitizeModelMarkdown(text, MAX_SUMMARY_LENGTH);

export const formatNoReproduction = (summary: string) =>
  joinMarkdown([markdown`**${COULD_NOT_RUN}**`, formatModelText(summary)]);

export const formatRelease = ({ release }: CommitFacts) =>
  release ? markdown`first released in ${formatCode(release)}` : markdown`unreleased`;

/** "SHA (“Subject”, pull request #12), first released in `v1.2.0`". */
export function formatCommitFacts(facts: CommitFacts): SafeMarkdown {
  const subject = markdown`“${escapeText(redactSecrets(facts.subject), MAX_SUBJECT_LENGTH)}”`;
  const details = joinMarkdown([subject, !!facts.pullNumber && markdown`pull request #${facts.pullNumber}`], ", ");
  return markdown`${formatCommit(facts.sha)} (${details}), ${formatRelease(facts)}`;
}

function formatBoundary({ oldCommit, newCommit, candidateCount }: Boundary, facts: CommitFacts): SafeMarkdown {
  if (candidateCount === 1) return formatCommitFacts(facts);
  const range = markdown`after ${formatCommit(oldCommit)} and up to ${formatCommit(newCommit)}`;
  return markdown`one of the ${formatCount(candidateCount, "commit")} ${range}. The reproduction does not run between them. The last one is ${formatRelease(facts)}`;
}

export function formatProvedRationale({ candidateCount }: Boundary, facts: CommitFacts): SafeMarkdown {
  const pullRequest = candidateCount === 1 && !!facts.pullNumber && markdown`pull request #${facts.pullNumber}`;
  return markdown`**Proved** by a reproduction (${joinMarkdown([pullRequest, formatRelease(facts)], ", ")}).`;
}

export const REOPEN_HINT = markdown`If you still see the problem with that change, please say so here.`;

export const formatProvedComment = (boundary: Boundary, facts: CommitFacts) =>
  joinMarkdown([
    markdown`This was fixed by ${formatBoundary(boundary, facts)}.`,
    markdown`A reproduction of this report fails before that change and passes after it. ${REOPEN_HINT}`,
  ]);

export function formatHeadline({ verdict, tip, probes }: MeasuredReport): SafeMarkdown {
  switch (verdict.type) {
    case "fixed":
      return markdown`Already fixed.`;
    case "reproduced":
      return markdown`Still reproduces at ${formatCommit(tip)}.`;
    case "not-reproduced":
      return markdown`Could not reproduce.`;
    case "other-branch":
      return markdown`Reproduces only on the reported version. It is not an ancestor of the default branch, where no fixing commit was found.`;
    case "flaky":
      return markdown`The reproduction is flaky: its result changed between runs at ${formatCommit(verdict.commit)}, so it proves nothing.`;
    case "inconclusive": {
      const cause = probes.find(({ commit }) => commit === verdict.commit)?.cause ?? "other-failure";
      return markdown`Could not run the reproduction at ${formatCommit(verdict.commit)}: ${CAUSE_TEXTS[cause]}.`;
    }
  }
}

export function formatOrigin({ verdict, commitFacts }: MeasuredReport): SafeMarkdown | undefined {
  const boundary = "boundary" in verdict ? verdict.boundary : undefined;
  if (!boundary || !commitFacts) return undefined;
  const subject = verdict.type === "fixed" ? "The fix is" : "It was introduced by";
  return markdown`${subject} ${formatBoundary(boundary, commitFacts)}.`;
}

/** Shows the reported versions, both ends of the bisection and the tip, with the result of each run. */
function formatResultTable({ verdict, versions, tip, probes }: MeasuredReport): SafeMarkdown {
  const boundary = "boundary" in verdict ? verdict.boundary : undefined;
  const labeledCommits: [string | undefined, SafeMarkdown][] = [
    ...versions.map(({ commit, tag }): [string, SafeMarkdown] => [
      commit,
      tag ? markdown`Reported version, ${escapeText(tag)}` : markdown`Day of the report`,
    ]),
    [boundary?.oldCommit, markdown`Before the change`],
    [boundary?.newCommit, markdown`After the change`],
    [verdict.type === "flaky" ? verdict.commit : undefined, markdown`Flaky commit`],
    [tip, markdown`Default branch`],
  ];
  const rows = [...Map.groupBy(labeledCommits, ([sha]) => sha)].flatMap(([sha = "", entries]) => {
    const labels = joinMarkdown(
      entries.map(([, label]) => label),
      "; ",
    );
    const results = joinMarkdown(probes.filter(({ commit }) => commit === sha).map(formatStatus), ", ");
    return results ? [markdown`| ${labels} | ${formatCommit(sha)} | ${results} |`] : [];
  });
  return joinMarkdown([markdown`| Version | Commit | Result of each run |`, markdown`|---|---|---|`, ...rows], "\n");
}

const formatDetails = (summary: SafeMarkdown, body: SafeMarkdown) =>
  markdown`<details><summary>${summary}</summary>\n\n${body}\n\n</details>`;

export function formatReproduction(
  { files, command, failureOutput }: BugReproduction,
  maxLength: number,
): SafeMarkdown {
  const parts = [
    formatCodeBlock(command, "bash"),
    markdown`While the bug is present, this fails and prints:`,
    formatCodeBlock(failureOutput, "text"),
    ...files.flatMap(({ path, content }) => [markdown`${formatCode(path)}:`, formatCodeBlock(content.trimEnd())]),
  ];
  return truncateMarkdown(joinMarkdown(parts), maxLength);
}

/** Shows the output that best explains the verdict. */
function formatOutput({ verdict, probes, tip }: MeasuredReport): SafeMarkdown | undefined {
  const probe =
    verdict.type === "inconclusive"
      ? probes.find(({ commit }) => commit === verdict.commit)
      : (probes.find(
          ({ commit, status }) => status === "failing" && (commit === tip || verdict.type !== "reproduced"),
        ) ?? probes[0]);
  const output = probe?.output.trim();
  if (!probe || !output) return undefined;
  const summary = markdown`Output at ${formatCommit(probe.commit)}`;
  return formatDetails(summary, formatCodeBlock(truncateMiddle(output, MAX_OUTPUT_LENGTH), "text"));
}

function formatNextStep({ verdict, question }: MeasuredReport): SafeMarkdown | undefined {
  if (verdict.type === "fixed") return REGRESSION_TEST_OFFER;
  if (verdict.type === "reproduced") return FIX_HINT;
  if (verdict.type !== "not-reproduced") return undefined;
  const text = question.trim() || "Which exact version and input show the problem?";
  return markdown`**Question for the reporter:** ${formatModelText(text)}`;
}

function formatRunCounts({ probes }: MeasuredReport): SafeMarkdown {
  const skipCount = probes.filter(({ status }) => status === "inconclusive").length;
  const summary = markdown`The reproduction, which ran ${formatCount(probes.length, "time")}`;
  return skipCount > 0 ? markdown`${summary} (${skipCount} skipped)` : summary;
}

export const formatReport = (report: MeasuredReport) =>
  joinMarkdown([
    joinMarkdown([markdown`**${formatHeadline(report)}**`, formatOrigin(report)], " "),
    formatModelText(report.summary),
    formatResultTable(report),
    formatDetails(formatRunCounts(report), formatReproduction(report.reproduction, MAX_REPRODUCTION_LENGTH)),
    formatOutput(report),
    formatNextStep(report),
  ]);
