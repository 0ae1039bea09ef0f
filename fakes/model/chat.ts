// Chat Completions. A request is converted to the Responses format, so that both APIs share the roles and validation.
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DEVELOPER_MESSAGE_PREFIX } from "../../src/agent/apis/chat.ts";
import type { buildResponse } from "./responses.ts";
import { createInvalidRequestError } from "./validation.ts";

const PROMPT_DIRECTORY = join(import.meta.dirname, "../../prompts");
/** The fields that every compatible server accepts. Gemini and Groq reject others, such as `store`. */
const PORTABLE_FIELD =
  /^(model|messages|stream|stream_options|tools|tool_choice|reasoning_effort|max_(completion_)?tokens)$/;

let rolePrompts: { role: string; prompt: string }[];

/** This API has no cache key, so the role is the one whose prompt starts the system message. */
function findRole(instructions: string): string {
  rolePrompts ??= globSync("**/*.md", { cwd: PROMPT_DIRECTORY }).map((path) => ({
    role: path.replace(/\.md$/, ""),
    prompt: readFileSync(join(PROMPT_DIRECTORY, path), "utf8").trim(),
  }));
  return rolePrompts.find(({ prompt }) => instructions.startsWith(prompt))?.role ?? "unknown";
}

/** Throws the error that OpenAI, or the strictest compatible server, would return if `body` is invalid. */
export function validateChatRequest(body) {
  const unknownField = Object.keys(body).find((field) => !PORTABLE_FIELD.test(field));
  if (unknownField) throw createInvalidRequestError(unknownField, `property '${unknownField}' is unsupported`);
  if ("max_tokens" in body && /^(gpt-\d|o\d)/.test(body.model))
    throw createInvalidRequestError("max_tokens", "Use 'max_completion_tokens' instead.", "unsupported_parameter");
  if (body.tools?.length === 0 || (body.tool_choice && !body.tools))
    throw createInvalidRequestError("tools", "'tool_choice' is only allowed when 'tools' are specified.");
  if (body.tools && /^gpt-(5\.[4-9]|6)/.test(body.model) && body.reasoning_effort !== "none")
    throw createInvalidRequestError("reasoning_effort", "Function tools with reasoning_effort are not supported.");
  for (const { role, content, tool_calls } of body.messages.slice(1)) {
    if (role === "system" || role === "developer")
      throw createInvalidRequestError("messages", "System message must be at the beginning.");
    if (!content && !tool_calls?.length) throw createInvalidRequestError("messages", "Content must be non-empty.");
  }
}

export function convertChatRequest(body) {
  const [{ content: instructions }, ...messages] = body.messages;
  return {
    model: body.model,
    instructions,
    input: messages.flatMap(convertMessage),
    tools: body.tools?.map((tool) => ({ type: tool.type, ...tool.function })) ?? [],
    tool_choice: body.tools ? body.tool_choice : "none",
    max_output_tokens: body.max_completion_tokens ?? body.max_tokens,
    prompt_cache_key: `${findRole(instructions)}:chat`,
  };
}

function convertMessage({ role, content, tool_calls = [], tool_call_id }): any[] {
  if (role === "tool") return [{ type: "function_call_output", call_id: tool_call_id, output: content }];
  if (role === "assistant") {
    const calls = tool_calls.map((call) => ({ type: "function_call", call_id: call.id, ...call.function }));
    return [...(content ? [{ type: "message", role, content }] : []), ...calls];
  }
  if (typeof content === "string")
    return [{ role: content.startsWith(DEVELOPER_MESSAGE_PREFIX) ? "developer" : role, content }];
  const parts = content.map(({ type, text, image_url }) =>
    type === "text" ? { type: "input_text", text } : { type: "input_image", image_url: image_url.url },
  );
  return [{ role, content: parts }];
}

/** Serializes `response` as completion chunks. Each call's arguments are split over two chunks. */
export function serializeChatStream(body, response: ReturnType<typeof buildResponse>): string {
  const { id, model, output, status, usage } = response;
  const parts = output.flatMap((item) => (item.type === "message" ? item.content : []));
  const calls = output.filter((item) => item.type === "function_call");
  const deltas = [
    { role: "assistant" },
    ...parts.map((part) => (part.type === "refusal" ? { refusal: part.refusal } : { content: part.text })),
    ...calls.flatMap(({ call_id, name, arguments: json }, index) => [
      { tool_calls: [{ index, id: call_id, type: "function", function: { name, arguments: json.slice(0, 1) } }] },
      { tool_calls: [{ index, function: { arguments: json.slice(1) } }] },
    ]),
  ];
  const completeReason = calls.length > 0 ? "tool_calls" : "stop";
  const chatUsage = {
    prompt_tokens: usage.input_tokens,
    prompt_tokens_details: usage.input_tokens_details,
    completion_tokens: usage.output_tokens,
    total_tokens: usage.total_tokens,
  };
  const chunks = [
    ...deltas.map((delta) => ({ choices: [{ index: 0, delta, finish_reason: null }] })),
    { choices: [{ index: 0, delta: {}, finish_reason: status === "incomplete" ? "length" : completeReason }] },
    ...(body.stream_options?.include_usage ? [{ choices: [], usage: chatUsage }] : []),
  ];
  const lines = chunks.map((chunk) => JSON.stringify({ id, object: "chat.completion.chunk", model, ...chunk }));
  return [...lines, "[DONE]"].map((line) => `data: ${line}\n\n`).join("");
}
