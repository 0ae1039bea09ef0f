// Chat Completions, restricted to the fields that every compatible server accepts: Gemini and Groq reject unknown ones.
import type { ChatCompletionMessageParam } from "openai/resources/chat/completions";
import type { ModelMessage, ReplyCreator, ReplyItem } from "../protocol.ts";
import { readChatStream } from "./chat-stream.ts";

/** OpenAI's models require `max_completion_tokens`, which Ollama ignores. */
const OPENAI_MODEL = /^(gpt-\d|o\d)/;
/** In this API, these models accept tools only with reasoning disabled. */
const OPENAI_MODEL_WITHOUT_TOOL_REASONING = /^gpt-(5\.[4-9]|[6-9])/;
/** Gemini can reject `strict` as an unknown field. */
const GEMINI_MODEL = /^(models\/)?gemini-/;
/** Gemini requires a signature on replayed tool calls. It accepts this one for calls that another model made. */
const GEMINI_PLACEHOLDER_SIGNATURE = {
  extra_content: { google: { thought_signature: "skip_thought_signature_validator" } },
};

/**
 * Marks a developer message, which is sent with the user role: Anthropic moves system messages to the start of the
 * conversation, and many chat templates reject them anywhere else.
 */
export const DEVELOPER_MESSAGE_PREFIX = "[Claw] ";

export const createChatReply: ReplyCreator = async (client, request, signal) => {
  const { model, input, tools } = request;
  const defaultEffort = OPENAI_MODEL_WITHOUT_TOOL_REASONING.test(model) ? "none" : undefined;
  const chunks = await client.chat.completions.create(
    {
      model,
      stream: true,
      stream_options: { include_usage: true },
      reasoning_effort: request.reasoningEffort ?? defaultEffort,
      [OPENAI_MODEL.test(model) ? "max_completion_tokens" : "max_tokens"]: request.maxOutputTokens,
      ...(tools.length > 0 && {
        tool_choice: request.toolChoice,
        tools: tools.map(({ name, description, parameters, strict }) => ({
          type: "function",
          function: {
            name,
            description: description ?? undefined,
            parameters: parameters ?? undefined,
            strict: GEMINI_MODEL.test(model) ? undefined : strict,
          },
        })),
      }),
      messages: [
        { role: "system", content: request.instructions },
        ...input.flatMap((message) => toChatMessages(message, model)),
      ],
    },
    { signal },
  );
  return readChatStream(chunks, new Set(input.flatMap((message) => (message.role === "tool" ? message.callId : []))));
};

function toChatMessages(message: ModelMessage, model: string): ChatCompletionMessageParam[] {
  switch (message.role) {
    case "user": {
      const { text, images = [] } = message;
      const imageParts = images.map((url) => ({ type: "image_url", image_url: { url } }) as const);
      return [{ role: "user", content: images.length > 0 ? [{ type: "text", text }, ...imageParts] : text }];
    }
    case "developer":
      return [{ role: "user", content: DEVELOPER_MESSAGE_PREFIX + message.text }];
    case "tool":
      // Anthropic rejects empty content.
      return [{ role: "tool", tool_call_id: message.callId, content: message.text || "(no output)" }];
    case "assistant":
      return toAssistantMessages(message.items, model);
  }
}

function toAssistantMessages(items: ReplyItem[], model: string): ChatCompletionMessageParam[] {
  const content = items.flatMap((item) => (item.type === "message" ? item.content : [])).join("\n");
  const reasoning = items.find((item) => item.type === "chat_reasoning");
  const toolCalls = items
    .filter((item) => item.type === "function_call")
    .map(({ call_id: id, name, arguments: json }, index) => ({
      ...(index === 0 && GEMINI_MODEL.test(model) && GEMINI_PLACEHOLDER_SIGNATURE),
      ...reasoning?.callFields[id],
      id,
      type: "function" as const,
      function: { name, arguments: json },
    }));
  if (!content && toolCalls.length === 0) return [];
  return [
    {
      ...reasoning?.messageFields,
      role: "assistant",
      content: content || null,
      ...(toolCalls.length > 0 && { tool_calls: toolCalls }),
    },
  ];
}
