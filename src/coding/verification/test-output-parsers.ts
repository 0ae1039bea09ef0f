/** The results parsed from one test runner's output. */
export interface TestSummary {
  failures: string[];
  /** The reported count of failed tests, or undefined if the runner printed no summary. */
  failedCount: number | undefined;
  /** The reported count of passed tests, or of packages if the runner counts only those. */
  passedCount: number;
  /** Something other than a test failed, or the run ended early, so `failures` may be incomplete. */
  isIncomplete: boolean;
  /** The runner found no test to run. */
  isEmpty: boolean;
}

type TestOutputParser = (output: string) => TestSummary | undefined;

const captureAll = (text: string, pattern: RegExp): string[] =>
  [...text.matchAll(pattern)].map((match) => match[1] ?? "");
const sumNumbers = (numbers: string[]): number => numbers.reduce((total, number) => total + Number(number), 0);

/** Sums the numbers that `pattern` captures in `summaries`. Returns undefined if `summaries` is empty. */
const sumCaptures = (summaries: string[], pattern: RegExp): number | undefined =>
  summaries.length > 0 ? sumNumbers(captureAll(summaries.join("\n"), pattern)) : undefined;

const countPassed = (summaries: string[]): number => sumCaptures(summaries, /\b(\d+) passed/g) ?? 0;

/** Node reports a file as a test if the file crashes or exits before it declares any test. */
const SCRIPT_FILE = /^\S+\.[cm]?[jt]sx?$/;
const TAP_POINT = /^( *)(not )?ok\b(?: \d+)?(?: -)? ?(.*)$/;
const TAP_HEADING = /^( *)# (?:Subtest: )?(.*)$/;

