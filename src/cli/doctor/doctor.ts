import { openServices } from "../../app/services.ts";
import { type Env, listSecrets, readEnv } from "../../config/env.ts";
import { readVariables, type Variables } from "../../config/env-file.ts";
import { createLogger } from "../../config/logger.ts";
import { requireSupportedGitVersion } from "../../git/run-git.ts";
import { formatCount } from "../../lib/format.ts";
import { redactSecrets } from "../../lib/secrets.ts";
import { isExpectedError } from "../../lib/user-error.ts";
import { isPaused } from "../../storage/pause.ts";
import { printJson, printText } from "../output.ts";
import { checkApp } from "./app.ts";
import { type CheckResult, reportFault, reportOk, reportSkipped, reportWarning, runCheck } from "./check.ts";
import { checkModels } from "./model.ts";
import { evaluateRedisInfo } from "./redis.ts";
import { checkRepository } from "./repository.ts";
import { checkSandbox } from "./sandbox.ts";
import { checkTelegram } from "./telegram.ts";

const STATUS_ICONS = { ok: "✓", warning: "!", fault: "✗", skipped: "-" };

export async function runDoctor({ repo, json }: { repo?: string; json?: boolean }): Promise<void> {
  console.error("Checking. A first fetch, or a first sandbox on E2B, can take minutes.");
  const checks = await runAllChecks(readVariables(), repo);
  const faultCount = checks.filter(({ status }) => status === "fault").length;
  if (json) printJson({ ok: faultCount === 0, checks });
  else
    printText(
      [...checks.map(formatResult), "", faultCount === 0 ? "No faults." : `${formatCount(faultCount, "fault")}.`].join(
        "\n",
      ),
    );
  if (faultCount > 0) process.exitCode = 1;
}

/** Checks every dependency. `repo` names the repository to read, and defaults to the first one that Claw serves. */
export async function runAllChecks(variables: Variables, repo?: string): Promise<CheckResult[]> {
  let env: Env;
  try {
    env = readEnv(variables);
  } catch (error) {
    if (!isExpectedError(error)) throw error;
    return [
      { check: "Environment", ...reportFault(error.message, "Edit .env, or run `claw setup`.") },
      await checkGit(),
    ];
  }
  const app = checkApp(env);
  const groups = [
    checkGit(),
    app,
    checkWithRedis(env, app, repo),
    checkSandbox(env),
    checkModels(env),
    checkTelegram(env),
  ];
  // A service's error message may echo a credential from the request.
  return (await Promise.all(groups))
    .flat()
    .map((result) => ({ ...result, detail: redactSecrets(result.detail, listSecrets(env)) }));
}

const checkGit = () =>
  runCheck("git", "Install git 2.38 or later.", async () =>
    reportOk(`Version ${await requireSupportedGitVersion(".")}.`),
  );

async function checkWithRedis(env: Env, app: Promise<CheckResult[]>, repo: string | undefined): Promise<CheckResult[]> {
  const servicesPromise = openServices(env, createLogger("silent", []));
  const remedy = env.REDIS_URL
    ? "Check REDIS_URL, and that the server is up."
    : "Install redis-server, or set REDIS_URL.";
  const connection = await runCheck("Redis", remedy, () => servicesPromise.then(() => reportOk("Connected.")));
  if (connection.status === "fault")
    return [connection, { check: "Repository", ...reportSkipped("This check needs Redis.") }];

  const services = await servicesPromise;
  try {
    // Some managed servers disable INFO. Each of its fields is then reported as unknown.
    const outcomes = evaluateRedisInfo(await services.redis.info().catch(() => ""));
    const results: CheckResult[] = Object.entries(outcomes).map(([check, outcome]) => ({ check, ...outcome }));
    if (await isPaused(services.redis)) {
      results.push({ check: "Pause", ...reportWarning("Claw is paused.", "Run `claw pause --off`.") });
    }
    const [authentication] = await app;
    if (authentication?.status !== "ok")
      return [...results, { check: "Repository", ...reportSkipped("This check needs the App.") }];
    return [...results, ...(await checkRepository(services, repo))];
  } finally {
    await services.close();
  }
}

const formatResult = ({ status, check, detail, mend: remedy }: CheckResult): string =>
  `${STATUS_ICONS[status]} ${check}: ${detail}${remedy ? `\n→ ${remedy}` : ""}`.replaceAll("\n", "\n    ");
