/** Inserted into a trigger so that neither GitHub nor a bot that reads the comment's source matches it. */
export const SEPARATOR = "\u200B";

const KEYWORD = String.raw`(?<![a-z])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|duplicate\s+of)(?![a-z\d])`;
const REFERENCE = String.raw`(?:[\w.-]{1,100}/)?[\w.-]{0,100}#\d|GH-\d|https?://|(?:www\.)?github\.com/`;

/** The keywords that make GitHub close the referenced item or mark it as a duplicate. */
export const CLOSING_KEYWORD = new RegExp(String.raw`${KEYWORD}(?=[\s:*_~\x60[<]*(?:${REFERENCE}))`, "gi");

const BOT_COMMAND = /(?<=^[^\S\n]{0,100})\/(?=[a-z][\w-]*(?![\w/-]))/gim;
const MENTION = /(?<![a-z\d])@(?=[a-z\d]|$)/gi;

export function escapeMentions(text: string): string {
  return text.replace(MENTION, `@${SEPARATOR}`);
}

export function escapeBotCommands(text: string): string {
  return text.replace(BOT_COMMAND, `/${SEPARATOR}`);
}

/** Returns the offset after the first character of each closing keyword and bot command. */
export function findTriggerOffsets(text: string): number[] {
  return [...text.matchAll(CLOSING_KEYWORD), ...text.matchAll(BOT_COMMAND)].map((match) => match.index + 1);
}

/** Inserts a zero-width space at each of `offsets`, which refer to a larger text in which `text` begins at `start`. */
export function insertSeparators(text: string, offsets: ReadonlySet<number>, start = 0): string {
  if (offsets.size === 0) return text;
  return text.replace(/[a-z/]/gi, (character, index: number) =>
    offsets.has(start + index + 1) ? character + SEPARATOR : character,
  );
}
