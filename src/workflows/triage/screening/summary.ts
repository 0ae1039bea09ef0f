import { splitSections } from "../../../backlog/search/index/sections.ts";
import { isSecuritySensitive } from "../../../github/security.ts";
import { collapseWhitespace } from "../../../lib/format.ts";
import { redactSecrets } from "../../../lib/secrets.ts";
import { stripInvisible } from "../../../markdown/invisible.ts";
import { stripHideableMarkup } from "../../../markdown/visible-text.ts";

/** An item reduced to one line for the screen. */
export interface ItemSummary {
  number: number;
  title: string;
  /** The first error message, which identifies a failure better than anything else in a log. */
  error: string;
  /** The prose, followed by the code. */
  text: string;
}

const MAX_TEXT_BYTES = 1_000;
const MAX_TITLE_BYTES = 200;
const MAX_ERROR_FRACTION = 0.5;
const URL_ORIGIN_PATTERN = /https?:\/\/[\w.-]+/g;

const encoder = new TextEncoder();

/** Limits are in bytes, which approximate tokens in every language. */
const truncateToBytes = (text: string, maxBytes: number) =>
  text.slice(0, encoder.encodeInto(text, new Uint8Array(maxBytes)).read);

const joinLines = (lines: string[]) =>
  truncateToBytes(redactSecrets(collapseWhitespace(lines.join(" ").replace(URL_ORIGIN_PATTERN, ""))), MAX_TEXT_BYTES);

/** Returns undefined for a security-sensitive item. It parses no Markdown, because a sweep summarizes most of a backlog. */
export function summarizeItem(item: {
  number: number;
  title: string;
  body: string;
  labels: string[];
}): ItemSummary | undefined {
  if (isSecuritySensitive({ ...item, comments: [] })) return undefined;
  const { prose, code, errors } = splitSections(stripHideableMarkup(item.body));
  return {
    number: item.number,
    title: truncateToBytes(stripInvisible(item.title), MAX_TITLE_BYTES),
    error: joinLines(errors.filter((line) => code.includes(line)).slice(0, 1)),
    text: joinLines([...prose, ...code]),
  };
}

/** Formats `summary` as one line, with at most about `maxBytes` after the title. */
export function formatSummary({ number, title, error, text }: ItemSummary, maxBytes: number): string {
  const errorExcerpt = truncateToBytes(error, Math.floor(maxBytes * MAX_ERROR_FRACTION));
  const textExcerpt = truncateToBytes(text, maxBytes - Buffer.byteLength(errorExcerpt));
  return `#${number} ${JSON.stringify(title)} ${textExcerpt}${errorExcerpt && ` [log: ${errorExcerpt}]`}`;
}
