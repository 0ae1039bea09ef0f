import { readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "yaml";
import { resolvePackagePath } from "../src/lib/package-path.ts";
import { startGitHub } from "./github/index.ts";
import { startModel } from "./model/index.ts";
import { startTelegram } from "./telegram/index.ts";

// The fake grants only the permissions and events of the App manifest, so tests detect any that are missing.
const { default_permissions: permissions, default_events: events } = parse(
  readFileSync(resolvePackagePath("app.yml"), "utf8"),
);

/** Starts the fakes (Telegram only if `telegram` is set), and returns them with the `variables` that configure Claw. */
export async function startTestEnvironment({
  env = {},
  enterprise = false,
  model: modelOptions = {},
  telegram: telegramOptions,
  ...githubOptions
}: any = {}) {
  const [github, model, telegram, dataDir] = await Promise.all([
    startGitHub({ permissions, events, ...githubOptions }),
    startModel(modelOptions),
    telegramOptions ? startTelegram({ ...telegramOptions }) : undefined,
    mkdtemp(join(tmpdir(), "claw-")),
  ]);
  const variables: Record<string, string> = {
    APP_ID: String(github.app.id),
    PRIVATE_KEY: github.app.privateKey,
    WEBHOOK_SECRET: github.app.webhookSecret,
    GITHUB_API_URL: enterprise ? `${github.url}/api/v3` : github.url,
    OPENAI_API_KEY: model.apiKey,
    OPENAI_BASE_URL: model.baseUrl,
    CLAW_DATA_DIR: dataDir,
    HOST: "127.0.0.1",
    PORT: "0",
    ...(process.env.NODE_EXTRA_CA_CERTS && { NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS }),
    ...(telegram && {
      TELEGRAM_BOT_TOKEN: telegram.token,
      TELEGRAM_API_URL: telegram.url,
      TELEGRAM_USERS: `${telegram.actAs("maintainer").id}=maintainer`,
    }),
    ...env,
  };
  return {
    github,
    model,
    telegram,
    dataDir,
    variables,
    async close() {
      await Promise.all([github.close(), model.close(), telegram?.close()]);
      await rm(dataDir, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

/** Disables Claw's write rate limits, which the fakes do not enforce by default. */
export const NO_RATE_LIMIT_VARIABLES = {
  CLAW_WRITES_PER_MINUTE: "1000000",
  CLAW_WRITES_PER_HOUR: "1000000",
  TELEGRAM_MESSAGES_PER_MINUTE: "1000000",
};
