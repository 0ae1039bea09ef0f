import { findClosestMatch } from "../lib/closest-match.ts";

const PUNCTUATION = "[.,:;!?…。，：！？]";
const ONLY_PUNCTUATION = new RegExp(String.raw`^(?:${PUNCTUATION}|[^\S\n])*(?:\n|$)`);
/** Matches the end of a command name, including the punctuation that a mobile keyboard appends. */
export const COMMAND_NAME_END_PATTERN = String.raw`(?:${PUNCTUATION}*(?=\s|$)|[:,：，])[^\S\n]*`;
const NAME_END = new RegExp(`^${COMMAND_NAME_END_PATTERN}`);
const FIRST_TWO_WORDS = /^([^\s.,:;!?]{0,40})(?:[^\S\n]+([^\s.,:;!?]{1,40}))?/;

/** Splits `text` into a command name and its arguments. Returns undefined if it starts with none of `names`. */
export function splitCommand(text: string, names: readonly string[]): { name: string; args: string } | undefined {
  const trimmedText = text.trimStart();
  const [longestMatch, shorterMatch] = names
    .flatMap((name) => {
      const rest = stripCommandName(trimmedText, name);
      return rest === undefined ? [] : [{ name, rest }];
    })
    .sort((left, right) => right.name.length - left.name.length);
  if (!longestMatch) return undefined;
  // The longer name applies only if it fills the line: "fix CI badge in the README" is a task for `fix`, not `fix ci`.
  const { name, rest } = shorterMatch && !ONLY_PUNCTUATION.test(longestMatch.rest) ? shorterMatch : longestMatch;
  return { name, args: rest.replace(ONLY_PUNCTUATION, "").replace(/^\n+/, "") };
}

/** Returns the text after `name`, or undefined if `text` does not start with `name` as whole words. */
function stripCommandName(text: string, name: string): string | undefined {
  const match = new RegExp(`^${name.replaceAll(" ", String.raw`[^\S\n]+`)}`, "i").exec(text)?.[0];
  if (match === undefined) return undefined;
  const rest = text.slice(match.length);
  return NAME_END.test(rest) ? rest.replace(NAME_END, "") : undefined;
}

/** Returns the first two words of `text` if they resemble a two-word name in `names`, otherwise the first word. */
export function extractUnknownName(text: string, names: readonly string[]): string {
  const [, firstWord = "", secondWord] = FIRST_TWO_WORDS.exec(text.trimStart()) ?? [];
  const twoWords = `${firstWord} ${secondWord}`;
  return secondWord && findClosestMatch(twoWords, names)?.includes(" ") ? twoWords : firstWord;
}
