import { raw as parseTags } from "hast-util-raw";
import { defaultSchema, type Schema, sanitize } from "hast-util-sanitize";
import { toHtml } from "hast-util-to-html";
import { html, raw } from "hono/html";
import { LRUCache } from "lru-cache";
import { findAndReplace } from "mdast-util-find-and-replace";
import { toHast } from "mdast-util-to-hast";
import { parseMarkdown } from "../../../markdown/parse.ts";
import type { Html } from "./components.ts";

const ITEM_REFERENCE = /(?<![\w/&])#([1-9]\d{0,8})\b/g;

/** GitHub's allowlist for comments, without elements that load resources or take input, and without ids or classes. */
const SANITIZER_SCHEMA: Schema = {
  ...defaultSchema,
  tagNames: defaultSchema.tagNames?.filter((name) => !["img", "picture", "source", "input", "section"].includes(name)),
  attributes: { a: ["href"], details: ["open"], ol: ["start"] },
};

// A live page is rendered again every few seconds, mostly from the same Markdown.
const renderCache = new LRUCache<string, string>({
  maxSize: 4_000_000,
  sizeCalculation: (markup, key) => markup.length + key.length,
});

/** Renders untrusted Markdown as sanitized HTML, and links each `#N` to that item. */
export function renderMarkdown(text: string, repoUrl: string): Html {
  const key = `${repoUrl} ${text}`;
  const markup = renderCache.get(key) ?? convertToHtml(text, repoUrl);
  renderCache.set(key, markup);
  return html`<div class="markdown">${raw(markup)}</div>`;
}

function convertToHtml(text: string, repoUrl: string): string {
  const tree = parseMarkdown(text) ?? { type: "root", children: [{ type: "code", value: text }] };
  findAndReplace(
    tree,
    [
      ITEM_REFERENCE,
      (value: string, number: string) => ({
        type: "link",
        url: `${repoUrl}/issues/${number}`,
        children: [{ type: "text", value }],
      }),
    ],
    { ignore: ["link", "linkReference"] },
  );
  return toHtml(sanitize(parseTags(toHast(tree, { allowDangerousHtml: true })), SANITIZER_SCHEMA));
}
