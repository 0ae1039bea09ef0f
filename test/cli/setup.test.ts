import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { expect, it, onTestFinished } from "vitest";
import { REPO } from "../../fakes/claw.ts";
import { CLAW_ENTRY_POINT, INHERITED_VARIABLES } from "../../fakes/claw-process.ts";
import { startTestEnvironment } from "../../fakes/environment.ts";
import { startRelayServer } from "../../fakes/relay.ts";
import { readManifest } from "../../src/cli/manifest.ts";
import { readEnv } from "../../src/config/env.ts";
import { parseVariables } from "../../src/config/env-file.ts";
import { runCli } from "../support/cli.ts";

const ARROW_DOWN = "\x1b[B";

async function startSetupEnvironment(options = {}) {
  const environment = await startTestEnvironment(options);
  onTestFinished(environment.close);
  const file = join(environment.dataDir, ".env");
  const { GITHUB_API_URL, OPENAI_BASE_URL, TELEGRAM_API_URL = "" } = environment.variables;
  const before = `# Mine\nGITHUB_API_URL=${GITHUB_API_URL}\nOPENAI_BASE_URL=${OPENAI_BASE_URL}\nTELEGRAM_API_URL=${TELEGRAM_API_URL}\nPORT=0\nHOST=127.0.0.1\n`;
  writeFileSync(file, before);
  return { ...environment, file, before, readSavedVariables: () => parseVariables(readFileSync(file)) };
}

/** Runs the CLI in a pseudo-terminal. */
function spawnInTerminal(cwd: string, command: string) {
  const child = spawn("script", ["-qec", `stty cols 300 rows 80; exec "$NODE" "$CLAW" ${command}`, "/dev/null"], {
    cwd,
    env: { ...INHERITED_VARIABLES, NODE: process.execPath, CLAW: CLAW_ENTRY_POINT, TERM: "xterm" },
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  let output = "";
  let readOffset = 0;
  child.stdout.setEncoding("utf8").on("data", (chunk) => (output += chunk));
  const getScreenText = () => stripVTControlCharacters(output);
  const waitForOutput = (text: string) =>
    expect.poll(() => getScreenText().slice(readOffset), { timeout: 60_000 }).toContain(text);
  return {
    getScreenText,
    waitForOutput,
    exitCode: once(child, "close").then(([code]) => code),
    async answerPrompt(question: string, keys: string) {
      await waitForOutput(question);
      readOffset = getScreenText().length;
      child.stdin.write(keys);
    },
  };
}

/** Submits the manifest form as a browser would, and returns GitHub's redirect. */
async function submitManifest(terminal) {
  await terminal.waitForOutput("/?state=");
  const page = await (await fetch(/http:\S+state=[\w-]+/.exec(terminal.getScreenText())[0])).text();
  const action = /action="([^"]+)"/.exec(page)[1];
  const manifest = /value="([^"]+)"/.exec(page)[1].replaceAll("&quot;", '"').replaceAll("&#39;", "'");
  const response = await fetch(action, { method: "POST", body: new URLSearchParams({ manifest }), redirect: "manual" });
  return { action: new URL(action), redirectUrl: response.headers.get("location") };
}

