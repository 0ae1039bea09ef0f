import type { Span } from "@opentelemetry/api";
import { toFile } from "openai";
import type { ResponseStreamEvent } from "openai/resources/responses/responses";
import { runInSpan } from "../lib/tracing.ts";
import { UserError } from "../lib/user-error.ts";
import { type HealthReporter, reportCallResult } from "../storage/service-health.ts";
import { readRawReply } from "./apis/responses.ts";
import { isMalformedOutputError, ModelAccessError, ModelUnavailableError, UnsupportedContentError } from "./errors.ts";
import { callWithFallback } from "./fallback.ts";
import type { BudgetMeter, TokenUsage } from "./host.ts";
import * as messages from "./messages.ts";
import {
  type ApiReply,
  type ApiRequest,
  CHARS_PER_TOKEN,
  isReasoningItem,
  type ModelMessage,
  type ModelReply,
  type ModelRequest,
} from "./protocol.ts";
import { createProvider, type ModelTarget, type Provider, type ProviderOptions } from "./provider.ts";

/** Extends the default provider's options. A model name of the form `NAME:MODEL` selects one of `providers`. */
export interface ModelOptions extends ProviderOptions {
  providers?: Readonly<Record<string, ProviderOptions>>;
  model?: string;
  roleModels?: Readonly<Record<string, string>>;
  /** Tried in order when a role's model is rate limited or down. */
  fallbackModels?: readonly string[];
  /** `none` disables embeddings. */
  embeddingModel?: string;
  /** `none` disables transcription. */
  transcriptionModel?: string;
  /** The context size of a model that is not in `modelContextTokens`. */
  contextTokens?: number;
  modelContextTokens?: Readonly<Record<string, number>>;
  maxOutputTokens?: number;
  reportHealth?: HealthReporter;
}

const DEFAULT_CONTEXT_TOKENS = 250_000;
const DEFAULT_MAX_OUTPUT_TOKENS = 32_000;
/** Servers such as vLLM reject a request whose input and output limit together exceed the context. */
const MAX_CHAT_OUTPUT_FRACTION = 0.2;
const MAX_AUDIO_BYTES = 25 * 1024 * 1024;
// The API's limit is in tokens. A token is at least one byte, so a byte limit is safe in any language.
const MAX_EMBEDDING_INPUT_BYTES = 8_000;
const ZERO_USAGE = { inputTokens: 0, cachedTokens: 0, outputTokens: 0 };

const isServiceFailure = (error: unknown) =>
  error instanceof ModelUnavailableError || error instanceof ModelAccessError;

/** The client for all calls to the model servers. */
export class ModelClient {
  /** Undefined if embeddings are disabled. */
  readonly embeddingModel: string | undefined;
  /** Undefined if transcription is disabled. */
  readonly transcriptionModel: string | undefined;
  readonly #options: ModelOptions;
  readonly #defaultProvider: Provider;
  readonly #namedProviders: Map<string, Provider>;

