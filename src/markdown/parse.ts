import { LRUCache } from "lru-cache";
import type { Nodes, Root } from "mdast";
import { fromMarkdown, type Options } from "mdast-util-from-markdown";
import { gfmFromMarkdown } from "mdast-util-gfm";
import { gfm } from "micromark-extension-gfm";
import { visit } from "unist-util-visit";
import { runWithCpuLimit } from "../lib/cpu-limit.ts";
import { computeSha256 } from "../lib/ids.ts";
import { sumValues } from "../lib/numbers.ts";

// The parser takes quadratic time on many kinds of input, and comments are untrusted. The CPU limit bounds every kind.
const CPU_LIMIT_MS = 400;
/** The slowest known texts of this length take tens of milliseconds to parse. */
export const MAX_FAST_PARSE_LENGTH = 2_000;
const TIMEOUT_COOLDOWN_MS = 10_000;
// These limits reject the known kinds without parsing, and keep the tree shallow enough for recursive code.
const MAX_LENGTH = 500_000;
const MAX_LINES = 15_000;
const MAX_NESTING = 100;
const MAX_CONTAINERS = 8_000;
const MAX_UNDERLINES = 300;
const MAX_LAZY_LINES = 3_000;
const MAX_INLINE_COST = 1_000_000;

const CONTAINER_PREFIX = /^(?:[ \t]*(?:>|(?:[-+*]|\d{1,9}[.)]|\[\^[^\]\n]{1,999}\]:)(?=\s)))+/gm;
const CONTAINER_MARK = /[-+*>.)\]]/g;
const UNDERLINE = /^[ \t>]*(?:=+|-+)[ \t]*$/gm;
const LINE_BREAK = /\r\n?|\n/g;
const INLINE_MARK = /[*~[\]<`&@]|(?<![a-z\d])_|_(?![a-z\d])/gi;
const WORD_WITH_URL = /(?:https?:\/\/|www\.)\S*/gi;
const URL_TRAILING_MARK = /[!"')*,.:;?_~]/g;
const INLINE_CONSTRUCTS = [
  "attention",
  "autolink",
  "characterEscape",
  "characterReference",
  "codeText",
  "htmlText",
  "labelEnd",
  "labelStartImage",
  "labelStartLink",
];

const GFM: Options = { extensions: [gfm()], mdastExtensions: [gfmFromMarkdown()] };
const BLOCKS_ONLY: Options = { extensions: [{ disable: { null: INLINE_CONSTRUCTS } }] };

/** The hashes of the texts that exceeded the CPU limit. One comment is parsed several times. */
const timedOutHashes = new LRUCache<string, true>({ max: 10_000 });
let lastTimeoutAt = Number.NEGATIVE_INFINITY;

function parseWithCpuLimit(text: string, options: Options): Root | undefined {
  if (timedOutHashes.size > 0 && timedOutHashes.has(computeSha256(text))) return undefined;
  const tree = runWithCpuLimit(CPU_LIMIT_MS, () => fromMarkdown(text, options));
  if (tree) return tree;
  timedOutHashes.set(computeSha256(text), true);
  lastTimeoutAt = performance.now();
  return undefined;
}

/** Parses only the block structure of `text`. Returns `undefined` if it exceeds the complexity limits. */
export function parseBlocks(text: string): Root | undefined {
  if (!isWithinBlockLimits(text)) return undefined;
  return parseWithCpuLimit(text, BLOCKS_ONLY);
}

/** Parses `text` as GitHub Flavored Markdown. Returns `undefined` if it exceeds the complexity limits. */
export function parseMarkdown(text: string): Root | undefined {
  if (!isWithinBlockLimits(text) || !isWithinInlineLimits(text)) return undefined;
  return parseWithCpuLimit(text, GFM);
}

/**
 * Like `parseMarkdown`, but also returns `undefined` for a long text shortly after any parse has timed out, so that a
 * series of slow texts blocks the event loop only once. For callers that have a safe fallback.
 */
export function parseMarkdownWithCooldown(text: string): Root | undefined {
  const isCoolingDown = performance.now() - lastTimeoutAt < TIMEOUT_COOLDOWN_MS;
  return isCoolingDown && text.length > MAX_FAST_PARSE_LENGTH ? undefined : parseMarkdown(text);
}

/** Returns the start and end offsets of `node` in its source. */
export function getSourceRange(node: Nodes): [start: number, end: number] {
  return [node.position?.start.offset ?? 0, node.position?.end.offset ?? 0];
}

function isWithinBlockLimits(text: string): boolean {
  if (text.length > MAX_LENGTH || countMatches(text, LINE_BREAK) > MAX_LINES) return false;
  const depths = (text.match(CONTAINER_PREFIX) ?? []).map((prefix) => countMatches(prefix, CONTAINER_MARK));
  const paragraphs = text.split(/\n[ \t\r]*\n/);
  return (
    depths.every((depth) => depth <= MAX_NESTING) &&
    sumValues(depths) <= MAX_CONTAINERS &&
    countMatches(text, UNDERLINE) <= MAX_UNDERLINES &&
    sumValues(paragraphs.map((paragraph) => countLazyLines(paragraph) ** 2)) <= MAX_LAZY_LINES ** 2
  );
}

/** Counts possible lazy continuation lines: lines of a quote or list item without its prefix. */
function countLazyLines(paragraph: string): number {
  const prefixedLineCount = countMatches(paragraph, CONTAINER_PREFIX);
  return prefixedLineCount > 0 ? countMatches(paragraph, LINE_BREAK) - prefixedLineCount : 0;
}

function isWithinInlineLimits(text: string): boolean {
  if (estimateInlineCost(text) <= MAX_INLINE_COST) return true;
  // Marks inside code blocks cost nothing, so only text nodes are counted.
  let cost = 0;
  visit(parseBlocks(text) ?? { type: "text", value: text }, "text", ({ value }) => {
    cost += estimateInlineCost(value);
  });
  return cost <= MAX_INLINE_COST;
}

/**
 * The parser may match each mark against every other mark or the following text, pads tables to a rectangle, and rescans
 * a URL from each of its punctuation marks.
 */
function estimateInlineCost(text: string): number {
  const markCount = countMatches(text, INLINE_MARK);
  const urlCosts = (text.match(WORD_WITH_URL) ?? []).map((url) => countMatches(url, URL_TRAILING_MARK) ** 2);
  return (
    sumValues(urlCosts) +
    markCount * Math.max(markCount, text.length / 10) +
    countMatches(text, /\|/g) * countMatches(text, LINE_BREAK)
  );
}

function countMatches(text: string, pattern: RegExp): number {
  return text.match(pattern)?.length ?? 0;
}
