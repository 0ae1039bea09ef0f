// The text that the bot sends in Telegram.
import type { Role } from "../../github/roles.ts";
import { formatAlternatives, formatCount, formatDuration } from "../../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { escapeText, formatCode, formatCodeBlock } from "../../markdown/sanitize.ts";

const MAX_TITLE_LENGTH = 200;

// Account linking

export const formatLinkRequired = (userId: number) =>
  markdown`Claw accepts commands only from linked accounts. Send \`/link\` and your GitHub login, as in \`/link octocat\`. Your Telegram id is \`${userId}\`.`;

export const formatLinkInstructions = (login: string, statement: string, ttlMinutes: number) =>
  joinMarkdown([
    markdown`Sign in to GitHub as ${formatCode(login)}. Within ${ttlMinutes} minutes, post this comment on any issue of a repository that Claw serves:`,
    formatCodeBlock(`/claw link ${statement}`),
    markdown`It is safe to post in public, because it works only for these two accounts.`,
  ]);

export const formatWelcome = (login: string) =>
  markdown`You are linked to ${formatCode(login)}. Proposals for the repositories that you can write to are sent here for approval. \`/repo\` selects a repository, and \`/help\` lists the commands.`;

export const formatAlreadyLinked = (login: string) =>
  markdown`You are linked to ${formatCode(login)}. Send \`/unlink\` to remove the link.`;

export const formatUnlinked = (login: string) => markdown`This account can no longer act as ${formatCode(login)}.`;

// Repositories and access

/** Also the reply for a repository that does not exist, so that the names of private repositories cannot be probed. */
export const REPO_UNAVAILABLE = markdown`That repository is not available here: Claw does not serve it, you cannot read it, or it is private and the operator has not allowed it in this group.`;
export const NO_REPO_SELECTED = markdown`First choose a repository with \`/repo\`.`;
export const NO_VISIBLE_REPOS = markdown`Claw serves no repository that you can see here.`;
export const CHOOSE_REPO = markdown`Choose a repository, or send \`/repo\` with its name or URL.`;

export const formatAmbiguousRepo = (fullNames: string[]) =>
  markdown`Do you mean ${formatAlternatives(fullNames.map((fullName) => formatCode(fullName)))}?`;

export const formatRepoSelected = (fullName: string) =>
  markdown`You are working on ${formatCode(fullName)}. Send a task as text or as a voice note, or send a command.`;

export const formatRoleRequired = (role: Role) => markdown`That needs ${role} access to the repository.`;

export const formatItemNotFound = (number: number) =>
  markdown`This repository has no issue or pull request #${number}.`;

export function formatMuteChanged(isMuted: boolean, fullName: string | undefined): SafeMarkdown {
  const scope = fullName ? formatCode(fullName) : markdown`your repositories`;
  return isMuted
    ? markdown`Cards for ${scope} are muted. You still get private notices and the runs that you start here.`
    : markdown`Cards for ${scope} are sent here again.`;
}

// Messages and help

export const UNSUPPORTED_MESSAGE = markdown`Claw accepts only text and voice notes.`;
export const EMPTY_TASK = markdown`Say what to do, as in \`/fix #12\`. \`/help\` lists the commands.`;
export const CHOOSE_RUN_TO_STOP = markdown`Several of your runs are active. Which one should stop?`;
export const UPDATE_FAILED = markdown`Claw could not process that because of an internal error. Please try again.`;

export function formatHelp(commands: { usage: string; summary: string }[], groupId: number | undefined): SafeMarkdown {
  return joinMarkdown([
    markdown`Send a task or a question as text or as a voice note, and press Fix for a pull request or Ask for an answer. Reply to a card to steer its run. To name an issue or pull request, put its number first, as in \`/fix #12\`.`,
    joinMarkdown(
      commands.map(({ usage, summary }) => markdown`- ${formatCode(usage)}: ${escapeText(summary)}`),
      "\n",
    ),
    groupId !== undefined &&
      markdown`In a group, Claw responds only to commands, replies and mentions. This group's id is \`${groupId}\`.`,
  ]);
}

