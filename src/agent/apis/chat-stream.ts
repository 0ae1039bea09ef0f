// The SDK's accumulator is unusable here: it requires an `index` on tool calls, and overwrites extension fields.
import { randomBytes } from "node:crypto";
import { APIConnectionError, APIError } from "openai";
import type { ChatCompletionChunk } from "openai/resources/chat/completions";
import type { CompletionUsage } from "openai/resources/completions";
import type { ApiReply, ReplyItem } from "../protocol.ts";

/** OpenRouter's reasoning block. The fragments of one block share `type` and `index`. */
interface ReasoningDetail {
  type?: string;
  index?: number;
  text?: string;
  summary?: string;
}

/** Gemini omits `index`, and puts its thought signature in `extra_content`. */
type ToolCallDelta = Partial<ChatCompletionChunk.Choice.Delta.ToolCall> & { extra_content?: unknown };

interface MessageDelta extends Omit<ChatCompletionChunk.Choice.Delta, "tool_calls"> {
  tool_calls?: ToolCallDelta[] | null;
  /** From llama.cpp and vLLM. Groq's and Ollama's `reasoning` is not replayed, because Groq can reject it. */
  reasoning_content?: string | null;
  reasoning_details?: ReasoningDetail[] | null;
}

interface ToolCall {
  index: number | undefined;
  id: string;
  name: string;
  arguments: string;
  extraContent?: unknown;
}

const FINISH_REASONS: [pattern: RegExp, finishReason: ApiReply["finishReason"]][] = [
  [/malformed/i, "malformed"],
  [/^length$/, "truncated"],
  [/^(content_filter|refusal)/, "refused"],
];

/** Accumulates a streamed reply. A call whose id is missing or in `usedCallIds` gets a new one. */
export async function readChatStream(
  chunks: AsyncIterable<ChatCompletionChunk>,
  usedCallIds: Set<string>,
): Promise<ApiReply> {
  const deltas: MessageDelta[] = [];
  let serverFinishReason: string | undefined;
  let usage: CompletionUsage | undefined;
  try {
    for await (const chunk of chunks) {
      const choice = chunk.choices?.[0];
      if (choice?.delta) deltas.push(choice.delta);
      serverFinishReason = choice?.finish_reason || serverFinishReason;
      usage = chunk.usage ?? usage;
    }
  } catch (error) {
    // Any other error is a connection failure, which matters only if `serverFinishReason` has not arrived.
    if (error instanceof APIError) throw error;
  }
  if (!serverFinishReason || serverFinishReason === "error") {
    throw new APIConnectionError({ message: "The stream ended before the completion was finished." });
  }
  const finishReason = deltas.some(({ refusal }) => refusal)
    ? "refused"
    : (FINISH_REASONS.find(([pattern]) => pattern.test(serverFinishReason))?.[1] ?? "complete");
  return { finishReason, items: buildReplyItems(deltas, usedCallIds), usage: usage && convertUsage(usage) };
}

function buildReplyItems(deltas: MessageDelta[], usedCallIds: Set<string>): ReplyItem[] {
  const calls = mergeToolCalls(deltas.flatMap((delta) => delta.tool_calls ?? []));
  for (const call of calls) {
    // Tools use the id as an idempotency key. Mistral's templates require 9 alphanumeric characters.
    if (!call.id || usedCallIds.has(call.id)) call.id = randomBytes(5).toString("hex").slice(1);
    usedCallIds.add(call.id);
  }
  const content = deltas.map((delta) => delta.content ?? delta.refusal ?? "").join("");
  const reasoningText = deltas.map((delta) => delta.reasoning_content ?? "").join("");
  const reasoningDetails = mergeReasoningDetails(deltas.flatMap((delta) => delta.reasoning_details ?? []));
  const messageFields = {
    ...(reasoningText && { reasoning_content: reasoningText }),
    ...(reasoningDetails.length > 0 && { reasoning_details: reasoningDetails }),
  };
  const callFields = Object.fromEntries(
    calls.filter((call) => call.extraContent).map((call) => [call.id, { extra_content: call.extraContent }]),
  );

  const items: ReplyItem[] = [];
  if (Object.keys({ ...messageFields, ...callFields }).length > 0)
    items.push({ type: "chat_reasoning", messageFields, callFields });
  if (content.trim()) items.push({ type: "message", role: "assistant", content });
  for (const { id, name, arguments: json } of calls)
    items.push({ type: "function_call", call_id: id, name, arguments: json || "{}" });
  return items;
}

function mergeToolCalls(fragments: ToolCallDelta[]): ToolCall[] {
  const calls: ToolCall[] = [];
  for (const { index, id, function: fragment, extra_content: extraContent } of fragments) {
    let call = calls.findLast((candidate) => candidate.index === index);
    // Some servers give every call the same `index` or none, so a name can also start a new call.
    const isRepeatedHeader = index !== undefined && Boolean(id) && id === call?.id;
    if (!call || (fragment?.name && call.name && !isRepeatedHeader)) {
      call = { index, id: "", name: "", arguments: "" };
      calls.push(call);
    }
    call.id ||= id ?? "";
    call.name ||= fragment?.name ?? "";
    call.arguments += fragment?.arguments ?? "";
    call.extraContent ??= extraContent;
  }
  return calls;
}

/** Joins the fragments of each text block, because a block's signature covers its whole text. */
function mergeReasoningDetails(fragments: ReasoningDetail[]): ReasoningDetail[] {
  const details: ReasoningDetail[] = [];
  for (const fragment of fragments) {
    const previous = details.at(-1);
    const isContinuation = previous?.type === fragment.type && previous?.index === fragment.index;
    if (previous && isContinuation && fragment.type !== "reasoning.encrypted") {
      const field = fragment.type === "reasoning.summary" ? "summary" : "text";
      Object.assign(previous, fragment, { [field]: (previous[field] ?? "") + (fragment[field] ?? "") });
    } else details.push({ ...fragment });
  }
  return details;
}

function convertUsage(usage: CompletionUsage): ApiReply["usage"] {
  const {
    prompt_tokens: inputTokens = 0,
    completion_tokens: completionTokens = 0,
    total_tokens: totalTokens = 0,
  } = usage;
  return {
    inputTokens,
    cachedTokens: usage.prompt_tokens_details?.cached_tokens ?? 0,
    cacheWriteTokens: usage.prompt_tokens_details?.cache_write_tokens ?? 0,
    // Gemini counts reasoning tokens only in the total.
    outputTokens: Math.max(completionTokens, totalTokens - inputTokens),
  };
}
