import { createHash } from "node:crypto";
import { UpdateQueue } from "./updates.ts";

export const BOT = { id: 7_000_000_001, is_bot: true, first_name: "Claw", username: "acme_claw_bot" };

/** Derives a user's Telegram id, which is also the id of their private chat with the bot. */
export const getUserId = (login: string): number =>
  100_000_000 + createHash("sha256").update(login).digest().readUIntBE(0, 3);

export interface BotMessage {
  id: number;
  chatId: number;
  /** The source HTML and the rendered text. For a document, these are its caption. */
  html: string;
  text: string;
  buttons: { text: string; callback_data?: string }[];
  /** The callback data of all current and former buttons, since a client may still display a stale one. */
  callbackDataHistory: string[];
  document?: { name: string; text: string };
  replyTo?: number;
  forumTopicId?: number;
  edits: number;
}

export interface Chat {
  id: number;
  type: "private" | "supergroup";
  lastId: number;
  /** Only the messages that the bot sent. */
  messages: BotMessage[];
  writeTimes: number[];
  /** The id of the supergroup that replaced this group. */
  migratedTo?: number;
  /** The state of each forum topic, by id. */
  topics: Map<number, "open" | "closed">;
}

export class TelegramState {
  readonly updates = new UpdateQueue();
  readonly chats = new Map<number, Chat>();
  readonly files = new Map<string, Buffer>();
  readonly queries = new Map<string, { at: number; answer?: { text: string; alert: boolean } }>();
  commands: { command: string; description: string }[] = [];

  /** Returns the chat with `id`, creating it on first use. Groups have negative ids. */
  openChat(id: number): Chat {
    const type = id < 0 ? "supergroup" : "private";
    if (!this.chats.has(id))
      this.chats.set(id, { id, type, lastId: 0, messages: [], writeTimes: [], topics: new Map() });
    return this.chats.get(id);
  }

  serializeMessage(
    { id, chatId, text, forumTopicId }: Pick<BotMessage, "id" | "chatId" | "text" | "forumTopicId">,
    from: object = BOT,
  ) {
    const chat = { id: chatId, type: this.openChat(chatId).type };
    const topic = forumTopicId && { message_thread_id: forumTopicId, is_topic_message: true };
    return { ...topic, message_id: id, date: Math.floor(Date.now() / 1000), chat, from, text };
  }
}
