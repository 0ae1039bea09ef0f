import { BOT, type BotMessage, type Chat, type TelegramState } from "./state.ts";
import {
  ApiError,
  createBadRequestError,
  enforceRateLimit,
  parseButtons,
  parseText,
  validateCommands,
} from "./validation.ts";

const BYTES_PER_MB = 1024 * 1024;
const QUERY_TTL_MS = 15_000;

/** The methods of the Bot API that Claw calls, by name. */
export function createBotMethods(state: TelegramState, enforcesLimits: boolean) {
  function requireWritableChat(id: unknown): Chat {
    const chat = state.chats.get(Number(id));
    if (!chat) throw createBadRequestError("chat not found");
    if (chat.migratedTo) {
      const description = "Bad Request: group chat was upgraded to a supergroup chat";
      throw new ApiError(400, description, { migrate_to_chat_id: chat.migratedTo });
    }
    if (enforcesLimits) enforceRateLimit(chat);
    return chat;
  }

  function parseContent({ text, caption = "", parse_mode, reply_markup }: any, kind: "text" | "caption") {
    const html = kind === "text" ? (text ?? "") : caption;
    return { html, text: parseText(html, parse_mode, kind), buttons: parseButtons(reply_markup) };
  }

  function postMessage(params: any, document?: BotMessage["document"]) {
    const chat = requireWritableChat(params.chat_id);
    const content = parseContent(params, document ? "caption" : "text");
    const { message_id: replyTo, allow_sending_without_reply } = params.reply_parameters ?? {};
    if (replyTo > chat.lastId && !allow_sending_without_reply)
      throw createBadRequestError("message to be replied not found");
    const forumTopicId = Number(params.message_thread_id) || undefined;
    if (forumTopicId && !chat.topics.has(forumTopicId)) throw createBadRequestError("message thread not found");
    if (chat.topics.get(forumTopicId) === "closed") throw createBadRequestError("TOPIC_CLOSED");
    const callbackDataHistory = content.buttons.map((button) => button.callback_data);
    const message = {
      id: ++chat.lastId,
      chatId: chat.id,
      ...content,
      callbackDataHistory,
      document,
      replyTo,
      forumTopicId,
      edits: 0,
    };
    chat.messages.push(message);
    return state.serializeMessage(message);
  }

  return {
    getMe: () => BOT,
    getUpdates: (params, disconnectSignal: AbortSignal) => state.updates.poll(params, disconnectSignal),
    setWebhook: (params) => state.updates.setWebhook(params),
    deleteWebhook({ drop_pending_updates }) {
      state.updates.webhook = undefined;
      if (drop_pending_updates) state.updates.pending = [];
    },
    setMyCommands({ commands }) {
      validateCommands(commands);
      state.commands = commands;
    },

    sendMessage: (params) => postMessage(params),
    sendDocument(params) {
      const file = params.files?.[params.document?.replace("attach://", "")];
      if (!file) throw createBadRequestError("there is no document in the request");
      if (file.text === "") throw createBadRequestError("file must be non-empty");
      if (Buffer.byteLength(file.text) > 50 * BYTES_PER_MB) throw new ApiError(413, "Request Entity Too Large");
      return postMessage(params, file);
    },
    editMessageText(params) {
      const message = requireWritableChat(params.chat_id).messages.find(({ id }) => id === params.message_id);
      if (!message) throw createBadRequestError("message to edit not found");
      if (message.document) throw createBadRequestError("there is no text in the message to edit");
      const content = parseContent(params, "text");
      if (content.html === message.html && JSON.stringify(content.buttons) === JSON.stringify(message.buttons)) {
        throw createBadRequestError(
          "message is not modified: specified new message content and reply markup are exactly the same",
        );
      }
      message.callbackDataHistory.push(...content.buttons.map((button) => button.callback_data));
      return state.serializeMessage(Object.assign(message, content, { edits: message.edits + 1 }));
    },

    setMessageReaction({ chat_id, message_id, reaction: [{ emoji }] }) {
      if (!(message_id <= state.chats.get(chat_id)?.lastId)) throw createBadRequestError("message to react not found");
      if (!["👍", "👌", "👀"].includes(emoji)) throw createBadRequestError("REACTION_INVALID");
    },

    answerCallbackQuery({ callback_query_id, text = "", show_alert = false }) {
      const query = state.queries.get(callback_query_id);
      if (!query || query.answer || Date.now() - query.at > QUERY_TTL_MS) {
        throw createBadRequestError("query is too old and response timeout expired or query ID is invalid");
      }
      if (text.length > 200) throw createBadRequestError("MESSAGE_TOO_LONG");
      query.answer = { text, alert: show_alert };
    },

    getFile({ file_id }) {
      const file = state.files.get(file_id);
      if (!file) throw createBadRequestError("invalid file_id");
      if (file.length > 20 * BYTES_PER_MB) throw createBadRequestError("file is too big");
      return { file_id, file_unique_id: file_id, file_size: file.length, file_path: `voice/${file_id}.oga` };
    },
  };
}
