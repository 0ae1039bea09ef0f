import { readdirSync } from "node:fs";
import { homedir } from "node:os";
import { basename, resolve } from "node:path";
import { z } from "zod";
import { findClosestMatch } from "../lib/closest-match.ts";
import { formatAlternatives } from "../lib/format.ts";
import { resolvePackagePath } from "../lib/package-path.ts";

const stringSchema = z.string({ error: "must be set" });
const urlSchema = z
  .url({ protocol: /^https?$/, error: "must be an http or https URL" })
  .transform((url) => url.replace(/\/+$/, ""));
const positiveNumberSchema = z.coerce.number({ error: "must be a number" }).positive("must be more than 0");
const positiveIntegerSchema = positiveNumberSchema.int("must be a whole number");
const portSchema = z.coerce.number({ error: "must be a whole number up to 65535" }).int().min(0).max(65_535);
const longSecretSchema = stringSchema.min(12, "must have at least 12 characters");
const createEnumSchema = <const T extends string>(...values: [T, ...T[]]) =>
  z.enum(values, `must be ${formatAlternatives(values)}`);
const createRateSchema = (minimum: number, defaultRate: number) =>
  positiveIntegerSchema.min(minimum, `must be at least ${minimum}`).default(defaultRate);
/** No shell reads `.env`, so a leading `~` arrives unexpanded. */
const expandHome = (path: string) => path.replace(/^~(?=\/|$)/, () => homedir());
const pathSchema = stringSchema
  .overwrite(expandHome)
  .refine((path) => !path.startsWith("~"), "must not start with `~user`. Use `~/` or a full path");
const listSchema = stringSchema.transform((items) => items.split(/[\s,]+/).filter(Boolean)).default([]);

/** Parses `name=value` pairs separated by commas or spaces. */
export const createPairsSchema = <T>(value: z.ZodType<T, string>, example: string) =>
  listSchema
    .refine((items) => items.every((item) => /^[^=]+=./.test(item)), `must be a list like ${example}`)
    .transform((items) =>
      Object.fromEntries(items.map((item) => [item.slice(0, item.indexOf("=")), item.slice(item.indexOf("=") + 1)])),
    )
    .pipe(z.record(z.string(), value));

/** Parses `id=name` entries. An id may occur more than once. */
const createIdListSchema = (entry: RegExp, example: string) =>
  listSchema
    .refine((items) => items.every((item) => entry.test(item)), `must be a list like ${example}`)
    .transform((items) => items.map((item) => ({ id: Number.parseInt(item, 10), name: item.replace(/^.*=/, "") })));

export const TELEGRAM_WEBHOOK_PATH = "/api/telegram/webhook";

/** OpenAI's and Anthropic's price for a cache write, as a multiple of the input price. */
const CACHE_WRITE_PRICE_FACTOR = 1.25;

const priceSchema = z
  .string()
  .regex(
    /^\d+(\.\d+)?(\/\d+(\.\d+)?){2,3}$/,
    "must give each model three prices, as input/cached/output, or four with cache writes",
  )
  .transform((prices) => {
    const [input = 0, cached = 0, output = 0, cacheWrite = input * CACHE_WRITE_PRICE_FACTOR] = prices
      .split("/")
      .map(Number);
    return { input, cached, output, cacheWrite };
  });

/** Dollars per million tokens, by model. */
export type Prices = Record<string, z.infer<typeof priceSchema>>;

/** Rejects unknown roles, since a typo would silently select the default model. */
const roleModelsSchema = createPairsSchema(z.string(), "reviewer=MODEL,triager=MODEL").superRefine(
  (models, context) => {
    // The roles are the prompt file names, so adding a reviewer needs no change here.
    const prompts = readdirSync(resolvePackagePath("prompts")).filter(
      (file) => file.endsWith(".md") && file !== "compact.md",
    );
    const roles = [...prompts.map((file) => basename(file, ".md")), "codex-small", "codex-medium", "codex-large"];
    for (const role of Object.keys(models).filter((name) => !roles.includes(name))) {
      const suggestion = findClosestMatch(role, roles);
      context.addIssue(`must name only roles, such as ${suggestion ?? formatAlternatives(roles)}, not ${role}`);
    }
  },
);

