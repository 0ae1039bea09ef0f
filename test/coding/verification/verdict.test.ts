import { describe, expect, it } from "vitest";
import { inspectPatch } from "../../../src/coding/verification/inspect.ts";
import { buildCommandReport } from "../../../src/coding/verification/report.ts";
import { compareWithBase, computeVerdict } from "../../../src/coding/verification/verdict.ts";

const createReport = (passed: number, ...failures: string[]) => ({
  command: "check",
  outcome: failures.length > 0 ? "failed" : "passed",
  failures,
  complete: true,
  passed,
  output: "",
});
const createUnnamedFailure = (stdout: string, passed = 0) => ({
  ...buildCommandReport("check", { stdout, exitCode: 1, timedOut: false, truncated: false }),
  passed,
});
const EMPTY = { ...createReport(0), outcome: "empty" };
const CRASH = createUnnamedFailure("Error: boom");
const BROWSER_STAGE = { unmetRequirement: "a browser" };

describe("computeVerdict", () => {
  const PROVEN = "fails-before-passes-after";
  it.each<[string, string, ...object[]]>([
    [PROVEN, "the new tests need the fix", { withoutFix: createReport(1, "a"), report: createReport(2) }],
    [PROVEN, "the new tests fail to load without the fix", { withoutFix: CRASH, report: createReport(2) }],
    [PROVEN, "the runner counts no tests", { withoutFix: CRASH, report: createReport(0) }],
    [
      PROVEN,
      "another test fails throughout",
      { baseReport: createReport(1, "old"), withoutFix: createReport(1, "old", "new"), report: createReport(2, "old") },
    ],
    [PROVEN, "another stage cannot run", { withoutFix: createReport(1, "a"), report: createReport(2) }, BROWSER_STAGE],
    ["passes-only", "the tests pass either way", { withoutFix: createReport(2), report: createReport(2) }],
    [
      "passes-only",
      "the failing test has stopped running",
      { withoutFix: createReport(2, "a"), report: createReport(2) },
    ],
    [
      "passes-only",
      "a new test passes beside an old failure",
      { baseReport: createReport(1, "a"), report: createReport(2, "a") },
    ],
    ["not-checked", "the only stage cannot run", BROWSER_STAGE],
    ["not-checked", "the change's tests may be in a stage that cannot run", { report: createReport(2) }, BROWSER_STAGE],
    ["not-checked", "the runner does not select the change's tests", { ownTests: EMPTY, report: createReport(2) }],
    [
      "not-checked",
      "the change's test file fails on the base too",
      { baseReport: createReport(1, "new.test.js"), report: createReport(2, "new.test.js") },
    ],
    ["not-checked", "the suite crashes on the base too", { baseReport: CRASH, report: CRASH }],
    ["not-checked", "only another package's tests pass", { directory: "other", report: createReport(2) }],
    [
      "not-checked",
      "the suite of a changed module fails to load on the base too",
      { baseReport: createReport(1, "tests/test_calc.py"), report: createReport(2, "tests/test_calc.py") },
    ],
    [
      PROVEN,
      "only the type checker needs the fix",
      { report: createReport(2) },
      { kind: "lint", withoutFix: CRASH, report: createReport(0) },
    ],
    [
      "not-checked",
      "a new test is in a suite that lacks its database",
      {
        baseReport: { ...createReport(0, "a"), output: "ECONNREFUSED" },
        report: { ...createReport(0, "a", "b"), output: "ECONNREFUSED" },
      },
    ],
    ["no-tests", "there is no stage"],
    ["no-tests", "the runner finds none", { baseReport: EMPTY, report: EMPTY }],
    ["failing", "only the base has tests", { baseReport: createReport(2), report: EMPTY }],
    ["failing", "the process ends before any test", { withoutFix: createReport(2, "a"), report: createReport(0) }],
    [
      "failing",
      "a new test fails beside an old one",
      { baseReport: createReport(1, "a"), report: createReport(1, "a", "b") },
    ],
    [
      "failing",
      "a second test of the same name fails",
      { baseReport: createReport(1, "a"), report: createReport(1, "a", "a") },
    ],
    ["failing", "the suite crashes earlier than on the base", { baseReport: { ...CRASH, passed: 5 }, report: CRASH }],
    [
      "failing",
      "the suite crashes with another error",
      { baseReport: CRASH, report: createUnnamedFailure("Error: other") },
    ],
  ])("is %s when %s", (expected, _, ...results) => {
    const inspection = {
      ...inspectPatch([], undefined),
      changedPaths: ["new.test.js", "calc.py"],
      testFiles: ["new.test.js"],
    };
    const stages: any = results.map((result) => ({ kind: "test", command: "check", ...result }));
    expect(computeVerdict({ inspection, stages })).toBe(expected);
  });
});

describe("compareWithBase", () => {
  const FINDING = "a.js\n  3:1  error  Unexpected var  no-var\n  3 | var a\n";
  it.each([
    [
      "inherited",
      "a finding moves",
      `${FINDING}1 problem in 20ms`,
      `${FINDING.replaceAll("3", "14")}1 problem in 1.2s`,
    ],
    ["inherited", "a finding is fixed", `${FINDING}${FINDING}2 problems`, `${FINDING}1 problem`],
    ["regressed", "a finding occurs once more", FINDING, `${FINDING}  9:1  error  Unexpected var  no-var`],
    ["regressed", "a finding is in another file", FINDING, FINDING.replace("a.js", "b.js")],
    ["regressed", "only the total grows", `${FINDING}Found 21 errors.`, `${FINDING}Found 22 errors.`],
    ["not-checked", "there is no output", "", ""],
    ["not-checked", "the linter is missing", "sh: 1: xo: not found", "sh: 1: xo: not found"],
  ])("finds a lint failure %s when %s", (expected, _, baseOutput, output) => {
    const reports = { baseReport: createUnnamedFailure(baseOutput), report: createUnnamedFailure(output) };
    expect(compareWithBase({ kind: "lint", command: "lint", ...reports }).type).toBe(expected);
  });
});