it("registers an organization's App, saves its key at once, and resumes after an interruption", async () => {
  const { github, model, telegram, dataDir, file, before, readSavedVariables } = await startSetupEnvironment({
    telegram: true,
    enterprise: true,
  });
  const first = spawnInTerminal(dataDir, "setup");
  await first.answerPrompt("webhooks reach Claw?", "\r");
  await first.answerPrompt("Claw's public URL", "https://claw.example.com/\r");
  await first.answerPrompt("Which organization", "acme\r");
  const { action, redirectUrl } = await submitManifest(first);
  expect(action.pathname).toBe("/organizations/acme/settings/apps/new");
  expect((await fetch(redirectUrl.replace(/state=.*/, "state=other"))).status).toBe(403);
  expect(readSavedVariables().APP_ID).toBeUndefined();
  github.injectFault({ path: "/conversions", answer: { status: 502 } });
  expect(await (await fetch(redirectUrl)).text()).toContain("Reload this page");
  expect(await (await fetch(redirectUrl)).text()).toContain("/installations/new");
  expect(github.app.manifest).toMatchObject({
    name: expect.stringMatching(/^claw-acme-\w{6}$/),
    public: false,
    hook_attributes: { url: "https://claw.example.com/api/github/webhooks" },
    default_permissions: readManifest().default_permissions,
  });
  await first.answerPrompt("The API key", "\x03");
  expect(await first.exitCode).toBe(1);
  expect(readSavedVariables()).toMatchObject({
    APP_ID: String(github.app.id),
    WEBHOOK_SECRET: github.app.webhookSecret,
  });

  const second = spawnInTerminal(dataDir, "setup");
  await second.answerPrompt("The API key", "mistyped-key\r");
  await second.waitForOutput("does not accept the API key");
  await second.answerPrompt("Enter another?", "\r");
  await second.answerPrompt("The API key for the model", ` ${model.apiKey} \r`);
  await second.answerPrompt("E2B API key", "\r");
  await second.answerPrompt("Telegram bot's token", "half-a-token\r");
  await second.waitForOutput("must be the whole token");
  await second.answerPrompt("Telegram bot's token", `${telegram.token}\r`);
  expect(await second.exitCode).toBe(0);
  expect(second.getScreenText()).toContain(`${github.url}/apps/claw/installations/new`);
  for (const secret of ["mistyped-key", model.apiKey, telegram.token, github.app.webhookSecret, "PRIVATE KEY"]) {
    expect(first.getScreenText() + second.getScreenText()).not.toContain(secret);
  }
  const env = readEnv(readSavedVariables());
  expect(env).toMatchObject({ OPENAI_API_KEY: model.apiKey, TELEGRAM_BOT_TOKEN: telegram.token });
  expect(env.WEBHOOK_PROXY_URL).toBeUndefined();
  expect(readFileSync(file, "utf8").startsWith(before)).toBe(true);
  expect(statSync(file).mode & 0o777).toBe(0o600);
}, 180_000);

it("is offered by a first start, which then serves a personal App through a relay", async () => {
  const { github, model, dataDir, file, before, readSavedVariables } = await startSetupEnvironment();
  writeFileSync(file, before.replace(/^OPENAI_BASE_URL=.*\n/m, ""));
  const relay = await startRelayServer();
  onTestFinished(relay.close);
  github.getRepo(REPO).seedItems([{ number: 1, title: "One" }]);
  const terminal = spawnInTerminal(dataDir, "serve");
  await terminal.answerPrompt("Set it up now?", "\r");
  await terminal.answerPrompt("webhooks reach Claw?", `${ARROW_DOWN}${ARROW_DOWN}\r`);
  await terminal.answerPrompt("The channel's URL", `${relay.url}\r`);
  await terminal.answerPrompt("Which organization", "\r");
  const { action, redirectUrl } = await submitManifest(terminal);
  expect(action.pathname).toBe("/settings/apps/new");
  await fetch(redirectUrl);
  await terminal.answerPrompt("Which model provider?", `${ARROW_DOWN.repeat(8)}\r`);
  await terminal.answerPrompt("base URL", `${model.baseUrl}\r`);
  await terminal.answerPrompt("Which API", "\r");
  await terminal.answerPrompt("The model's name", "gpt-local\r");
  await terminal.answerPrompt("context size", "32000\r");
  await terminal.answerPrompt("The server's API key", `${model.apiKey}\r`);
  await terminal.waitForOutput("Calls tools in the chat API");
  expect(readSavedVariables()).toMatchObject({ CLAW_CONTEXT_TOKENS: "32000", CLAW_EMBEDDING_MODEL: "none" });
  await terminal.answerPrompt("E2B API key", "\r");
  await terminal.answerPrompt("Telegram bot's token", "\r");
  await terminal.waitForOutput("Connected to the webhook relay");

  github.hooks.url = github.app.manifest.hook_attributes.url;
  await github.actAs("maintainer").createComment(REPO, 1, "/claw help");
  await expect.poll(() => github.getRepo(REPO).listComments(1)).toHaveLength(2);
  await terminal.answerPrompt("Claw is ready", "\x03");
  expect(await terminal.exitCode).toBe(0);
}, 180_000);

it("says what to run when there is no terminal", async () => {
  const dataDir = mkdtempSync(join(tmpdir(), "claw-"));
  onTestFinished(() => rmSync(dataDir, { recursive: true }));
  const { exitCode, stderr } = await runCli(["serve"], { cwd: dataDir });
  expect([exitCode, stderr]).toEqual([1, expect.stringMatching(/no APP_ID.*Run `claw setup` in a terminal/)]);
  expect(existsSync(join(dataDir, ".claw"))).toBe(false);
});
