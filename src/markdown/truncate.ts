import type { Nodes } from "mdast";
import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import { listPendingClosingTags } from "./html.ts";
import { getSourceRange, parseBlocks } from "./parse.ts";

const TRUNCATION_NOTICE = "\n\n_Shortened: the rest did not fit._";
const OMISSION_MARKER = "\n[…]\n";
const LONG_LINE_LENGTH = 200;

/** Truncates `markdown` to at most `maxLength`, closing open code fences and HTML elements and appending a notice. */
export function truncateMarkdown(markdown: SafeMarkdown, maxLength: number): SafeMarkdown;
export function truncateMarkdown(markdown: string, maxLength: number): string;
export function truncateMarkdown(markdown: string, maxLength: number): string {
  if (markdown.length <= maxLength) return markdown;
  for (let availableLength = maxLength - TRUNCATION_NOTICE.length; availableLength > 0; ) {
    const truncated = closeOpenBlocks(slicePrefix(markdown, availableLength)) + TRUNCATION_NOTICE;
    if (truncated.length <= maxLength) return truncated;
    availableLength -= Math.max(truncated.length - maxLength, Math.ceil(availableLength / 100));
  }
  return slicePrefix("…", maxLength);
}

/** Truncates plain text to at most `maxLength`, keeping its start and end, which are the most useful parts of a log. */
export function truncateMiddle(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  const availableLength = maxLength - OMISSION_MARKER.length;
  if (availableLength < 2) return slicePrefix(text, maxLength);
  const end = text.slice(-Math.floor(availableLength / 2)).replace(/^[\uDC00-\uDFFF]/, "");
  return slicePrefix(text, Math.ceil(availableLength / 2)) + OMISSION_MARKER + end;
}

function slicePrefix(text: string, length: number): string {
  return text.slice(0, Math.max(0, length)).replace(/[\uD800-\uDBFF]$/, "");
}

function closeOpenBlocks(prefix: string): string {
  const lineStart = prefix.lastIndexOf("\n") + 1;
  const lines = prefix.slice(0, lineStart);
  const tree = parseBlocks(lines);
  if (!tree) return closeOpenBlocks(slicePrefix(prefix, prefix.length / 2));
  const last = findLastBlock(tree);
  const closingFence = last.type === "code" ? getMissingFence(lines, last) : "";
  const partialLine = prefix.length - lineStart > LONG_LINE_LENGTH ? prefix.slice(lineStart) : "";
  const body = closingFence
    ? `${lines}${partialLine && `${partialLine}\n`}${closingFence}`
    : (lines + slicePlainPrefix(partialLine)).trimEnd();
  return [body, ...listPendingClosingTags(tree).reverse()].join("\n\n");
}

function findLastBlock(node: Nodes): Nodes {
  const last = "children" in node ? node.children.at(-1) : undefined;
  return last ? findLastBlock(last) : node;
}

function getMissingFence(source: string, block: Nodes): string {
  const [from, to] = getSourceRange(block);
  const [opening = "", ...rest] = source.slice(from, to).trimEnd().split("\n");
  const fence = /^(?:`{3,}|~{3,})/.exec(opening)?.[0];
  // An unclosed block ends at the end of `source`; a closed one ends before its last line break.
  if (!fence || (to < source.length && new RegExp(`^[\\s>]*${fence}+$`).test(rest.at(-1) ?? ""))) return "";
  const indent = source.slice(source.lastIndexOf("\n", from) + 1, from).replace(/[^>\t]/g, " ");
  return indent + fence;
}

/** Cuts a line before its first markup: in an unclosed code span or link, mentions and HTML would become active. */
function slicePlainPrefix(partialLine: string): string {
  const plain = /^[^`<[|~\\&]*/.exec(partialLine)?.[0] ?? "";
  const lastSpace = plain.lastIndexOf(" ");
  return lastSpace >= 0 && plain.length - lastSpace < LONG_LINE_LENGTH ? plain.slice(0, lastSpace) : plain;
}
