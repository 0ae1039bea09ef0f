import { createPrivateKey } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { distance } from "fastest-levenshtein";
import type { z } from "zod";
import { OperatorError } from "../lib/user-error.ts";
import type { Variables } from "./env-file.ts";
import { appEnvSchema, modelEnvSchema, sandboxEnvSchema, storeEnvSchema } from "./env-schema.ts";

export { createPairsSchema, type Prices, TELEGRAM_WEBHOOK_PATH } from "./env-schema.ts";

export type SandboxEnv = z.infer<typeof sandboxEnvSchema>;
export type ModelEnv = z.infer<typeof modelEnvSchema>;
export type StoreEnv = z.infer<typeof storeEnvSchema>;
export type Env = ReturnType<typeof readEnv>;

export const VARIABLE_NAMES = Object.keys(appEnvSchema.shape);

export const readStoreEnv = (variables: Variables): StoreEnv => parseEnv(storeEnvSchema, variables);

export const readSandboxEnv = (variables: Variables): SandboxEnv => parseEnv(sandboxEnvSchema, variables);

export const readModelEnv = (variables: Variables): ModelEnv => validateProviders(parseEnv(modelEnvSchema, variables));

export function readEnv(variables: Variables) {
  const env = validateProviders(parseEnv(appEnvSchema, variables));
  const { apiUrl, webUrl } = resolveGitHubUrls(env);
  return { ...env, PRIVATE_KEY: convertToPkcs8(readPem(env)), GITHUB_API_URL: apiUrl, githubUrl: webUrl };
}

export function resolveGitHubUrls({ GITHUB_API_URL, GHE_HOST }: SandboxEnv): { apiUrl: string; webUrl: string } {
  const apiUrl = GITHUB_API_URL ?? (GHE_HOST ? `https://${GHE_HOST}/api/v3` : "https://api.github.com");
  const isEnterpriseServer = apiUrl.endsWith("/api/v3");
  return { apiUrl, webUrl: isEnterpriseServer ? apiUrl.slice(0, -"/api/v3".length) : apiUrl.replace("://api.", "://") };
}

/** Returns the names of the required variables that are unset. */
export function listMissingVariables(variables: Variables): string[] {
  const required = [["APP_ID"], ["PRIVATE_KEY", "PRIVATE_KEY_PATH"], ["WEBHOOK_SECRET"], ["OPENAI_API_KEY"]];
  return required.filter((names) => !names.some((name) => variables[name])).flatMap((names) => names.slice(0, 1));
}

/** Returns the values that must be redacted from logs. */
export function listSecrets(env: Partial<StoreEnv & ModelEnv>): string[] {
  const secretEntries = Object.entries(env).filter(([name]) => /(KEY|SECRET|TOKEN|PASSWORD|PROXY_URL)$/.test(name));
  const redisPassword = env.REDIS_URL && new URL(env.REDIS_URL).password;
  return [...secretEntries.map(([, value]) => value), redisPassword, ...Object.values(env.CLAW_PROVIDER_KEYS ?? {})]
    .filter((value) => typeof value === "string" && value !== "")
    .map(String);
}

function validateProviders<T extends ModelEnv>(env: T): T {
  for (const variable of ["CLAW_PROVIDER_KEYS", "CLAW_PROVIDER_APIS"] as const) {
    if (Object.keys(env[variable]).some((name) => !(name in env.CLAW_PROVIDERS)))
      throw new OperatorError(`${variable} must name only providers that are in CLAW_PROVIDERS.`);
  }
  return env;
}

// Error messages never include a value, since it may be a secret.
function parseEnv<T>(schema: z.ZodType<T>, variables: Variables): T {
  const nonEmpty = Object.fromEntries(
    Object.entries(variables).flatMap(([name, value]) => (value?.trim() ? [[name, value.trim()]] : [])),
  );
  const result = schema.safeParse(nonEmpty);
  const errors = [
    ...Object.keys(nonEmpty).flatMap(reportMisspelledName),
    ...(result.error?.issues ?? []).map(
      ({ path, message }) => `${String(path[0])} ${message.startsWith("must") ? message : `is invalid: ${message}`}.`,
    ),
  ];
  if (result.success && errors.length === 0) return result.data;
  throw new OperatorError(["The environment variables are invalid. See .env.example.", ...errors].join("\n  "));
}

/**
 * A mistyped name would silently leave its setting at the default. Short names are not checked, because they are too
 * similar to other programs' variables.
 */
function reportMisspelledName(name: string): string[] {
  if (VARIABLE_NAMES.includes(name)) return [];
  const suggestion = VARIABLE_NAMES.find(
    (knownName) => knownName.length > 8 && distance(name.toUpperCase(), knownName) <= (knownName.length > 11 ? 2 : 1),
  );
  return suggestion ? [`${name} is not a setting. Did you mean ${suggestion}?`] : [];
}

function readPem({ PRIVATE_KEY, PRIVATE_KEY_PATH }: z.infer<typeof appEnvSchema>): string {
  // Many hosting platforms support only single-line variables.
  if (PRIVATE_KEY) return PRIVATE_KEY.replaceAll("\\n", "\n");
  if (!PRIVATE_KEY_PATH) throw new OperatorError("PRIVATE_KEY or PRIVATE_KEY_PATH must be set.");
  if (statSync(PRIVATE_KEY_PATH, { throwIfNoEntry: false })?.isDirectory() ?? true) {
    throw new OperatorError("PRIVATE_KEY_PATH is not the path of a file.");
  }
  return readFileSync(PRIVATE_KEY_PATH, "utf8");
}

function convertToPkcs8(pem: string): string {
  try {
    return createPrivateKey(pem).export({ type: "pkcs8", format: "pem" }).toString();
  } catch {
    throw new OperatorError(
      "The private key is not a PEM key. Use the whole .pem file from the App's settings on GitHub.",
    );
  }
}