// ioredis treats a non-numeric path as database 0, and throws on a `%` that does not start an escape.
const redisUrlSchema = z
  .url({ protocol: /^rediss?$/, error: "must be a redis:// or rediss:// URL", abort: true })
  .refine((url) => /^\/?\d*$/.test(new URL(url).pathname), "must give its database as a number, such as /0")
  .refine((url) => !/%(?![\da-f]{2})/i.test(url), "must have %25 for each % in its password");

const githubVariables = {
  APP_ID: z.coerce
    .number({ error: "must be set to the App's number" })
    .int()
    .positive()
    .describe("The App ID, from the App's settings page on GitHub."),
  PRIVATE_KEY: stringSchema
    .optional()
    .describe("The App's private key in PEM format. On one line, write `\\n` for each line break."),
  PRIVATE_KEY_PATH: pathSchema
    .optional()
    .describe("Path of the App's `.pem` file. Required unless `PRIVATE_KEY` is set."),
  WEBHOOK_SECRET: stringSchema
    .refine((secret) => secret !== "development", "must not be Probot's default, which is public")
    .describe("The App's webhook secret."),
  WEBHOOK_PROXY_URL: urlSchema.optional().describe("A smee channel from which `claw serve` receives webhooks."),
  GHE_HOST: stringSchema
    .regex(/^[\w.-]+(:\d+)?$/, "must be a host name, such as github.example.com")
    .optional()
    .describe("Host name of a GitHub Enterprise Server."),
  GITHUB_API_URL: urlSchema
    .optional()
    .describe("Full URL of the GitHub API. Overrides `GHE_HOST`. Defaults to github.com's."),
  CLAW_ALLOWED_OWNERS: listSchema
    .refine((owners) => owners.every((owner) => /^[\w.-]+$/.test(owner)), "must be a list of logins, like acme,octocat")
    .describe("Users and organisations that Claw serves in addition to the App's owner."),
  CLAW_WRITES_PER_MINUTE: createRateSchema(10, 80).describe(
    "Writes per minute per installation. The default is github.com's limit.",
  ),
  CLAW_WRITES_PER_HOUR: createRateSchema(10, 500).describe(
    "Writes per hour per installation. The default is github.com's limit.",
  ),
};

const modelApiSchema = createEnumSchema("responses", "chat");

const modelVariables = {
  OPENAI_API_KEY: stringSchema.describe("API key of the default provider. Any value, if its server needs none."),
  OPENAI_BASE_URL: urlSchema.optional().describe("URL of the default provider. Defaults to OpenAI."),
  CLAW_MODEL_API: modelApiSchema
    .default("responses")
    .describe("The default provider's API: `responses`, or `chat` for Chat Completions."),
  CLAW_PROVIDERS: createPairsSchema(urlSchema, "local=http://localhost:8080/v1").describe(
    "Additional providers, as `name=URL` pairs. Any model can then be given as `name:model`.",
  ),
  CLAW_PROVIDER_KEYS: createPairsSchema(z.string(), "groq=KEY").describe("`name=key` pairs for `CLAW_PROVIDERS`."),
  CLAW_PROVIDER_APIS: createPairsSchema(z.string().pipe(modelApiSchema), "openai=responses").describe(
    "`name=responses` for each of `CLAW_PROVIDERS` that does not use Chat Completions.",
  ),
  CLAW_MODEL: stringSchema.optional().describe("The model for every role. Defaults to `gpt-6.2-sol`."),
  CLAW_ROLE_MODELS: roleModelsSchema.describe(
    "`role=model` pairs. A role is a file name in `prompts/`, `codex-small`, `codex-medium` or `codex-large`.",
  ),
  CLAW_FALLBACK_MODELS: listSchema.describe("Models to try, in order, when a model is rate limited or unavailable."),
  CLAW_REASONING_EFFORT: createEnumSchema("none", "minimal", "low", "medium", "high", "xhigh", "max")
    .optional()
    .describe("Reasoning effort of the default provider's models. Defaults to the server's."),
  CLAW_CONTEXT_TOKENS: positiveIntegerSchema
    .optional()
    .describe("The models' input limit. Conversations are compacted before they reach it. Defaults to 250000."),
  CLAW_MODEL_CONTEXT_TOKENS: createPairsSchema(
    z.string().transform(Number).pipe(z.int("must give each model a whole number").positive()),
    "MODEL=32000",
  ).describe("`model=tokens` pairs that override `CLAW_CONTEXT_TOKENS`."),
  CLAW_MAX_OUTPUT_TOKENS: positiveIntegerSchema
    .min(16, "must be at least 16")
    .optional()
    .describe("Output limit of one model call. Defaults to 32000."),
  CLAW_EMBEDDING_MODEL: stringSchema
    .optional()
    .describe("Model for lesson embeddings, or `none`. Defaults to `text-embedding-3-small`."),
  CLAW_TRANSCRIPTION_MODEL: stringSchema
    .optional()
    .describe("Model for Telegram voice notes, or `none`. Defaults to `gpt-transcribe`."),
  CLAW_PRICES: createPairsSchema(priceSchema, "MODEL=2.5/0.25/15").describe(
    "`model=input/cached/output` pairs, in dollars per million tokens. If set, runs show their cost. A fourth price is for cache writes, and defaults to 1.25 × input.",
  ),
};

