import type { Root } from "mdast";
import { visit } from "unist-util-visit";
import { getSourceRange } from "./parse.ts";

const COMMENT_END = "-->";
const COMMENT_OR_CONTAINER =
  /<!--(?:-?>|[\s\S]*?(?:-->|$))|<(\/?)(blockquote|code|details|div|pre|summary|table)\b[^<>]*>/gi;

/**
 * Returns the closing tags of the HTML elements that are open at `offset`, outermost first. A blank line ends an HTML
 * block for the Markdown parser, but the following paragraphs still render inside the element.
 */
export function listPendingClosingTags(tree: Root, offset = Number.POSITIVE_INFINITY): string[] {
  let html = "";
  visit(tree, "html", (node) => {
    if (getSourceRange(node)[0] < offset) html += node.value;
  });
  const closingTags: string[] = [];
  for (const [, slash, name] of html.matchAll(COMMENT_OR_CONTAINER)) {
    if (!name) continue;
    const closingTag = `</${name.toLowerCase()}>`;
    if (!slash) closingTags.push(closingTag);
    else if (closingTags.includes(closingTag)) closingTags.length = closingTags.lastIndexOf(closingTag);
  }
  return endsInComment(html) ? [...closingTags, COMMENT_END] : closingTags;
}

export function endsInComment(html: string): boolean {
  return html.lastIndexOf("<!--") > html.lastIndexOf(COMMENT_END);
}
