import { posix } from "node:path";
import { z } from "zod";
import { stageSchema } from "../project/environment.ts";
import { findUnmetRequirement, isErrorLine, listNewFindings, subtractMultiset } from "./findings.ts";
import { type Inspection, inspectionSchema, isRejected } from "./inspect.ts";
import { type CommandReport, commandReportSchema, isFailing } from "./report.ts";

const stageResultSchema = stageSchema.omit({ env: true }).extend({
  kind: z.enum(["format", ...stageSchema.shape.kind.options]),
  /** On the proposed tree. Undefined if the stage has an `unmetRequirement`. */
  report: commandReportSchema.optional(),
  /** On the unmodified base. The stage runs there only if its result depends on the base. */
  baseReport: commandReportSchema.optional(),
  /** On the proposed tree, with only the change's test files selected. */
  ownTests: commandReportSchema.optional(),
  /** On the base plus the change's test files. Its command is that of `ownTests` or of `report`. */
  withoutFix: commandReportSchema.optional(),
});

export type StageResult = z.infer<typeof stageResultSchema>;

export const verificationSchema = z.object({
  inspection: inspectionSchema,
  /** Defined only if setup failed on the proposed tree. */
  setup: commandReportSchema.optional(),
  /** A failed build, or a failure of the change's own tests, skips the remaining stages. */
  stages: z.array(stageResultSchema),
});

/** The raw results of verifying a change. `computeVerdict` interprets them. */
export type Verification = z.infer<typeof verificationSchema>;

export type Verdict = "fails-before-passes-after" | "passes-only" | "not-checked" | "no-tests" | "failing";

/** How a stage's result on the change compares with its result on the base. */
export type StageStatus =
  | { type: "passed" | "empty" | "stopped-running-tests" }
  /** It fails, and all of its failures occur on the base too. */
  | { type: "inherited" }
  /** `newFailures` is empty if the command names none. */
  | { type: "regressed"; newFailures: string[] }
  /** It did not run, or fails on the base too in a way that could hide a new failure. */
  | { type: "not-checked"; unmetRequirement: string | undefined };

export function compareWithBase(result: StageResult): StageStatus {
  const { kind, report, baseReport, unmetRequirement } = result;
  if (!report) return { type: "not-checked", unmetRequirement };
  if (!isFailing(report)) {
    if (hasStoppedRunningTests(report, result)) return { type: "stopped-running-tests" };
    return { type: report.outcome === "empty" ? "empty" : "passed" };
  }
  // If the suite cannot run on either tree, a test that the change adds to it fails for the same reason.
  const requirement = kind === "test" && baseReport ? findSharedRequirement([report, baseReport]) : undefined;
  if (requirement) return { type: "not-checked", unmetRequirement: requirement };
  const newFailures = subtractMultiset(report.failures, baseReport?.failures ?? []);
  if (!baseReport || !isFailing(baseReport) || newFailures.length > 0) return { type: "regressed", newFailures };
  if (report.complete) return { type: "inherited" };
  return compareOutputs(kind, report, baseReport);
}

/** Returns the requirement whose absence made all of `reports` fail without passing a test. */
function findSharedRequirement(reports: CommandReport[]): string | undefined {
  const [first, ...others] = reports.map((report) =>
    isFailing(report) && report.passed === 0 ? findUnmetRequirement(report.output) : undefined,
  );
  return others.every((requirement) => requirement === first) ? first : undefined;
}

/** Compares two failed runs that do not name all of their failures. */
function compareOutputs(kind: StageResult["kind"], report: CommandReport, baseReport: CommandReport): StageStatus {
  const notChecked = { type: "not-checked", unmetRequirement: findUnmetRequirement(report.output) } as const;
  if (report.outcome === "timed-out" && baseReport.outcome === "timed-out") return notChecked;
  if (report.outcome === "timed-out" || report.passed < baseReport.passed)
    return { type: "regressed", newFailures: [] };
  if (!report.findings || !baseReport.findings) return notChecked;

  // The output of a linter is its findings. Other commands print much more, so only their errors are compared.
  const newFindings = listNewFindings(report.findings, baseReport.findings);
  const newFailures = kind === "lint" ? newFindings : newFindings.filter(isErrorLine);
  if (newFailures.length > 0) return { type: "regressed", newFailures };
  const hasLinted = kind === "lint" && report.findings.length > 0 && !notChecked.unmetRequirement;
  return hasLinted ? { type: "inherited" } : notChecked;
}

