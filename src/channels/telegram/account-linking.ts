// The Telegram side of account linking. The GitHub side is the `/claw link` command.
import type { Redis } from "ioredis";
import {
  LINK_STATEMENT_TTL_MINUTES,
  TELEGRAM_WELCOME_TASK,
  type TelegramLinkStore,
} from "../../commands/telegram-link-store.ts";
import { HOUR_MS } from "../../lib/time.ts";
import type { Task } from "../../queue/job-queue.ts";
import { RateLimiter } from "../../storage/rate-limiter.ts";
import { renderTextParts } from "./cards.ts";
import { isGroupChat } from "./chat-settings.ts";
import type { ParsedMessage } from "./command-parser.ts";
import * as messages from "./messages.ts";
import type { Outbox } from "./outbox.ts";
import { type ChatEvent, sendChatReply } from "./replies.ts";

const LOGIN_PATTERN = /^(?:@|https:\/\/[^/]+\/)?([a-z\d][\w-]{0,38})\/?$/i;
const MAX_REPLIES_PER_HOUR = 10;

/** An unlinked user gets only rate-limited linking instructions, and only in a direct chat. */
export async function replyToUnlinkedUser(
  { redis, links, outbox }: { redis: Redis; links: TelegramLinkStore; outbox: Outbox },
  event: ChatEvent,
  { name, args }: ParsedMessage,
): Promise<void> {
  const { chatId, userId } = event;
  if (isGroupChat(chatId)) return;
  const limiter = new RateLimiter(redis, `telegram-stranger/${userId}`);
  if ((await limiter.tryAcquire([{ ms: HOUR_MS, limit: MAX_REPLIES_PER_HOUR }])) > 0) return;
  const login = name === "link" ? LOGIN_PATTERN.exec(args.trim())?.[1] : undefined;
  const markdown = login
    ? messages.formatLinkInstructions(login, await links.createStatement(userId, login), LINK_STATEMENT_TTL_MINUTES)
    : messages.formatLinkRequired(userId);
  await sendChatReply(outbox, event, { markdown });
}

export const welcomeTask: Task<{ links: TelegramLinkStore; outbox: Outbox }> = {
  ...TELEGRAM_WELCOME_TASK,
  async run({ links, outbox }, userId) {
    const link = await links.get(Number(userId));
    if (!link) return;
    const parts = renderTextParts(messages.formatWelcome(link.login));
    await outbox.upsertPost(link.userId, `welcome/${link.at}`, { parts });
  },
};
