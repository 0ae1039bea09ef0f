import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { spawnClaw } from "../fakes/claw-process.ts";
import { NO_RATE_LIMIT_VARIABLES, startTestEnvironment } from "../fakes/environment.ts";
import { createBacklogOracle } from "../fakes/model/duplicates.ts";
import { findFreePort } from "../fakes/port.ts";
import { readBacklog } from "../src/backlog/file.ts";
import { readVariables } from "../src/config/env-file.ts";
import { VARIABLE_GROUPS } from "../src/config/env-schema.ts";
import { OperatorError } from "../src/lib/user-error.ts";
import { readBacklogSeeds } from "./backlog.ts";
import { SAMPLE_FILES, SAMPLE_ISSUES } from "./sample.ts";

export const REPO = "acme/widgets";

function getLiveModelVariables() {
  const variables = readVariables();
  if (!variables.OPENAI_API_KEY)
    throw new OperatorError("--live-model needs OPENAI_API_KEY, in the environment or in .env.");
  const modelVariables = Object.entries(variables).filter(([name]) => name in VARIABLE_GROUPS.Model);
  return { OPENAI_BASE_URL: "", ...Object.fromEntries(modelVariables) };
}

/** Proposal links contain `CLAW_PUBLIC_URL`, so the port must be chosen before Claw starts. */
async function createDashboardVariables() {
  const PORT = String(await findFreePort());
  return { PORT, CLAW_PUBLIC_URL: `http://127.0.0.1:${PORT}`, CLAW_DASHBOARD_PASSWORD: randomBytes(9).toString("hex") };
}

/** Prints a line of Claw's log unless it has pino's `info` level. */
function printUnlessInfo(line: string) {
  if (!line.includes('"level":30')) console.error(line);
}

function requireCommit(repo: string) {
  if (!existsSync(`${repo}/.git`) && !existsSync(`${repo}/HEAD`))
    throw new OperatorError(`${repo} is not the root directory of a git repository.`);
  const { status, stderr } = spawnSync("git", ["-C", repo, "rev-parse", "--verify", "--quiet", "HEAD"]);
  if (status !== 0) throw new OperatorError(`${repo} has no commits. ${stderr ?? ""}`.trim());
}

/** Starts the fakes with the data of `backlog` and `repo`, and a real `claw serve` process that connects to them. */
export async function startDemoEnvironment({ backlog, duplicates, repo, liveModel: isLive, serve }) {
  if (repo) requireCommit(repo);
  const issues = backlog ? await readBacklogSeeds(backlog) : SAMPLE_ISSUES;
  const oracle = duplicates && createBacklogOracle(await readBacklog(duplicates));
  const environment = await startTestEnvironment({
    repos: { [REPO]: repo ? { from: repo } : { files: SAMPLE_FILES } },
    telegram: true,
    model: { oracle },
    env: {
      ...NO_RATE_LIMIT_VARIABLES,
      ...(isLive && getLiveModelVariables()),
      ...(serve && (await createDashboardVariables())),
    },
  });
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(environment.close);
  environment.github.getRepo(REPO).seedItems(issues);
  const claw = await spawnClaw("serve", environment.variables, printUnlessInfo);
  environment.github.hooks.url = `${claw.url}/api/github/webhooks`;
  cleanup.defer(() => claw.stop());
  const resources = cleanup.move();
  return { ...environment, issues, url: claw.url, [Symbol.asyncDispose]: () => resources.disposeAsync() };
}
