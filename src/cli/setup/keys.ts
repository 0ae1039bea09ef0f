import { log } from "@clack/prompts";
import { createSandboxes } from "../../app/services.ts";
import { type Env, listSecrets, readEnv, readSandboxEnv } from "../../config/env.ts";
import { readVariables } from "../../config/env-file.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import { redactSecrets } from "../../lib/secrets.ts";
import { type CheckResult, reportOk, runCheck } from "../doctor/check.ts";
import { checkModel } from "../doctor/model.ts";
import { checkTelegram } from "../doctor/telegram.ts";
import { saveToEnvFile } from "./env-file.ts";
import { chooseModelProvider } from "./model-provider.ts";
import { askConfirmation, askSecret } from "./prompts.ts";

interface KeyPrompt {
  name: "OPENAI_API_KEY" | "E2B_API_KEY" | "TELEGRAM_BOT_TOKEN";
  question: string;
  optional?: boolean;
  check(env: Env): Promise<CheckResult>;
}

export async function setUpKeys(): Promise<void> {
  const { OPENAI_API_KEY, OPENAI_BASE_URL } = readVariables();
  if (!OPENAI_API_KEY && !OPENAI_BASE_URL) await chooseModelProvider();
  await setUpKey({ name: "OPENAI_API_KEY", question: "The API key for the model", check: checkModel });

  const env = readEnv(readVariables());
  if (!env.E2B_API_KEY) printResult(await checkProvider(env), env);
  await setUpKey({
    name: "E2B_API_KEY",
    question: "An E2B API key, to run code there and not on this machine (Enter to skip)",
    optional: true,
    check: checkProvider,
  });
  await setUpKey({
    name: "TELEGRAM_BOT_TOKEN",
    question: "A Telegram bot's token from @BotFather, to approve from your phone (Enter to skip)",
    optional: true,
    check: checkTelegram,
  });
}

/** Checks the configured key, or asks for one, until a key works or the user keeps one that fails. */
async function setUpKey({ name, question, optional, check }: KeyPrompt): Promise<void> {
  const configuredKey = readVariables()[name];
  for (let key = configuredKey; ; key = undefined) {
    key ??= await askSecret(question, { optional });
    if (key === "") return;
    const env = readEnvWithKey(name, key);
    if (!env) continue;
    log.step(`Checking ${name}.`);
    const result = await check(env);
    printResult(result, env);
    if (result.status === "fault" && (await askConfirmation("Enter another?", true))) continue;
    if (key !== configuredKey) saveToEnvFile({ [name]: key });
    return;
  }
}

/** Returns undefined if `key` is malformed, because Claw would not start with it. */
function readEnvWithKey(name: string, key: string): Env | undefined {
  const variables = { ...readVariables(), [name]: key };
  try {
    readSandboxEnv(variables);
  } catch (error) {
    log.error(getErrorMessage(error));
    return undefined;
  }
  return readEnv(variables);
}

/** Creates no sandbox, because the first one on E2B takes minutes. */
const checkProvider = (env: Env) =>
  runCheck("Sandbox", "Triage works without one, but coding does not.", async () => {
    await (await createSandboxes(env)).checkAvailability();
    return reportOk(env.E2B_API_KEY ? "E2B accepts the key." : "bubblewrap can run code on this machine.");
  });

function printResult({ status, check, detail, mend: remedy }: CheckResult, env: Env): void {
  const line = redactSecrets(`${check}: ${detail}`, listSecrets(env));
  if (status === "fault") log.error(`${line}\n${remedy}`);
  else if (status === "warning") log.warn(`${line}\n${remedy}`);
  else log.success(line);
}
