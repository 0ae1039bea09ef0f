import { isDeepStrictEqual } from "node:util";
import type { Root } from "mdast";
import { gfmToMarkdown } from "mdast-util-gfm";
import { type Options, toMarkdown } from "mdast-util-to-markdown";
import { visit } from "unist-util-visit";
import { collapseWhitespace } from "../lib/format.ts";
import { assumeSafe, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { redactSecrets } from "../lib/secrets.ts";
import { escapeDeceptiveCharacters, stripInvisible } from "./invisible.ts";
import { parseMarkdown } from "./parse.ts";
import { sanitizeLanguageName, sanitizeTree } from "./sanitize-tree.ts";
import {
  CLOSING_KEYWORD,
  escapeBotCommands,
  escapeMentions,
  findTriggerOffsets,
  insertSeparators,
} from "./triggers.ts";
import { truncateMarkdown } from "./truncate.ts";

/** A code span that its context cannot break: it follows a space and contains no table pipe. */
const ISOLATED_CODE_SPAN = /((?<=^| |^\(| \()`[^`|]+`(?!`))/;
const INLINE_MARKUP = /[\\`*~[\]|]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu;
const BLOCK_MARKUP = /^(?:\d+(?=[.)](?: |$))|(?=#+(?: |$)|[-+=>]|:-))/;
const CI_DIRECTIVE =
  /\[\s*((?:skip|no)[\s_-]{1,100}[\w-]{1,100}|[\w-]{1,100}[\s_-]{1,100}skip)\s*\]|\*{3}(NO_CI)\*{3}/gi;
const TRAILER = /^([ \t]*(?:[a-z][\w-]*-(?:by|to|of|id|checks)|cc|release-as))[ \t]*:/gim;

const SERIALIZER_OPTIONS: Options = {
  bullet: "-",
  rule: "_",
  extensions: [gfmToMarkdown({ tablePipeAlign: false })],
  handlers: { text: (node, _parent, state, info) => simplifyEscapes(state.safe(node.value, info)) },
};

/** Escapes untrusted text to one line that renders literally, for a sentence, list item or table cell. */
export function escapeText(text: string, maxLength = Number.POSITIVE_INFINITY): SafeMarkdown {
  const line = truncateLine(collapseWhitespace(stripInvisible(text)), maxLength);
  const offsets = new Set(findTriggerOffsets(line));
  let start = 0;
  const parts = line.split(ISOLATED_CODE_SPAN).map((part, index) => {
    const escaped = index % 2 === 1 ? part : escapeInline(escapeMentions(insertSeparators(part, offsets, start)));
    start += part.length;
    return escaped;
  });
  return assumeSafe(parts.join("").replace(BLOCK_MARKUP, "$&\\"));
}

/**
 * Sanitizes untrusted Markdown, keeping formatting and code. All blocks are closed, so following text is unaffected.
 */
export function sanitizeMarkdown(text: string): SafeMarkdown {
  const tree = parseMarkdown(text);
  if (!tree) return formatCodeBlock(text);
  sanitizeTree(tree);
  const markdown = toMarkdown(tree, SERIALIZER_OPTIONS).trim();
  return assumeSafe(hasSameCodeSpans(markdown, tree) ? markdown : formatCodeBlock(text));
}

/** Formats untrusted Markdown as a block quote. The caller must follow it with a blank line. */
export function formatQuote(text: string): SafeMarkdown {
  return assumeSafe(
    sanitizeMarkdown(text)
      .split(/\r\n?|\n/)
      .map((line) => (line ? `> ${line}` : ">"))
      .join("\n"),
  );
}

/** Formats any text as single-line inline code. */
export function formatCode(text: string): SafeMarkdown {
  const line = escapeDeceptiveCharacters(text).replace(/[\r\n]+/g, " ") || " ";
  const delimiter = buildBacktickDelimiter(line, 1);
  const padding = /^`|`$|^ +[^ ].* $/.test(line) ? " " : "";
  return assumeSafe(`${delimiter}${padding}${line}${padding}${delimiter}`);
}

/** Formats any text as a code block, with a fence longer than any backtick run in it. */
export function formatCodeBlock(text: string, language = ""): SafeMarkdown {
  const delimiter = buildBacktickDelimiter(text, 3);
  return assumeSafe(
    `${delimiter}${sanitizeLanguageName(language)}\n${escapeDeceptiveCharacters(text)}${text.endsWith("\n") ? "" : "\n"}${delimiter}`,
  );
}

/**
 * Neutralizes closing keywords, CI skip directives, trailers, mentions and bot commands in a commit message or title.
 */
export function sanitizeCommitMessage(text: string): string {
  const plain = stripInvisible(text)
    .replace(/\r\n?|[\u2028\u2029]/g, "\n")
    .trim()
    .replace(CI_DIRECTIVE, "($1$2)")
    .replace(TRAILER, "$1 -")
    .replace(CLOSING_KEYWORD, "$& issue");
  return escapeBotCommands(escapeMentions(plain));
}

/** Code spans are not escaped, so if two became adjacent and their backticks merged, their content would be markup. */
function hasSameCodeSpans(markdown: string, tree: Root): boolean {
  const expectedSpans = listCodeSpans(tree);
  if (expectedSpans.length === 0) return true;
  const reparsed = parseMarkdown(markdown);
  return reparsed !== undefined && isDeepStrictEqual(listCodeSpans(reparsed), expectedSpans);
}

function listCodeSpans(tree: Root): string[] {
  const spans: string[] = [];
  visit(tree, "inlineCode", ({ value }) => void spans.push(value));
  return spans;
}

function truncateLine(line: string, maxLength: number): string {
  if (line.length <= maxLength) return line;
  return `${stripInvisible(line.slice(0, Math.max(0, maxLength - 1))).trimEnd()}…`;
}

function escapeInline(text: string): string {
  // An autolinked URL consumes a backslash and ends at "<", so only an entity can escape a tag that follows it.
  return text
    .replace(/&(?=#?\w+;)/g, "&amp;")
    .replaceAll("<", "&lt;")
    .replace(INLINE_MARKUP, "\\$&");
}

/** Keeps the source readable in e-mail and for other bots: no tags, and no backslash in `#12` or `snake_case`. */
function simplifyEscapes(escaped: string): string {
  return escaped.replace(/\\(<)|\\(#(?=\d))|(?<=[a-z\d])\\(_)(?=[a-z\d])|\\./gi, (all, tag, hash, underscore) =>
    tag ? "&lt;" : (hash ?? underscore ?? all),
  );
}

function buildBacktickDelimiter(text: string, minLength: number): string {
  return "`".repeat((text.match(/`+/g) ?? []).reduce((length, run) => Math.max(length, run.length + 1), minLength));
}

/** Prepares model output for posting: redacts secrets, sanitizes it and truncates it to `maxLength`. */
export const sanitizeModelMarkdown = (markdown: string, maxLength: number): SafeMarkdown =>
  truncateMarkdown(sanitizeMarkdown(redactSecrets(markdown)), maxLength);

/** A URL as a bare link or a link destination. Characters that could end the link are percent-encoded. */
export const formatUrl = (url: string): SafeMarkdown =>
  assumeSafe(
    url.replace(/[\s()<>\\`]/g, (character) =>
      character === "(" ? "%28" : character === ")" ? "%29" : encodeURIComponent(character),
    ),
  );

export const formatLink = (label: SafeMarkdown, url: string): SafeMarkdown =>
  assumeSafe(`[${label}](${formatUrl(url)})`);

/** A live mention, which notifies the account. A value that is not a GitHub login is escaped instead. */
export const formatMention = (login: string): SafeMarkdown =>
  /^[\w-]+$/.test(login) ? assumeSafe(`@${login}`) : escapeText(`@${login}`);
