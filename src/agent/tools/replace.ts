import { ToolError } from "../tool.ts";

export interface Replacement {
  old: string;
  new: string;
  all: boolean;
}

/**
 * Applies `edit` to `file` and preserves all other bytes, in any encoding. The model reads and writes LF, so both LF
 * and CRLF match, and inserted lines take the line ending of the line that they replace.
 */
export function replaceText(file: Buffer, edit: Replacement): { content: Buffer; lines: number[] } {
  const raw = file.toString("latin1");
  const text = normalizeLineEndings(raw);
  const [old, replacement] = [toByteString(edit.old), toByteString(edit.new)];
  if (old === "") throw new ToolError("`old` is empty. Quote the text to replace, or use write for a whole file.");
  if (old === replacement) throw new ToolError("`old` and `new` are the same, so nothing would change.");
  if (!text.includes(old)) throw new ToolError(explainMissingText(text, old, edit.old));

  const segments = text.split(old).slice(0, -1);
  const lines = computeStartLines(segments, old);
  if (!edit.all && text.indexOf(old) !== text.lastIndexOf(old)) {
    throw new ToolError(
      `\`old\` occurs more than once (line ${lines.slice(0, 10).join(", ")}). Quote more of the lines around it, or set \`all\`.`,
    );
  }

  let content = "";
  let offset = 0;
  for (const segment of segments) {
    const start = advanceOffset(raw, offset, segment.length);
    content += raw.slice(offset, start) + replacement.replaceAll("\n", detectLineEnding(raw, start));
    offset = advanceOffset(raw, start, old.length);
  }
  return { content: Buffer.from(content + raw.slice(offset), "latin1"), lines };
}

const normalizeLineEndings = (text: string) => text.replaceAll("\r\n", "\n");

/** Latin-1 maps each byte to one character, so string methods operate on bytes. */
const toByteString = (text: string) => Buffer.from(normalizeLineEndings(text)).toString("latin1");

const countLineFeeds = (text: string) => text.split("\n").length - 1;

function computeStartLines(segments: string[], old: string): number[] {
  const lineFeedCount = countLineFeeds(old);
  let line = 1 - lineFeedCount;
  return segments.map((segment) => {
    line += lineFeedCount + countLineFeeds(segment);
    return line;
  });
}

/** Returns the offset `count` characters after `from`, counting CRLF as one character. */
function advanceOffset(raw: string, from: number, count: number): number {
  let offset = from;
  for (let remaining = count; remaining > 0; remaining--) offset += raw.startsWith("\r\n", offset) ? 2 : 1;
  return offset;
}

function detectLineEnding(raw: string, offset: number): string {
  const next = raw.indexOf("\n", offset);
  return raw[(next === -1 ? raw.lastIndexOf("\n") : next) - 1] === "\r" ? "\r\n" : "\n";
}

function explainMissingText(text: string, old: string, originalText: string): string {
  if (originalText.includes("\uFFFD")) {
    return "`old` holds \uFFFD, which stands for bytes that are not UTF-8. Quote only the text beside them.";
  }
  const stripBlanks = (value: string) => value.replace(/[ \t]+/g, "");
  const [before = "", after] = stripBlanks(text).split(stripBlanks(old), 2);
  return after === undefined
    ? "`old` is not in the file. Read the file again and copy the text exactly, without line numbers."
    : `\`old\` is not in the file, but line ${countLineFeeds(before) + 1} starts text that differs only in spaces or tabs. Copy that exactly.`;
}