const sandboxVariables = {
  E2B_API_KEY: stringSchema
    .optional()
    .describe("If set, sandboxes run on E2B instead of in bubblewrap on this machine."),
  E2B_TEMPLATE: stringSchema.optional().describe("A custom E2B template. By default Claw builds its own on first use."),
  E2B_API_URL: urlSchema.optional().describe("API URL of a self-hosted E2B."),
  E2B_SANDBOX_URL: urlSchema.optional().describe("Sandbox URL of a self-hosted E2B."),
  CLAW_SANDBOX_TOOLCHAINS: listSchema
    .pipe(z.array(pathSchema))
    .describe(
      "Host directories to mount read-only in local sandboxes. Each directory and its `bin` are added to `PATH`.",
    ),
  CLAW_SANDBOX_PRIVATE_HOSTS: listSchema.describe(
    "Package mirrors, as `host` or `host:port`, that local sandboxes may reach even at a private address.",
  ),
  CLAW_SANDBOX_ENV: createPairsSchema(z.string(), "npm_config_registry=URL").describe(
    "`name=value` pairs for every command in a local sandbox. Repository code can read them.",
  ),
  CLAW_SANDBOX_MEMORY_MB: positiveNumberSchema
    .optional()
    .describe(
      "MiB of memory for all processes of a local sandbox. Defaults to 8192, or half of the machine's if less.",
    ),
  CLAW_SANDBOX_DISK_MB: positiveNumberSchema
    .optional()
    .describe("MiB of disk space for a local sandbox. Defaults to 20480."),
  NODE_EXTRA_CA_CERTS: stringSchema
    .optional()
    .describe("PEM file of additional CA certificates, which local sandboxes also trust."),
};

const telegramVariables = {
  TELEGRAM_BOT_TOKEN: stringSchema
    .regex(/^\d+:[\w-]+$/, "must be the whole token that BotFather gave")
    .optional()
    .describe("The bot token from BotFather. Enables the bot."),
  TELEGRAM_API_URL: urlSchema.default("https://api.telegram.org").describe("URL of the Bot API or of a proxy for it."),
  TELEGRAM_WEBHOOK_URL: z
    .url({ protocol: /^https$/, error: "must be an https URL" })
    .refine((url) => url.endsWith(TELEGRAM_WEBHOOK_PATH), `must end in ${TELEGRAM_WEBHOOK_PATH}`)
    .optional()
    .describe(`Receive updates at \`https://HOST${TELEGRAM_WEBHOOK_PATH}\` instead of polling.`),
  TELEGRAM_USERS: createIdListSchema(/^[1-9]\d{0,15}=[\w-]+$/, "123456789=octocat").describe(
    "Telegram user ids linked to GitHub logins, as `123456789=octocat`. The bot tells an unlinked user their id.",
  ),
  TELEGRAM_GROUPS: createIdListSchema(/^-\d{1,16}=(\*|[\w-]+\/[\w.-]+)$/, "-100123=acme/widgets,-100456=*").describe(
    "Group ids and the repositories that each may access, as `-100123=acme/widgets,-100456=*`. An id may repeat.",
  ),
  TELEGRAM_MESSAGES_PER_MINUTE: createRateSchema(6, 60).describe(
    "Messages and edits per minute in one direct chat. A group's limit is a third of this.",
  ),
};

