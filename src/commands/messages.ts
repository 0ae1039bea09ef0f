import { formatActionList, formatOutcomes, formatProposalStatus } from "../approvals/messages.ts";
import type { Proposal } from "../approvals/proposal.ts";
import { ACCEPT_SUGGESTION_HINT, formatLessonLine } from "../coding/lessons/messages.ts";
import type { Lesson } from "../coding/lessons/store.ts";
import { formatRunHeadline } from "../engine/messages.ts";
import { isActive, type RunRecord } from "../engine/record.ts";
import { HOLD_LABEL } from "../github/labels.ts";
import type { Role } from "../github/roles.ts";
import { formatAlternatives, formatBulletList, formatCount, formatDuration, formatItemRefs } from "../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { escapeText, formatCode } from "../markdown/sanitize.ts";
import { truncateMiddle } from "../markdown/truncate.ts";

const formatInput = (text: string, maxLength = 120) => formatCode(truncateMiddle(text, maxLength));
const formatCommand = (name: string) => formatCode(`/claw ${name}`);
const formatOption = (name: string) => formatCode(`--${name}`);
const formatChoices = (choices: readonly string[]) => formatAlternatives(choices.map(formatCode));

// Dispatch

export const ONLY_FIRST_COMMAND = markdown`Claw runs only the first command of a comment. Please send the others one at a time.`;
export const THREAD_REQUIRED = markdown`This command needs an issue or pull request.`;
export const PULL_REQUEST_REQUIRED = markdown`This command works only on a pull request.`;
export const DECISION_CHANNEL_REQUIRED = markdown`Only a maintainer's comment or Telegram message can decide on a proposal.`;
export const HELP_INTRODUCTION = markdown`Claw does not close, push or open anything until a maintainer approves the exact actions.`;

export const formatRoleRequired = (name: string, role: Role) =>
  markdown`${formatCommand(name)} needs ${role} access to this repository.`;

export const formatLabelNotAllowed = (name: string) => markdown`A label cannot run ${formatCommand(name)}.`;

export function formatUnknownCommand(name: string, suggestion: string | undefined): SafeMarkdown {
  const hint = suggestion
    ? markdown`Did you mean ${formatCommand(suggestion)}?`
    : markdown`\`/claw help\` lists the commands.`;
  return markdown`${formatCommand(name)} is not a command. ${hint}`;
}

export const formatItemOnHold = (number: number) =>
  markdown`#${number} has the label ${formatCode(HOLD_LABEL)}. Remove it to let Claw work here.`;

// Arguments

export const formatInvalidItem = (word: string) =>
  markdown`${formatInput(word)} is not an issue or pull request. Write one as \`#12\`.`;

export const formatItemInOtherRepo = (word: string, repoFullName: string) =>
  markdown`${formatInput(word)} is in another repository. Here Claw works only on ${formatCode(repoFullName)}.`;

export const formatOptionValueMissing = (name: string, choices: readonly string[]) =>
  markdown`${formatOption(name)} needs a value: ${formatChoices(choices)}.`;

export const formatTextOptionValueMissing = (name: string) => markdown`${formatOption(name)} needs a value.`;

export const formatUnsupportedOption = (option: string, knownNames: readonly string[]) =>
  markdown`There is no option ${formatInput(option)}. The options are ${joinMarkdown(knownNames.map(formatOption), ", ")}. If it is part of the task, put it in backticks.`;

export const formatFlagHasValue = (name: string) => markdown`${formatOption(name)} takes no value.`;
export const formatOptionRepeated = (name: string) => markdown`${formatOption(name)} is given twice.`;

export const formatUnknownOption = (name: string, suggestion: string) =>
  markdown`There is no option ${formatInput(`--${name}`)}. Did you mean ${formatOption(suggestion)}?`;

export function formatInvalidChoice(name: string, value: string, choices: readonly string[], suggestion?: string) {
  const problem = markdown`${formatOption(name)} is ${formatChoices(choices)}, not ${formatInput(value)}.`;
  return joinMarkdown([problem, suggestion && markdown`Did you mean ${formatCode(suggestion)}?`], " ");
}

// approve, reject and undo

/** The past participle in "Nothing was …", which opens an error about a selection of proposals. */
export type SelectionVerb = "approved" | "undone";

const EXCEPT_HINT = markdown`To leave an item out, add \`except #N\`.`;

export const PROPOSAL_ID_REQUIRED = markdown`Please add the proposal's id. \`/claw pending\` lists them.`;
export const NO_PROPOSAL_TO_UNDO = markdown`No proposal here has closed anything. Add the id of the one to undo.`;

export const formatInvalidProposalId = (verb: SelectionVerb, word: string) =>
  markdown`Nothing was ${verb}: ${formatInput(word, 60)} is not a proposal's id. ${EXCEPT_HINT}`;

export const formatTooManyProposals = (verb: SelectionVerb, limit: number) =>
  markdown`Nothing was ${verb}: one command takes at most ${limit} proposals.`;

export const formatExceptHasRange = (verb: SelectionVerb) =>
  markdown`Nothing was ${verb}: \`except\` takes no range. Name each item to leave out.`;