/** Detects code that exits the process on import, which yields exit code 0 without running any test. */
function hasStoppedRunningTests(report: CommandReport, { baseReport, withoutFix }: StageResult): boolean {
  if (report.outcome === "empty") return baseReport?.outcome === "passed" || (baseReport?.passed ?? 0) > 0;
  return report.passed === 0 && ((withoutFix ?? baseReport)?.passed ?? 0) > 0;
}

export function isRegression(result: StageResult): boolean {
  const { type } = compareWithBase(result);
  return type === "regressed" || type === "stopped-running-tests";
}

export function computeVerdict(verification: Verification): Verdict {
  const { inspection, setup, stages } = verification;
  if (isRejected(inspection) || setup || stages.some(isRegression)) return "failing";
  const testResults = listTestResults(verification).filter(({ report }) => report?.outcome !== "empty");
  if (testResults.length === 0) return "no-tests";
  if (testResults.some(isProofOfFix)) return "fails-before-passes-after";
  if (testResults.some((result) => hasRelatedFailure(result, inspection))) return "not-checked";
  const haveAllRun = testResults.every((result) => compareWithBase(result).type !== "not-checked");
  // A type checker proves a fix only if the tests that could contradict it have run.
  if (haveAllRun && stages.some(isProofOfFix)) return "fails-before-passes-after";
  return testResults.some((result) => hasCoveredChange(result, inspection, haveAllRun)) ? "passes-only" : "not-checked";
}

export const listTestResults = ({ stages }: Verification): StageResult[] =>
  stages.filter(({ kind }) => kind === "test");

/** Returns the report on the proposed tree that has the same command as `withoutFix`. */
const getReportWithFix = ({ report, ownTests, withoutFix }: StageResult) =>
  ownTests?.command === withoutFix?.command ? ownTests : report;

/** Whether the stage has a test that fails without the fix and passes with it. */
export function isProofOfFix(result: StageResult): boolean {
  const { withoutFix } = result;
  const withFix = getReportWithFix(result);
  if (!withFix || !withoutFix || !isFailing(withoutFix) || withFix.outcome === "empty") return false;
  // A test that no longer fails may have stopped running, so the runner must count more passed tests.
  if (withFix.passed > withoutFix.passed) return !withoutFix.complete || listFixedTests(result).length > 0;
  return !isFailing(withFix) && !withoutFix.complete && withFix.passed === withoutFix.passed;
}

/** Whether a test that is in a changed file, or named after one, fails with and without the change. */
function hasRelatedFailure({ report, ownTests }: StageResult, { changedPaths = [] }: Inspection): boolean {
  if (!report || !isFailing(report)) return false;
  if (ownTests && ownTests.failures.length > 0) return true;
  // Go names its tests by package, which is a directory.
  const stems = new Set(
    changedPaths.map((path) =>
      posix
        .basename(path.endsWith(".go") ? posix.dirname(path) : path)
        .split(".", 1)
        .join(""),
    ),
  );
  return report.failures.some((name) => {
    const [source = ""] = name.split(/::| [›>] /, 1);
    return stems.has(posix.basename(source).replace(/^test_|(?:_test)?\..*$/g, "")) || changedPaths.includes(source);
  });
}

/** Whether the stage has run, and passed, tests that may exercise the change. `haveAllRun` is about all test stages. */
function hasCoveredChange(result: StageResult, { changedPaths, testFiles }: Inspection, haveAllRun: boolean): boolean {
  const { report, baseReport, ownTests, directory = "." } = result;
  if (!report) return false;
  if (directory !== "." && changedPaths?.every((path) => !path.startsWith(`${directory}/`))) return false;
  const hasPassed = !isFailing(report);
  if (testFiles.length === 0) return report.complete && (report.passed > 0 || (hasPassed && haveAllRun));

  if (ownTests && hasCleanPasses(ownTests)) return true;
  if (ownTests?.outcome === "empty") return false;
  // Without a selection, the change's tests may belong to any stage.
  return hasPassed ? haveAllRun : report.passed > (baseReport?.passed ?? 0);
}

/** Whether tests passed and none failed. The exit code is ignored, because a selection misses coverage thresholds. */
export const hasCleanPasses = ({ passed, failures, outcome }: CommandReport): boolean =>
  passed > 0 && failures.length === 0 && outcome !== "timed-out";

/** Returns how many fewer tests pass with the fix than without it, for the same test files. */
export function countLostPasses(result: StageResult): number {
  return Math.max(0, (result.withoutFix?.passed ?? 0) - (getReportWithFix(result)?.passed ?? 0));
}

/** Returns the names of the tests that fail without the fix but not with it. */
export const listFixedTests = (result: StageResult): string[] =>
  subtractMultiset(result.withoutFix?.failures ?? [], getReportWithFix(result)?.failures ?? []);
