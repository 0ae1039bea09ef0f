import { setTimeout as sleep } from "node:timers/promises";
import type { Hono } from "hono";
import pRetry from "p-retry";
import type { Env } from "../../config/env.ts";
import type { Task } from "../../queue/job-queue.ts";
import type { ServiceHealth } from "../../storage/service-health.ts";
import { welcomeTask } from "./account-linking.ts";
import { BotApi, toGrammySignal } from "./api.ts";
import { type ApprovalCardDependencies, approvalCardTask } from "./approval-cards.ts";
import { COMMAND_MENU } from "./chat-commands.ts";
import { ChatSettings } from "./chat-settings.ts";
import { recordingTasks, type TranscriptionDependencies } from "./drafts.ts";
import { inboxTasks } from "./inbox.ts";
import type { MessageDependencies } from "./message-handler.ts";
import { Outbox, outboxTasks } from "./outbox.ts";
import { telegramViewTask } from "./run-view.ts";
import { createWebhookRoutes, type PollingDependencies, pollWhileLeader, registerWebhook } from "./transport.ts";

type BotDependencies = MessageDependencies & ApprovalCardDependencies & TranscriptionDependencies & PollingDependencies;

const TASKS: Task<BotDependencies>[] = [
  telegramViewTask,
  approvalCardTask,
  welcomeTask,
  ...inboxTasks,
  ...recordingTasks,
  ...outboxTasks,
];
const RETRY_OPTIONS = { retries: Number.POSITIVE_INFINITY, minTimeout: 250, maxTimeout: 15_000 };

/** Every process runs the bot's `tasks`. Server processes also receive updates, by webhook or long polling. */
export class TelegramBot {
  /** Already bound to the bot's dependencies. */
  readonly tasks: Task<unknown>[];
  /** Undefined unless TELEGRAM_WEBHOOK_URL is set. */
  readonly webhookRoutes: Hono | undefined;
  readonly #dependencies: BotDependencies;
  readonly #webhookUrl: string | undefined;

  constructor(
    appDependencies: Omit<BotDependencies, "bot" | "outbox" | "chats"> & { health: ServiceHealth },
    token: string,
    env: Env,
  ) {
    const bot = new BotApi(token, env.TELEGRAM_API_URL);
    const reportHealth = appDependencies.health.createReporter("telegram");
    bot.config.use(async (callApi, method, payload, signal) => {
      const response = await callApi(method, payload, signal).catch((error: unknown) => {
        if (!signal?.aborted) reportHealth(error);
        throw error;
      });
      // Status 400 and 403 concern one message or chat.
      reportHealth(response.ok || [400, 403].includes(response.error_code) ? undefined : response.description);
      return response;
    });
    const chats = new ChatSettings(appDependencies.redis, env.TELEGRAM_GROUPS);
    const dependencies = {
      ...appDependencies,
      bot,
      outbox: new Outbox(appDependencies, bot, chats, env.TELEGRAM_MESSAGES_PER_MINUTE),
      chats,
    };
    this.#dependencies = dependencies;
    this.#webhookUrl = env.TELEGRAM_WEBHOOK_URL;
    this.tasks = TASKS.map((task) => ({ ...task, run: (_, id, attempt) => task.run(dependencies, id, attempt) }));
    this.webhookRoutes = this.#webhookUrl ? createWebhookRoutes(dependencies) : undefined;
  }

  /** Connects in the background, so that a Telegram outage does not block startup. Returns the stop function. */
  startListening(): () => Promise<void> {
    const controller = new AbortController();
    const { signal } = controller;
    const { bot } = this.#dependencies;
    const url = this.#webhookUrl;
    const backgroundWork = Promise.allSettled([
      this.#retryUntilAborted(signal, () => bot.setMyCommands(COMMAND_MENU, {}, toGrammySignal(signal))),
      url ? this.#retryUntilAborted(signal, () => registerWebhook(bot, url, signal)) : this.#runPollingLoop(signal),
    ]);
    return async () => {
      controller.abort();
      await backgroundWork;
    };
  }

  async #runPollingLoop(signal: AbortSignal): Promise<void> {
    for (;;) {
      // An error that `pRetry` does not retry is already logged, and must not end polling.
      await this.#retryUntilAborted(signal, () => pollWhileLeader(this.#dependencies, signal)).catch(() => {});
      await sleep(this.#dependencies.leaseMs / 10, undefined, { signal });
    }
  }

  async #retryUntilAborted(signal: AbortSignal, operation: () => Promise<unknown>): Promise<void> {
    await pRetry(operation, {
      ...RETRY_OPTIONS,
      signal,
      onFailedAttempt: ({ error }) => {
        if (!signal.aborted) this.#dependencies.log.warn({ err: error }, "Telegram request failed; retrying");
      },
    });
  }
}
