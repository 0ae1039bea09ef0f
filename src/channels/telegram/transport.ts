// The two ways to receive updates: long polling and a webhook. Both store an update before they acknowledge it.
import { setTimeout as sleep } from "node:timers/promises";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { TELEGRAM_WEBHOOK_PATH } from "../../config/env.ts";
import { computeSha256 } from "../../lib/ids.ts";
import { isSameSecret } from "../../lib/secrets.ts";
import { Lease } from "../../storage/leases.ts";
import { type BotApi, toGrammySignal } from "./api.ts";
import { type InboxDependencies, storeUpdate } from "./inbox.ts";
import { UPDATE_KINDS } from "./update.ts";

const POLL_TIMEOUT_SECONDS = 25;
/** Prevents a busy loop if a server or proxy returns from a long poll immediately. */
const MIN_POLL_INTERVAL_MS = 200;
const MAX_UPDATE_BYTES = 1024 * 1024;

export interface PollingDependencies extends InboxDependencies {
  leaseMs: number;
}

/** Telegram allows one poller per bot. Polls while this process holds the lease; returns at once if another does. */
export async function pollWhileLeader(dependencies: PollingDependencies, signal: AbortSignal): Promise<void> {
  const lease = new Lease(dependencies.redis, dependencies.leaseMs, { id: "poller", rank: 0 });
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(async () => void (await lease.release()));
  if (await lease.acquire([{ name: "telegram-poller" }])) {
    await pollUpdates(dependencies, AbortSignal.any([signal, lease.signal]));
  }
}

async function pollUpdates(dependencies: InboxDependencies, signal: AbortSignal): Promise<void> {
  const { bot } = dependencies;
  await bot.deleteWebhook({}, toGrammySignal(signal));
  let offset = 0;
  while (!signal.aborted) {
    const minInterval = sleep(MIN_POLL_INTERVAL_MS);
    const request = { offset, timeout: POLL_TIMEOUT_SECONDS, allowed_updates: UPDATE_KINDS };
    const updates = await bot.getUpdates(request, toGrammySignal(signal));
    for (const update of updates) await storeUpdate(dependencies, update);
    // The next poll acknowledges every update below `offset`. An empty poll resets it, because Telegram picks a
    // random `update_id` after a week without updates.
    offset = (updates.at(-1)?.update_id ?? -1) + 1;
    if (updates.length === 0) await minInterval;
  }
}

/** Derived from the bot token, so that all processes agree on it without a second configured secret. */
const deriveWebhookSecret = (bot: BotApi) => computeSha256(`webhook/${bot.token}`);

export async function registerWebhook(bot: BotApi, url: string, signal: AbortSignal): Promise<void> {
  // A single connection preserves the order of updates.
  const options = { secret_token: deriveWebhookSecret(bot), allowed_updates: UPDATE_KINDS, max_connections: 1 };
  await bot.setWebhook(url, options, toGrammySignal(signal));
}

/** Telegram redelivers an update until the response is successful. */
export function createWebhookRoutes(dependencies: InboxDependencies): Hono {
  const secret = deriveWebhookSecret(dependencies.bot);
  return new Hono().post(
    TELEGRAM_WEBHOOK_PATH,
    async (c, next) =>
      isSameSecret(c.req.header("x-telegram-bot-api-secret-token") ?? "", secret) ? next() : c.body(null, 401),
    bodyLimit({ maxSize: MAX_UPDATE_BYTES, onError: (c) => c.body(null, 413) }),
    async (c) => {
      await storeUpdate(dependencies, await c.req.json());
      return c.body(null, 200);
    },
  );
}