export const formatExceptIsEmpty = (verb: SelectionVerb) =>
  markdown`Nothing was ${verb}: \`except\` needs the items to leave out.`;

export const formatPossibleCondition = (verb: SelectionVerb, line: string) =>
  markdown`Nothing was ${verb}: ${formatInput(line)} reads like a condition. ${EXCEPT_HINT}`;

export const formatItemsNotClosed = (numbers: number[]) =>
  markdown`Nothing was undone, because that proposal did not close ${formatItemRefs(numbers)}.`;

export const formatNothingToUndo = (hasExclusions: boolean) =>
  markdown`Nothing was undone: that proposal has closed nothing${hasExclusions ? " else" : ""}.`;

export const formatUndoneBy = (login: string) => markdown`Undone by ${formatCode(login)}.`;

// triage, sweep and distinct

export const JOB_FILE_WITH_ITEMS = markdown`Give one job file, or items, but not both.`;
export const AUTONOMOUS_MODE_NEEDS_WRITE = markdown`\`autonomous\` mode starts a coding job, which needs write access. Add \`--mode execute\`.`;
export const TRIAGE_ITEMS_REQUIRED = markdown`Name the items, as in \`/claw triage #12 #15\`.`;
export const OTHER_ITEM_REQUIRED = markdown`Name the other item, as in \`/claw distinct #12\`.`;
export const PAIR_NOT_PROPOSED = markdown`Claw has not proposed that. If you disagree with something here, say why in a comment.`;
export const DISTINCT_NOT_ALLOWED = markdown`\`/claw distinct\` is for this item's reporter, and for people with triage access.`;

export const formatTooManyItems = (itemCount: number, limit: number) =>
  markdown`That is ${itemCount} items, and one triage takes at most ${limit}. Split them into several commands.`;

export const formatJobFileMissing = (path: string) =>
  markdown`The default branch has no file ${formatInput(path, 200)}.`;

export const formatModeLimited = (mode: string) =>
  markdown`The job's \`mode\` is ${formatCode(mode)}, and \`--mode\` cannot raise it.`;

export const formatSameItem = (number: number) => markdown`This is #${number}. ${OTHER_ITEM_REQUIRED}`;
export const formatItemMissing = (number: number) => markdown`This repository has no #${number}.`;

export function formatMarkedDistinct(number: number, others: number[], cancelsClose: boolean): SafeMarkdown {
  const marked = markdown`#${number} is marked as distinct from ${formatItemRefs(others)}, and Claw will not pair them again.`;
  return cancelsClose ? markdown`${marked} The proposed close will not happen.` : marked;
}

export const formatReopenAlreadyProposed = (number: number) =>
  markdown`The maintainers have already been asked to reopen #${number}.`;

export const formatReopenProposed = (number: number) =>
  markdown`Claw proposes to reopen #${number}, on its own thread.`;

// Coding commands

export const TIER_ON_PULL_REQUEST = markdown`\`--tier\` is for issues. A change to a pull request has no tier.`;
export const BASE_ON_PULL_REQUEST = markdown`\`--base\` is for issues. A change to a pull request goes on its own branch.`;
export const formatMissingBase = (branch: string) =>
  markdown`There is no branch ${formatInput(branch)} to base the change on.`;
export const AMEND_TEXT_REQUIRED = markdown`On a pull request, say what to change after \`/claw fix\`, or use \`/claw fix ci\`.`;
export const FIX_TASK_REQUIRED = markdown`Say what to change, or name an issue.`;
export const PLAN_ON_PULL_REQUEST = markdown`\`/claw plan\` works on issues. On a pull request, try \`/claw review\`.`;
export const QUESTION_REQUIRED = markdown`Add your question, as in \`/claw ask where are retries configured?\``;
export const NO_OPEN_REVIEW_THREADS = markdown`This pull request has no unanswered review threads. For a request made outside a thread, use \`/claw fix\` and say what to change.`;

export const formatFixInProgress = (runId: string) =>
  markdown`Run ${formatCode(runId)} is already working on this issue. Use \`/claw steer\` to direct it, or \`/claw stop\` to end it.`;

export const formatPlanInProgress = (runId: string) =>
  markdown`Run ${formatCode(runId)} has an undecided spec for this issue. Approve or reject that first, or revise it with \`/claw steer\`.`;

// Lessons

export const LESSON_TEXT_REQUIRED = markdown`Say what to remember, as in \`/claw remember never edit the files in generated/\`.`;
export const LESSON_ID_REQUIRED = markdown`Add the lesson's id. \`/claw lessons\` lists them.`;

export const formatTooManyLessonIds = (limit: number) => markdown`One command can name at most ${limit} lessons.`;

export const formatLessonMissing = (id: string) =>
  markdown`This repository has no lesson ${formatInput(id, 60)}. \`/claw lessons\` lists them.`;

export const formatLessonTooLong = (length: number, limit: number) =>
  markdown`A lesson has at most ${limit} characters, and this has ${length}. Longer guidance belongs in \`AGENTS.md\`.`;

