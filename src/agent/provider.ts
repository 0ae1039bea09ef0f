import OpenAI from "openai";
import type { ReasoningEffort } from "openai/resources/shared";
import { createChatReply } from "./apis/chat.ts";
import { createResponsesReply } from "./apis/responses.ts";
import type { ReplyCreator } from "./protocol.ts";

const REPLY_CREATORS = { responses: createResponsesReply, chat: createChatReply };
export type ModelApi = keyof typeof REPLY_CREATORS;

export interface ProviderOptions {
  apiKey: string;
  baseUrl?: string;
  /** Defaults to `responses`. */
  api?: ModelApi;
  /** Omitted from requests when unset, because models without reasoning reject the parameter. */
  reasoningEffort?: ReasoningEffort;
}

/** A model server and an account on it. */
export interface Provider extends ProviderOptions {
  api: ModelApi;
  client: OpenAI;
  createReply: ReplyCreator;
  /** The variables that configure this provider, for error messages. */
  variables: { key: string; url: string; api: string };
}

export interface ModelTarget {
  /** The name in the configuration: `MODEL`, or `PROVIDER:MODEL`. */
  model: string;
  /** The name that the server knows. */
  serverModel: string;
  provider: Provider;
}

export function createProvider(options: ProviderOptions, { isDefault }: { isDefault: boolean }): Provider {
  const { apiKey, baseUrl, api = "responses", reasoningEffort } = options;
  const client = new OpenAI({
    apiKey,
    baseURL: baseUrl ?? null,
    // The SDK's retries would repeat billing errors, skip the fallback models and ignore the abort signal while
    // waiting.
    maxRetries: 0,
    // The SDK reads these from the environment, where they describe the default provider's account.
    ...(!isDefault && { organization: null, project: null }),
  });
  const variables = isDefault
    ? { key: "OPENAI_API_KEY", url: "OPENAI_BASE_URL", api: "CLAW_MODEL_API" }
    : { key: "CLAW_PROVIDER_KEYS", url: "CLAW_PROVIDERS", api: "CLAW_PROVIDER_APIS" };
  return { apiKey, baseUrl, api, reasoningEffort, client, createReply: REPLY_CREATORS[api], variables };
}