const parseTapOutput: TestOutputParser = (output) => {
  if (!/^(?:TAP version \d+|1\.\.\d+)/m.test(output)) return undefined;
  const headings: string[] = [];
  const occurrenceCounts = new Map<string, number>();
  const failures: string[] = [];
  let passedCount = 0;
  for (const line of output.split("\n")) {
    const heading = TAP_HEADING.exec(line);
    if (heading) headings.splice((heading[1] ?? "").length / 4, Number.POSITIVE_INFINITY, heading[2] ?? "");
    const [, indent, negation, description = ""] = TAP_POINT.exec(line) ?? [];
    if (indent === undefined) continue;
    const title = description.replace(/ # time=.*/, "");
    const name = [...headings.slice(0, indent.length / 4 + 1).filter((outer) => outer !== title), title].join(" › ");
    // Assertions often share a default title, so duplicates are numbered in order.
    const occurrence = (occurrenceCounts.get(name) ?? 0) + 1;
    occurrenceCounts.set(name, occurrence);
    if (/ # (?:todo|skip)\b/i.test(title)) continue;
    if (negation) failures.push(occurrence > 1 ? `${name} (${occurrence})` : name);
    else if (!SCRIPT_FILE.test(name)) passedCount++;
  }
  const plannedCounts = captureAll(output, /^1\.\.(\d+)/gm);
  const matchesPlan =
    plannedCounts.length > 0 && sumNumbers(plannedCounts) === captureAll(output, /^((?:not )?ok)\b/gm).length;
  const leafFailures = failures.filter((name) => !failures.some((other) => other.startsWith(`${name} › `)));
  return {
    failures: leafFailures,
    failedCount: matchesPlan ? leafFailures.length : undefined,
    passedCount,
    isIncomplete:
      /^ *Bail out!|^# cancelled [1-9]|failureType: 'hookFailed'|^not ok .*test exited without ending/m.test(output) ||
      leafFailures.some((name) => SCRIPT_FILE.test(name)),
    isEmpty: matchesPlan && occurrenceCounts.size === 0,
  };
};

const parseNodeSpecOutput: TestOutputParser = (output) => {
  const summaries = captureAll(output, /^ℹ (fail \d+)$/gm);
  if (summaries.length === 0) return undefined;
  const failures = [...output.matchAll(/^test at (.+):\d+:\d+\n✖ (.+) \([\d.]+ms\)$/gm)].map(
    ([, file, title]) => `${file} › ${title}`,
  );
  return {
    failures,
    failedCount: sumCaptures(summaries, /(\d+)/g),
    passedCount: captureAll(output, /^ *✔ (.+) \([\d.]+ms\)$/gm).filter((title) => !SCRIPT_FILE.test(title)).length,
    isIncomplete: /^ℹ cancelled [1-9]|^ {2}'test failed'$/m.test(output),
    isEmpty: sumNumbers(captureAll(output, /^ℹ tests (\d+)$/gm)) === 0,
  };
};

const parseJestOutput: TestOutputParser = (output) => {
  const summaries = captureAll(output, /^Tests: (.*\d total)$/gm);
  if (summaries.length === 0 && !/^No tests found, exiting/m.test(output)) return undefined;
  const [mainReport = ""] = output.split(/^Summary of all failing tests$/m);
  let file = "";
  const failures = mainReport.split("\n").flatMap((line) => {
    file = /^ ?FAIL +(\S.*?)(?: \([\d.]+ m?s\))?$/.exec(line)?.[1] ?? file;
    const title = /^ {2}● (?!Console$)(.+)$/.exec(line)?.[1];
    return title ? [`${file} › ${title}`] : [];
  });
  return {
    failures,
    failedCount: sumCaptures(summaries, /\b(\d+) failed/g),
    passedCount: countPassed(summaries),
    isIncomplete: /● Test suite failed to run|^Test Suites: .* \d+ of \d+ total|^Jest: .*threshold/m.test(output),
    isEmpty: summaries.length === 0,
  };
};

const parseVitestOutput: TestOutputParser = (output) => {
  const summaries = captureAll(output, /^ +Tests {2}(.+)$/gm);
  if (summaries.length === 0 && !/^No test files found, exiting/m.test(output)) return undefined;
  return {
    failures: captureAll(output, /^ FAIL {2}(.+ > .+)$/gm),
    failedCount: sumCaptures(summaries, /\b(\d+) failed/g),
    passedCount: countPassed(summaries),
    isIncomplete: /⎯ (?:Failed Suites|Unhandled Errors?)|^ERROR: Coverage/m.test(output),
    isEmpty: summaries.length === 0,
  };
};

const parseMochaOutput: TestOutputParser = (output) => {
  const [, ...epilogues] = output.split(/^ {2}\d+ passing \(\w+\)$/m);
  if (epilogues.length === 0) return undefined;
  const failures = captureAll(epilogues.join("\n"), /^ {2}\d+\) ((?:.*[^:\n]\n {7,})*.*):$/gm).map((title) =>
    title.replace(/\n +/g, " › "),
  );
  const passedCount = sumNumbers(captureAll(output, /^ {2}(\d+) passing/gm));
  return {
    failures,
    failedCount: sumNumbers(captureAll(output, /^ {2}(\d+) failing$/gm)),
    passedCount,
    isIncomplete: failures.some((name) => /"(?:before|after) (?:all|each)" hook|Uncaught error outside/.test(name)),
    isEmpty: failures.length === 0 && passedCount === 0,
  };
};

const parsePytestOutput: TestOutputParser = (output) => {
  const summaries = captureAll(output, /^(?:=+ )?((?:\d+ [a-z ]+(?:, )?)+|no tests ran) in [\d.]+s\b/gm);
  if (summaries.length === 0) return undefined;
  return {
    failures: captureAll(output, /^(?:FAILED|ERROR) ([^\s:]+::[^\s[]+(?:\[.*?\](?= - |$))?)/gm),
    failedCount: sumCaptures(summaries, /\b(\d+) (?:failed|error)/g),
    passedCount: countPassed(summaries),
    isIncomplete: /^!+ .+ !+$|^INTERNALERROR|^ERROR: (?:file|not found|usage)|^FAIL Required test coverage/m.test(
      output,
    ),
    isEmpty: summaries.every((summary) => summary === "no tests ran"),
  };
};

const parseUnittestOutput: TestOutputParser = (output) => {
  const testCounts = captureAll(output, /^Ran (\d+) tests? in [\d.]+s$/gm);
  if (testCounts.length === 0) return undefined;
  const failures = captureAll(output, /^={70}\n(?:FAIL|ERROR): (.+)$/gm);
  const summaries = captureAll(output, /^(OK\b.*|FAILED \(.*\))$/gm);
  return {
    failures,
    failedCount: sumCaptures(summaries, /(?<!expected )(?:failures|errors|unexpected successes)=(\d+)/g),
    passedCount: Math.max(0, sumNumbers(testCounts) - (sumCaptures(summaries, /=(\d+)/g) ?? 0)),
    isIncomplete: failures.some((name) => /_FailedTest|^(?:setUp|tearDown)(?:Class|Module)/.test(name)),
    isEmpty: sumNumbers(testCounts) === 0,
  };
};

const parseGoOutput: TestOutputParser = (output) => {
  const packages = [...output.matchAll(/([\s\S]*?)^(ok {2}|FAIL|\? {3})\t(\S+).*$/gmy)].map(
    ([, log = "", status, name]) => ({
      status,
      failures: captureAll(log, /^ *--- FAIL: (\S+)/gm).map((test) => `${name} › ${test}`),
    }),
  );
  if (packages.length === 0) return undefined;
  const failures = packages.flatMap((result) => result.failures);
  return {
    failures,
    failedCount: failures.length,
    passedCount: packages.filter(({ status }) => status?.startsWith("ok")).length,
    isIncomplete:
      /^(?:panic|fatal error): /m.test(output) ||
      packages.some((result) => result.status === "FAIL" && result.failures.length === 0),
    isEmpty: packages.every(({ status }) => status?.startsWith("?")),
  };
};

const parseCargoOutput: TestOutputParser = (output) => {
  const summaries = captureAll(output, /^test result: (.+)$/gm);
  if (summaries.length === 0) return undefined;
  // Without `--no-fail-fast`, which ends on a count of targets, Cargo skips all after the first that fails.
  const stoppedEarly = /^error: (?:doc)?test failed/m.test(output) && !/^error: \d+ targets? failed/m.test(output);
  return {
    failures: captureAll(output, /^test (.+?)(?: \(line \d+\))? \.\.\. FAILED$/gm),
    failedCount: sumCaptures(summaries, /\b(\d+) failed/g),
    passedCount: countPassed(summaries),
    isIncomplete: stoppedEarly || captureAll(output, /^running (\d+) tests?$/gm).length !== summaries.length,
    isEmpty: sumCaptures(summaries, /\b(\d+) (?:passed|failed)/g) === 0,
  };
};

export const TEST_OUTPUT_PARSERS: readonly TestOutputParser[] = [
  parseTapOutput,
  parseNodeSpecOutput,
  parseJestOutput,
  parseVitestOutput,
  parseMochaOutput,
  parsePytestOutput,
  parseUnittestOutput,
  parseGoOutput,
  parseCargoOutput,
];
