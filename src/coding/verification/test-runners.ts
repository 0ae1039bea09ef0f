import { posix } from "node:path";
import { parse } from "unbash";
import { quoteShellWord } from "../../lib/shell.ts";
import { parseGoReport, parseJestReport, parseJUnitReport, type ReportParser } from "./test-report-parsers.ts";

/** The variable that holds the path to which a runner writes its report. */
export const REPORT_VARIABLE = "CLAW_TEST_REPORT";
const REPORT = `"$${REPORT_VARIABLE}"`;

/** Programs that run the rest of their arguments as a command. */
const WRAPPER =
  /^(?:npx|bunx|pnpm|yarn|env|cross-env|nyc|c8|istanbul|node|tsx|python[\d.]*|uv|poetry|pdm|hatch|pipenv|coverage|xvfb-run|time)$/;
const INSTALL_SUBCOMMAND = /^(?:install|add)$/;
const BAIL_OPTION = /^(?:--bail(?:=\w+)?|--exitfirst|--?fail-?fast)$/;
const SCRIPT_FILE = /\.[cm]?[jt]sx?$/;
const JS_TEST_FILE = /(?:[./_-]|^)(?:test|spec)s?\.[cm]?[jt]sx?$|(?:^|\/)__tests__\/.*\.[cm]?[jt]sx?$/;
const PYTHON_TEST_FILE = /(?:^|\/)(?:test_?[^/]*|[^/]*_test)\.py$/;
/** Options whose value is a path or a name, which must not be mistaken for the tests to run. */
const OPTION_WITH_VALUE =
  /^(?:-[rcpkmoRu]|--(?:require|import|loader|file|config|opts|ignore(?:-glob)?|exclude|deselect|cov|rootdir|reporter|ui))$/;

interface TestRunner {
  /** Matches the program's name and the arguments after it. */
  pattern: RegExp;
  /** Appended to the command. They request a report, and disable stopping at the first failure. */
  options?: string;
  /** Wraps a command whose runner chooses the paths of its reports. */
  collectReports?(command: string): string;
  parseReport?: ReportParser;
  /** Test files run in one process, so one may depend on the globals that another defines. */
  sharesProcess?: boolean;
  /** Returns `args` restricted to those of `paths` that they select, or undefined if they select none. */
  selectTests?(args: string[], paths: string[]): string[] | undefined;
}

const appendIfAny = (args: string[], values: string[]) =>
  values.length > 0 ? [...args, ...new Set(values.map(quoteShellWord))] : undefined;

