// Converts Markdown to a flat list of styled spans, which can be split at any offset without breaking the markup.
import type { Nodes, Parents } from "mdast";
import { parseMarkdown } from "../../markdown/parse.ts";
import { SEPARATOR } from "../../markdown/triggers.ts";

export interface Tag {
  name: "b" | "i" | "s" | "a" | "code" | "pre" | "blockquote";
  attribute?: [name: string, value: string];
}

export interface Span {
  text: string;
  /** Outermost first. Spans inside one element share its Tag object. */
  tags: Tag[];
}

interface RenderContext {
  tags: Tag[];
  /** The list nesting depth. */
  depth: number;
  repoUrl: string | undefined;
}

const STYLE_TAGS = { heading: "b", strong: "b", emphasis: "i", delete: "s" } as const;
/** The tags that Claw emits for GitHub, which are removed. Any other HTML is displayed literally. */
const GITHUB_ONLY_TAGS = /<\/?(?:details(?: open)?|summary|sub)>/g;
const ITEM_REFERENCE = /((?<![\w/&])#\d+\b)/;
/** Telegram renders `/word` as a link that sends the command when tapped. */
const TAPPABLE_COMMAND = /(?<![\w/])\/(?=[a-z]\w*(?![\w/]))/gi;

/** With `repoUrl`, each `#12` links to that item. */
export function parseSpans(markdown: string, repoUrl?: string): Span[] {
  return renderNode(parseMarkdown(markdown) ?? { type: "code", value: markdown }, { tags: [], depth: 0, repoUrl });
}

function renderNode(node: Nodes, context: RenderContext): Span[] {
  const { tags, depth } = context;
  const hasTag = (name: Tag["name"]) => tags.some((tag) => tag.name === name);
  const addTag = (tag: Tag): RenderContext => (hasTag(tag.name) ? context : { ...context, tags: [...tags, tag] });
  switch (node.type) {
    case "text":
      return renderText(node.value, context);
    case "html":
      return renderText(node.value.replace(GITHUB_ONLY_TAGS, ""), context);
    case "break":
      return renderText("\n", context);
    case "thematicBreak":
      return renderText("———", context);
    case "inlineCode":
      // Telegram allows code inside a blockquote, but not inside a style or a link.
      return [{ text: node.value, tags: [...filterQuoteTags(tags), { name: "code" }] }];
    case "code": {
      const language: Tag[] = node.lang ? [{ name: "code", attribute: ["class", `language-${node.lang}`] }] : [];
      return [{ text: node.value, tags: [...filterQuoteTags(tags), { name: "pre" }, ...language] }];
    }
    case "heading":
    case "strong":
    case "emphasis":
    case "delete":
      return renderChildren(node, addTag({ name: STYLE_TAGS[node.type] }));
    case "link":
      return renderChildren(node, /^https?:\/\//i.test(node.url) ? addTag(createLinkTag(node.url)) : context);
    case "blockquote":
      return renderChildren(node, addTag({ name: "blockquote" }), "\n\n");
    case "list":
      return node.children.flatMap((item, index) => [
        { text: `${index > 0 ? "\n" : ""}${"   ".repeat(depth)}`, tags },
        { text: node.ordered ? `${(node.start ?? 1) + index}. ` : "• ", tags },
        ...renderChildren(item, { ...context, depth: depth + 1 }, "\n"),
      ]);
    case "root":
      return renderChildren(node, context, "\n\n");
    case "table":
      return renderChildren(node, context, "\n");
    case "tableRow":
      return renderChildren(node, context, " · ");
    default:
      return "children" in node ? renderChildren(node, context) : [];
  }
}

function renderChildren(parent: Parents, context: RenderContext, separator = ""): Span[] {
  const nodes: Nodes[] = parent.children;
  return nodes
    .map((node) => renderNode(node, context).filter(({ text }) => text))
    .filter((spans) => spans.length > 0)
    .flatMap((spans, index) => (index > 0 && separator ? [{ text: separator, tags: context.tags }, ...spans] : spans));
}

function renderText(text: string, { tags, repoUrl }: RenderContext): Span[] {
  const escapedText = text.replace(TAPPABLE_COMMAND, `/${SEPARATOR}`);
  if (tags.some(({ name }) => name === "a") || !repoUrl) return [{ text: escapedText, tags }];
  return escapedText.split(ITEM_REFERENCE).map((part, index) => ({
    text: part,
    tags: index % 2 === 1 ? [...tags, createLinkTag(`${repoUrl}/issues/${part.slice(1)}`)] : tags,
  }));
}

const createLinkTag = (url: string): Tag => ({ name: "a", attribute: ["href", url] });
const filterQuoteTags = (tags: Tag[]): Tag[] => tags.filter(({ name }) => name === "blockquote");
