import { randomUUID } from "node:crypto";
import { GrammyError, InputFile } from "grammy";
import type { Redis } from "ioredis";
import type { Logger } from "pino";
import { z } from "zod";
import { computeSha256 } from "../../lib/ids.ts";
import { RetryLaterError } from "../../lib/retry-later.ts";
import type { JobQueue } from "../../queue/job-queue.ts";
import { Mailbox } from "../../queue/mailbox.ts";
import { RateLimiter } from "../../storage/rate-limiter.ts";
import { type BotApi, isPermanentTelegramError } from "./api.ts";
import { buttonSchema } from "./buttons.ts";
import { type ChatSettings, isGroupChat } from "./chat-settings.ts";

/** Exceeds the maximum lifetime of a proposal. */
const POST_TTL_SECONDS = 120 * 24 * 3600;
const OUTAGE_RETRY_DELAY_MS = 10_000;
const TOPIC_UNAVAILABLE = /thread not found|TOPIC_(?:CLOSED|DELETED)/;

const replyTargetSchema = z.object({ repoId: z.number(), runId: z.string(), proposalId: z.string().optional() });

/** The run, and the proposal if any, that a reply to a sent message applies to. */
export type ReplyTarget = z.infer<typeof replyTargetSchema>;

const postPartSchema = z.object({
  /** The message text, or the caption of `file`. */
  html: z.string(),
  buttons: z.array(z.array(buttonSchema)).optional(),
  file: z.object({ name: z.string(), text: z.string() }).optional(),
});

export type PostPart = z.infer<typeof postPartSchema>;

const postSchema = z.object({
  /** One message each, sent in order, so that buttons appear only after all of the text was delivered. */
  parts: z.array(postPartSchema),
  topic: replyTargetSchema.optional(),
  replyTo: z.number().optional(),
  forumTopicId: z.number().optional(),
  silent: z.boolean().optional(),
});

export type Post = z.infer<typeof postSchema>;

/** `record` is the key of the Redis hash that holds the post's latest digest and its message ids. */
const queuedPostSchema = z.object({ chatId: z.number(), record: z.string(), digest: z.string(), post: postSchema });
type QueuedPost = z.infer<typeof queuedPostSchema>;

interface OutboxDependencies {
  redis: Redis;
  jobs: JobQueue;
  log: Logger;
}

const mailbox = new Mailbox({ name: "telegram-out", queue: "telegram" }, queuedPostSchema);

export const outboxTasks = mailbox.createTasks<OutboxDependencies & { outbox: Outbox }>(({ outbox }, queuedPost) =>
  outbox.deliverPost(queuedPost),
);

const getMigratedChatId = (error: unknown) =>
  error instanceof GrammyError ? error.parameters.migrate_to_chat_id : undefined;

const computeDigest = (content: Post | PostPart) => computeSha256(JSON.stringify(content));

/**
 * Queues the bot's outgoing messages in one partition per chat, so that a rate limit or an outage blocks no caller
 * and no other chat. Of several queued versions of a post, only the latest is sent.
 */
export class Outbox {
  readonly #dependencies: OutboxDependencies;
  readonly #bot: BotApi;
  readonly #chats: ChatSettings;
  readonly #messagesPerMinute: number;

  constructor(dependencies: OutboxDependencies, bot: BotApi, chats: ChatSettings, messagesPerMinute: number) {
    this.#chats = chats;
    this.#dependencies = dependencies;
    this.#bot = bot;
    this.#messagesPerMinute = messagesPerMinute;
  }

  /** Sends `post`, or edits the post that was sent to `chatId` under the same `key`. */
  async upsertPost(chatId: number, key: string, post: Post): Promise<void> {
    const { redis } = this.#dependencies;
    const recordKey = this.#buildRecordKey(chatId, key);
    const digest = computeDigest(post);
    if ((await redis.hmget(recordKey, "latest", "queued")).every((storedDigest) => storedDigest === digest)) return;
    await redis.multi().hset(recordKey, "latest", digest).expire(recordKey, POST_TTL_SECONDS).exec();
    await mailbox.send(this.#dependencies, String(chatId), randomUUID(), { chatId, record: recordKey, digest, post });
    await redis.hset(recordKey, "queued", digest);
  }

  async getReplyTarget(chatId: number, messageId: number): Promise<ReplyTarget | undefined> {
    const json = await this.#dependencies.redis.get(this.#buildReplyTargetKey(chatId, messageId));
    return json === null ? undefined : replyTargetSchema.parse(JSON.parse(json));
  }

  async deliverPost(queuedPost: QueuedPost): Promise<void> {
    const { chatId, record: recordKey, post } = queuedPost;
    try {
      await this.#deliverParts(queuedPost);
    } catch (error) {
      const newChatId = getMigratedChatId(error);
      if (newChatId === undefined) throw error;
      await this.#chats.migrateGroup(chatId, newChatId);
      // The supergroup has its own message ids, so the post is sent as a new one.
      const key = recordKey.slice(this.#buildRecordKey(chatId, "").length);
      await this.upsertPost(newChatId, key, { ...post, replyTo: undefined });
    }
  }

  async #deliverParts({ chatId, record: recordKey, digest, post }: QueuedPost): Promise<void> {
    const { redis } = this.#dependencies;
    const record = await redis.hgetall(recordKey);
    if (record.latest !== digest) return;
    for (const [index, part] of post.parts.entries()) {
      const partDigest = computeDigest(part);
      if (record[`shown/${index}`] === partDigest) continue;
      const existingId = record[`id/${index}`];
      const isLast = index === post.parts.length - 1;
      const messageId = await this.#requestWithRateLimit(chatId, post, () =>
        existingId
          ? this.#editMessage(chatId, Number(existingId), part)
          : this.#sendWithTopicFallback(chatId, part, post, isLast),
      );
      if (messageId === undefined) return;
      const transaction = redis.multi().hset(recordKey, `id/${index}`, messageId, `shown/${index}`, partDigest);
      if (post.topic) {
        transaction.set(
          this.#buildReplyTargetKey(chatId, messageId),
          JSON.stringify(post.topic),
          "EX",
          POST_TTL_SECONDS,
        );
      }
      await transaction.exec();
    }
  }

