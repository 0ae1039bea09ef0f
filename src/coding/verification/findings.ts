// A command that names no failed tests is compared with its run on the base by the lines that it prints.

/** Output with more findings than this is not compared. */
const MAX_FINDING_COUNT = 5_000;
const MAX_FINDING_LENGTH = 300;

/** Source excerpts, stack frames, progress and passed tests, which change with any edit. */
const IRRELEVANT_LINE =
  /^(?:>? ?\d* ?[|│]|at |File "|[✓✔√]|ok\b|PASS\b|test .* \.\.\. ok$|(?:Compiling|Checking|Checked|Finished|Running|Downloading)\b|\[INFO\]|npm (?:warn|notice))|^[^\p{L}]*$/u;
const ERROR_LINE = /error|fail|exception|cannot|not ok|not found|panic|undefined|[✗✖✘×]/i;
const PROBLEM_COUNT =
  /\b(\d{1,9}) (?:previous |more )?(?:problem|error|issue|violation|offense)s?\b|\bnot shown: (\d{1,9})/gi;
const TEMPORARY_PATH = /\/tmp\/\S+|\b0x[\da-f]+|\b\d[\d.]* ?(?:ms|µs|s)\b/g;

const UNMET_REQUIREMENTS: readonly [pattern: RegExp, requirement: string][] = [
  [
    /Executable doesn't exist|Could not find Chrom|No binary for \w+ browser|Failed to launch (?:the )?browser|Cannot start (?:Chrom|Firefox)|Cypress binary is missing|Missing X server/i,
    "a browser",
  ],
  [/ENOTFOUND|EAI_AGAIN|failure in name resolution|Could not resolve host|Network is unreachable/i, "the network"],
  [/ECONNREFUSED|Connection refused|connect to the Docker daemon/i, "a service"],
  [/: (?:command )?not found$|No module named \w+$|no such command: /m, "a program that is not installed"],
];

/** Returns the lines of `output` that may describe a problem, or undefined if there are too many. */
export function extractFindings(output: string): string[] | undefined {
  const findings = output
    .split("\n")
    .map((line) => line.slice(0, MAX_FINDING_LENGTH).trim().replace(/\s+/g, " "))
    .filter((line) => !IRRELEVANT_LINE.test(line));
  return findings.length <= MAX_FINDING_COUNT ? findings : undefined;
}

export const isErrorLine = (finding: string): boolean => ERROR_LINE.test(finding);

/** Returns the findings that `baseFindings` lacks. Line numbers, counts, plurals and durations are ignored. */
export function listNewFindings(findings: readonly string[], baseFindings: readonly string[]): string[] {
  const newFindings = subtractMultiset(findings, baseFindings, (line) =>
    line
      .replace(TEMPORARY_PATH, "")
      .replace(/(\d \w+?)s\b/g, "$1")
      .replace(/\d+/g, "0"),
  );
  if (newFindings.length > 0 || countProblems(findings) <= countProblems(baseFindings)) return newFindings;
  // A linter that limits its output shows a new finding only in its total.
  return findings.filter((line) => countProblems([line]) > 0);
}

const countProblems = (findings: readonly string[]): number =>
  [...findings.join("\n").matchAll(PROBLEM_COUNT)].reduce((sum, [, total, hidden]) => sum + Number(total ?? hidden), 0);

/** Returns what a command lacked in the sandbox, according to its `output`. */
export const findUnmetRequirement = (output: string): string | undefined =>
  UNMET_REQUIREMENTS.find(([pattern]) => pattern.test(output))?.[1];

/** Returns `list` with one element removed for each element of `subtrahend` that has the same key. */
export function subtractMultiset(
  list: readonly string[],
  subtrahend: readonly string[],
  getKey = (entry: string) => entry,
): string[] {
  const counts = new Map<string, number>();
  for (const key of subtrahend.map(getKey)) counts.set(key, (counts.get(key) ?? 0) + 1);
  return list.filter((entry) => {
    const key = getKey(entry);
    const remainingCount = counts.get(key) ?? 0;
    counts.set(key, remainingCount - 1);
    return remainingCount <= 0;
  });
}
