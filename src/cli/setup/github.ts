import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { log } from "@clack/prompts";
import { WEBHOOK_PATH } from "../../app/probot.ts";
import { readSandboxEnv, resolveGitHubUrls } from "../../config/env.ts";
import { ENV_FILE, readVariables } from "../../config/env-file.ts";
import { getWebhookUrl, isLoopback } from "../manifest.ts";
import { saveToEnvFile } from "./env-file.ts";
import { type RegisteredApp, registerApp } from "./manifest-flow.ts";
import { askChoice, askSecret, askText, validateUrl } from "./prompts.ts";

const PUBLIC_RELAY = "https://smee.io";
const MAX_APP_NAME_LENGTH = 34;

const readPartialEnv = () => readSandboxEnv(readVariables());

/** Registers an App, unless APP_ID is set, then asks for any missing credential. */
export async function setUpApp(): Promise<void> {
  if (readPartialEnv().APP_ID === undefined) await registerNewApp();
  const { PRIVATE_KEY, PRIVATE_KEY_PATH, WEBHOOK_SECRET } = readPartialEnv();
  if (!PRIVATE_KEY && !PRIVATE_KEY_PATH) {
    const validateFileExists = (path: string) => (existsSync(path) ? undefined : "There is no such file.");
    saveToEnvFile({
      PRIVATE_KEY_PATH: resolve(await askText("Where is the App's private key (.pem)?", validateFileExists)),
    });
  }
  if (!WEBHOOK_SECRET) saveToEnvFile({ WEBHOOK_SECRET: await askSecret("The webhook secret from the App's settings") });
}

async function registerNewApp(): Promise<void> {
  if (!readPartialEnv().GHE_HOST && !readPartialEnv().GITHUB_API_URL) await chooseGitHub();
  const github = resolveGitHubUrls(readPartialEnv());
  const webhookUrl = getWebhookUrl(readPartialEnv()) ?? (await chooseWebhookUrl(github.webUrl));
  const organization = await askText(
    "Which organization owns your repositories? Leave it empty for your own account.",
    (login) => (/^[\w-]*$/.test(login) ? undefined : "Enter its name as it appears in a repository URL."),
  );
  await registerApp({
    name: generateAppName(organization),
    organization,
    webhookUrl,
    github,
    onListening: printRegistrationUrl,
    onRegistered: saveAppCredentials,
  });
}

async function chooseGitHub(): Promise<void> {
  const parseHost = (answer: string) => answer.replace(/^https:\/\/|\/+$/g, "").toLowerCase();
  const answer = await askText(
    "Where are your repositories? For GitHub Enterprise, give its host name.",
    (answer) => (/^[\w.-]+(:\d+)?$/.test(parseHost(answer)) ? undefined : "Give a host name, such as git.example.com."),
    "github.com",
  );
  const host = parseHost(answer);
  // Enterprise Cloud with data residency has its API on a host of its own, as github.com does.
  if (host.endsWith(".ghe.com")) saveToEnvFile({ GITHUB_API_URL: `https://api.${host}` });
  else if (host !== "github.com") saveToEnvFile({ GHE_HOST: host });
}

async function chooseWebhookUrl(githubUrl: string): Promise<string> {
  const route = await askChoice("How will GitHub's webhooks reach Claw?", [
    { value: "direct", label: "At a public URL", hint: "a server, or a tunnel of your own" },
    {
      value: "public",
      label: "Through smee.io, for a laptop",
      hint: "that service sees every event, private ones too",
    },
    { value: "own", label: "Through a smee channel that I have" },
  ]);
  const validateReachableUrl = (url: string) =>
    validateUrl(url) ?? (isLoopback(url) && !isLoopback(githubUrl) ? "GitHub cannot reach that URL." : undefined);
  if (route === "direct") {
    const publicUrl = await askText("Claw's public URL, such as https://claw.example.com", validateReachableUrl);
    saveToEnvFile({ CLAW_PUBLIC_URL: publicUrl.replace(WEBHOOK_PATH, "").replace(/\/+$/, "") });
  } else {
    // A smee channel needs no registration, and its name is its only secret.
    const newChannelUrl = `${PUBLIC_RELAY}/${randomBytes(24).toString("hex")}`;
    saveToEnvFile({
      WEBHOOK_PROXY_URL: route === "own" ? await askText("The channel's URL", validateReachableUrl) : newChannelUrl,
    });
  }
  return getWebhookUrl(readPartialEnv()) ?? chooseWebhookUrl(githubUrl);
}

/** An App's name must differ from every other App's and account's. */
function generateAppName(organization: string): string {
  const suffix = `-${randomBytes(3).toString("hex")}`;
  return `claw-${organization}`.slice(0, MAX_APP_NAME_LENGTH - suffix.length).replace(/-+$/, "") + suffix;
}

function printRegistrationUrl({ href, port }: URL): void {
  log.step(`Open this page in your browser to register the App:\n${href}`);
  if (process.env.SSH_CONNECTION) log.info(`From another machine, first run: ssh -L ${port}:127.0.0.1:${port} HOST`);
}

function saveAppCredentials({ id, pem, webhook_secret }: RegisteredApp): void {
  saveToEnvFile({
    APP_ID: String(id),
    PRIVATE_KEY: pem.trim().replace(/\r?\n/g, "\\n"),
    ...(webhook_secret && { WEBHOOK_SECRET: webhook_secret }),
  });
  log.success(`The App is registered, and its keys are in ${ENV_FILE}.`);
}
