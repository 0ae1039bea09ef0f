import { createHash, randomUUID } from "node:crypto";
import { fillDefaults } from "./schema.ts";
import type { Action } from "./steps.ts";
import { findTool, getInputItems, getToolParameters } from "./turn.ts";
import { ApiError, estimateTokens, getEncryptionPrefix } from "./validation.ts";

const generateId = (prefix: string) => `${prefix}_${randomUUID().replaceAll("-", "")}`;
const REASONING_TOKENS = 8;
const MIN_CACHED_TOKENS = 1024;
/** An image costs about 500 tokens, whatever the length of its encoding. */
const IMAGE_PLACEHOLDER = "x".repeat(2000);

/** Counts a request's input tokens, and how many of them repeat a prefix of an earlier request. */
export class PromptCache {
  readonly #prefixHashes = new Set<string>();

  countTokens(body): { input: number; cached: number } {
    const hash = createHash("sha256").update(`${body.model} ${body.prompt_cache_key}`);
    let inputTokens = 0;
    let repeatedTokens = 0;
    for (const part of [body.tools, body.instructions, ...getInputItems(body)]) {
      const text = JSON.stringify(part ?? "", (key, value) => (key === "image_url" ? IMAGE_PLACEHOLDER : value));
      const prefix = hash.update(text).copy().digest("base64");
      inputTokens += estimateTokens(text);
      if (this.#prefixHashes.has(prefix)) repeatedTokens = inputTokens;
      this.#prefixHashes.add(prefix);
    }
    // Evict the oldest prefixes to bound memory in long runs.
    for (const oldest of this.#prefixHashes) {
      if (this.#prefixHashes.size <= 20_000) break;
      this.#prefixHashes.delete(oldest);
    }
    return {
      input: inputTokens,
      cached: repeatedTokens < MIN_CACHED_TOKENS ? 0 : repeatedTokens - (repeatedTokens % 128),
    };
  }
}

export function buildResponse(body, actions: Action[], tokens: { input: number; cached: number }) {
  const reasoning = {
    type: "reasoning",
    id: generateId("rs"),
    summary: [],
    encrypted_content: generateId(getEncryptionPrefix(body.model)),
  };
  const items = actions.map((action) => buildOutputItem(body, action));
  const requiredTokens = REASONING_TOKENS + estimateTokens(JSON.stringify(items));
  const outputTokens = Math.min(requiredTokens, body.max_output_tokens ?? requiredTokens);
  const isIncomplete = outputTokens < requiredTokens || actions.some(({ kind }) => kind === "truncate");
  return {
    id: generateId("resp"),
    object: "response",
    created_at: Math.floor(Date.now() / 1000),
    model: body.model,
    status: isIncomplete ? "incomplete" : "completed",
    error: null,
    incomplete_details: isIncomplete ? { reason: "max_output_tokens" } : null,
    output: [reasoning, ...items],
    usage: {
      input_tokens: tokens.input,
      input_tokens_details: {
        cached_tokens: tokens.cached,
        cache_write_tokens: tokens.input < MIN_CACHED_TOKENS ? 0 : tokens.input - tokens.cached,
      },
      output_tokens: outputTokens,
      output_tokens_details: { reasoning_tokens: REASONING_TOKENS },
      total_tokens: tokens.input + outputTokens,
    },
  };
}

function buildOutputItem(body, action: Action): any {
  const createMessage = (part) => ({
    type: "message",
    id: generateId("msg"),
    status: "completed",
    role: "assistant",
    phase: "final_answer",
    content: [part],
  });
  const createText = (text: string) => createMessage({ type: "output_text", text, annotations: [] });
  const createCall = (name: string, json: string, status = "completed") => ({
    type: "function_call",
    id: generateId("fc"),
    call_id: generateId("call"),
    name,
    arguments: json,
    status,
  });
  switch (action.kind) {
    case "text":
      return createText(action.text);
    case "refusal":
      return createMessage({ type: "refusal", refusal: action.text });
    case "call": {
      const { name, args } = action;
      if (findTool(body, name)?.type === "custom") {
        return { type: "custom_tool_call", id: generateId("ctc"), call_id: generateId("call"), name, input: args };
      }
      const parameters = getToolParameters(body, name);
      // A client without a `finish` tool receives the answer as a message.
      if (name === "finish" && !parameters)
        return createText(JSON.stringify(fillDefaults(body.text?.format?.schema, args)));
      return createCall(name, typeof args === "string" ? args : JSON.stringify(fillDefaults(parameters, args)));
    }
    case "fail":
      throw new ApiError(action.status, action.message, { type: action.type, code: action.code });
    default:
      return createCall("finish", '{"unfinis', "incomplete");
  }
}

/** Serializes `response` as server-sent events. */
export function serializeEventStream(response: ReturnType<typeof buildResponse>): string {
  const started = { ...response, status: "in_progress", output: [], usage: null };
  const events = [
    { type: "response.created", response: started },
    { type: "response.in_progress", response: started },
    ...response.output.flatMap((item, output_index) =>
      buildItemEvents(item).map((event) => ({ item_id: item.id, output_index, ...event })),
    ),
    { type: `response.${response.status}`, response },
  ];
  return events
    .map((event, sequence_number) => `event: ${event.type}\ndata: ${JSON.stringify({ ...event, sequence_number })}\n\n`)
    .join("");
}

function buildItemEvents(item): any[] {
  const wrapItemEvents = (empty, ...events) => [
    { type: "response.output_item.added", item: { ...item, ...empty } },
    ...events,
    { type: "response.output_item.done", item },
  ];
  if (item.type === "reasoning") return wrapItemEvents({});
  if (item.type === "custom_tool_call") return wrapItemEvents({ input: "" });
  if (item.type === "function_call") {
    return wrapItemEvents(
      { arguments: "" },
      { type: "response.function_call_arguments.delta", delta: item.arguments },
      { type: "response.function_call_arguments.done", arguments: item.arguments },
    );
  }
  const [part] = item.content;
  const field = part.type === "refusal" ? "refusal" : "text";
  return wrapItemEvents(
    { content: [] },
    { type: "response.content_part.added", content_index: 0, part: { ...part, [field]: "" } },
    { type: `response.${part.type}.delta`, content_index: 0, delta: part[field] },
    { type: `response.${part.type}.done`, content_index: 0, [field]: part[field] },
    { type: "response.content_part.done", content_index: 0, part },
  );
}
