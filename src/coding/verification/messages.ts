import { formatCount } from "../../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { escapeText, formatCode, formatCodeBlock } from "../../markdown/sanitize.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";
import type { Inspection } from "./inspect.ts";
import { type CommandReport, isFailing } from "./report.ts";
import { formatStageCommand } from "./split-stages.ts";
import {
  compareWithBase,
  computeVerdict,
  countLostPasses,
  isProofOfFix,
  isRegression,
  listFixedTests,
  listTestResults,
  type StageResult,
  type Verification,
} from "./verdict.ts";

export const MAX_POSTED_OUTPUT_LENGTH = 3_000;
const MAX_LISTED_NAMES = 10;
const MAX_NAME_LENGTH = 200;
const STAGE_NAMES = { format: "Format", build: "Build", lint: "Lint", test: "Tests" } as const;
const OUTCOME_NAMES = {
  passed: "passed",
  failed: "failed",
  "timed-out": "timed out",
  empty: "no tests found",
} as const;

export function formatVerdictHeadline(verification: Verification): SafeMarkdown {
  const statuses = verification.stages.map((result) => compareWithBase(result).type);
  const hasFailedTests = listTestResults(verification).some(({ report }) => report && isFailing(report));
  const exception = hasFailedTests ? markdown`, apart from those that fail on the base too` : markdown``;
  const uncheckedCount = statuses.filter((type) => type === "not-checked").length;
  const caveat =
    uncheckedCount > 0 ? markdown` Claw could not check ${formatCount(uncheckedCount, "stage")}.` : markdown``;
  switch (computeVerdict(verification)) {
    case "fails-before-passes-after":
      return markdown`**Fails before and passes after.** The tests fail without the fix and pass with it${exception}.${caveat}`;
    case "passes-only":
      return markdown`**Passes only.** The tests pass${exception}, but none is shown to need this change.${caveat}`;
    case "not-checked":
      return markdown`⚠️ **Not checked.** No test that covers this change has run and passed here, so nothing shows that it works.`;
    case "no-tests":
      return markdown`**No tests to run.** Nothing shows that this change works.`;
    case "failing":
      return markdown`**Not verified.** The change does not pass its checks.`;
  }
}

/** Returns `summary` and the verification, with the verification first if no test shows that the change works. */
export function orderByRelevance(
  verification: Verification,
  summary: SafeMarkdown,
  description: SafeMarkdown,
): SafeMarkdown[] {
  const verdict = computeVerdict(verification);
  return verdict === "not-checked" || verdict === "no-tests" ? [description, summary] : [summary, description];
}

/** Describes the verdict, the result of each stage and the warnings, for a proposal and its pull request. */
export function describeVerification(verification: Verification): SafeMarkdown {
  const testResults = listTestResults(verification);
  const fixedTests = testResults.filter(isProofOfFix).flatMap(listFixedTests);
  const baseFailures = testResults.flatMap(({ baseReport }) => baseReport?.failures ?? []);
  const lostPassCount = testResults.reduce((sum, result) => sum + countLostPasses(result), 0);
  return joinMarkdown([
    formatVerdictHeadline(verification),
    joinMarkdown(verification.stages.flatMap(describeStage), "\n"),
    fixedTests.length > 0 && markdown`Failing without the fix: ${formatNameList(fixedTests)}.`,
    baseFailures.length > 0 && markdown`Already failing on the base: ${formatNameList(baseFailures)}.`,
    lostPassCount > 0 &&
      markdown`⚠️ The runner counts ${formatCount(lostPassCount, "passing test")} more without this change than with it.`,
    ...listWarnings(verification.inspection).map((warning) => markdown`⚠️ ${warning}`),
  ]);
}

function describeStage(result: StageResult): SafeMarkdown[] {
  const { withoutFix } = result;
  const formatRow = (name: SafeMarkdown, command: string, outcome: SafeMarkdown) =>
    markdown`- ${name} (${formatShortCode(command)}): ${outcome}`;
  return [
    formatRow(formatStageName(result), formatStageCommand(result), describeStatus(result)),
    ...(withoutFix ? [formatRow(WITHOUT_FIX, withoutFix.command, describeOutcome(withoutFix))] : []),
  ];
}

const WITHOUT_FIX = markdown`Tests without the fix`;

const formatStageName = ({ kind }: StageResult): SafeMarkdown =>
  kind === "test" ? markdown`Tests with the change` : markdown`${STAGE_NAMES[kind]}`;