const unquoteWord = (word: string): string => word.replace(/^(["'])(.*)\1$/, "$2");

/** For a runner whose positional arguments are files, directories or globs. Without any, it runs `defaultPattern`. */
const replacePaths = (filePattern: RegExp, defaultPattern: RegExp) => (args: string[], paths: string[]) => {
  const isPositional = (arg: string, index: number) =>
    !arg.startsWith("-") && !OPTION_WITH_VALUE.test(args[index - 1] ?? "");
  const isSelectedBy = (arg: string, path: string) => {
    const selector = posix.normalize(unquoteWord(arg));
    // JavaScript runners load every script in a directory that they are given.
    if (SCRIPT_FILE.test(path) && posix.relative(selector, posix.dirname(path)) === "") return true;
    return (
      posix.matchesGlob(path, selector) ||
      (defaultPattern.test(path) && !posix.relative(selector, path).startsWith(".."))
    );
  };
  const selectors = args.filter(
    (arg, index) => isPositional(arg, index) && /[/*]|\.[a-z]+\W?$|^\.$|test|spec/.test(arg),
  );
  const selectedPaths = paths.filter(
    (path) =>
      filePattern.test(path) &&
      (selectors.length > 0 ? selectors.some((arg) => isSelectedBy(arg, path)) : defaultPattern.test(path)),
  );
  return appendIfAny(
    args.filter((arg, index) => !(isPositional(arg, index) && selectors.includes(arg))),
    selectedPaths,
  );
};

/** For a runner that applies positional arguments as filters to the files that its configuration selects. */
const appendFilters = (option: string) => (args: string[], paths: string[]) =>
  appendIfAny(
    [...args, option],
    paths.filter((path) => SCRIPT_FILE.test(path)),
  );

const TEST_DIRECTORY_OR_NAME = new RegExp(`^(?:tests?|spec)/[^/]+$|${JS_TEST_FILE.source}`);

/** Reports that are older than the command belong to another tree. */
const collectJUnitReports = (command: string) =>
  `touch ${REPORT}.start; ${command}; status=$?; find . -name 'TEST-*.xml' -newer ${REPORT}.start -exec cat {} + >${REPORT}; exit $status`;

const TEST_RUNNERS: readonly TestRunner[] = [
  {
    pattern: /^jest(?:\.js)? /,
    options: `--json --outputFile=${REPORT}`,
    parseReport: (text, directory) => parseJestReport(text, directory, " › "),
    selectTests: appendFilters("--coverage=false"),
  },
  {
    pattern: /^vitest (?!bench|typecheck)/,
    options: `--reporter=default --reporter=json --outputFile.json=${REPORT}`,
    parseReport: (text, directory) => parseJestReport(text, directory, " > "),
    selectTests: appendFilters("--passWithNoTests"),
  },
  {
    pattern: /^(?:_?mocha(?:\.js)?|tape) /,
    sharesProcess: true,
    selectTests: replacePaths(SCRIPT_FILE, TEST_DIRECTORY_OR_NAME),
  },
  { pattern: /^(?:tap|borp) /, selectTests: replacePaths(SCRIPT_FILE, TEST_DIRECTORY_OR_NAME) },
  { pattern: /^ava /, options: "--tap", selectTests: replacePaths(SCRIPT_FILE, TEST_DIRECTORY_OR_NAME) },
  { pattern: /^(?:node|tsx) (?:\S+ )*--test /, selectTests: replacePaths(SCRIPT_FILE, TEST_DIRECTORY_OR_NAME) },
  {
    pattern: /^bun test /,
    options: `--reporter=junit --reporter-outfile=${REPORT}`,
    parseReport: parseJUnitReport,
  },
  {
    pattern: /^py\.?test(?:-3)? /,
    options: `--maxfail=0 --continue-on-collection-errors -o junit_family=xunit1 --junitxml=${REPORT}`,
    parseReport: parseJUnitReport,
    selectTests: replacePaths(/\.py$/, PYTHON_TEST_FILE),
  },
  { pattern: /^unittest / },
  {
    pattern: /^go test (?!.*-args )/,
    options: `-json >${REPORT}`,
    parseReport: parseGoReport,
    selectTests: (args, paths) =>
      args.includes("./...")
        ? appendIfAny(
            args.filter((arg) => arg !== "./..."),
            paths.filter((path) => path.endsWith("_test.go")).map((path) => `./${posix.dirname(path)}`),
          )
        : undefined,
  },
  {
    pattern: /^cargo (?:\+\S+ )?test (?!(?:.* )?-- )/,
    options: "--no-fail-fast",
    selectTests: (args, paths) =>
      args.some((arg) => /^--(?:doc|lib|tests?|bins?|all-targets)$/.test(arg))
        ? undefined
        : appendIfAny(
            args,
            paths
              .flatMap((path) => /(?:^|\/)tests\/([\w-]+)\.rs$/.exec(path)?.slice(1) ?? [])
              .map((name) => `--test=${name}`),
          ),
  },
  {
    pattern: /^mvnw? (?!.*-DskipTests)(?:\S+ )*(?:test|verify|package|install) /,
    options: "-Dmaven.test.failure.ignore=true",
    collectReports: collectJUnitReports,
    parseReport: parseJUnitReport,
    selectTests: (args, paths) => {
      const classNames = paths.flatMap(
        (path) => /src\/test\/.*\/(Test\w*|\w*Test(?:s|Case)?)\.(?:java|kt)$/.exec(path)?.slice(1) ?? [],
      );
      const options = [
        `-Dtest=${classNames.join(",")}`,
        "-Dsurefire.failIfNoSpecifiedTests=false",
        "-DfailIfNoTests=false",
      ];
      return classNames.length > 0 ? [...args, ...options] : undefined;
    },
  },
  {
    pattern: /^gradlew? (?!.*-x test )(?:\S+ )*\S*(?:[tT]est|check|build) /,
    options: "--continue",
    collectReports: collectJUnitReports,
    parseReport: parseJUnitReport,
  },
  { pattern: /^ctest /, options: `--output-junit ${REPORT}`, parseReport: parseJUnitReport },
];

/** A command that calls a known test runner. */
export interface TestRunnerCall extends Pick<TestRunner, "parseReport" | "sharesProcess"> {
  /** The command with the options that make the runner report every test. */
  reportingCommand: string;
  /** Returns the command for only the test files among `paths`, or undefined if it cannot select them. */
  selectTests(paths: string[]): string | undefined;
}

/** Recognizes a runner in the last command of `script`, which may be an `&&` chain. */
export function findTestRunner(script: string): TestRunnerCall | undefined {
  const { commands: statements, errors } = parse(script);
  const list = statements.length === 1 && !errors?.length ? statements[0]?.command : undefined;
  const command = list?.type === "AndOr" ? list.commands.at(-1) : list;
  if (command?.type !== "Command" || !command.name || command.redirects.length > 0) return undefined;

  const words = [command.name, ...command.args].map(({ text }) => text);
  const isWrapped = WRAPPER.test(posix.basename(command.name.value));
  if (words.some((word) => INSTALL_SUBCOMMAND.test(word)) && isWrapped) return undefined;
  for (const [index, word] of (isWrapped ? words : words.slice(0, 1)).entries()) {
    const args = words.slice(index + 1).filter((arg) => !BAIL_OPTION.test(arg));
    const runner = TEST_RUNNERS.find(({ pattern }) => pattern.test(`${[posix.basename(word), ...args].join(" ")} `));
    if (!runner || (OPTION_WITH_VALUE.test(words[index - 1] ?? "") && words[index - 1] !== "-m")) continue;
    const head = script.slice(0, command.name.pos) + words.slice(0, index + 1).join(" ");
    const options = runner.options && !args.includes(runner.options) ? [runner.options] : [];
    const reportingCommand = [head, ...args, ...options].join(" ");
    return {
      reportingCommand: runner.collectReports?.(reportingCommand) ?? reportingCommand,
      parseReport: runner.parseReport,
      sharesProcess: runner.sharesProcess,
      selectTests(paths) {
        const selectedArgs = runner.selectTests?.(args, paths);
        return selectedArgs && [head, ...selectedArgs].join(" ");
      },
    };
  }
  return undefined;
}
