// Telegram clients send text over 4,096 characters as several messages. Claw joins them into one draft.
import type { Redis } from "ioredis";
import { z } from "zod";
import { appendToDraft, type DraftDependencies } from "./drafts.ts";
import { MAX_MESSAGE_LENGTH } from "./html.ts";
import { type Message, restoreMarkdown } from "./update.ts";

/** A client splits at a line break or a space in the second half of the limit, so no part but the last is shorter. */
const MIN_PART_LENGTH = MAX_MESSAGE_LENGTH / 2;
const MAX_PART_INTERVAL_SECONDS = 5;
/** Covers a delay in the inbox. Whether a message continues a paste depends on its `date`, not on this. */
const PASTE_TTL_SECONDS = 3600;

const pasteSchema = z.object({
  draftId: z.number(),
  date: z.number(),
  lastPartId: z.number(),
  lastPartLength: z.number(),
});

const buildPasteKey = ({ chat, from }: Message) => `telegram-paste:${chat.id}:${from.id}`;

export const isPossiblePasteStart = ({ text = "" }: Message): boolean => text.length >= MIN_PART_LENGTH;

/** Records `message` as the latest part of the draft that was created for the message `draftId`. */
export async function recordPastePart(redis: Redis, message: Message, draftId: number): Promise<void> {
  const paste = {
    draftId,
    date: message.date,
    lastPartId: message.message_id,
    lastPartLength: message.text?.length ?? 0,
  };
  await redis.set(buildPasteKey(message), JSON.stringify(paste), "EX", PASTE_TTL_SECONDS);
}

/** Appends `message` to its sender's draft if it is the next part of a paste. Resolves to whether it is. */
export async function continuePaste(dependencies: DraftDependencies, message: Message): Promise<boolean> {
  const json = message.text === undefined ? null : await dependencies.redis.get(buildPasteKey(message));
  if (json === null) return false;
  const { draftId, date, lastPartId, lastPartLength } = pasteSchema.parse(JSON.parse(json));
  // A retry of a part that was already recorded.
  if (message.message_id === lastPartId) return lastPartId !== draftId;
  if (lastPartLength < MIN_PART_LENGTH || message.date - date > MAX_PART_INTERVAL_SECONDS) return false;
  // Telegram trims the whitespace at a split. A part of the maximum length was cut inside a word.
  const text = (lastPartLength < MAX_MESSAGE_LENGTH ? "\n" : "") + restoreMarkdown(message);
  await appendToDraft(dependencies, message.chat.id, draftId, { messageId: message.message_id, text });
  await recordPastePart(dependencies.redis, message, draftId);
  return true;
}