export const formatLessonHasSecret = (secretKind: string) =>
  markdown`The lesson contains a secret (${escapeText(secretKind)}), so it was not stored. Revoke the secret if it is real.`;

const formatLessonLines = (lessons: Lesson[]) => joinMarkdown(lessons.map(formatLessonLine), "\n");

export const formatLessonsAccepted = (lessons: Lesson[]) => markdown`Remembered:\n\n${formatLessonLines(lessons)}`;

export const formatLessonsDeleted = (ids: string[]) => markdown`Forgot ${joinMarkdown(ids.map(formatCode), ", ")}.`;

export function formatLessonList(accepted: Lesson[], suggested: Lesson[]): SafeMarkdown {
  const formatSection = (lessons: Lesson[], noun: "lesson" | "suggestion") =>
    lessons.length > 0 && markdown`**${formatCount(lessons.length, noun)}**\n\n${formatLessonLines(lessons)}`;
  const list = joinMarkdown([
    formatSection(accepted, "lesson"),
    formatSection(suggested, "suggestion"),
    suggested.length > 0 && ACCEPT_SUGGESTION_HINT,
  ]);
  return list || markdown`This repository has no lessons. \`/claw remember TEXT\` adds one.`;
}

// status, pending and explain

export const NO_RUNS = markdown`Claw has no runs here.`;
export const NOTHING_TO_EXPLAIN = markdown`Claw has not judged or proposed anything here.`;

export function formatRunLine(run: RunRecord, usage: SafeMarkdown): SafeMarkdown {
  const details = joinMarkdown([isActive(run) && run.summary, markdown`Used ${usage}.`], " ");
  return markdown`- ${formatRunHeadline(run)}\n  ${details}`;
}

function formatPendingLine({ id, title, thread, actions, status, createdAt }: Proposal): SafeMarkdown {
  const location = thread ? markdown` on #${thread.number}` : "";
  const state =
    status === "approved"
      ? markdown`approved, not yet applied`
      : markdown`waiting for ${formatDuration(Date.now() - createdAt)}`;
  return markdown`- ${formatCode(id)}${location}: ${escapeText(title, 100)} (${formatCount(actions.length, "action")}, ${state})`;
}

export function formatPendingList(proposals: Proposal[], limit: number): SafeMarkdown {
  const overflow = proposals.length > limit && markdown`- And ${proposals.length - limit} older ones.`;
  const list = joinMarkdown([...proposals.slice(0, limit).map(formatPendingLine), overflow], "\n");
  return list || markdown`No proposal is waiting.`;
}

export const formatProposalExplanation = (proposal: Proposal) =>
  joinMarkdown([
    formatProposalStatus(proposal),
    formatOutcomes(proposal) || formatActionList(proposal),
    proposal.evidence,
  ]);

// stop, resume and steer

export const NOTHING_RUNNING = markdown`Nothing is running here.`;
export const NOTHING_TO_RESUME = markdown`There is no stopped or failed run to resume here.`;
export const STEER_TEXT_REQUIRED = markdown`Say what to change, as in \`/claw steer keep the old option working\`.`;
export const STEER_SAVED = markdown`Noted. \`/claw resume\` continues the run with that direction.`;

export const formatResumedBy = (login: string) => markdown`Resumed by ${formatCode(login)}.`;

export const formatAlreadyApproved = (proposalId: string) =>
  markdown`Proposal ${formatCode(proposalId)} is already approved. \`/claw stop\` ends it.`;

export const formatRunMissing = (runId: string) => markdown`This repository has no run ${formatCode(runId)}.`;
export const formatNoTargetRun = (name: string) => markdown`There is no run to ${escapeText(name)} here.`;

export function formatAmbiguousRun(name: string, runs: RunRecord[]): SafeMarkdown {
  return markdown`Which run? Put its id after ${formatCommand(name)}.\n\n${formatBulletList(runs.map(formatRunHeadline))}`;
}

// link and unlink

export const TELEGRAM_DISABLED = markdown`This Claw has no Telegram bot.`;
export const LINK_NEEDS_COMMENT = markdown`Only a comment on GitHub can confirm a link.`;
export const ACCOUNT_ID_UNKNOWN = markdown`Nothing was linked: GitHub did not return an account id for your login.`;
export const ALREADY_LINKED = markdown`One of the two accounts has a link already. \`/claw unlink\` ends yours.`;
export const LINK_IS_CONFIGURED = markdown`The operator made this link, in \`TELEGRAM_USERS\`, and only they can end it.`;

export const formatStatementMismatch = (login: string, ttlMinutes: number) =>
  markdown`Nothing was linked. Send ${formatCode(`/link ${login}`)} to Claw's bot from your own Telegram account, and post the whole line that it gives you within ${ttlMinutes} minutes.`;

export const formatLinked = (userId: number, login: string) =>
  markdown`Telegram user \`${userId}\` can now act and approve as ${formatCode(login)}. **If someone else gave you that line, comment \`/claw unlink\` now.**`;

export const formatUnlinked = (login: string) => markdown`No Telegram account can act as ${formatCode(login)} now.`;
