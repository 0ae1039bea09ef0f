import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import { parseSpans, type Span, type Tag } from "./spans.ts";

/** Measured in UTF-16 code units of text, excluding tags. */
export const MAX_MESSAGE_LENGTH = 4096;

/**
 * Telegram rejects a message whose entities total about 9,500 bytes, and ignores those after the first 100.
 * The last message of an approval card consists of two pages: the body and the footer.
 */
const MAX_LINK_BYTES_PER_PAGE = 2_500;

const HTML_ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };
const escapeHtml = (text: string) =>
  text.toWellFormed().replace(/[&<>"]/g, (character) => HTML_ENTITIES[character] ?? "");

/** Renders all of `markdown` as Telegram HTML, in pages of at most `maxLength` characters of text. */
export function renderHtmlPages(markdown: SafeMarkdown, repoUrl?: string, maxLength = MAX_MESSAGE_LENGTH): string[] {
  const spans = parseSpans(markdown, repoUrl);
  const text = joinSpanText(spans);
  const pages: string[] = [];
  for (let start = 0; start < text.length; ) {
    const end = findPageEnd(text, start, maxLength);
    if (text.slice(start, end).trim()) pages.push(renderSpans(limitLinks(sliceSpans(spans, start, end))));
    start = end;
  }
  return pages;
}

/** For fields that do not support markup, such as the answer to a callback query. */
export const renderPlainText = (markdown: SafeMarkdown): string => joinSpanText(parseSpans(markdown));

const joinSpanText = (spans: Span[]): string => spans.map(({ text }) => text).join("");

/** Prefers a line break in the second half of the page, and never splits a surrogate pair. */
function findPageEnd(text: string, start: number, maxLength: number): number {
  const limit = start + maxLength;
  if (limit >= text.length) return text.length;
  const lineEnd = text.lastIndexOf("\n", limit - 1) + 1;
  if (lineEnd > start + maxLength / 2) return lineEnd;
  return /[\uDC00-\uDFFF]/.test(text.charAt(limit)) ? limit - 1 : limit;
}

function sliceSpans(spans: Span[], start: number, end: number): Span[] {
  let offset = 0;
  return spans.flatMap(({ text, tags }) => {
    const part = text.slice(Math.max(0, start - offset), Math.max(0, end - offset));
    offset += text.length;
    return part ? [{ text: part, tags }] : [];
  });
}

/** Converts the links beyond `MAX_LINK_BYTES_PER_PAGE` to plain text. */
function limitLinks(spans: Span[]): Span[] {
  let linkBytes = 0;
  const links = new Set(spans.flatMap(({ tags }) => tags.filter(({ name }) => name === "a")));
  const excessLinks = [...links].filter(({ attribute }) => {
    linkBytes += Buffer.byteLength(attribute?.[1] ?? "");
    return linkBytes > MAX_LINK_BYTES_PER_PAGE;
  });
  return spans.map(({ text, tags }) => ({ text, tags: tags.filter((tag) => !excessLinks.includes(tag)) }));
}

function renderSpans(spans: Span[]): string {
  let html = "";
  let openTags: Tag[] = [];
  for (const { text, tags } of [...spans, { text: "", tags: [] }]) {
    const closingTags = openTags.filter((tag) => !tags.includes(tag)).reverse();
    const openingTags = tags.filter((tag) => !openTags.includes(tag));
    html +=
      closingTags.map(({ name }) => `</${name}>`).join("") +
      openingTags.map(renderStartTag).join("") +
      escapeHtml(text);
    openTags = tags;
  }
  return html;
}

const renderStartTag = ({ name, attribute }: Tag): string =>
  attribute ? `<${name} ${attribute[0]}="${escapeHtml(attribute[1])}">` : `<${name}>`;
