import { parseDuplicateMark } from "../src/backlog/duplicate-marks.ts";
import { splitSections } from "../src/backlog/search/index/sections.ts";
import { tokenizeText } from "../src/backlog/search/index/tokenizer.ts";
import { parseMessage } from "../src/channels/telegram/command-parser.ts";
import { renderHtmlPages } from "../src/channels/telegram/html.ts";
import { buildTestReport } from "../src/coding/verification/report.ts";
import { parseListArguments } from "../src/commands/list-arguments.ts";
import { splitCommand } from "../src/commands/parser.ts";
import { parseYaml } from "../src/config/yaml.ts";
import { findSecrets, redactSecrets } from "../src/lib/secrets.ts";
import { catchUserError } from "../src/lib/user-error.ts";
import { findCommand } from "../src/markdown/find-command.ts";
import { escapeText, formatCode, sanitizeCommitMessage, sanitizeModelMarkdown } from "../src/markdown/sanitize.ts";
import { extractVisibleText } from "../src/markdown/visible-text.ts";
import { extractFailedSteps, sanitizeLog } from "../src/workflows/pull-request/ci/log.ts";
import { withLoadEnvironment } from "./load/environment.ts";
import { seedPair } from "./load/scenarios.ts";
import { generateRepetitiveInputs, SLOW_PARAGRAPH, URL_WITH_DOTS } from "./parsing/inputs.ts";

const RANDOM_INPUT_COUNT = Number(process.env.CLAW_BENCH_INPUTS ?? 300);
const COMMAND_SAMPLE_COUNT = 5;

const PARSERS = {
  command: (text) => [
    findCommand(text),
    splitCommand(text, ["fix", "fix ci"]),
    parseListArguments({ text, args: text }),
  ],
  "visible-text": extractVisibleText,
  "model-output": (text) => sanitizeModelMarkdown(text, 30_000),
  "plain-text": (text) => [escapeText(text), formatCode(text), sanitizeCommitMessage(text)],
  secrets: (text) => [findSecrets(text), redactSecrets(text)],
  "test-log": (stdout) => buildTestReport("npm test", { stdout, exitCode: 1, timedOut: false, truncated: false }),
  "ci-log": (text) => extractFailedSteps(sanitizeLog(text)),
  index: (text) => [parseDuplicateMark(text), tokenizeText(splitSections(text).prose.join("\n"))],
  yaml: (text) => catchUserError(async () => parseYaml(text.slice(0, 60_000))),
  telegram: (text) => [parseMessage(text, []), renderHtmlPages(text)],
};

/** Returns each parser's longest CPU time. A parser that throws fails the benchmark. */
async function fuzzParsers() {
  const figures = [];
  for (const [name, parse] of Object.entries(PARSERS)) {
    let slowest = { cpuMs: 0, shape: "" };
    for (const { shape, text } of generateRepetitiveInputs(RANDOM_INPUT_COUNT)) {
      const startUsage = process.threadCpuUsage();
      // A distinct text for each parser, because a text that exceeded the CPU limit is not parsed again.
      await parse(`${text} ${name}`);
      const { user, system } = process.threadCpuUsage(startUsage);
      if ((user + system) / 1000 > slowest.cpuMs) slowest = { cpuMs: (user + system) / 1000, shape };
    }
    console.error(`The slowest input for ${name} is ${slowest.shape}: ${slowest.cpuMs} ms`);
    figures.push({ name: `parsing-${name}`, ours: slowest.cpuMs, unit: "ms of CPU" });
  }
  return figures;
}

/** Returns the longest time to the reply to a command that directly follows pathological comments on another thread. */
function measureConcurrentCommand(name: string, comment: string, { login = "maintainer", count = 1 } = {}) {
  return withLoadEnvironment({ installations: 1 }, async (environment) => {
    const [repo] = environment.repos;
    await environment.startServer();
    await environment.waitUntilIdle();
    const latencies = [];
    for (let index = 0; index < COMMAND_SAMPLE_COUNT; index++) {
      const number = seedPair(environment, repo);
      const reply = environment.waitForRequest(
        ({ method, path }) => method === "POST" && path.endsWith(`/issues/${number + 1}/comments`),
      );
      for (let copy = 0; copy < count; copy++) {
        await environment.github.actAs(login).createComment(repo, number, `${index} ${copy} ${comment}`);
      }
      const startedAt = performance.now();
      await environment.maintainer.createComment(repo, number + 1, "/claw status");
      latencies.push((await reply).receivedAt - startedAt);
    }
    return { name, ours: Math.max(...latencies), unit: "ms" };
  });
}

/** Fuzzes the parsers of untrusted text for CPU time, and measures their effect on other commands. */
export default async function benchmarkParsing() {
  return [
    await measureConcurrentCommand("command-after-url", URL_WITH_DOTS),
    await measureConcurrentCommand("command-after-cpu-limit", SLOW_PARAGRAPH, { login: "outsider", count: 10 }),
    ...(await fuzzParsers()),
  ];
}
