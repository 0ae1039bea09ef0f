const ITEM_PATTERN = String.raw`(?:#\d+|\S+/(?:issues|pull)/\d+)`;
const SEPARATOR_PATTERN = String.raw`(?:[\s,&…–—-]|\.\.|and|to)+`;
/** Captures the items at the start of a bullet. Later ones, as in `- #15 (not like #12)`, belong to a remark. */
const BULLETED_ITEMS = new RegExp(String.raw`^(?:[-*+•]|\d+[.)])\s+(${ITEM_PATTERN}(?:${SEPARATOR_PATTERN}#\d+)*)`);
/** An item reference, a proposal id or a job file path. */
const LIST_ENTRY = /^(?:#\d+|\S+\/(?:issues|pull)\/\d+\S*|p[^aeiou\W]{9}|\S+\.md|and)?[.;]?$/i;
const LEADING_OPTION = /^(?:except\b|(?:--|[–—])\w)/i;

/** Returns the entries that `line` adds to the preceding list, or undefined if `line` is free text. */
function parseContinuationLine(line: string): string | undefined {
  const isList = LEADING_OPTION.test(line) || line.split(/[\s,]+/).every((word) => LIST_ENTRY.test(word));
  return isList ? line : BULLETED_ITEMS.exec(line)?.[1];
}

/**
 * Parses the arguments of a command that takes a list and no free text. `list` is the command's line joined with its
 * continuation lines, and `remarks` is the remaining text.
 */
export function parseListArguments({ text, args }: { text: string; args: string }): { list: string; remarks: string } {
  const lines = args.split("\n").map((line) => line.trim());
  const startsOnLaterLine = text.slice(0, text.length - args.length).includes("\n");
  const parts = lines.map((line, index) => (index === 0 && !startsOnLaterLine ? line : parseContinuationLine(line)));
  const end = parts.includes(undefined) ? parts.indexOf(undefined) : parts.length;
  return { list: parts.slice(0, end).join(" ").trim(), remarks: lines.slice(end).join("\n") };
}
