import { truncateMiddle } from "../markdown/truncate.ts";
import { AgentStalledError, ContextOverflowError, UnsupportedContentError } from "./errors.ts";
import * as messages from "./messages.ts";
import { loadPrompt, wrapUntrustedText } from "./prompts.ts";
import { CHARS_PER_TOKEN, type ModelMessage, type ModelReply, type ModelRequest, type ReplyItem } from "./protocol.ts";

/** Calls a conversation's model. `fields` override the conversation's instructions and tools. */
export type ModelCaller = (
  fields: Pick<ModelRequest, "input" | "toolChoice"> & Partial<ModelRequest>,
) => Promise<ModelReply>;

const MAX_RENDERED_RESULT_LENGTH = 500;

/** Returns the notes that replace `input` in a conversation whose context is full. */
export async function summarizeInput(
  callModel: ModelCaller,
  input: ModelMessage[],
  contextTokens: number,
): Promise<string> {
  const summary =
    (await requestCachedSummary(callModel, input)) ?? (await requestPlainTextSummary(callModel, input, contextTokens));
  if (!summary) throw new AgentStalledError(messages.COMPACTION_FAILED);
  return summary;
}

/**
 * Appends the summary request to `input`, so that it hits the server's prompt cache. Returns undefined if the server
 * rejects the input, or ignores `toolChoice` as Ollama does.
 */
async function requestCachedSummary(callModel: ModelCaller, input: ModelMessage[]): Promise<string | undefined> {
  try {
    const { finishReason, items, text } = await callModel({
      input: [...input, { role: "developer", text: loadPrompt("compact") }],
      toolChoice: "none",
    });
    const hasToolCall = items.some(({ type }) => type === "function_call");
    return finishReason === "complete" && text && !hasToolCall ? text : undefined;
  } catch (error) {
    if (error instanceof ContextOverflowError || error instanceof UnsupportedContentError) return undefined;
    throw error;
  }
}

/** Sends `input` as text that fills at most half of the context, with no tool that the model could call instead. */
async function requestPlainTextSummary(
  callModel: ModelCaller,
  input: ModelMessage[],
  contextTokens: number,
): Promise<string | undefined> {
  const maxLength = Math.floor((contextTokens * CHARS_PER_TOKEN) / 2);
  const transcript = truncateMiddle(renderInputAsText(input), maxLength);
  const { finishReason, text } = await callModel({
    instructions: loadPrompt("loop/summarizer"),
    input: [
      { role: "user", text: wrapUntrustedText("transcript", transcript) },
      { role: "developer", text: loadPrompt("compact") },
    ],
    tools: [],
    toolChoice: "none",
  });
  return finishReason === "refused" ? undefined : text;
}

function renderInputAsText(input: readonly ModelMessage[]): string {
  const truncateResult = (text: string) => truncateMiddle(text, MAX_RENDERED_RESULT_LENGTH);
  const renderItem = (item: ReplyItem) => {
    if (item.type === "message") return `assistant: ${item.content}`;
    return item.type === "function_call" ? `call: ${item.name} ${truncateResult(item.arguments)}` : [];
  };
  return input
    .flatMap((message) => {
      if (message.role === "assistant") return message.items.flatMap(renderItem);
      if (message.role === "tool") return `result: ${truncateResult(message.text)}`;
      return `${message.role}: ${message.text}`;
    })
    .join("\n\n");
}
