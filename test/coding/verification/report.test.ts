import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { buildTestReport } from "../../../src/coding/verification/report.ts";
import { findTestRunner } from "../../../src/coding/verification/test-runners.ts";

/** Reads output captured from a real test runner, with stack frames removed. */
const readFixture = (name: string) => readFileSync(new URL(`test-output/${name}.txt`, import.meta.url), "utf8");
const parseOutput = (stdout: string, overrides = {}, command = "./check") =>
  buildTestReport(command, { stdout, exitCode: 1, timedOut: false, truncated: false, ...overrides });

const EXPECTED_FAILURES = {
  tape: ["group one › should be strictly equal (2)", "group one › should be strictly equal (3)", "two › named"],
  "node-tap": ["math › subs", "top"],
  "node-spec": ["t/n.test.js › subs", "t/n.test.js › top"],
  jest: ["j/a.spec.js › math › subs"],
  vitest: ["a.test.mjs > math > subs"],
  mocha: ["math › b", "math › in › subs"],
  pytest: ["test_a.py::T::test_err", "test_a.py::T::test_no"],
  unittest: ["test_err (test_a.T.test_err)", "test_no (test_a.T.test_no)"],
  go: ["example.com/m/calc › TestSub", "example.com/m/calc › TestSub/negative"],
  cargo: ["tests::no"],
};

describe("buildTestReport", () => {
  it.each(Object.entries(EXPECTED_FAILURES))(
    "parses the failures of %s, including with ANSI colors and CRLF",
    (runner, failures) => {
      const coloredOutput = readFixture(runner).replace(/^.+$/gm, "\u001b[31m$&\u001b[0m\r");
      for (const output of [readFixture(runner), coloredOutput]) {
        expect(parseOutput(output)).toMatchObject({ outcome: "failed", failures, passed: 1, complete: true });
      }
    },
  );

  it.each(Object.keys(EXPECTED_FAILURES).filter((runner) => runner !== "tape"))(
    "marks the failure list incomplete when part of a %s suite did not run",
    (runner) =>
      expect(parseOutput(readFixture(`${runner}-broken`))).toMatchObject({ outcome: "failed", complete: false }),
  );

  it.each([
    ["the runner crashed midway", parseOutput(readFixture("tape").replace(/^1\.\.4[\s\S]*/m, "TypeError: boom"))],
    ["the output was truncated", parseOutput(readFixture("tape"), { truncated: true })],
    ["the command timed out", parseOutput(readFixture("tape"), { timedOut: true, exitCode: 124 })],
    ["the runner stops at the first failure", parseOutput(readFixture("pytest"), {}, "pytest -x")],
    ["another command follows", parseOutput(`> mocha && tsc\n${readFixture("mocha")}`)],
    ["no test is named", parseOutput("make: *** [check] Error 2")],
    ["the tests passed and something else failed", parseOutput("TAP version 13\nok 1 a\n1..1\ncoverage is too low")],
  ])("marks the failure list incomplete when %s", (_, report) => expect(report.complete).toBe(false));

  it.each([
    ["jest", "jest", ["a.test.js › math › subs", "b.test.js"]],
    ["pytest", "pytest", ["tests/test_b.py", "tests/test_a.py::TestA::test_no[a<b & c]"]],
    ["go", "go test", ["example.com/m/b", "example.com/m/a › TestNo/sub", "example.com/m/a › TestNo"]],
  ])("names the suites that fail to load from the report of %s", (runner, command, failures) => {
    const results = findTestRunner(command).parseReport(readFixture(`${runner}-report`), "/repo");
    const report = buildTestReport(command, { stdout: "", exitCode: 1, timedOut: false, truncated: false }, results);
    expect(report).toMatchObject({ failures, passed: 1, complete: true });
  });

  it("prefers the runner's failure count to a masked exit code", () => {
    expect(parseOutput(readFixture("pytest"), { exitCode: 0 }).outcome).toBe("failed");
  });

  it.each([
    ["===== no tests ran in 0.01s =====", 5],
    ["TAP version 13\n1..0\n# tests 0", 0],
    ["?   \texample.com/m\t[no test files]", 0],
    ["Ran 0 tests in 0.000s\n\nOK", 0],
  ])("reports %j as empty", (output, exitCode) => expect(parseOutput(output, { exitCode }).outcome).toBe("empty"));
});
