import { findStrictModeViolation } from "./schema.ts";
import { getInputItems, listImageUrls } from "./turn.ts";

/** An error response in the OpenAI API's format. */
export class ApiError extends Error {
  readonly status: number;
  readonly fields: { type: string; code: string | null; param: string | null };

  constructor(status: number, message: string, fields: Partial<ApiError["fields"]> = {}) {
    super(message);
    this.status = status;
    this.fields = { type: "invalid_request_error", code: null, param: null, ...fields };
  }
}

export const createInvalidRequestError = (param: string, message: string, code: string | null = null) =>
  new ApiError(400, message, { param, code });

export const estimateTokens = (text: string) => Math.ceil(Buffer.byteLength(text) / 4);

/** Starts the encrypted content that `model` produces, which no other model can decrypt. */
export const getEncryptionPrefix = (model: string) => `sealed/${model}/`;

export function validateModel(model: unknown, modelPattern: RegExp) {
  if (typeof model === "string" && modelPattern.test(model)) return;
  throw new ApiError(404, `The model \`${model}\` does not exist.`, { code: "model_not_found", param: "model" });
}

/** Throws the error that the Responses API would return if `body` is invalid. */
export function validateRequest(body) {
  validateModel(body.model, /^(gpt-|o\d|codex-)/);
  if (body.input === undefined) throw createInvalidRequestError("input", "Missing required parameter: 'input'.");
  if (body.previous_response_id)
    throw createInvalidRequestError("previous_response_id", "Previous response not found.");
  if (body.prompt_cache_key?.length > 64)
    throw createInvalidRequestError("prompt_cache_key", "String too long: the maximum is 64.");
  const limit = body.max_output_tokens ?? 16;
  if (!Number.isInteger(limit) || limit < 16)
    throw createInvalidRequestError("max_output_tokens", "Expected an integer of 16 or more.");
  if (body.model.startsWith("gpt-4") && (body.reasoning || body.include?.includes("reasoning.encrypted_content"))) {
    throw createInvalidRequestError("include", "This model does not reason, and has no encrypted content.");
  }
  validateSchemas(body);
  const input = getInputItems(body);
  validateInput(input);
  if (
    input.some(
      (item) => item.type === "reasoning" && !item.encrypted_content.startsWith(getEncryptionPrefix(body.model)),
    )
  )
    throw createInvalidRequestError(
      "input",
      "The encrypted content could not be verified.",
      "invalid_encrypted_content",
    );
  if (listImageUrls(input).some((url) => !/^data:image\/(png|jpeg|gif|webp);base64,./.test(url)))
    throw createInvalidRequestError("input", "You uploaded an unsupported image.", "invalid_image_format");
}

export function validateReasoningIds(input: any[]) {
  for (const [index, item] of input.entries()) {
    if (item.type === "reasoning" && !item.id)
      throw createInvalidRequestError(
        `input[${index}].id`,
        "Missing required parameter.",
        "missing_required_parameter",
      );
    if (item.type === "function_call" && item.id && !input[index - 1]?.id)
      throw createInvalidRequestError("input", `Item '${item.id}' was provided without its required 'reasoning' item.`);
  }
}

function validateSchemas(body) {
  const functions = (body.tools ?? []).filter((tool) => tool.type === "function");
  for (const { name, strict, parameters } of functions) {
    if (!/^[\w-]{1,64}$/.test(name ?? "")) throw createInvalidRequestError("tools", `Invalid function name '${name}'.`);
    const violation = strict && findStrictModeViolation(parameters);
    if (violation)
      throw createInvalidRequestError(
        "tools",
        `Invalid schema for '${name}': ${violation}.`,
        "invalid_function_parameters",
      );
  }
  const violation = body.text?.format?.strict && findStrictModeViolation(body.text.format.schema);
  if (violation)
    throw createInvalidRequestError("text.format.schema", `Invalid schema: ${violation}.`, "invalid_json_schema");
}

function validateInput(input: any[]) {
  const pendingCallIds = new Set<string>();
  for (const [index, item] of input.entries()) {
    if (item.type === "function_call" || item.type === "custom_tool_call") pendingCallIds.add(item.call_id);
    if (/^(function|custom_tool)_call_output$/.test(item.type) && !pendingCallIds.delete(item.call_id)) {
      throw createInvalidRequestError(
        "input",
        `No tool call found for function call output with call_id ${item.call_id}.`,
      );
    }
    if (item.type === "item_reference" || (item.type === "reasoning" && !item.encrypted_content)) {
      throw new ApiError(404, `Item with id '${item.id}' not found. Items are not persisted.`, { param: "input" });
    }
    const next = input[index + 1];
    // If a reasoning item has an id, the item that follows it must have one too.
    if (item.type === "reasoning" && (!next || (next.role ?? "assistant") !== "assistant" || (item.id && !next.id))) {
      throw createInvalidRequestError(
        "input",
        `Reasoning item '${item.id}' was provided without its required following item.`,
      );
    }
  }
  for (const id of pendingCallIds)
    throw createInvalidRequestError("input", `No tool output found for function call ${id}.`);
}
