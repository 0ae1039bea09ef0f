// The allowlist for requests from a sandbox to the model server. Any code in the sandbox can use the relay token.
import { z } from "zod";

export interface ModelChoice {
  model: string;
  effort: "medium" | "high";
}

const MIN_OUTPUT_TOKENS = 16;
const MAX_OUTPUT_TOKENS = 64_000;

/** Client-side tools only. Server-side tools, such as web search and MCP, can reach the network. */
const clientToolSchema = z.discriminatedUnion("type", [
  z.looseObject({ type: z.literal(["function", "custom"]) }),
  z.looseObject({ type: z.literal("tool_search"), execution: z.literal("client") }),
]);
const toolsSchema = z.array(
  z.discriminatedUnion("type", [
    clientToolSchema,
    z.looseObject({ type: z.literal("namespace"), tools: z.array(clientToolSchema) }),
  ]),
);

/** Inline content only: the server would fetch a URL, or read the account's files by id. */
const contentPartSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal(["input_text", "output_text"]), text: z.string() }),
  z.object({
    type: z.literal("input_image"),
    image_url: z.string().startsWith("data:"),
    detail: z.string().optional(),
  }),
]);
const contentSchema = z.union([z.string(), z.array(contentPartSchema)]);

const inputItemSchema = z.discriminatedUnion("type", [
  z.looseObject({ type: z.literal("message"), content: contentSchema }),
  z.looseObject({ type: z.literal(["function_call", "custom_tool_call", "tool_search_call", "compaction_trigger"]) }),
  z.looseObject({ type: z.literal(["function_call_output", "custom_tool_call_output"]), output: contentSchema }),
  z.looseObject({ type: z.literal(["additional_tools", "tool_search_output"]), tools: toolsSchema }),
  z.looseObject({ type: z.literal(["reasoning", "compaction"]), encrypted_content: z.string() }),
]);

/** Other fields are dropped, including those that reference stored responses or prompts, or select a service tier. */
const relayRequestSchema = z.object({
  model: z.string(),
  instructions: z.string().optional(),
  input: z.array(inputItemSchema),
  tools: toolsSchema.optional(),
  tool_choice: z.enum(["auto", "none", "required"]).optional(),
  parallel_tool_calls: z.boolean().optional(),
  reasoning: z.object({ summary: z.string().optional(), context: z.string().optional() }).nullish(),
  text: z.looseObject({}).optional(),
  prompt_cache_key: z.string().optional(),
});

type RelayRequest = z.infer<typeof relayRequestSchema>;

/** Returns the filtered request, or an error message. */
export function parseRelayRequest(json: string, { model }: ModelChoice): RelayRequest | string {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch {
    return "The request is not JSON.";
  }
  const { data, error } = relayRequestSchema.safeParse(value);
  if (!data) return `Claw's relay does not allow the request's \`${z.core.toDotPath(error.issues[0]?.path ?? [])}\`.`;
  return data.model === model ? data : `This run may use only the model ${model}.`;
}

/** Overrides the fields that Claw controls: storage, streaming, reasoning effort and the output limit. */
export const applyRequestOverrides = (request: RelayRequest, { effort }: ModelChoice, remainingTokens: number) => ({
  ...request,
  store: false,
  stream: true,
  include: ["reasoning.encrypted_content"],
  reasoning: request.reasoning ? { ...request.reasoning, effort } : undefined,
  max_output_tokens: Math.max(MIN_OUTPUT_TOKENS, Math.min(MAX_OUTPUT_TOKENS, Math.floor(remainingTokens))),
});
