import { zodResponsesFunction } from "openai/helpers/zod";
import type { FunctionTool } from "openai/resources/responses/responses";
import { z } from "zod";

/** An error that is returned to the model, with a message that says what to change. Any other error ends the loop. */
export class ToolError extends Error {
  override readonly name = "ToolError";
}

export interface ToolContext {
  signal: AbortSignal;
  /** Stable when a call is repeated after a restart. */
  callId: string;
}

export interface Tool {
  readonly definition: FunctionTool;
  /** Read-only calls run concurrently. */
  readonly readOnly: boolean;
  /** Validates the `json` arguments and binds them. Throws `ToolError` if they are invalid. */
  prepareCall(json: string): { label: string; run(context: ToolContext): Promise<string> };
}

interface ToolSpec<Args> {
  name: string;
  description: string;
  parameters: z.ZodType<Args>;
  readOnly: boolean;
  /** Returns the activity line for the run's journal. */
  formatLabel(args: Args): string;
  run(args: Args, context: ToolContext): Promise<string>;
}

export function defineTool<Args>(spec: ToolSpec<Args>): Tool {
  return {
    definition: defineStrictFunction(spec.name, spec.description, spec.parameters),
    readOnly: spec.readOnly,
    prepareCall(json) {
      const args = parseArguments(spec.parameters, json);
      return { label: spec.formatLabel(args), run: (context) => spec.run(args, context) };
    },
  };
}

/** Tools are redefined for each run, and conversion to JSON Schema is slow. */
const jsonSchemaCache = new WeakMap<z.ZodType, Record<string, unknown>>();

/** llama.cpp compiles `maxLength` to a repetition, and drops the whole request's grammar if one is too large. */
const MAX_ENFORCED_STRING_LENGTH = 1000;

/** A larger `maxLength` moves to the field's description. `parseArguments` still enforces it. */
function convertToJsonSchema(name: string, schema: z.ZodType): Record<string, unknown> {
  return JSON.parse(JSON.stringify(zodResponsesFunction({ name, parameters: schema }).parameters), (_key, node) => {
    if (!(node?.maxLength > MAX_ENFORCED_STRING_LENGTH)) return node;
    const { maxLength, description = "", ...keywords } = node;
    return { ...keywords, description: `${description} (at most ${maxLength} characters)`.trim() };
  });
}

export function defineStrictFunction(name: string, description: string, schema: z.ZodType): FunctionTool {
  const jsonSchema = jsonSchemaCache.get(schema) ?? convertToJsonSchema(name, schema);
  jsonSchemaCache.set(schema, jsonSchema);
  const { $schema: _dialect, ...parameters } = jsonSchema;
  return { type: "function", name, description, parameters, strict: true };
}

/** Validation is needed even in strict mode, which does not cover zod refinements and which other servers ignore. */
export function parseArguments<Args>(schema: z.ZodType<Args>, json: string): Args {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch {
    throw new ToolError("The arguments are not valid JSON. Send the call again.");
  }
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  // Strict mode expresses an optional field as a nullable one, which a model without strict mode tends to omit.
  for (const { path } of parsed.error.issues) setNullIfMissing(value, path);
  const completed = schema.safeParse(value);
  if (completed.success) return completed.data;
  throw new ToolError(`Correct the arguments and call again:\n${z.prettifyError(completed.error)}`);
}

function setNullIfMissing(value: unknown, [key, ...rest]: PropertyKey[]): void {
  if (typeof value !== "object" || value === null || key === undefined) return;
  if (rest.length > 0) setNullIfMissing(Reflect.get(value, key), rest);
  else if (!Object.hasOwn(value, key)) Reflect.set(value, key, null);
}
