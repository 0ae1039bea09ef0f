import { APIConnectionError, APIError } from "openai";
import type {
  Response,
  ResponseInputItem,
  ResponseOutputItem,
  ResponseStreamEvent,
} from "openai/resources/responses/responses";
import {
  type ApiReply,
  functionCallSchema,
  type ModelMessage,
  type ReplyCreator,
  type ReplyItem,
} from "../protocol.ts";

export const createResponsesReply: ReplyCreator = async (client, request, signal) => {
  const { model, reasoningEffort } = request;
  const events = await client.responses.create(
    {
      model,
      store: false,
      // Node's fetch times out after five minutes without headers, and reasoning can take longer.
      stream: true,
      // A model without reasoning rejects both fields. Only OpenAI returns encrypted content by default.
      ...(reasoningEffort && { reasoning: { effort: reasoningEffort }, include: ["reasoning.encrypted_content"] }),
      prompt_cache_key: request.cacheKey,
      max_output_tokens: request.maxOutputTokens,
      tool_choice: request.toolChoice,
      tools: request.tools,
      instructions: request.instructions,
      input: request.input.flatMap(toInputItems),
    },
    { signal },
  );
  const response = await readFinalResponse(events);
  const items = response.output.flatMap(toReplyItems);
  // The API rejects a reasoning item that no other item follows.
  while (items.at(-1)?.type === "reasoning") items.pop();
  return { finishReason: getFinishReason(response, request.maxOutputTokens), items, usage: extractUsage(response) };
};

/** Collects the stream's events, except for deltas, which duplicate the final items. */
export async function readRawReply(stream: AsyncIterable<ResponseStreamEvent>) {
  const events: ResponseStreamEvent[] = [];
  const response = await readFinalResponse(stream, (event) => event.type.endsWith(".delta") || events.push(event));
  return { events, usage: extractUsage(response) };
}

function toInputItems(message: ModelMessage): ResponseInputItem[] {
  switch (message.role) {
    case "user": {
      const { text, images = [] } = message;
      const imageParts = images.map((url) => ({ type: "input_image", image_url: url, detail: "auto" }) as const);
      return [{ role: "user", content: images.length > 0 ? [{ type: "input_text", text }, ...imageParts] : text }];
    }
    case "developer":
      return [{ role: "developer", content: message.text }];
    case "tool":
      return [{ type: "function_call_output", call_id: message.callId, output: message.text }];
    case "assistant": {
      // The API pairs a reasoning item with the items after it by their ids: either all have one, or none does.
      const hasReasoning = message.items.some((item) => item.type === "reasoning" && item.id);
      return message.items.flatMap((item) => toReplayedItems(item, hasReasoning));
    }
  }
}

function toReplayedItems(item: ReplyItem, includesIds: boolean): ResponseInputItem[] {
  if (item.type === "chat_reasoning") return [];
  const id = includesIds ? item.id : undefined;
  if (item.type === "reasoning") return id ? [{ ...item, id }] : [];
  if (item.type === "function_call" || !id) return [{ ...item, id }];
  return [
    { ...item, id, status: "completed", content: [{ type: "output_text", text: item.content, annotations: [] }] },
  ];
}

const extractUsage = ({ usage }: Response): ApiReply["usage"] =>
  usage && {
    inputTokens: usage.input_tokens,
    cachedTokens: usage.input_tokens_details?.cached_tokens ?? 0,
    cacheWriteTokens: usage.input_tokens_details?.cache_write_tokens ?? 0,
    outputTokens: usage.output_tokens,
  };

/** Wraps an error event in the type that the SDK throws for an HTTP error. */
const createStreamError = (details: object) => new APIError(undefined, details, undefined, undefined);

async function readFinalResponse(
  events: AsyncIterable<ResponseStreamEvent>,
  onEvent?: (event: ResponseStreamEvent) => void,
): Promise<Response> {
  let response: Response | undefined;
  try {
    for await (const event of events) {
      onEvent?.(event);
      if (event.type === "response.completed" || event.type === "response.incomplete") response = event.response;
      if (event.type === "error") throw createStreamError(event);
      if (event.type === "response.failed") throw createStreamError({ ...event.response.error });
    }
  } catch (error) {
    // Any other error is a connection failure, which matters only if `response` has not arrived.
    if (error instanceof APIError) throw error;
  }
  if (!response) throw new APIConnectionError({ message: "The stream ended before the response was complete." });
  return response;
}

function getFinishReason(
  { output, status, incomplete_details, usage }: Response,
  maxOutputTokens: number,
): ApiReply["finishReason"] {
  const parts = output.flatMap((item) => (item.type === "message" ? item.content : []));
  if (incomplete_details?.reason === "content_filter" || parts.some(({ type }) => type === "refusal")) return "refused";
  // llama.cpp reports a reply that reached the output limit as completed.
  return status === "incomplete" || (usage?.output_tokens ?? 0) >= maxOutputTokens ? "truncated" : "complete";
}

function toReplyItems(item: ResponseOutputItem): ReplyItem[] {
  switch (item.type) {
    case "function_call":
      return [functionCallSchema.parse(item)];
    case "message": {
      const content = item.content.map((part) => (part.type === "refusal" ? part.refusal : part.text)).join("\n");
      return [{ type: "message", id: item.id, role: "assistant", content, phase: item.phase ?? undefined }];
    }
    case "reasoning": {
      const { id, summary, encrypted_content } = item;
      return encrypted_content ? [{ type: "reasoning", id, summary, encrypted_content }] : [];
    }
    default:
      return [];
  }
}
