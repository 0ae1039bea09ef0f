// Schemas for the fields of a Telegram update that Claw reads.
import { z } from "zod";
import { formatCode, formatCodeBlock } from "../../markdown/sanitize.ts";

export const UPDATE_KINDS = ["message", "callback_query"] as const;

const idObjectSchema = z.object({ id: z.number() });

const entitySchema = z.object({
  type: z.string(),
  offset: z.number(),
  length: z.number(),
  language: z.string().optional(),
  url: z.string().optional(),
});

const topicFields = { is_topic_message: z.boolean().optional(), message_thread_id: z.number().optional() };

/** Outside a forum, `message_thread_id` identifies a chain of replies, which a bot cannot send to. */
export const getForumTopicId = (message: Pick<Message, keyof typeof topicFields> | undefined): number | undefined =>
  message?.is_topic_message ? message.message_thread_id : undefined;

export const recordingSchema = z.object({ file_id: z.string(), file_size: z.number().optional() });

const messageSchema = z.object({
  message_id: z.number(),
  date: z.number(),
  chat: idObjectSchema,
  from: idObjectSchema,
  text: z.string().optional(),
  entities: z.array(entitySchema).optional(),
  ...topicFields,
  migrate_to_chat_id: z.number().optional(),
  migrate_from_chat_id: z.number().optional(),
  voice: recordingSchema.optional(),
  forward_origin: z.object({}).optional(),
  via_bot: z.object({}).optional(),
  // Telegram marks every message in a forum topic as a reply to the topic's creation message. That is not a real reply.
  reply_to_message: z
    .object({ message_id: z.number(), from: idObjectSchema.optional(), forum_topic_created: z.never().optional() })
    .optional()
    .catch(undefined),
});

export type Message = z.infer<typeof messageSchema>;

/** The sender may not have written such a message: an inline bot can preview one text and send another. */
export const isForwardedOrViaBot = ({ forward_origin, via_bot }: Message): boolean => !!(forward_origin ?? via_bot);

const callbackQuerySchema = z.object({
  id: z.string(),
  from: idObjectSchema,
  data: z.string(),
  message: z.object({ chat: idObjectSchema, ...topicFields }).optional(),
});

export type CallbackQuery = z.infer<typeof callbackQuerySchema>;

export const updateSchema = z.object({
  update_id: z.number(),
  message: messageSchema.optional(),
  callback_query: callbackQuerySchema.optional(),
});

const ENTITY_FORMATTERS: Record<string, (text: string, entity: z.infer<typeof entitySchema>) => string> = {
  pre: (text, { language }) => `\n${formatCodeBlock(text, language)}\n`,
  code: (text) => formatCode(text),
  text_link: (text, { url }) => `[${text}](${url})`,
};

/** Clients convert typed Markdown to entities. Restores the syntax of code and links, which a task needs. */
export function restoreMarkdown({ text = "", entities = [] }: Message): string {
  let markdown = "";
  let end = 0;
  for (const entity of entities.toSorted((left, right) => left.offset - right.offset)) {
    const formatEntity = ENTITY_FORMATTERS[entity.type];
    if (!formatEntity || entity.offset < end) continue;
    markdown += text.slice(end, entity.offset);
    end = entity.offset + entity.length;
    const formattedText = formatEntity(text.slice(entity.offset, end), entity);
    // A command copied from one of Claw's messages is a code entity, and must not be wrapped in backticks.
    markdown += entity.offset === 0 && text.startsWith("/") ? text.slice(0, end) : formattedText;
  }
  return (markdown + text.slice(end)).trim();
}
