import { BOT, type BotMessage, getUserId, type TelegramState } from "./state.ts";

interface SendOptions {
  /** A group id. Defaults to the user's private chat with the bot. */
  chat?: number;
  replyTo?: BotMessage;
  forumTopicId?: number;
  /** Additional message fields, such as `forward_origin`. */
  extra?: object;
}

/** Converts backtick markup and a leading command to message entities, as Telegram clients do. */
function parseTypedText(source: string) {
  const entities = [];
  let removedLength = 0;
  const text = source.replace(/```(\w*)\n([\s\S]*?)\n?```|`([^`\n]+)`/g, (match, language, block, inline, index) => {
    const code = block ?? inline;
    const type = inline ? "code" : "pre";
    entities.push({ type, offset: index - removedLength, length: code.length, ...(language && { language }) });
    removedLength += match.length - code.length;
    return code;
  });
  const command = /^\/\w+(@\w+)?/.exec(text)?.[0];
  if (command) entities.unshift({ type: "bot_command", offset: 0, length: command.length });
  return { text, ...(entities.length > 0 && { entities }) };
}

/** Creates a client that acts as the Telegram user `login`. */
export function createUserClient(state: TelegramState, login: string) {
  const from = { id: getUserId(login), is_bot: false, first_name: login, username: login };

  function enqueueMessage(
    content: object,
    { chat, replyTo, forumTopicId = replyTo?.forumTopicId, extra }: SendOptions,
  ) {
    const chatId = chat ?? replyTo?.chatId ?? from.id;
    const message = state.serializeMessage(
      { id: ++state.openChat(chatId).lastId, chatId, text: undefined, forumTopicId },
      from,
    );
    const reply = replyTo && { reply_to_message: state.serializeMessage(replyTo) };
    return state.updates.add({ message: { ...message, ...content, ...reply, ...extra } });
  }

  return {
    id: from.id,
    send: (text: string, options: SendOptions = {}) => enqueueMessage(parseTypedText(text), options),

    /** Sends a voice message that the fake model transcribes as `transcript`. */
    sendVoice(transcript: string | Buffer, options: SendOptions = {}) {
      const file_id = `file_${state.files.size}`;
      const audio = Buffer.concat([Buffer.from("OggS"), Buffer.from(transcript)]);
      state.files.set(file_id, audio);
      return enqueueMessage(
        { voice: { file_id, duration: 4, mime_type: "audio/ogg", file_size: audio.length } },
        options,
      );
    },

    /** Sends a callback query with arbitrary `data`. Returns the query, whose `answer` is set when the bot responds. */
    press(data: string, sourceMessage?: BotMessage) {
      const chats = [state.chats.get(from.id), ...state.chats.values()].filter(Boolean);
      const [message] = sourceMessage
        ? [sourceMessage]
        : chats.flatMap(({ messages }) =>
            messages.filter(({ callbackDataHistory }) => callbackDataHistory.includes(data)).reverse(),
          );
      const inaccessible = { message_id: 0, date: 0, chat: { id: from.id, type: "private" } };
      const id = `${BOT.id}${state.queries.size}`;
      state.queries.set(id, { at: Date.now() });
      const query = {
        id,
        from,
        chat_instance: "1",
        data,
        message: message ? state.serializeMessage(message) : inaccessible,
      };
      state.updates.add({ callback_query: query });
      return state.queries.get(id);
    },
  };
}
