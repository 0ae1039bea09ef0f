import type { Redis } from "ioredis";
import type { Logger } from "pino";
import { z } from "zod";
import type { JobQueue } from "../../queue/job-queue.ts";
import { Mailbox } from "../../queue/mailbox.ts";
import type { BotApi } from "./api.ts";
import { type CallbackDependencies, createCallbackEvent, handleCallbackQuery } from "./callback-queries.ts";
import { createMessageEvent, handleMessage, type MessageDependencies } from "./message-handler.ts";
import * as messages from "./messages.ts";
import { sendChatReply } from "./replies.ts";
import { updateSchema } from "./update.ts";

export interface InboxDependencies {
  redis: Redis;
  jobs: JobQueue;
  log: Logger;
  bot: BotApi;
}

const storedUpdateSchema = updateSchema.extend({ at: z.number() });
const inbox = new Mailbox({ name: "telegram-in", queue: "telegram" }, storedUpdateSchema);

const toChatEvent = ({ message, callback_query: query, at: receivedAt }: z.infer<typeof storedUpdateSchema>) =>
  message ? createMessageEvent(message) : query && createCallbackEvent(query, receivedAt);

/** Must resolve before the update is acknowledged to Telegram. Drops updates of unsupported types. */
export async function storeUpdate(dependencies: InboxDependencies, rawUpdate: unknown): Promise<void> {
  const { data } = updateSchema.safeParse(rawUpdate);
  if (!data) return;
  const update = { ...data, at: Date.now() };
  const event = toChatEvent(update);
  if (event) await inbox.send(dependencies, String(event.chatId), `${dependencies.bot.id}/${update.update_id}`, update);
}

export const inboxTasks = inbox.createTasks<MessageDependencies & CallbackDependencies>(
  async (dependencies, { message, callback_query: query, at: receivedAt }) => {
    if (message) await handleMessage(dependencies, message);
    if (query) await handleCallbackQuery(dependencies, query, receivedAt);
  },
  async ({ outbox }, update) => {
    const event = toChatEvent(update);
    if (event) await sendChatReply(outbox, event, { markdown: messages.UPDATE_FAILED });
  },
);
