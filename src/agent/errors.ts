import { APIConnectionError, APIError } from "openai";
import { redactSecrets } from "../lib/secrets.ts";
import { UserError } from "../lib/user-error.ts";
import * as messages from "./messages.ts";
import type { ModelTarget } from "./provider.ts";

/** The model refused or made no progress. The transcript is intact, so another `ask` resumes the conversation. */
export class AgentStalledError extends UserError {
  override readonly name = "AgentStalledError";
}

/** The request is larger than the model's context. */
export class ContextOverflowError extends UserError {
  constructor(model: string) {
    super(messages.formatContextOverflow(model));
  }
}

/** A refused key, an empty account or an unknown model. Every request fails until the operator fixes it. */
export class ModelAccessError extends UserError {
  override readonly name = "ModelAccessError";
}

/** The server rejects one kind of content in the input. The same request may succeed without it. */
export class UnsupportedContentError extends UserError {
  readonly content: "reasoning" | "images";

  constructor(model: string, content: UnsupportedContentError["content"]) {
    super(messages.formatUnsupportedContent(model, content));
    this.content = content;
  }
}

/** A rate limit or an outage. A fallback model or a retry may succeed. */
export class ModelUnavailableError extends Error {
  override readonly name = "ModelUnavailableError";
  readonly retryAfterMs: number | undefined;

  constructor(model: string, cause: string, retryAfterMs?: number) {
    super(`The model ${model} is unavailable: ${cause}.`);
    this.retryAfterMs = retryAfterMs;
  }
}

/** Stream error codes that mean the request is invalid, such as `invalid_prompt` and `bio_policy`. */
const PERMANENT_ERROR_CODE = /^invalid_|_policy|_mismatch$/;

// Only OpenAI has error codes for these conditions, so the patterns also match the other servers' messages.
const OUT_OF_CREDIT = /insufficient_quota|credit balance is too low/;
const INVALID_KEY = /API key (not valid|expired)|pass a valid API key/i;
const UNKNOWN_MODEL = /model_not_found/;
const CONTEXT_OVERFLOW =
  /context_length_exceeded|context size|maximum (context|model) length|context (limit|window)|prompt is too long|input token count|reduce the length of the messages/i;
const REJECTED_REASONING = /invalid_encrypted_content|(invalid|corrupted) (thought.|`)signature/i;
const REJECTED_IMAGE =
  /image.{0,60}(support|valid)|(support|valid).{0,40}image|not a multimodal|content must be a string/i;
const MALFORMED_OUTPUT =
  /tool_use_failed|failed to parse (input|tool call)|does not match the expected .{1,30} format|error parsing tool call/i;
const ACCOUNT_IDENTIFIER = /\b(sk|gsk|org|proj|user)[-_][\w*.-]*\w/g;
const MAX_SERVER_MESSAGE_LENGTH = 300;

const describeError = ({ code, type, message }: APIError) => `${code} ${type} ${message}`;

/** Whether the server failed because it could not parse a tool call in the model's output. */
export const isMalformedOutputError = (error: unknown): boolean =>
  error instanceof APIError && MALFORMED_OUTPUT.test(describeError(error));

/** Maps an SDK error to one of Claw's. */
export function translateApiError(error: unknown, target: ModelTarget): unknown {
  const { model } = target;
  if (error instanceof APIConnectionError) return new ModelUnavailableError(model, "connection failed");
  if (!(error instanceof APIError)) return error;
  const status = getErrorStatus(error);
  const description = describeError(error);

  const accessProblem = findAccessProblem(status, description, target);
  if (accessProblem) {
    return new ModelAccessError(messages.appendServerMessage(accessProblem, readServerMessage(error, target)));
  }
  if (status === 413 || (status !== 429 && CONTEXT_OVERFLOW.test(description))) return new ContextOverflowError(model);
  if (REJECTED_REASONING.test(description)) return new UnsupportedContentError(model, "reasoning");
  if (status !== 429 && REJECTED_IMAGE.test(description)) return new UnsupportedContentError(model, "images");
  if ([408, 409, 429].includes(status) || status >= 500) {
    return new ModelUnavailableError(model, `status ${status}`, parseRetryAfterMs(error.headers));
  }
  // The server's message is not posted, because it can quote a private part of the request.
  const details = [`status ${status}`, typeof error.code === "string" ? error.code : undefined, error.param];
  return new UserError(messages.formatRequestRejected(model, details), { cause: error });
}

/** An error inside a stream has no HTTP status. OpenRouter and llama.cpp put one in `code`. */
function getErrorStatus({ status, code, type }: APIError): number {
  if (status) return status;
  if (typeof code === "number") return code;
  return type === "invalid_request_error" || PERMANENT_ERROR_CODE.test(code ?? "") ? 400 : 500;
}

function findAccessProblem(status: number, description: string, { model, provider: { variables } }: ModelTarget) {
  // OpenAI's billing errors share status 429 with rate limits, but are not transient.
  if (status === 402 || OUT_OF_CREDIT.test(description)) return messages.OUT_OF_CREDIT;
  if (status === 401 || INVALID_KEY.test(description)) return messages.formatInvalidApiKey(variables.key);
  if (UNKNOWN_MODEL.test(description)) return messages.formatModelNotFound(model);
  // OpenRouter also uses 403 for one flagged input, and 404 for an image that no endpoint accepts.
  if (status === 403 && !description.includes("flagged")) return messages.formatAccessDenied(model);
  if (status === 404 && !REJECTED_IMAGE.test(description)) return messages.formatEndpointNotFound(model, variables);
  return undefined;
}

/** Returns the message in the error's body, without the API key and account identifiers that it can contain. */
function readServerMessage({ error: body }: APIError, { provider }: ModelTarget): string | undefined {
  // Gemini wraps the body in an array.
  const message: unknown = Array.isArray(body) ? body[0]?.error?.message : (body as { message?: unknown })?.message;
  if (typeof message !== "string") return undefined;
  const redactedMessage = redactSecrets(message, [provider.apiKey]).replace(ACCOUNT_IDENTIFIER, "[redacted]");
  return redactedMessage.slice(0, MAX_SERVER_MESSAGE_LENGTH);
}

function parseRetryAfterMs(headers: Headers | undefined): number | undefined {
  return Number(headers?.get("retry-after-ms")) || Number(headers?.get("retry-after")) * 1000 || undefined;
}
