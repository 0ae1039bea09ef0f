// Parsers of machine-readable reports. Tests get the same names as in the runner's text output, and so in CI logs.

import { posix } from "node:path";
import { XMLParser } from "fast-xml-parser";
import { z } from "zod";

export interface TestResults {
  /** Failed tests, and files or packages that failed to load. */
  failures: string[];
  passedCount: number;
  /** Whether a crash left tests without a result. */
  hasCrashed?: boolean;
  /** The text output, for a runner that prints none when it writes a report. */
  output?: string;
}

/** Throws if `text` is malformed. `directory` is the runner's working directory. */
export type ReportParser = (text: string, directory: string) => TestResults;

const jestReportSchema = z.object({
  testResults: z.array(
    z.object({
      name: z.string(),
      status: z.string(),
      assertionResults: z.array(
        z.object({ ancestorTitles: z.array(z.string()), title: z.string(), status: z.string() }),
      ),
    }),
  ),
});

/** Vitest writes the same format. `separator` joins the parts of a test's name. */
export function parseJestReport(text: string, directory: string, separator: string): TestResults {
  const files = jestReportSchema.parse(JSON.parse(text)).testResults;
  const failures = files.flatMap(({ name, status, assertionResults }) => {
    const path = posix.relative(directory, name);
    const failedTests = assertionResults
      .filter((test) => test.status === "failed")
      .map(({ ancestorTitles, title }) => [path, ...ancestorTitles.filter(Boolean), title].join(separator));
    return status === "failed" && failedTests.length === 0 ? [path] : failedTests;
  });
  const passedCount = files.flatMap((file) => file.assertionResults).filter(({ status }) => status === "passed").length;
  return { failures, passedCount };
}

const testCaseSchema = z.looseObject({
  name: z.string(),
  classname: z.string().default(""),
  file: z.string().optional(),
});
type TestCase = z.infer<typeof testCaseSchema>;

const xmlParser = new XMLParser({
  ignoreAttributes: false,
  attributeNamePrefix: "",
  parseTagValue: false,
  processEntities: { maxTotalExpansions: Number.POSITIVE_INFINITY, maxEntityCount: 1 },
  stopNodes: ["*.system-out", "*.system-err", "*.failure", "*.error", "*.properties"],
});

/** `text` may be several concatenated documents. */
export function parseJUnitReport(text: string): TestResults {
  const testCases = collectTestCases(xmlParser.parse(text));
  const hasFailed = (testCase: TestCase) => "failure" in testCase || "error" in testCase;
  return {
    failures: testCases.filter(hasFailed).map(formatTestCaseName),
    passedCount: testCases.filter((testCase) => !hasFailed(testCase) && !("skipped" in testCase)).length,
  };
}

function collectTestCases(node: unknown): TestCase[] {
  if (typeof node !== "object" || node === null) return [];
  return Object.entries(node).flatMap(([tag, child]) =>
    tag === "testcase" ? z.array(testCaseSchema).parse([child].flat()) : collectTestCases(child),
  );
}

function formatTestCaseName({ name, classname, file }: TestCase): string {
  if (!file?.endsWith(".py")) return [file, classname !== name && classname, name].filter(Boolean).join(" › ");
  // pytest's `classname` is the dotted module path followed by the classes. It is empty for a collection error.
  if (!classname) return file;
  const moduleName = file.slice(0, -".py".length).replaceAll("/", ".");
  const classNames = classname.startsWith(moduleName) ? classname.slice(moduleName.length).split(".") : [classname];
  return [file, ...classNames.filter(Boolean), name].join("::");
}

const goEventSchema = z.object({
  Action: z.string(),
  Package: z.string().default(""),
  Test: z.string().optional(),
  Output: z.string().default(""),
});

/** Parses the events of `go test -json`. */
export function parseGoReport(text: string): TestResults {
  const events = text
    .split("\n")
    .filter((line) => line.startsWith("{"))
    .map((line) => goEventSchema.parse(JSON.parse(line)))
    .map((event) => ({ ...event, name: event.Test ? `${event.Package} › ${event.Test}` : event.Package }));
  const failedEvents = events.filter(({ Action }) => Action === "fail");
  const packagesWithFailedTests = new Set(failedEvents.filter(({ Test }) => Test).map(({ Package }) => Package));
  const omittedNames = new Set(
    events.filter(({ Action, Test }) => Test && /^(?:pass|skip)$/.test(Action)).map(({ name }) => name),
  );
  const output = events.map(({ name, Output }) => (omittedNames.has(name) ? "" : Output)).join("");
  return {
    failures: failedEvents
      .filter(({ Test, Package }) => Test || !packagesWithFailedTests.has(Package))
      .map(({ name }) => name),
    passedCount: events.filter(({ Action, Test }) => Test && Action === "pass").length,
    hasCrashed: /^(?:panic|fatal error): /m.test(output),
    output,
  };
}
