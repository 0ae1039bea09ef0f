import { z } from "zod";
import { findClosestMatch } from "../lib/closest-match.ts";
import { formatAlternatives, formatCount, formatList } from "../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { escapeText, formatCode } from "../markdown/sanitize.ts";
import { truncateMiddle } from "../markdown/truncate.ts";

type Issue = z.core.$ZodIssue;
type JsonSchema = z.core.JSONSchema._JSONSchema;
type Comparison = "at least" | "more than" | "at most" | "less than";

const MAX_ERROR_LINES = 20;
const TYPE_NAMES: Record<string, SafeMarkdown> = {
  string: markdown`text`,
  number: markdown`a number`,
  int: markdown`a whole number`,
  boolean: markdown`\`true\` or \`false\``,
  array: markdown`a list`,
  object: markdown`a map of keys and values`,
  record: markdown`a map of keys and values`,
};

/**
 * Returns one line per validation error, with the key, the requirement and the closest valid key or value. Values are
 * quoted, so `input` must not contain secrets. Custom messages in `schema` should start with "must".
 */
export function formatValidationErrors(error: z.ZodError, schema: z.ZodType, input: unknown): SafeMarkdown[] {
  const jsonSchema = z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
  const lines = error.issues.flatMap((issue) =>
    issue.code === "unrecognized_keys"
      ? issue.keys.map((key) => formatUnknownKey([...issue.path, key], listKeysAtPath(jsonSchema, issue.path)))
      : [formatInvalidValue(issue, getValueAtPath(input, issue.path))],
  );
  return limitErrorLines([...new Set(lines)]);
}

/** Returns the first `MAX_ERROR_LINES` lines, followed by the number of omitted lines. */
export function limitErrorLines(lines: SafeMarkdown[]): SafeMarkdown[] {
  const omittedCount = lines.length - MAX_ERROR_LINES;
  return omittedCount > 0 ? [...lines.slice(0, MAX_ERROR_LINES), markdown`And ${omittedCount} more.`] : lines;
}

/** Reports the last key of `path` as unknown, and suggests the closest of `validKeys`. */
export function formatUnknownKey(path: PropertyKey[], validKeys: string[]): SafeMarkdown {
  const hint =
    formatSuggestion(String(path.at(-1)), validKeys) ?? markdown`Use ${formatAlternatives(validKeys.map(formatCode))}.`;
  return markdown`${formatKeyPath(path)} is not a known key. ${hint}`;
}

function formatInvalidValue(issue: Issue, value: unknown): SafeMarkdown {
  const key = formatKeyPath(issue.path);
  if (issue.code === "invalid_key") {
    return markdown`The name of ${key} ${formatList(issue.issues.map(formatRequirement))}.`;
  }
  if (value === undefined) return markdown`${key} is missing.`;
  const error = markdown`${key} ${formatRequirement(issue)}, not ${describeValue(value)}.`;
  return joinMarkdown([error, formatHint(issue, value)], " ");
}

function formatRequirement(issue: Issue): SafeMarkdown {
  if (issue.message.startsWith("must")) return escapeText(issue.message);
  switch (issue.code) {
    case "invalid_type":
      return markdown`must be ${TYPE_NAMES[issue.expected] ?? escapeText(issue.expected)}`;
    case "invalid_value":
      return markdown`must be ${formatAlternatives(issue.values.map((value) => formatCode(String(value))))}`;
    case "too_small":
      return formatBound(issue.inclusive ? "at least" : "more than", Number(issue.minimum), issue.origin);
    case "too_big":
      return formatBound(issue.inclusive ? "at most" : "less than", Number(issue.maximum), issue.origin);
    default:
      return markdown`must be valid (${escapeText(issue.message)})`;
  }
}

function formatBound(comparison: Comparison, limit: number, valueType: string): SafeMarkdown {
  if (valueType === "string") return markdown`must have ${comparison} ${formatCount(limit, "character")}`;
  if (valueType === "array") return markdown`must have ${comparison} ${formatCount(limit, "entry")}`;
  return markdown`must be ${comparison} ${limit}`;
}

function formatHint(issue: Issue, value: unknown): SafeMarkdown | undefined {
  if (typeof value === "object") return undefined;
  if (issue.code === "invalid_value") return formatSuggestion(String(value), issue.values.map(String));
  if (issue.code !== "invalid_type") return undefined;
  if (issue.expected === "array") return markdown`Put it in square brackets.`;
  if (issue.expected === "string") return markdown`Put it in quotes.`;
  const isQuotedScalar = typeof value === "string" && /^(?:\d+|true|false)$/.test(value);
  return isQuotedScalar ? markdown`Leave out the quotes.` : undefined;
}

function formatSuggestion(word: string, candidates: string[]): SafeMarkdown | undefined {
  const suggestion = findClosestMatch(word, candidates);
  return suggestion ? markdown`Did you mean ${formatCode(suggestion)}?` : undefined;
}

function describeValue(value: unknown): SafeMarkdown {
  if (value === null || value === "") return markdown`empty`;
  if (Array.isArray(value)) return markdown`a list of ${value.length}`;
  if (typeof value === "object") return markdown`a map`;
  return formatCode(typeof value === "string" ? JSON.stringify(truncateMiddle(value, 80)) : String(value));
}

function formatKeyPath(path: PropertyKey[]): SafeMarkdown {
  return path.length === 0 ? markdown`The file` : formatCode(truncateMiddle(z.core.toDotPath(path), 120));
}

function getValueAtPath(input: unknown, path: PropertyKey[]): unknown {
  return path.reduce((value, key) => (typeof value === "object" && value ? Reflect.get(value, key) : undefined), input);
}

function listKeysAtPath(jsonSchema: JsonSchema | undefined, path: PropertyKey[]): string[] {
  if (typeof jsonSchema !== "object") return [];
  const alternatives = jsonSchema.anyOf ?? jsonSchema.oneOf;
  if (alternatives) return alternatives.flatMap((alternative) => listKeysAtPath(alternative, path));
  const [key, ...rest] = path;
  if (key === undefined) return Object.keys(jsonSchema.properties ?? {});
  if (typeof key === "number") return listKeysAtPath([jsonSchema.items].flat()[0], rest);
  return listKeysAtPath(jsonSchema.properties?.[String(key)] ?? jsonSchema.additionalProperties, rest);
}