const storeVariables = {
  REDIS_URL: redisUrlSchema
    .optional()
    .describe(
      "Redis 6.2 or later, with `appendonly yes` and `maxmemory-policy noeviction`. By default Claw runs its own.",
    ),
  CLAW_DATA_DIR: pathSchema
    .default(".claw")
    .transform((path) => resolve(path))
    .describe("Directory for Claw's own Redis, search indexes, git mirrors and local sandboxes. Defaults to `.claw`."),
  LOG_LEVEL: createEnumSchema("trace", "debug", "info", "warn", "error", "silent")
    .default("info")
    .describe("Minimum level to log."),
};

const serverVariables = {
  CLAW_PUBLIC_URL: urlSchema.optional().describe("The server's public URL. Proposals link to the dashboard there."),
  HOST: stringSchema.default("localhost").describe("Address on which `claw serve` listens."),
  PORT: portSchema.default(3000).describe("Port on which `claw serve` listens."),
  CLAW_DASHBOARD_PASSWORD: longSecretSchema.optional().describe("Enables the dashboard. At least 12 characters."),
  CLAW_METRICS_TOKEN: longSecretSchema
    .optional()
    .describe("Enables `/metrics`, as its bearer token. At least 12 characters."),
  OTEL_EXPORTER_OTLP_ENDPOINT: urlSchema.optional().describe("Base URL of an OTLP collector. Enables tracing."),
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: urlSchema.optional().describe("Full URL for traces, instead of the base URL."),
  CLAW_RETENTION_DAYS: positiveNumberSchema
    .default(30)
    .describe("Days that a finished run and its proposals are kept. `/claw undo ID` still works afterwards."),
};

const workerVariables = {
  CLAW_WORKER_PORT: portSchema.optional().describe("Port on which a worker process serves `/healthz` and `/metrics`."),
  CLAW_TRIAGE_CONCURRENCY: positiveIntegerSchema.default(8).describe("Concurrent triage runs per process."),
  CLAW_CODING_CONCURRENCY: positiveIntegerSchema.default(4).describe("Concurrent coding runs per process."),
  CLAW_RUNS_PER_REPOSITORY: positiveIntegerSchema
    .optional()
    .describe(
      "Concurrent runs per repository on each queue, across all processes. Defaults to ¾ of the queue's concurrency.",
    ),
  CLAW_LEASE_SECONDS: positiveNumberSchema
    .default(30)
    .describe("Seconds until another worker takes over from one that has died or hung."),
};

/** Every variable, by topic. The manual's reference tables are generated from this. */
export const VARIABLE_GROUPS = {
  GitHub: githubVariables,
  Model: modelVariables,
  Sandbox: sandboxVariables,
  Telegram: telegramVariables,
  Server: { ...storeVariables, ...serverVariables },
  Workers: workerVariables,
};

/** The variables that commands need to open the store. */
export const storeEnvSchema = z.object(storeVariables);

/** The variables that commands need to call a model. */
export const modelEnvSchema = z.object(modelVariables);

export const appEnvSchema = z.object({
  ...storeVariables,
  ...githubVariables,
  ...serverVariables,
  ...modelVariables,
  ...sandboxVariables,
  ...telegramVariables,
  ...workerVariables,
});

/** The variables that commands need to open the store and a sandbox: the credentials are optional. */
export const sandboxEnvSchema = appEnvSchema.partial({ APP_ID: true, WEBHOOK_SECRET: true, OPENAI_API_KEY: true });
