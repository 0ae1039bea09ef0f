import { intro, log, outro } from "@clack/prompts";
import { readEnv } from "../../config/env.ts";
import { ENV_FILE, readVariables } from "../../config/env-file.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import { OperatorError } from "../../lib/user-error.ts";
import { AUTHENTICATION_REMEDY, readApp } from "../doctor/app.ts";
import { getInstallUrl } from "../manifest.ts";
import { saveToEnvFile } from "./env-file.ts";
import { setUpApp } from "./github.ts";
import { setUpKeys } from "./keys.ts";
import { askConfirmation } from "./prompts.ts";

const SETUP_HINT = `Run \`claw setup\` in a terminal (from a checkout, \`npm run claw setup\`), or set the variables that ${ENV_FILE}.example lists.`;

const hasTerminal = () => process.stdin.isTTY && process.stdout.isTTY;

export async function runSetup(): Promise<void> {
  if (!hasTerminal()) throw new OperatorError(`Setup is interactive. ${SETUP_HINT}`);
  await runSetupSteps("Start Claw with `claw serve` (from a checkout, `npm start`).");
}

/** Offers to run setup because the variables in `missing` are unset. Throws if the user declines. */
export async function offerSetup(missing: string[]): Promise<void> {
  if (!hasTerminal() || !(await askConfirmation("Claw is not set up yet. Set it up now?", true))) {
    throw new OperatorError(`Claw is not set up: it has no ${missing.join(" or ")}. ${SETUP_HINT}`);
  }
  await runSetupSteps("Claw is starting.");
}

async function runSetupSteps(nextStep: string): Promise<void> {
  intro("Set up Claw");
  // Fail now if `.env` cannot be read or written, because GitHub returns the private key only once.
  readVariables();
  saveToEnvFile({});
  await setUpApp();
  await setUpKeys();
  const env = readEnv(readVariables());
  const app = await readApp(env).catch((error: unknown) => {
    throw new OperatorError(
      `Cannot sign in to GitHub as the App (${getErrorMessage(error)}). ${AUTHENTICATION_REMEDY}`,
    );
  });
  log.success(`GitHub accepts the App ${app.slug}.`);
  if (env.TELEGRAM_BOT_TOKEN) log.info("To link your Telegram account, send /link to the bot once Claw runs.");
  log.info(`${nextStep} \`claw doctor\` checks everything.`);
  outro(`Install the App on a repository, then comment \`/claw help\` on an issue:\n   ${getInstallUrl(app)}`);
}