  /** Resolves to the message id that `sendRequest` returns, or to undefined if Telegram rejects it permanently. */
  async #requestWithRateLimit(
    chatId: number,
    post: Post,
    sendRequest: () => Promise<number>,
  ): Promise<number | undefined> {
    const { redis, log } = this.#dependencies;
    const limiter = new RateLimiter(redis, `telegram/${chatId}`);
    // Telegram allows short bursts in a direct chat. A group gets a third of the rate, measured per minute.
    const window = isGroupChat(chatId)
      ? { ms: 62_000, limit: this.#messagesPerMinute / 3 }
      : { ms: 10_500, limit: this.#messagesPerMinute / 6 };
    const waitMs = await limiter.tryAcquire([window]);
    if (waitMs > 0) throw new RetryLaterError("Waiting for Telegram's rate limit.", waitMs);
    try {
      return await sendRequest();
    } catch (error) {
      if (getMigratedChatId(error) !== undefined) throw error;
      log.warn({ err: error, chatId, run: post.topic?.runId }, "Failed to send a Telegram message");
      if (isPermanentTelegramError(error)) return undefined;
      const retryAfterMs = error instanceof GrammyError ? (error.parameters.retry_after ?? 0) * 1000 : 0;
      if (retryAfterMs > 0) await limiter.blockFor(retryAfterMs);
      throw new RetryLaterError("Waiting for Telegram.", retryAfterMs || OUTAGE_RETRY_DELAY_MS);
    }
  }

  /** Sends to the General topic if the post's forum topic is closed or deleted. */
  async #sendWithTopicFallback(chatId: number, part: PostPart, post: Post, isLast: boolean): Promise<number> {
    try {
      return await this.#sendMessage(chatId, part, post, isLast);
    } catch (error) {
      if (!post.forumTopicId || !isPermanentTelegramError(error) || !TOPIC_UNAVAILABLE.test(error.description))
        throw error;
      return this.#sendMessage(chatId, part, { ...post, forumTopicId: undefined, replyTo: undefined }, isLast);
    }
  }

  async #sendMessage(
    chatId: number,
    part: PostPart,
    { replyTo, forumTopicId, silent }: Post,
    isLast: boolean,
  ): Promise<number> {
    const options = {
      ...(forumTopicId && { message_thread_id: forumTopicId }),
      disable_notification: silent || !isLast,
      ...(replyTo && { reply_parameters: { message_id: replyTo, allow_sending_without_reply: true } }),
    };
    const { html, file } = part;
    const message = file
      ? await this.#bot.sendDocument(chatId, new InputFile(Buffer.from(file.text), file.name), {
          ...options,
          caption: html,
          parse_mode: "HTML",
        })
      : await this.#bot.sendMessage(chatId, html, { ...options, ...buildMessageOptions(part) });
    return message.message_id;
  }

  /** Treats an unchanged or deleted message as success, so that a deleted message is not sent again. */
  async #editMessage(chatId: number, messageId: number, part: PostPart): Promise<number> {
    await this.#bot.editMessageText(chatId, messageId, part.html, buildMessageOptions(part)).catch((error: unknown) => {
      if (!isPermanentTelegramError(error) || !/not modified|to edit not found/.test(error.description)) throw error;
    });
    return messageId;
  }

  #buildRecordKey(chatId: number, key: string): string {
    return `telegram-post:${this.#bot.id}:${chatId}:${key}`;
  }

  #buildReplyTargetKey(chatId: number, messageId: number): string {
    return `telegram-topic:${this.#bot.id}:${chatId}:${messageId}`;
  }
}

const buildMessageOptions = ({ buttons = [] }: PostPart) => ({
  parse_mode: "HTML" as const,
  // A preview would make Telegram fetch any URL that a reporter wrote.
  link_preview_options: { is_disabled: true },
  reply_markup: { inline_keyboard: buttons },
});
