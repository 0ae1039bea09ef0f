import { type Document, Lexer, type Node, Parser, parseDocument, visit } from "yaml";
import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import { UserError } from "../lib/user-error.ts";
import { escapeText } from "../markdown/sanitize.ts";
import * as messages from "./messages.ts";

const MAX_LENGTH = 64_000;
const MAX_DEPTH = 20;
const MAX_ALIASES = 50;
/** The library's duplicate-key check is quadratic in the size of a map. */
const MAX_ENTRIES = 2_000;
const ENTRY_SEPARATOR = /^[:?,]$/;
/** The lexer emits this control character before each scalar. */
const SCALAR_MARKER = "\x1f";

/** Parses user-written YAML. Constructs that YAML would silently misread throw a `UserError` with the line number. */
export function parseYaml(text: string): unknown {
  if (text.length > MAX_LENGTH) throw new UserError(messages.formatYamlTooLong(MAX_LENGTH));
  if (text.includes("\0")) throw new UserError(messages.NOT_UTF8);
  // Text copied from a web page contains no-break spaces, which neither YAML nor a shell treats as whitespace.
  const source = text.replace(/\r\n?/g, "\n").replaceAll("\u00A0", " ");
  if (/^\s*```/.test(source)) throw createSyntaxError(source, source.indexOf("`"), messages.FENCED_YAML);
  validateTokens(source);
  const document = parseDocument(source, { prettyErrors: false, stringKeys: true });
  const [error] = document.errors;
  if (error) {
    const reason = error.code === "MULTIPLE_DOCS" ? messages.MULTIPLE_DOCUMENTS : escapeText(error.message, 200);
    throw createSyntaxError(source, error.pos[0], reason);
  }
  validateNodes(document, source);
  try {
    return document.toJS({ maxAliasCount: MAX_ALIASES });
  } catch (cause) {
    if (!(cause instanceof ReferenceError)) throw cause;
    throw new UserError(messages.formatAliasExpansionLimit(MAX_ALIASES), { cause });
  }
}

/** Must run before `parseDocument`, which is recursive and discards the positions of comments. */
function validateTokens(source: string): void {
  const parser = new Parser();
  let entryCount = 0;
  let previousToken = "";
  for (const token of new Lexer().lex(source)) {
    const { offset } = parser;
    if (previousToken !== SCALAR_MARKER && isUnquotedItemRef(token, source, offset)) {
      const [ref = ""] = /^#\d{1,10}/.exec(token) ?? [];
      throw createSyntaxError(source, offset, messages.formatUnquotedItemRef(ref));
    }
    parser.next(token).toArray();
    if (parser.stack.length > MAX_DEPTH) throw createSyntaxError(source, offset, messages.formatTooDeep(MAX_DEPTH));
    if (ENTRY_SEPARATOR.test(token) && ++entryCount > MAX_ENTRIES) {
      throw createSyntaxError(source, offset, messages.formatTooManyEntries(MAX_ENTRIES));
    }
    previousToken = token;
  }
}

/** Matches `#12` after a key or dash, or alone on a line. A line of text that starts with `#12` is a real comment. */
function isUnquotedItemRef(token: string, source: string, offset: number): boolean {
  if (!/^#\d/.test(token)) return false;
  const linePrefix = source.slice(source.lastIndexOf("\n", offset) + 1, offset);
  return linePrefix.trim() !== "" || /^[#\d\s,\]]+$/.test(token);
}

function validateNodes(document: Document, source: string): void {
  const createNodeError = (node: Node, reason: SafeMarkdown) => createSyntaxError(source, node.range?.[0] ?? 0, reason);
  let aliasCount = 0;
  visit(document, {
    Alias(_key, alias, ancestors) {
      if (++aliasCount > MAX_ALIASES) throw createNodeError(alias, messages.formatTooManyAliases(MAX_ALIASES));
      const target = alias.resolve(document);
      if (!target) throw createNodeError(alias, messages.UNQUOTED_ALIAS);
      if (ancestors.includes(target)) throw createNodeError(alias, messages.RECURSIVE_ALIAS);
    },
    Value(_key, node) {
      if (node.tag) throw createNodeError(node, messages.UNQUOTED_TAG);
    },
  });
}

function createSyntaxError(source: string, offset: number, reason: SafeMarkdown): UserError {
  const lineNumber = source.slice(0, offset).split("\n").length;
  return new UserError(messages.formatSyntaxError(lineNumber, reason));
}
