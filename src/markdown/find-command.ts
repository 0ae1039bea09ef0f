import type { Root } from "mdast";
import { visit } from "unist-util-visit";
import { EMAIL_TRAILER, NOTIFICATION_FOOTER, NOTIFICATION_HEADER, stripQuotedReply } from "./email.ts";
import { listPendingClosingTags } from "./html.ts";
import { getSourceRange, MAX_FAST_PARSE_LENGTH, parseBlocks, parseMarkdown } from "./parse.ts";

/** Does not match `/claw.yml`, `/claw/src`, `/clawback`, or a line indented by four spaces (a code block). */
const COMMAND_PREFIX = /(?<=^|\n) {0,3}\u00A0{0,3}[/／]claw(?:[:,：，]|[.!?…]*(?=\s|$))[^\S\n]*/gi;
const COMMAND_MENTION = /[/／]claw/i;
const MAX_CANDIDATES = 100;

/**
 * Returns the text from the first `/claw` outside quotes, code and HTML to the end of `comment`, without the prefix.
 * Returns "" for a bare `/claw`.
 */
export function findCommand(comment: string): string | undefined {
  if (!COMMAND_MENTION.test(comment)) return undefined;
  const normalized = comment.replace(/\r\n?/g, "\n").replace(/^\uFEFF/, "");
  const text = stripEmailTrailer(normalized);
  const command = findFirstCommandMatch(text);
  if (!command) return undefined;
  // A footer without a header means that a quoted notification starts at an unknown offset. A command preceded by more
  // than a one-line greeting may belong to that notification, so it is ignored.
  const hasUndelimitedNotification = NOTIFICATION_FOOTER.test(normalized.slice(text.length));
  if (hasUndelimitedNotification && text.slice(0, command.index).trim().includes("\n")) return undefined;
  const rest = text.slice(command.index + command[0].length);
  return rest.startsWith("\n") ? "" : stripQuotedReply(rest);
}

/** Like `findCommand`, but reads only the first `MAX_FAST_PARSE_LENGTH` characters. For comments from any user. */
export function findLeadingCommand(comment: string): string | undefined {
  return findCommand(comment.slice(0, MAX_FAST_PARSE_LENGTH));
}

/** Returns the command in `comment`. All of a long comment is parsed only if `isAuthorTrusted` resolves to true. */
export async function findUserCommand(
  comment: string,
  isAuthorTrusted: () => Promise<boolean>,
): Promise<string | undefined> {
  const isLong = comment.length > MAX_FAST_PARSE_LENGTH && COMMAND_MENTION.test(comment);
  return isLong && (await isAuthorTrusted()) ? findCommand(comment) : findLeadingCommand(comment);
}

function findFirstCommandMatch(text: string): RegExpExecArray | undefined {
  const candidates = [...text.matchAll(COMMAND_PREFIX)];
  const [first] = candidates;
  // A command at the start of the text cannot be inside a quote or code, so parsing is skipped.
  if (!first || text.slice(0, first.index).trim() === "") return first;
  // Text after the last candidate's paragraph cannot affect how the candidates parse.
  const checkedCandidates = candidates.slice(0, MAX_CANDIDATES);
  const paragraphEnd = text.indexOf("\n\n", checkedCandidates.at(-1)?.index);
  const tree = parseMarkdown(paragraphEnd < 0 ? text : text.slice(0, paragraphEnd));
  return tree && checkedCandidates.find(({ index }) => isInPlainParagraph(tree, index));
}

function isInPlainParagraph(tree: Root, lineStart: number): boolean {
  const block = tree.children.find((node) => lineStart < getSourceRange(node)[1]);
  // A line of dashes below a paragraph, such as a signature separator, turns it into a heading.
  if (block?.type !== "paragraph" && block?.type !== "heading") return false;
  const isInMarkup = block.children.some(
    (node) => node.type !== "text" && containsOffset(getSourceRange(node), lineStart),
  );
  return !isInMarkup && listPendingClosingTags(tree, lineStart).length === 0;
}

function containsOffset([start, end]: [number, number], offset: number): boolean {
  return start <= offset && offset < end;
}

function stripEmailTrailer(text: string): string {
  const trailers = [...text.matchAll(EMAIL_TRAILER), ...text.matchAll(NOTIFICATION_HEADER)].sort(
    (a, b) => a.index - b.index,
  );
  if (trailers.length === 0) return text;
  const codeBlocks: [number, number][] = [];
  const tree = parseBlocks(text);
  if (tree) visit(tree, "code", (node) => void codeBlocks.push(getSourceRange(node)));
  return text.slice(0, trailers.find(({ index }) => !codeBlocks.some((block) => containsOffset(block, index)))?.index);
}
