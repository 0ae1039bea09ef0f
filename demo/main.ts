import { readFileSync } from "node:fs";
import { Command } from "commander";
import { isExpectedError, OperatorError } from "../src/lib/user-error.ts";
import { REPO, startDemoEnvironment } from "./environment.ts";
import { GENERIC_TASK, SAMPLE_TASK } from "./sample.ts";
import { runDemoScenario } from "./scenario.ts";

const options = new Command("npm run demo --")
  .description("Run the real App against local fakes of GitHub, Telegram and the model.")
  .option("--backlog <file>", "load your own issues, as saved by `gh issue list --json`")
  .option("--duplicates <file>", "make the fake model a perfect judge of the duplicates that this backlog file marks")
  .option("--repo <dir>", "work on your own git repository")
  .option("--task <file>", "the task for `/claw fix`; the fake model runs its fenced `sh` block")
  .option("--live-model", "use the real model, with your OPENAI_API_KEY")
  .option("--serve", "run until signalled, with the dashboard enabled, and print the URLs")
  .parse()
  .opts();

function readTask(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    throw new OperatorError(`Cannot read ${path}: ${error.message}`);
  }
}

function resolveTask({ task, repo, backlog, liveModel }): string {
  if (task) return readTask(task);
  if (liveModel) return backlog && !repo ? SAMPLE_TASK.split("\n")[0] : "";
  return repo ? GENERIC_TASK : SAMPLE_TASK;
}

function formatIntroduction({ liveModel }): string {
  const model = liveModel
    ? "The model is real."
    : "The model is scripted, so its output says nothing about the quality of a real model.";
  return `This is the real App, with real Redis, workers and sandbox. GitHub and Telegram are local fakes without rate limits. ${model}`;
}

/** Prints the URLs as the only line on stdout, for other programs to parse. */
function printUrls({ github, model, telegram, url, variables }) {
  console.error(`The dashboard is at ${url}. Sign in with the password ${variables.CLAW_DASHBOARD_PASSWORD}`);
  console.log(JSON.stringify({ github: github.url, model: model.url, telegram: telegram.url, app: url, repo: REPO }));
}

// npm runs scripts in the checkout, but the user's paths are relative to the directory where they ran npm.
process.chdir(process.env.INIT_CWD ?? ".");
const signalReceived = new Promise((resolve) => {
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => resolve(true));
});

try {
  const task = resolveTask(options);
  await using demo = await startDemoEnvironment(options);
  if (options.serve) {
    console.error(formatIntroduction(options));
    printUrls(demo);
    await signalReceived;
  } else {
    console.log(formatIntroduction(options));
    const isSuccessful = await Promise.race([signalReceived, runDemoScenario(demo, task, !options.repo)]);
    process.exitCode = isSuccessful ? 0 : 1;
  }
} catch (error) {
  if (!isExpectedError(error) && error.code !== "ENOENT") throw error;
  console.error(error.message);
  process.exitCode = 1;
}
process.exit();
