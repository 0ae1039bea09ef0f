import { posix } from "node:path";
import { readDefaultBranchFile } from "../github/contents.ts";
import { formatBulletList } from "../lib/format.ts";
import { UserError } from "../lib/user-error.ts";
import { createJobSpecInput, type TriageInput, type TriageMode } from "../workflows/triage/input.ts";
import { parseJobFile, requireRunnableJobSpec, requireValidJobSpec } from "../workflows/triage/job-spec/parse.ts";
import { MAX_TRIAGE_ITEMS, TRIAGE_MODES } from "../workflows/triage/job-spec/schema.ts";
import { createTriageRequest, triageWorkflow } from "../workflows/triage/workflow.ts";
import { extractOption, parseItemNumber, splitFirstLine } from "./arguments.ts";
import { type Command, type CommandContext, type StartDependencies, startRun } from "./command.ts";
import { parseListArguments } from "./list-arguments.ts";
import * as messages from "./messages.ts";

const JOB_FILE_PATH = /^(?!https?:).*\.(?:md|markdown)$/i;
const FILLER_WORD = /^(?:and|&|\+|with|vs|against|please|pls|thanks|this|these)$/i;

export const triageCommand: Command<StartDependencies<typeof triageWorkflow>> = {
  name: "triage",
  usage: "[#N… or JOB_FILE] [--mode plan|execute|autonomous]",
  summary: "Compare the given items, or this item and similar ones, and propose which to close",
  role: "triage",
  allowsLabel: true,
  workflows: [triageWorkflow],
  async handle(context) {
    const { value: mode, rest } = extractOption(parseListArguments(context).list, "mode", TRIAGE_MODES);
    const words = splitFirstLine(rest).filter((word) => !FILLER_WORD.test(word));
    const path = words.find((word) => JOB_FILE_PATH.test(word));
    if (path && words.length > 1) throw new UserError(messages.JOB_FILE_WITH_ITEMS);
    const { input, notices } = path
      ? await loadJobFileInput(context, path, mode)
      : { input: parseItemInput(context, words, mode ?? "execute"), notices: [] };
    if (input.mode === "autonomous" && context.role !== "write") {
      throw new UserError(messages.AUTONOMOUS_MODE_NEEDS_WRITE);
    }
    await startRun(context, triageWorkflow, createTriageRequest(input));
    return formatBulletList(notices) || undefined;
  },
};

function parseItemInput({ client, thread }: CommandContext, words: string[], mode: TriageMode): TriageInput {
  const numbers = [...new Set(words.flatMap(splitItemRefs).map((word) => parseItemNumber(word, client.repo.fullName)))];
  if (numbers.length > MAX_TRIAGE_ITEMS) {
    throw new UserError(messages.formatTooManyItems(numbers.length, MAX_TRIAGE_ITEMS));
  }
  if (numbers.length > 1) return { numbers, mode };
  // A single item is compared with the command's thread and with similar items from the backlog.
  const seedNumber = numbers[0] ?? thread?.number;
  if (seedNumber === undefined) throw new UserError(messages.TRIAGE_ITEMS_REQUIRED);
  return { numbers: [...new Set([seedNumber, thread?.number ?? seedNumber])], around: seedNumber, mode };
}

/** Splits `#12#15` and `#12/#15` into two references. */
const splitItemRefs = (word: string) => (/^(?:#\d+[/;]?)+$/.test(word) ? (word.match(/#\d+/g) ?? []) : [word]);

async function loadJobFileInput({ client }: CommandContext, rawPath: string, requestedMode: TriageMode | undefined) {
  const path = posix.join("/", rawPath).slice(1);
  const text = await readDefaultBranchFile(client, path);
  if (text === undefined) throw new UserError(messages.formatJobFileMissing(path));
  const parsed = parseJobFile(text, path);
  const jobSpec = requireValidJobSpec(parsed, path);
  requireRunnableJobSpec(jobSpec, client.repo.fullName);
  const input = createJobSpecInput(jobSpec, requestedMode);
  const modeNotices = requestedMode && requestedMode !== input.mode ? [messages.formatModeLimited(jobSpec.mode)] : [];
  return { input, notices: jobSpec.security_sensitive ? [] : [...modeNotices, ...parsed.notices] };
}
