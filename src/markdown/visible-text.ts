import type { Nodes, Root } from "mdast";
import { SKIP, visit } from "unist-util-visit";
import { endsInComment } from "./html.ts";
import { stripInvisible } from "./invisible.ts";
import { getSourceRange, parseMarkdownWithCooldown } from "./parse.ts";

type Edit = [start: number, end: number, replacement: string];

/** HTML, a link or definition, an entity, a table or a fence. Most comments have none and skip the slow parse. */
const HIDEABLE_MARKUP = /[<[&|]|```|~~~/;
const HIDDEN_HTML = /<!--[\s\S]*?(?:-->|$)|<!\[CDATA\[[\s\S]*?(?:\]\]>|$)|<[?!][^>]*(?:>|$)/g;
const TAG_WITH_ATTRIBUTES = /<(\/?[a-z][\w-]*)[\s/](?:"[^"]*(?:"|$)|'[^']*(?:'|$)|[^"'>])*(?:>|$)/gi;
const URL_ATTRIBUTE = /\s(?:href|src)="[^"\s]*"/i;
const NUMERIC_ENTITY = /&#(x[\da-f]{1,6}|\d{1,7});/gi;

/** Removes everything that GitHub does not render, so that a prompt contains only text that a maintainer can see. */
export function extractVisibleText(markdown: string): string {
  const source = markdown.replace(/^\uFEFF/, "");
  if (!HIDEABLE_MARKUP.test(source)) return stripInvisible(source);
  const tree = parseMarkdownWithCooldown(source);
  if (!tree) return stripHideableMarkup(source);
  let visible = "";
  let position = 0;
  for (const [start, end, replacement] of findHiddenContentEdits(tree, source).sort(([a], [b]) => a - b)) {
    if (start >= position) visible += source.slice(position, start) + replacement;
    position = Math.max(position, end);
  }
  return stripInvisible(visible + source.slice(position));
}

function findHiddenContentEdits(tree: Root, source: string): Edit[] {
  const usedIdentifiers = new Set<string>();
  visit(tree, (node) => {
    if (node.type === "linkReference" || node.type === "imageReference") usedIdentifiers.add(node.identifier);
    if (node.type === "footnoteReference") usedIdentifiers.add(`^${node.identifier}`);
  });
  const edits: Edit[] = [];
  visit(tree, (node) => {
    if (!node.position) return SKIP;
    edits.push(...listNodeEdits(node, source, usedIdentifiers));
    if (node.type === "html" && endsInComment(node.value)) edits.push([getSourceRange(node)[1], source.length, ""]);
    return undefined;
  });
  return edits;
}

/** Only the first definition of an identifier is rendered, so each one deletes its name from `usedIdentifiers`. */
function listNodeEdits(node: Nodes, source: string, usedIdentifiers: Set<string>): Edit[] {
  const [start, end] = getSourceRange(node);
  const nodeSource = source.slice(start, end);
  switch (node.type) {
    case "html":
      return [[start, end, stripHiddenHtml(nodeSource)]];
    case "text":
      return [[start, end, stripInvisibleEntities(nodeSource)]];
    case "image":
      return [[start, end, `![](${sanitizeUrl(node.url)})`]];
    case "imageReference":
      return [[start, end, "![]()"]];
    case "definition":
      return [[start, end, usedIdentifiers.delete(node.identifier) ? `[${node.label}]: ${sanitizeUrl(node.url)}` : ""]];
    case "footnoteDefinition":
      return usedIdentifiers.delete(`^${node.identifier}`) ? [] : [[start, end, ""]];
    case "link": {
      const last = node.children.at(-1);
      if (!last) return [[start, end, ""]];
      return node.title || /\s/.test(node.url) ? [[getSourceRange(last)[1], end, `](${sanitizeUrl(node.url)})`]] : [];
    }
    case "code": {
      // Only the first word after an opening fence affects rendering.
      const [opening = "", fenceAndLanguage = ""] = /^([`~]+[ \t]*\S*).*/.exec(nodeSource) ?? [];
      return node.meta ? [[start, start + opening.length, fenceAndLanguage]] : [];
    }
    case "table": {
      const columnCount = node.children[0]?.children.length;
      return node.children.flatMap((row) =>
        row.children.slice(columnCount).map((cell): Edit => [...getSourceRange(cell), "|"]),
      );
    }
    default:
      return [];
  }
}

function sanitizeUrl(url: string): string {
  return /\s/.test(url) ? "" : url;
}

function stripHiddenHtml(html: string): string {
  return stripInvisibleEntities(html)
    .replace(HIDDEN_HTML, "")
    .replace(TAG_WITH_ATTRIBUTES, (tag, name: string) => `<${name}${URL_ATTRIBUTE.exec(tag)?.[0] ?? ""}>`);
}

function stripInvisibleEntities(text: string): string {
  return text.replace(NUMERIC_ENTITY, (entity, digits: string) => {
    const codePoint = Number(`0${digits}`);
    return codePoint > 0x10ffff || stripInvisible(String.fromCodePoint(codePoint)) ? entity : "";
  });
}

/** Removes hideable markup everywhere, even in code. For input that is unparsable, or too numerous to parse. */
export function stripHideableMarkup(source: string): string {
  const text = stripHiddenHtml(source)
    .replace(/!\[[^\]]*(?:\]|$)/g, "![]")
    .replace(/(\]\([^\s)]*)[^)]*/g, "$1")
    .replace(/^[ \t>]*\[[^\]\n]*\]:.*(?:\r?\n.+)*/gm, "");
  return stripInvisible(text);
}
