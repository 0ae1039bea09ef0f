import { registerHooks } from "node:module";
import { data, Evaluator, Lexer, Parser } from "@actions/expressions";
import type { TemplateToken } from "@actions/workflow-parser/templates/tokens/template-token";
import {
  isBasicExpression,
  isLiteral,
  isMapping,
  isSequence,
} from "@actions/workflow-parser/templates/tokens/type-guards";

/** Replaces an expression that depends on a secret, another step's output or the event. */
export const UNKNOWN_VALUE = "__unknown__";

/** The values of the named contexts that expressions can read, such as `matrix`. */
export type ExpressionContexts = Record<string, unknown>;

/** GitHub's parser imports its schemas without the import attribute that Node requires for JSON. */
async function importParser() {
  const hooks = registerHooks({
    load: (url, context, nextLoad) =>
      nextLoad(
        url,
        /\/workflow-parser\/dist\/[^/]+\.json$/.test(url)
          ? { ...context, importAttributes: { type: "json" } }
          : context,
      ),
  });
  try {
    return {
      ...(await import("@actions/workflow-parser")),
      ...(await import("@actions/workflow-parser/actions/action-parser")),
    };
  } finally {
    hooks.deregister();
  }
}

let parser: ReturnType<typeof importParser> | undefined;

/** Parses a workflow, or an `action.yml`. Returns undefined if `content` is not YAML. */
export async function parseTemplate(kind: "workflow" | "action", content: string): Promise<TemplateToken | undefined> {
  parser ??= importParser();
  const { parseWorkflow, parseAction, NoOperationTraceWriter } = await parser;
  const parse = kind === "workflow" ? parseWorkflow : parseAction;
  return parse({ name: kind, content }, new NoOperationTraceWriter()).value;
}

export function listEntries(token: TemplateToken | undefined): [string, TemplateToken][] {
  return token && isMapping(token) ? [...token].map(({ key, value }) => [key.toString(), value]) : [];
}

export const listItems = (token: TemplateToken | undefined): TemplateToken[] =>
  token && isSequence(token) ? [...token] : [];

export function getProperty(token: TemplateToken | undefined, ...path: string[]): TemplateToken | undefined {
  return path.reduce((parent, name) => listEntries(parent).find(([key]) => key === name)?.[1], token);
}

/** Converts `token` to plain data, with its expressions evaluated. */
export function evaluateToken(token: TemplateToken | undefined, contexts: ExpressionContexts): unknown {
  if (!token) return undefined;
  if (isBasicExpression(token)) return evaluateExpression(token.expression, contexts);
  if (isLiteral(token)) return "value" in token ? token.value : null;
  if (isSequence(token)) return listItems(token).map((item) => evaluateToken(item, contexts));
  return Object.fromEntries(listEntries(token).map(([key, value]) => [key, evaluateToken(value, contexts)]));
}

/** Evaluates the `if` of a job or step. A condition that cannot be evaluated counts as true. */
export function isEnabled(token: TemplateToken, contexts: ExpressionContexts): boolean {
  const condition = getProperty(token, "if");
  if (!condition) return true;
  const expression = isBasicExpression(condition) ? condition.expression : condition.toString();
  return !expression.includes("failure()") && Boolean(evaluateExpression(expression, contexts));
}

function evaluateExpression(expression: string, contexts: ExpressionContexts): unknown {
  try {
    const syntaxTree = new Parser(new Lexer(expression).lex().tokens, Object.keys(contexts), []).parse();
    const result = new Evaluator(syntaxTree, JSON.parse(JSON.stringify(contexts), data.reviver)).evaluate();
    return JSON.parse(JSON.stringify(result, data.replacer));
  } catch {
    return UNKNOWN_VALUE;
  }
}
