import { join, resolve } from "node:path";
import { GraphqlResponseError } from "@octokit/graphql";
import { RequestError } from "@octokit/request-error";
import type { Logger } from "pino";
import { ModelClient } from "../agent/model-client.ts";
import { PageLinks } from "../approvals/page-links.ts";
import { BacklogService } from "../backlog/sync/backlog-service.ts";
import { syncBacklogTask } from "../backlog/sync/tasks.ts";
import { TELEGRAM_VIEW } from "../channels/telegram/task-names.ts";
import { TelegramLinkStore } from "../commands/telegram-link-store.ts";
import { type Env, listSecrets, type ModelEnv, type Prices, type SandboxEnv } from "../config/env.ts";
import { ENV_FILE } from "../config/env-file.ts";
import { createLogger } from "../config/logger.ts";
import { GitMirrorCache } from "../git/mirror-cache.ts";
import { GitHub } from "../github/github.ts";
import { formatDuration } from "../lib/format.ts";
import { RetryLaterError } from "../lib/retry-later.ts";
import { OperatorError } from "../lib/user-error.ts";
import { LocalSandboxProvider } from "../sandbox/local/provider.ts";
import type { SandboxProvider } from "../sandbox/sandbox.ts";
import { type HealthReporter, ServiceHealth } from "../storage/service-health.ts";
import { openStorageServices, type StorageServices } from "./storage-services.ts";

const MAX_CAUSE_LENGTH = 200;

/** Every service of the App. Modules outside `src/app` declare only the subset that they use. */
export interface AppServices extends StorageServices {
  github: GitHub;
  health: ServiceHealth;
  backlogs: BacklogService;
  mirrors: GitMirrorCache;
  models: ModelClient;
  sandboxes: SandboxProvider;
  /** Undefined without TELEGRAM_BOT_TOKEN. */
  links: TelegramLinkStore | undefined;
  /** Undefined without CLAW_PUBLIC_URL. */
  pageLinks: PageLinks | undefined;
  publicUrl: string | undefined;
  /** Whether webhooks arrive through the relay at WEBHOOK_PROXY_URL. */
  isRelayed: boolean;
  prices: Prices;
  /** How long a lease stays valid after its holder stops renewing it. */
  leaseMs: number;
}

export function createModels(env: ModelEnv, reportHealth?: HealthReporter): ModelClient {
  const providers = Object.entries(env.CLAW_PROVIDERS).map(([name, baseUrl]) => [
    name,
    // The SDK requires a key, even for a server that checks none.
    { baseUrl, apiKey: env.CLAW_PROVIDER_KEYS[name] ?? "none", api: env.CLAW_PROVIDER_APIS[name] ?? "chat" },
  ]);
  return new ModelClient({
    apiKey: env.OPENAI_API_KEY,
    baseUrl: env.OPENAI_BASE_URL,
    api: env.CLAW_MODEL_API,
    providers: Object.fromEntries(providers),
    model: env.CLAW_MODEL,
    roleModels: env.CLAW_ROLE_MODELS,
    fallbackModels: env.CLAW_FALLBACK_MODELS,
    reasoningEffort: env.CLAW_REASONING_EFFORT,
    contextTokens: env.CLAW_CONTEXT_TOKENS,
    modelContextTokens: env.CLAW_MODEL_CONTEXT_TOKENS,
    maxOutputTokens: env.CLAW_MAX_OUTPUT_TOKENS,
    embeddingModel: env.CLAW_EMBEDDING_MODEL,
    transcriptionModel: env.CLAW_TRANSCRIPTION_MODEL,
    reportHealth,
  });
}