  constructor(options: ModelOptions) {
    const {
      providers = {},
      embeddingModel = "text-embedding-3-small",
      transcriptionModel = "gpt-transcribe",
    } = options;
    this.#options = options;
    this.embeddingModel = embeddingModel === "none" ? undefined : embeddingModel;
    this.transcriptionModel = transcriptionModel === "none" ? undefined : transcriptionModel;
    this.#defaultProvider = createProvider(options, { isDefault: true });
    this.#namedProviders = new Map(
      Object.entries(providers).map(([name, provider]) => [name, createProvider(provider, { isDefault: false })]),
    );
  }

  resolveModel(role: string, defaultModel = "gpt-6.2-sol"): string {
    return this.#options.roleModels?.[role] ?? this.#options.model ?? defaultModel;
  }

  /** A prefix that names no provider is part of the model's name, as in Ollama's `qwen3:8b`. */
  resolveTarget(model: string): ModelTarget {
    const [prefix = "", ...rest] = model.split(":");
    const provider = rest.length > 0 ? this.#namedProviders.get(prefix) : undefined;
    return provider
      ? { model, serverModel: rest.join(":"), provider }
      : { model, serverModel: model, provider: this.#defaultProvider };
  }

  /** Returns the context size of the model that serves `role`. */
  getContextTokens(role: string): number {
    return this.getModelContextTokens(this.resolveModel(role));
  }

  getModelContextTokens(model: string): number {
    return this.#options.modelContextTokens?.[model] ?? this.#options.contextTokens ?? DEFAULT_CONTEXT_TOKENS;
  }

  createReply(request: ModelRequest, signal: AbortSignal): Promise<ModelReply> {
    const models = [this.resolveModel(request.role), ...(this.#options.fallbackModels ?? [])];
    return this.#callModels("chat", models, signal, async (target, signal, span) => {
      const { model, provider } = target;
      const apiRequest = this.#buildApiRequest(request, target);
      const {
        finishReason,
        items,
        usage: reportedUsage,
      } = await provider.createReply(provider.client, apiRequest, signal).catch((error: unknown): ApiReply => {
        if (!isMalformedOutputError(error)) throw error;
        return { finishReason: "malformed", items: [] };
      });
      // Budgets and compaction depend on the counts, and some servers report none.
      const usage = { model, ...(reportedUsage ?? estimateUsage(apiRequest, items)) };
      span.setAttribute("gen_ai.agent.name", request.role);
      span.setAttribute("gen_ai.usage.input_tokens", usage.inputTokens);
      span.setAttribute("gen_ai.usage.output_tokens", usage.outputTokens);
      const text = items.flatMap((item) => (item.type === "message" ? item.content : [])).join("\n");
      return { finishReason, items, text, usage };
    });
  }

  /** Forwards another client's Responses API request. `body` is specific to its model, so there is no fallback. */
  async relayRequest(
    body: { model: string; input?: unknown },
    headers: Record<string, string>,
    signal: AbortSignal,
  ): Promise<{ events: ResponseStreamEvent[]; usage: TokenUsage }> {
    const sendRequest = (input: unknown) =>
      this.#callModels("chat", [body.model], signal, async ({ model, serverModel, provider }, signal) => {
        const options = { body: { ...body, model: serverModel, input }, headers, signal, stream: true };
        const stream = await provider.client.post<AsyncIterable<ResponseStreamEvent>>("/responses", options);
        const { events, usage } = await readRawReply(stream);
        return { events, usage: { model, ...(usage ?? ZERO_USAGE) } };
      });
    try {
      return await sendRequest(body.input);
    } catch (error) {
      const isReasoningRejected = error instanceof UnsupportedContentError && error.content === "reasoning";
      if (!(isReasoningRejected && Array.isArray(body.input))) throw error;
      return sendRequest(body.input.filter(({ type }) => type !== "reasoning").map(({ id: _id, ...item }) => item));
    }
  }

  /** Returns one vector per text, in order, from a single request. Long texts are truncated. */
  async embedTexts(
    texts: readonly string[],
    { signal, meter }: { signal?: AbortSignal; meter?: BudgetMeter },
  ): Promise<number[][]> {
    const model = this.embeddingModel;
    if (!model) throw new UserError(messages.EMBEDDINGS_DISABLED);
    await meter?.check();
    const input = texts.map(truncateEmbeddingInput);
    const { data, usage } = await this.#callModels("embeddings", [model], signal, ({ provider, serverModel }, signal) =>
      provider.client.embeddings.create({ model: serverModel, input, encoding_format: "float" }, { signal }),
    );
    await meter?.record({ ...ZERO_USAGE, model, inputTokens: usage?.prompt_tokens ?? 0 });
    // Gemini omits an `index` of 0.
    return data.toSorted((a, b) => (a.index ?? 0) - (b.index ?? 0)).map(({ embedding }) => embedding);
  }

  async transcribeAudio(audio: Uint8Array, fileName: string, signal?: AbortSignal): Promise<string> {
    const model = this.transcriptionModel;
    if (!model) throw new UserError(messages.TRANSCRIPTION_DISABLED);
    if (audio.length > MAX_AUDIO_BYTES) throw new UserError(messages.RECORDING_TOO_LARGE);
    // The API detects the format by extension, and does not recognize Telegram's extensions for Ogg audio.
    const file = await toFile(audio, fileName.replace(/\.(oga|opus)$/i, ".ogg"));
    const { text } = await this.#callModels("transcription", [model], signal, ({ provider, serverModel }, signal) =>
      provider.client.audio.transcriptions.create({ model: serverModel, file }, { signal }),
    );
    return text.trim();
  }

  /** Runs `call` with the first available one of `models`. Each attempt has its own span. */
  #callModels<T>(
    operation: string,
    models: readonly string[],
    signal: AbortSignal | undefined,
    call: (target: ModelTarget, signal: AbortSignal, span: Span) => Promise<T>,
  ): Promise<T> {
    const targets = [...new Set(models)].map((model) => this.resolveTarget(model));
    const result = callWithFallback(targets, signal, (target, signal) => {
      const attributes = { "gen_ai.operation.name": operation, "gen_ai.request.model": target.model };
      return runInSpan(`${operation} ${target.model}`, attributes, (span) => call(target, signal, span));
    });
    return reportCallResult(this.#options.reportHealth, result, isServiceFailure);
  }

  #buildApiRequest(request: ModelRequest, { model, serverModel, provider }: ModelTarget): ApiRequest {
    const maxOutputTokens = Math.min(
      request.maxOutputTokens,
      this.#options.maxOutputTokens ?? DEFAULT_MAX_OUTPUT_TOKENS,
      provider.api === "chat" ? Math.floor(this.getModelContextTokens(model) * MAX_CHAT_OUTPUT_FRACTION) : Infinity,
    );
    const input = request.input.map((message) => removeForeignReasoning(message, model));
    return { ...request, model: serverModel, reasoningEffort: provider.reasoningEffort, maxOutputTokens, input };
  }
}

/** A server rejects reasoning state that another model encrypted or signed. */
function removeForeignReasoning(message: ModelMessage, model: string): ModelMessage {
  if (message.role !== "assistant" || message.model === model) return message;
  return { ...message, items: message.items.filter((item) => !isReasoningItem(item)) };
}

function estimateUsage({ instructions, tools, input }: ApiRequest, items: ApiReply["items"]) {
  const estimateTokens = (value: unknown) =>
    Math.ceil(JSON.stringify(value, (key, field) => (key === "images" ? undefined : field)).length / CHARS_PER_TOKEN);
  return {
    ...ZERO_USAGE,
    inputTokens: estimateTokens([instructions, tools, input]),
    outputTokens: estimateTokens(items),
  };
}

function truncateEmbeddingInput(text: string): string {
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(MAX_EMBEDDING_INPUT_BYTES));
  // The API rejects an empty string.
  return text.slice(0, read) || " ";
}
