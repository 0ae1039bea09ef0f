// Requests and replies in the form that the tool loop uses. Each file in `apis/` translates them for one API.
import type OpenAI from "openai";
import type { FunctionTool } from "openai/resources/responses/responses";
import type { ReasoningEffort } from "openai/resources/shared";
import { z } from "zod";
import type { TokenUsage } from "./host.ts";

/** A conservative ratio, for text that no server has counted yet. */
export const CHARS_PER_TOKEN = 3;

export const functionCallSchema = z.object({
  type: z.literal("function_call"),
  id: z.string().optional(),
  call_id: z.string(),
  name: z.string(),
  arguments: z.string(),
});
export type FunctionCall = z.infer<typeof functionCallSchema>;

const opaqueFieldsSchema = z.record(z.string(), z.unknown());

/** A part of a reply, as transcripts store it. `id` is the Responses API's item id. */
export const replyItemSchema = z.discriminatedUnion("type", [
  functionCallSchema,
  z.object({
    type: z.literal("message"),
    id: z.string().optional(),
    role: z.literal("assistant"),
    content: z.string(),
    phase: z.enum(["commentary", "final_answer"]).optional(),
  }),
  z.object({
    type: z.literal("reasoning"),
    id: z.string().optional(),
    summary: z.array(z.object({ type: z.literal("summary_text"), text: z.string() })),
    encrypted_content: z.string(),
  }),
  /** Reasoning state in Chat Completions: extension fields of the message, and of each tool call by its id. */
  z.object({
    type: z.literal("chat_reasoning"),
    messageFields: opaqueFieldsSchema,
    callFields: z.record(z.string(), opaqueFieldsSchema),
  }),
]);
export type ReplyItem = z.infer<typeof replyItemSchema>;

export const isReasoningItem = ({ type }: ReplyItem): boolean => type === "reasoning" || type === "chat_reasoning";

export type ModelMessage =
  /** `images` are `data:` URLs. */
  | { role: "user"; text: string; images?: readonly string[] }
  | { role: "developer"; text: string }
  /** `model` produced `items`, and is the only model that can read their reasoning state. */
  | { role: "assistant"; items: ReplyItem[]; model?: string }
  | { role: "tool"; callId: string; text: string };

export interface ModelRequest {
  role: string;
  /** Requests that share a key and a prefix are served from one prompt cache. */
  cacheKey: string;
  instructions: string;
  input: ModelMessage[];
  tools: FunctionTool[];
  toolChoice: "required" | "none";
  maxOutputTokens: number;
}

export interface ModelReply {
  /** `malformed` means that the server could not parse the model's output, and withheld it. */
  finishReason: "complete" | "truncated" | "refused" | "malformed";
  items: ReplyItem[];
  /** The text of the reply's messages, including any refusal. */
  text: string;
  usage: TokenUsage;
}

export interface ApiRequest extends ModelRequest {
  /** The model's name on its server. */
  model: string;
  reasoningEffort?: ReasoningEffort;
}

/** `usage` is undefined if the server reported none. */
export type ApiReply = Pick<ModelReply, "finishReason" | "items"> & { usage?: Omit<TokenUsage, "model"> };

export type ReplyCreator = (client: OpenAI, request: ApiRequest, signal: AbortSignal) => Promise<ApiReply>;
