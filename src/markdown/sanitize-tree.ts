import type { Definition, Nodes, Parents, PhrasingContent, Root, RootContent, Text } from "mdast";
import { visit } from "unist-util-visit";
import { escapeDeceptiveCharacters, stripInvisible } from "./invisible.ts";
import { escapeMentions, findTriggerOffsets, insertSeparators } from "./triggers.ts";

const HTML_COMMENT = /<!--[\s\S]*?(?:-->|$)/g;
const ALLOWED_URL = /^(?:https?:\/\/|mailto:)[^\s<>]+$/i;
/** GitHub renders these code blocks as graphics or commit suggestions instead of showing their text. */
const ACTIVE_LANGUAGE = /^(?:math|mermaid|geojson|topojson|stl|suggestion)/i;
const INLINE_PARENTS = new Set(["emphasis", "strong", "delete", "link"]);
const BLOCK_PARENTS = new Set(["root", "blockquote", "listItem", "footnoteDefinition"]);

type RewriteContext = { definitions: Map<string, Definition>; isInLink: boolean };

/** Rewrites `tree` in place so that it has no hidden content, HTML, image, mention, closing keyword or bot command. */
export function sanitizeTree(tree: Root): void {
  const definitions = new Map<string, Definition>();
  visit(tree, "definition", (node) => {
    if (!definitions.has(node.identifier)) definitions.set(node.identifier, node);
  });
  rewriteChildren(tree, { definitions, isInLink: false });
  escapeTriggers(tree);
}

export function sanitizeLanguageName(info: string): string {
  return /^[\w+#.-]{1,30}$/.test(info) ? info : "";
}

function rewriteChildren(parent: Parents, context: RewriteContext): void {
  const children: RootContent[] = parent.children;
  const rewritten: RootContent[] = [];
  for (const node of children.flatMap((child) => rewriteNode(child, parent, context))) {
    // Merges adjacent text nodes: the serializer escapes each separately and would miss markup that spans two.
    const last = rewritten.at(-1);
    if (node.type === "text" && last?.type === "text") last.value += node.value;
    else if (node.type !== "text" || node.value) rewritten.push(node);
  }
  Object.assign(parent, { children: rewritten });
}

function rewriteNode(node: RootContent, parent: Parents, context: RewriteContext): RootContent[] {
  switch (node.type) {
    case "text":
      return [createTextNode(node.value)];
    case "inlineCode":
      return [{ type: "inlineCode", value: escapeDeceptiveCharacters(node.value).replace(/[\r\n]+/g, " ") }];
    case "code": {
      const lang = ACTIVE_LANGUAGE.test(node.lang ?? "") ? "" : sanitizeLanguageName(node.lang ?? "");
      return [{ type: "code", lang, value: escapeDeceptiveCharacters(node.value) }];
    }
    case "html": {
      const textNode = createTextNode(node.value.replace(HTML_COMMENT, "").trim());
      if (!BLOCK_PARENTS.has(parent.type)) return [textNode];
      return textNode.value ? [{ type: "paragraph", children: [textNode] }] : [];
    }
    case "definition":
      return [];
    case "footnoteReference":
      return [createTextNode(`[${node.identifier}]`)];
    case "footnoteDefinition":
      rewriteChildren(node, context);
      return [{ type: "paragraph", children: [createTextNode(`[${node.identifier}]`)] }, ...node.children];
    case "link":
      return sanitizeLink(node.url, node.children, context);
    case "linkReference":
      return sanitizeLink(context.definitions.get(node.identifier)?.url, node.children, context);
    case "image":
      return sanitizeLink(node.url, [createTextNode(node.alt || "image")], context);
    case "imageReference":
      return sanitizeLink(
        context.definitions.get(node.identifier)?.url,
        [createTextNode(node.alt || "image")],
        context,
      );
    default:
      if ("children" in node) rewriteChildren(node, context);
      return INLINE_PARENTS.has(node.type) && "children" in node && node.children.length === 0 ? [] : [node];
  }
}

function sanitizeLink(url: string | undefined, children: PhrasingContent[], context: RewriteContext): RootContent[] {
  const node = { type: "link" as const, url: stripInvisible(url ?? ""), children };
  rewriteChildren(node, { ...context, isInLink: true });
  if (context.isInLink || !ALLOWED_URL.test(node.url)) return node.children;
  if (node.children.every((child) => child.type === "text" && !child.value.trim()))
    node.children = [createTextNode(node.url)];
  return [node];
}

function createTextNode(value: string): Text {
  return { type: "text", value: stripInvisible(value) };
}

/** Markup can split a keyword or separate it from its reference, so triggers are matched in the rendered text. */
function escapeTriggers(tree: Root): void {
  const startOffsets = new Map<Text, number>();
  let renderedText = "";
  visit(tree, (node: Nodes) => {
    if (node.type === "text") startOffsets.set(node, renderedText.length);
    if (node.type === "text" || node.type === "inlineCode") renderedText += node.value;
    else if (node.type === "link") renderedText += `${node.url} `;
    else if (!INLINE_PARENTS.has(node.type)) renderedText += "\n";
  });
  const offsets = new Set(findTriggerOffsets(renderedText));
  for (const [node, start] of startOffsets) {
    const escaped = insertSeparators(node.value, offsets, start);
    // GitHub also matches triggers within each text node, regardless of its neighbours.
    node.value = escapeMentions(insertSeparators(escaped, new Set(findTriggerOffsets(escaped))));
  }
}
