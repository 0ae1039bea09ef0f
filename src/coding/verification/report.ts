import { z } from "zod";
import { stripAnsi } from "../../lib/ansi.ts";
import { runWithCpuLimit } from "../../lib/cpu-limit.ts";
import { redactSecrets } from "../../lib/secrets.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";
import { extractFindings } from "./findings.ts";
import { TEST_OUTPUT_PARSERS, type TestSummary } from "./test-output-parsers.ts";
import type { TestResults } from "./test-report-parsers.ts";

const MAX_OUTPUT_LENGTH = 12_000;
/** Longer lines are truncated: no runner's summary is this long, and the parsers' patterns are slow on long lines. */
const MAX_LINE_LENGTH = 1_000;
/** Output that takes longer to parse is treated as that of an unknown runner. */
const PARSE_CPU_LIMIT_MS = 500;

const BAIL_OPTION = /\s(?:--bail|-x|--exitfirst|--maxfail|--?failfast|--fail-fast)\b/;
/** A command after the tests either did not run or may have failed. The list of failed tests shows neither. */
const COMMAND_AFTER_TESTS = /\b(?:tests?|spec|tape?|jest|vitest|mocha|pytest|unittest)\b.{0,1000}(?:&&|;|\n)\s*\S/;
/** Failures that a runner omits from its machine-readable report. */
const UNREPORTED_FAILURE =
  /⎯ Unhandled Errors?|^ERROR: Coverage|^Jest: .*threshold|^FAIL Required test coverage|^INTERNALERROR|^!+ .+ !+$|^\[INFO\] BUILD FAILURE|^> Task \S+(?<![tT]est) FAILED/m;
const NO_TESTS_FOUND = /No test(?:s| files) found|no tests ran/;
/** npm, pnpm and yarn print each script before they run it. */
const ECHOED_SCRIPT = /^[>$] .+$/gm;

export const commandReportSchema = z.object({
  command: z.string(),
  outcome: z.enum(["passed", "failed", "timed-out", "empty"]),
  /** The names of the failed tests. */
  failures: z.array(z.string()),
  /** Whether `failures` accounts for everything that failed. */
  complete: z.boolean(),
  /** The count of passed tests, as reported by the runner. */
  passed: z.number().default(0),
  output: z.string(),
  /** The result of `extractFindings`, if the command failed without naming all of its failures. */
  findings: z.array(z.string()).optional(),
});

/** The result of one project command. */
export type CommandReport = z.infer<typeof commandReportSchema>;

interface CommandResult {
  exitCode: number;
  timedOut: boolean;
  truncated: boolean;
  /** stdout and stderr, interleaved. */
  stdout: string;
}

/** Builds a report from the exit code alone, for a command whose output names no tests. */
export function buildCommandReport(command: string, result: CommandResult): CommandReport {
  const failure = result.timedOut ? "timed-out" : "failed";
  const output = redactSecrets(normalizeOutput(result.stdout));
  return {
    command,
    outcome: result.exitCode === 0 ? "passed" : failure,
    failures: [],
    passed: 0,
    complete: result.exitCode === 0,
    output: truncateMiddle(output, MAX_OUTPUT_LENGTH),
    findings: result.exitCode === 0 || result.truncated ? undefined : extractFindings(output),
  };
}

/** Builds a report from the runner's machine-readable `results`, or without them from its text output. */
export function buildTestReport(command: string, rawResult: CommandResult, results?: TestResults): CommandReport {
  const result = { ...rawResult, stdout: rawResult.stdout + (results?.output ?? "") };
  const output = normalizeOutput(result.stdout)
    .split("\n")
    .map((line) => line.slice(0, MAX_LINE_LENGTH))
    .join("\n");
  const summaries = results
    ? [summarizeResults(results, output, result.exitCode)]
    : (runWithCpuLimit(PARSE_CPU_LIMIT_MS, () => TEST_OUTPUT_PARSERS.flatMap((parse) => parse(output) ?? [])) ?? []);
  const passedCount = summaries.reduce((sum, summary) => sum + summary.passedCount, 0);
  const report = { ...buildCommandReport(command, result), passed: passedCount };
  const failures = summaries.flatMap((summary) => summary.failures).map((name) => redactSecrets(name));
  const scripts = [command, ...(output.match(ECHOED_SCRIPT) ?? [])];
  const mayHideFailures =
    result.truncated || scripts.some((script) => BAIL_OPTION.test(script) || COMMAND_AFTER_TESTS.test(script));
  const endedEarly = result.timedOut || (!results && mayHideFailures);

  const hasNoTests = summaries.length > 0 && summaries.every(({ isEmpty, isIncomplete }) => isEmpty && !isIncomplete);
  if (hasNoTests && (result.exitCode === 0 || !endedEarly)) return { ...report, outcome: "empty", complete: true };
  // `| tee` and `|| true` mask the exit code, but not the runner's failure count.
  if (report.outcome === "passed" && !summaries.some(({ failedCount }) => failedCount)) return report;
  const areFailuresNamed = summaries.every(
    (summary) => !summary.isIncomplete && summary.failedCount === summary.failures.length,
  );
  const complete = failures.length > 0 && areFailuresNamed && !endedEarly;
  const outcome = result.timedOut ? "timed-out" : "failed";
  return { ...report, outcome, failures, complete, findings: complete ? undefined : report.findings };
}

function summarizeResults(
  { failures, passedCount, hasCrashed }: TestResults,
  output: string,
  exitCode: number,
): TestSummary {
  const isEmpty = failures.length === 0 && passedCount === 0;
  const hasFailedToStart = isEmpty && exitCode !== 0 && !NO_TESTS_FOUND.test(output);
  const isIncomplete = hasCrashed || hasFailedToStart || UNREPORTED_FAILURE.test(output);
  return { failures, failedCount: failures.length, passedCount, isIncomplete, isEmpty };
}

export const isFailing = ({ outcome }: CommandReport): boolean => outcome === "failed" || outcome === "timed-out";

function normalizeOutput(output: string): string {
  return stripAnsi(output).replace(/\r\n?/g, "\n");
}
