import { findClosestMatch } from "../lib/closest-match.ts";
import { UserError } from "../lib/user-error.ts";
import * as messages from "./messages.ts";

/** Also matches an en or em dash, which mobile keyboards substitute for `--`. */
const OPTION = /(?<=^|\s)(?:--?|[–—]-?)([a-z][\w-]*)(?:=(\S*)|[.,;!?]*(?=\s|$))/gi;
const NEXT_WORD = /^\s+([^\s–—-]\S*)/;
const TRAILING_PUNCTUATION = /(?<![.,:;!?…。！？])[.,:;!?…。！？]+$/;
const QUOTED_WORD = /^[`"'“‘(<](.*)[`"'”’)>]$/;
const ITEM_REFERENCE = /^(?:#|GH-|([\w.-]+\/[\w.-]+)#)?(\d+)$/i;
const ITEM_URL = /^(?:https?:\/\/[^/]+|github\.com)\/([\w.-]+\/[\w.-]+)\/(?:issues|pull)\/(\d+)(?:[/?#].*)?$/i;
const MAX_ITEM_NUMBER = 2 ** 31 - 1;

/** Splits the first line of `args` into words, without surrounding quotes or trailing punctuation. */
export function splitFirstLine(args: string): string[] {
  return getFirstLine(args)
    .split(/[\s,，]+/)
    .map(stripPunctuation)
    .filter(Boolean);
}

/** Parses `12`, `#12`, `GH-12`, `owner/name#12` or a URL. Throws if the item is not in `repoFullName`. */
export function parseItemNumber(word: string, repoFullName: string): number {
  const [, repo = repoFullName, digits] = ITEM_REFERENCE.exec(word) ?? ITEM_URL.exec(word) ?? [];
  const number = Number(digits);
  if (!(number >= 1 && number <= MAX_ITEM_NUMBER)) throw new UserError(messages.formatInvalidItem(word));
  if (repo.toLowerCase() !== repoFullName.toLowerCase()) {
    throw new UserError(messages.formatItemInOtherRepo(word, repoFullName));
  }
  return number;
}

/** Returns the first item reference on the first line. A number without `#` counts only if it is the only word. */
export function findFirstItemNumber(args: string, repoFullName: string): number | undefined {
  const words = splitFirstLine(args);
  const reference = words.find((word) => {
    if (/^\d+$/.test(word)) return words.length === 1;
    return word.startsWith("#") || ITEM_REFERENCE.test(word) || ITEM_URL.test(word);
  });
  return reference === undefined ? undefined : parseItemNumber(reference, repoFullName);
}

/** Removes `--name VALUE` or `--name=VALUE` from the first line. Other options stay in `rest`, as they can be task text. */
export function extractOption<Choice extends string>(
  args: string,
  name: string,
  choices: readonly Choice[],
): { value: Choice | undefined; rest: string } {
  const option = findOption(args, name, (word) => findClosestMatch(word, choices) !== undefined);
  if (!option) return { value: undefined, rest: args };
  const rawValue = stripPunctuation(option.inlineValue ?? option.nextWord);
  if (!rawValue) throw new UserError(messages.formatOptionValueMissing(name, choices));
  const end = option.inlineValue === undefined ? option.nextWordEnd : option.end;
  return { value: parseChoice(rawValue, name, choices), rest: removeRange(args, option.start, end) };
}

/** Like `extractOption`, for a value that is any one word. */
export function extractTextOption(args: string, name: string): { value: string | undefined; rest: string } {
  const option = findOption(args, name, () => false);
  if (!option) return { value: undefined, rest: args };
  const value = stripPunctuation(option.inlineValue ?? option.nextWord);
  if (!value) throw new UserError(messages.formatTextOptionValueMissing(name));
  return {
    value,
    rest: removeRange(args, option.start, option.inlineValue === undefined ? option.nextWordEnd : option.end),
  };
}

/** Throws if `text`, from which the options `knownNames` were removed, starts with an option. Later ones are task text. */
export function rejectLeadingOption(text: string, knownNames: readonly string[]): void {
  const [option] = getFirstLine(text).trimStart().matchAll(OPTION);
  if (option?.index === 0)
    throw new UserError(messages.formatUnsupportedOption(option[0].split("=", 1).join(""), knownNames));
}

/** Removes `--name` from the first line. */
export function extractFlag(args: string, name: string): { isPresent: boolean; rest: string } {
  const option = findOption(args, name, () => true);
  if (!option) return { isPresent: false, rest: args };
  if (option.inlineValue !== undefined) throw new UserError(messages.formatFlagHasValue(name));
  return { isPresent: true, rest: removeRange(args, option.start, option.end) };
}

function findOption(args: string, name: string, isPlausibleValue: (word: string) => boolean) {
  const line = getFirstLine(args);
  const options = [...line.matchAll(OPTION)].map(({ 0: match, 1: rawName = "", 2: inlineValue, index: start }) => {
    const end = start + match.length;
    const [nextMatch = "", nextWord = ""] = NEXT_WORD.exec(line.slice(end)) ?? [];
    return { name: rawName.toLowerCase(), inlineValue, nextWord, start, end, nextWordEnd: end + nextMatch.length };
  });
  const [option, duplicate] = options.filter((candidate) => candidate.name === name);
  if (duplicate) throw new UserError(messages.formatOptionRepeated(name));
  if (option) return option;
  // A similar name is a typo only at the start or with a plausible value: "fix the --timer flag" does not mean --tier.
  const typo = options.find(
    (candidate) =>
      findClosestMatch(candidate.name, [name]) &&
      (candidate.start === 0 || isPlausibleValue(stripPunctuation(candidate.inlineValue ?? candidate.nextWord))),
  );
  if (typo) throw new UserError(messages.formatUnknownOption(typo.name, name));
  return undefined;
}

function parseChoice<Choice extends string>(value: string, name: string, choices: readonly Choice[]): Choice {
  const choice = choices.find((candidate) => candidate.toLowerCase() === value.toLowerCase());
  if (choice) return choice;
  throw new UserError(messages.formatInvalidChoice(name, value, choices, findClosestMatch(value, choices)));
}

function removeRange(args: string, start: number, end: number): string {
  const prefix = args.slice(0, start).trimEnd();
  const suffix = args.slice(end);
  return prefix ? prefix + suffix : suffix.replace(/^[^\S\n]*\n*/, "");
}

const getFirstLine = (args: string): string => args.split("\n", 1)[0] ?? "";

const stripPunctuation = (word: string): string => word.replace(TRAILING_PUNCTUATION, "").replace(QUOTED_WORD, "$1");
