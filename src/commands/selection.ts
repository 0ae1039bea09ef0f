// Parses the arguments of `approve`, `undo` and `reject`. Ambiguous input is an error, never an approval.
import { PROPOSAL_ID_PREFIX } from "../approvals/proposal.ts";
import { isShortId } from "../lib/ids.ts";
import { redactSecrets } from "../lib/secrets.ts";
import { UserError } from "../lib/user-error.ts";
import { truncateMiddle } from "../markdown/truncate.ts";
import { parseItemNumber, splitFirstLine } from "./arguments.ts";
import { parseListArguments } from "./list-arguments.ts";
import * as messages from "./messages.ts";

/** The only words that are ignored. Any other word could be a mistyped id or a condition. */
const FILLER_WORD = /^(and|please|pls|thanks|thank|you|thx|lgtm|[^\p{L}\p{N}]+)$/iu;
const CONDITION = /^\W*(?:but|if|once|when|after|unless|only|except)\b/i;
const EXCLUSION = /n['’]t\b|\b(?:not|but|except|exclud\w+|without|skip|leave|keep|only|apart)\b/i;
const ITEM_REFERENCE = /(?:#|\bGH-|\b(?:issues|pull)\/)\d|(?:^|\s)\d+[.,]?(?:\s|$)/i;
const ITEM_RANGE = /\s#?\d+\s*(?:[-–—~…]+|\.{2,})\s*#?\d/;
const MISTYPED_ID = /^p[a-z]*\d[a-z\d]*$/i;
const MAX_PROPOSAL_IDS = 50;
const MAX_REASON_LENGTH = 2000;

const isProposalId = (word: string) => isShortId(PROPOSAL_ID_PREFIX, word);

export const isFillerWord = (word: string): boolean => FILLER_WORD.test(word);

export const hasItemRange = (list: string): boolean => ITEM_RANGE.test(` ${list}`);

/** Returns the first line of `remarks` that could restrict the command. After `except`, any item reference could. */
export function findCondition(remarks: string, { hasExcept = false } = {}): string | undefined {
  const isPossibleExclusion = (line: string) => ITEM_REFERENCE.test(line) && (hasExcept || EXCLUSION.test(line));
  return remarks.split("\n").find((line) => CONDITION.test(line) || isPossibleExclusion(line));
}

/** Parses `[ID…] [except #N…]`. Throws if the text could select fewer actions than the parsed result does. */
export function parseSelection(
  command: { text: string; args: string },
  repoFullName: string,
  verb: messages.SelectionVerb,
): { ids: string[]; excludedItems: number[] } {
  const { list, remarks } = parseListArguments(command);
  const words = splitFirstLine(list).filter((word) => !isFillerWord(word));
  const exceptIndex = words.findIndex((word) => word.toLowerCase() === "except");
  const hasExcept = exceptIndex >= 0;

  const ids = [...new Set((hasExcept ? words.slice(0, exceptIndex) : words).map((id) => id.toLowerCase()))];
  const invalidId = ids.find((id) => !isProposalId(id));
  if (invalidId) throw new UserError(messages.formatInvalidProposalId(verb, invalidId));
  if (ids.length > MAX_PROPOSAL_IDS) throw new UserError(messages.formatTooManyProposals(verb, MAX_PROPOSAL_IDS));

  if (hasItemRange(list)) throw new UserError(messages.formatExceptHasRange(verb));
  const excludedItems = hasExcept
    ? words.slice(exceptIndex + 1).map((word) => parseItemNumber(word, repoFullName))
    : [];
  if (hasExcept && excludedItems.length === 0) throw new UserError(messages.formatExceptIsEmpty(verb));

  const condition = findCondition(remarks, { hasExcept });
  if (condition) throw new UserError(messages.formatPossibleCondition(verb, condition));

  return { ids, excludedItems };
}

/** Parses `[ID…] [REASON]`. A first word that resembles an id is returned in `ids`, so that its lookup fails. */
export function parseRejection(args: string): { ids: string[]; reason: string } {
  const ids: string[] = [];
  for (const word of splitFirstLine(args).slice(0, MAX_PROPOSAL_IDS)) {
    if (!isProposalId(word) && !(ids.length === 0 && MISTYPED_ID.test(word))) break;
    ids.push(word);
  }
  const lastId = ids.at(-1);
  const reason = lastId ? args.slice(args.indexOf(lastId)).replace(/^\S+/, "") : args;
  return { ids, reason: truncateMiddle(redactSecrets(reason.trim()), MAX_REASON_LENGTH) };
}
