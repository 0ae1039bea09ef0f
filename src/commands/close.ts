import { UserError } from "../lib/user-error.ts";
import * as messages from "../workflows/close/messages.ts";
import { type CloseReason, closeWorkflow } from "../workflows/close/workflow.ts";
import { parseItemNumber, splitFirstLine } from "./arguments.ts";
import { type Command, getDecisionSource, type StartDependencies, startRun } from "./command.ts";
import { parseListArguments } from "./list-arguments.ts";
import { findCondition, hasItemRange, isFillerWord } from "./selection.ts";

const MAX_ITEM_COUNT = 200;
/** Also matches an en or em dash, which mobile keyboards substitute for `--`. */
const REASON_OPTION = /^(?:--?|[–—]-?)(duplicate-of|fixed-by|not-planned)(?:=(.+))?$/i;
/** A number of seven or more digits without `#` is an abbreviated commit SHA. */
const ITEM_REFERENCE = /#\d+$|^GH-\d+$|^\d{1,6}$|\/(?:issues|pull)\/\d/i;

export const closeCommand: Command<StartDependencies<typeof closeWorkflow>> = {
  name: "close",
  usage: "[#N…] --duplicate-of #M | --fixed-by REF | --not-planned",
  summary: "Close this item or the given items on your own decision, with no further approval",
  role: "write",
  workflows: [closeWorkflow],
  async handle(context) {
    const { client, thread } = context;
    const command = getDecisionSource(context);
    const { list, remarks } = parseListArguments(context);
    const condition = findCondition(remarks);
    if (condition) throw new UserError(messages.formatConditionalClose(condition));
    const { listedNumbers, closeReason } = parseCloseArguments(list, client.repo.fullName);
    const numbers = listedNumbers.length === 0 && thread ? [thread.number] : listedNumbers;
    if (numbers.length === 0) throw new UserError(messages.CLOSE_USAGE);
    if (numbers.length > MAX_ITEM_COUNT) throw new UserError(messages.formatTooManyCloses(MAX_ITEM_COUNT));
    if ("canonicalNumber" in closeReason && numbers.includes(closeReason.canonicalNumber)) {
      throw new UserError(messages.formatSelfReferentialClose(closeReason.canonicalNumber));
    }
    const input = { numbers, closeReason, command };
    return startRun(context, closeWorkflow, { title: messages.formatTitle(numbers), input, items: numbers });
  },
};

/** Throws on any word that is not an item or the one reason, because the command is its own approval. */
function parseCloseArguments(list: string, repoFullName: string) {
  const words = splitFirstLine(list);
  const [optionWord, secondOption] = words.filter((word) => REASON_OPTION.test(word));
  if (!optionWord || secondOption) throw new UserError(messages.CLOSE_USAGE);
  const [, rawName = "", inlineValue] = REASON_OPTION.exec(optionWord) ?? [];
  const name = rawName.toLowerCase();
  const takesValue = name !== "not-planned";
  const [, value = inlineValue] = words.splice(words.indexOf(optionWord), takesValue && !inlineValue ? 2 : 1);
  if (takesValue !== (value !== undefined)) throw new UserError(messages.CLOSE_USAGE);
  const numbers = words.filter((word) => !isFillerWord(word)).map((word) => parseItemNumber(word, repoFullName));
  if (hasItemRange(list)) throw new UserError(messages.CLOSE_HAS_RANGE);
  return { listedNumbers: [...new Set(numbers)], closeReason: parseCloseReason(name, value, repoFullName) };
}

function parseCloseReason(optionName: string, value: string | undefined, repoFullName: string): CloseReason {
  if (value === undefined) return { reason: "not_planned" };
  const reason = optionName === "duplicate-of" ? "duplicate" : "fixed";
  if (reason === "duplicate" || ITEM_REFERENCE.test(value)) {
    return { reason, canonicalNumber: parseItemNumber(value, repoFullName) };
  }
  return { reason, revision: value.replace(/^https?:\/\/(?:[^/]+\/){3}(?:commit|releases\/tag)\//, "") };
}