function describeStatus(result: StageResult): SafeMarkdown {
  const status = compareWithBase(result);
  if (status.type === "not-checked" && status.unmetRequirement) {
    return markdown`**not checked**, because it needs ${escapeText(status.unmetRequirement)}`;
  }
  const outcome = result.report ? describeOutcome(result.report) : markdown`skipped`;
  if (status.type === "not-checked") return markdown`**not checked**, because it ${outcome} on the base too`;
  return status.type === "inherited" ? markdown`${outcome} as on the base, with no new failure` : outcome;
}

/** Returns every command that ran, with a display name. */
export function listChecks({ setup, stages }: Verification): [name: SafeMarkdown, report: CommandReport][] {
  const checks = stages.flatMap((result) => [
    [markdown`${STAGE_NAMES[result.kind]} on the base`, result.baseReport] as const,
    [WITHOUT_FIX, result.withoutFix] as const,
    [formatStageName(result), result.report] as const,
  ]);
  return [[markdown`Set-up`, setup] as const, ...checks].flatMap(([name, report]) => (report ? [[name, report]] : []));
}

function describeOutcome({ outcome, complete, failures }: CommandReport): SafeMarkdown {
  if (outcome === "failed" && complete) return markdown`${formatCount(failures.length, "test")} failed`;
  return markdown`${OUTCOME_NAMES[outcome]}`;
}

export function listWarnings(inspection: Inspection): SafeMarkdown[] {
  const warnings = [
    ["removes tests", inspection.removesTests],
    ["skips tests", inspection.skipsTests],
    ["changes the test command or its configuration", inspection.changesTestCommand],
    ["changes dependencies", inspection.changesDependencies],
    ["changes workflows", inspection.changesWorkflows],
  ] as const;
  return warnings.flatMap(([description, paths]) =>
    paths.length > 0 ? [markdown`The patch ${description}: ${formatNameList(paths)}.`] : [],
  );
}

/** Describes why `verification` failed, with command output, for both the implementer and the maintainer. */
export function describeProblems({ inspection, setup, stages }: Verification, maxOutputLength: number): SafeMarkdown {
  const regressions = stages.filter(isRegression);
  const formatOutput = ({ output }: CommandReport) =>
    formatCodeBlock(
      truncateMiddle(output.trim() || "(no output)", Math.floor(maxOutputLength / Math.max(1, regressions.length / 3))),
      "text",
    );
  return joinMarkdown([
    ...inspection.secrets.map(
      ({ path, kind }) => markdown`The patch is rejected: ${formatCode(path)} contains a secret (${escapeText(kind)}).`,
    ),
    !!inspection.rawLfsFiles?.length &&
      markdown`The patch is rejected: \`.gitattributes\` puts ${formatNameList(inspection.rawLfsFiles)} in Git LFS, and Claw cannot upload LFS objects.`,
    ...(setup
      ? [markdown`Set-up (${formatShortCode(setup.command)}) ${OUTCOME_NAMES[setup.outcome]}.`, formatOutput(setup)]
      : []),
    ...regressions.flatMap((result) => [summarizeRegression(result), result.report && formatOutput(result.report)]),
  ]);
}

function summarizeRegression(result: StageResult): SafeMarkdown {
  const status = compareWithBase(result);
  const name = markdown`${STAGE_NAMES[result.kind]} (${formatShortCode(formatStageCommand(result))})`;
  if (status.type !== "regressed") return markdown`${name} ran no test, though some ran without the change.`;
  const outcome = result.report?.outcome === "timed-out" ? "timed out" : "failed";
  const newFailures = status.newFailures.length > 0 ? markdown`: ${formatNameList(status.newFailures)}` : markdown``;
  const failsOnBase = result.baseReport && isFailing(result.baseReport);
  return markdown`${name} ${outcome}${newFailures}.${failsOnBase ? markdown` Failures that the base has too do not count.` : markdown``}`;
}

const formatShortCode = (text: string): SafeMarkdown => formatCode(truncateMiddle(text, MAX_NAME_LENGTH));

/** Formats test names, paths or commands as an inline list of at most `MAX_LISTED_NAMES`. */
export function formatNameList(names: readonly string[]): SafeMarkdown {
  const list = joinMarkdown(names.slice(0, MAX_LISTED_NAMES).map(formatShortCode), ", ");
  return names.length > MAX_LISTED_NAMES ? markdown`${list} and ${names.length - MAX_LISTED_NAMES} more` : list;
}