// Drafts and voice notes

export const DRAFT_EXPIRED = markdown`That draft was already used or has expired.`;
export const DRAFT_EMPTY = markdown`Claw found no words in that message.`;
export const DRAFT_TOO_LONG = markdown`That is too long for a task. Send a shorter one.`;
export const DRAFT_NOT_OWNED = markdown`Only its sender can confirm or cancel that draft.`;
export const TRANSCRIPTION_FAILED = markdown`Claw could not transcribe that. Please type it.`;
export const FILE_TOO_LARGE = markdown`Telegram does not let bots download a file over 20 MB.`;

const DRAFT_STATUSES = {
  pending: markdown`Nothing happens until you confirm it.`,
  submitted: markdown`Submitted.`,
  cancelled: markdown`Cancelled.`,
};

interface DraftSummary {
  words: string;
  repoName: string;
  runId?: string | undefined;
  number?: number | undefined;
  command?: string | undefined;
}

export function formatDraft(
  { words: text, runId, repoName, number, command }: DraftSummary,
  status: keyof typeof DRAFT_STATUSES,
): SafeMarkdown {
  const target = runId ? markdown`run ${formatCode(runId)}` : formatCode(number ? `${repoName}#${number}` : repoName);
  const heading = command ? markdown`${formatCode(`/${command}`)} for ${target}:` : markdown`For ${target}:`;
  return joinMarkdown([heading, formatCodeBlock(text), DRAFT_STATUSES[status]]);
}

export const formatDownloadRejected = (reason: string) =>
  markdown`Telegram rejected the download of that file: ${escapeText(reason)}.`;

// Answers to callback queries

export const LINK_REQUIRED_FOR_BUTTON = markdown`Only a linked maintainer can do that. Send \`/link\` to the bot in a direct chat.`;
export const BUTTON_EXPIRED = markdown`This button has expired.`;
export const SELECTION_CHANGED = markdown`Nothing was approved: the excluded items have just changed. Check the card, then press Approve again.`;
export const APPROVED = markdown`Approved.`;
export const REJECTED = markdown`Rejected.`;

export const formatItemToggled = (number: number, isExcluded: boolean) =>
  markdown`#${number} is ${isExcluded ? "excluded" : "included"}.`;

// Cards

export const STEER_HINT = markdown`Reply to this card to steer it.`;
export const ANSWER_HINT = markdown`You can also answer by replying to this message.`;
export const PRIVATE_NOTICE_LABEL = markdown`🔒 **Not posted on GitHub**`;
export const ACTION_LIST_INTRO = markdown`With a maintainer's approval, Claw will:`;
export const DIFF_ATTACHED = markdown`The diff is in the file above.`;
export const formatActionsAttached = (actionCount: number) =>
  markdown`With your approval, Claw will apply the ${formatCount(actionCount, "action")} in the file above.`;
export const TOGGLE_HINT = markdown`Tap an item to exclude or include it.`;

export const formatLocation = (repoName: string, number: number | undefined) =>
  joinMarkdown([escapeText(repoName), number !== undefined && markdown`#${number}`], " · ");

export const formatProposalHeading = (title: string, location: SafeMarkdown, id: string) =>
  markdown`**Proposal: ${escapeText(title, MAX_TITLE_LENGTH)}**\n${location} · ${formatCode(id)}`;

export const formatUsageLine = (usage: SafeMarkdown) => markdown`Used ${usage}.`;

export const formatExcludedCount = (itemCount: number) => markdown`**${formatCount(itemCount, "item")} excluded.**`;

export const formatExceptHint = (id: string) =>
  markdown`To exclude items, send ${formatCode(`/approve ${id} except #N`)}.`;

export const formatRevisionHint = (lifetimeMs: number) =>
  markdown`Reply to ask for a revision. Expires ${formatDuration(lifetimeMs)} after it was created.`;