export async function createSandboxes(env: SandboxEnv): Promise<SandboxProvider> {
  if (env.E2B_API_KEY) {
    // Imported lazily, because the SDK is slow to load and most installations do not use it.
    const { E2bSandboxProvider } = await import("../sandbox/e2b/provider.ts");
    return new E2bSandboxProvider({
      apiKey: env.E2B_API_KEY,
      deployment: String(env.APP_ID),
      template: env.E2B_TEMPLATE,
      apiUrl: env.E2B_API_URL,
      sandboxUrl: env.E2B_SANDBOX_URL,
    });
  }
  return new LocalSandboxProvider({
    directory: join(env.CLAW_DATA_DIR, "sandboxes"),
    hidden: [env.CLAW_DATA_DIR, resolve(ENV_FILE), ...(env.PRIVATE_KEY_PATH ? [resolve(env.PRIVATE_KEY_PATH)] : [])],
    toolchains: env.CLAW_SANDBOX_TOOLCHAINS,
    privateHosts: env.CLAW_SANDBOX_PRIVATE_HOSTS,
    env: env.CLAW_SANDBOX_ENV,
    caFile: env.NODE_EXTRA_CA_CERTS,
    memoryBytes: env.CLAW_SANDBOX_MEMORY_MB && env.CLAW_SANDBOX_MEMORY_MB * 1024 ** 2,
    diskBytes: env.CLAW_SANDBOX_DISK_MB && env.CLAW_SANDBOX_DISK_MB * 1024 ** 2,
  });
}

export async function openServices(env: Env, log: Logger): Promise<AppServices> {
  const sandboxes = await createSandboxes(env);
  const storage = await openStorageServices(env, log, env.TELEGRAM_BOT_TOKEN ? [TELEGRAM_VIEW] : []);
  const health = new ServiceHealth(storage.redis, listSecrets(env));
  const github = new GitHub(
    {
      appId: env.APP_ID,
      privateKey: env.PRIVATE_KEY,
      apiUrl: env.GITHUB_API_URL,
      webUrl: env.githubUrl,
      allowedOwners: env.CLAW_ALLOWED_OWNERS,
      writeLimits: { perMinute: env.CLAW_WRITES_PER_MINUTE, perHour: env.CLAW_WRITES_PER_HOUR },
      reportHealth: health.createReporter("github"),
    },
    storage.redis,
  );
  const backlogs = new BacklogService({
    redis: storage.redis,
    log,
    snapshotDirectory: join(env.CLAW_DATA_DIR, "indexes"),
    enqueueSync: (repoId, options) => storage.jobs.enqueueTask(syncBacklogTask, String(repoId), options),
  });
  return {
    ...storage,
    github,
    health,
    backlogs,
    sandboxes,
    links: env.TELEGRAM_BOT_TOKEN ? new TelegramLinkStore(storage.redis, github, env.TELEGRAM_USERS) : undefined,
    models: createModels(env, health.createReporter("model")),
    mirrors: new GitMirrorCache(join(env.CLAW_DATA_DIR, "mirrors")),
    isRelayed: env.WEBHOOK_PROXY_URL !== undefined,
    publicUrl: env.CLAW_PUBLIC_URL,
    pageLinks: env.CLAW_PUBLIC_URL ? new PageLinks(env.CLAW_PUBLIC_URL, env.PRIVATE_KEY) : undefined,
    prices: env.CLAW_PRICES,
    leaseMs: env.CLAW_LEASE_SECONDS * 1000,
    close: () => backlogs.close().then(storage.close),
  };
}

/** For CLI commands that call GitHub. They run outside a queue, so a retryable error becomes an `OperatorError`. */
export async function withServices<T>(env: Env, callback: (services: AppServices) => Promise<T>): Promise<T> {
  await using resources = new AsyncDisposableStack();
  const services = await openServices(env, createLogger(env.LOG_LEVEL, listSecrets(env)));
  resources.defer(services.close);
  try {
    return await callback(services);
  } catch (error) {
    if (error instanceof RequestError || error instanceof GraphqlResponseError) {
      // A proxy's error response can be a whole HTML page.
      const cause = error.message.replace(/\s+/g, " ").slice(0, MAX_CAUSE_LENGTH);
      throw new OperatorError(`A request to GitHub failed (${cause}). \`claw doctor\` checks the App and its API URL.`);
    }
    if (!(error instanceof RetryLaterError)) throw error;
    throw new OperatorError(`${error.message} Nothing is lost. Run this again in ${formatDuration(error.waitMs)}.`);
  }
}
