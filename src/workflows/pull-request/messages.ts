import { formatNameList } from "../../coding/verification/messages.ts";
import { formatCount } from "../../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { redactSecrets } from "../../lib/secrets.ts";
import { escapeText, formatCode, formatQuote } from "../../markdown/sanitize.ts";
import { truncateMarkdown, truncateMiddle } from "../../markdown/truncate.ts";
import type { OpenThread } from "./review-threads.ts";

const MAX_LENGTH = { replyPreview: 400, resolution: 1_000, commitSubject: 100 };

// Preconditions

export const formatNotOpen = (number: number) => markdown`#${number} is not an open pull request.`;
export const formatNoLongerOpen = (number: number) => markdown`#${number} is no longer open.`;
export const formatNothingProposed = (reason: SafeMarkdown) => markdown`**Claw proposes nothing.** ${reason}`;

export const formatUnrelatedHistory = (number: number, baseBranch: string) =>
  markdown`#${number} shares no history with ${formatCode(baseBranch)}.`;

export const formatHeadIsDefaultBranch = (number: number, branch: string) =>
  markdown`The head of #${number} is ${formatCode(branch)}, the default branch, and Claw never pushes there.`;

export const formatUnwritableConflict = (number: number, pushBlocker: SafeMarkdown) =>
  markdown`#${number} conflicts with its base, and Claw cannot push to it: ${pushBlocker}. Comment \`/claw rebase\` to get a replacement pull request.`;

// Pushes

export const UNSIGNED_COMMITS = markdown`Claw uses \`git push\` with a lease for this, so the commits are **unsigned**, and the push overwrites no commit that Claw has not seen.`;

export const formatBranchRewrite = (baseCommit: string, addsCommit: boolean) =>
  markdown`This **rewrites the branch** on top of ${escapeText(baseCommit)}. Each commit keeps its author and its message${addsCommit ? ", and Claw adds one of its own" : ""}. The diff shows the whole pull request after the rewrite.`;

export const formatBaseIsPullRequest = (number: number, baseBranch: string) =>
  markdown`⚠️ “The base” here is #${number} before Claw's change, so these failures may be new to ${formatCode(baseBranch)}.`;

// Replacements

export const FORK_REJECTED_PUSH = markdown`its fork did not accept the push`;

export const formatEmptyReplacement = (number: number) =>
  markdown`The change undoes all of #${number}, so a replacement would be empty.`;

export const formatReplaces = (number: number, author: string, head: string) =>
  markdown`This replaces #${number} by ${formatCode(author)}, and includes its work up to ${escapeText(head)}.`;

export const formatClosedIssues = (number: number, issueRefs: string[]) =>
  markdown`Like #${number}, it will close these issues when it merges: ${escapeText(issueRefs.join(", "))}.`;

export const formatSupersededComment = (pushBlocker: SafeMarkdown) =>
  markdown`Thank you for this work. It needed a change, and Claw could not push one here: ${pushBlocker}. The new pull request includes your work, and credits the authors of its commits as co-authors.`;

export const formatReplacementWarning = (
  number: number,
  { author, baseBranch }: { author: string; baseBranch: string },
  pushBlocker: SafeMarkdown,
) =>
  markdown`⚠️ **This moves code by ${formatCode(author)} to a branch of this repository, where CI runs it with the repository's secrets.** Claw cannot push to #${number}: ${pushBlocker}. The diff below shows their work and Claw's against ${formatCode(baseBranch)}. Read all of it before you approve. If any part is binary, redacted or truncated here, read it in #${number}.`;

// rebase

export const VERIFYING_REBASE = markdown`Checking the rebased branch on a clean checkout.`;

export const formatUpToDate = (number: number, baseBranch: string) =>
  markdown`#${number} is already up to date with ${formatCode(baseBranch)}.`;

export const formatAlreadyInBase = (number: number, baseBranch: string) =>
  markdown`${formatCode(baseBranch)} already contains every change in #${number}, so there is nothing to rebase.`;

export const formatResolvingConflict = (commit: string) =>
  markdown`Resolving the conflict in commit ${escapeText(commit)}.`;

export const formatSubmoduleConflict = (paths: string[]) =>
  markdown`The submodule ${formatNameList(paths)} is in conflict. Claw cannot resolve that, so rebase this pull request manually.`;

export function formatConflictNote({ paths, subject }: { paths: string[]; subject: string }, resolution: string) {
  const quote = formatQuote(truncateMiddle(redactSecrets(resolution), MAX_LENGTH.resolution));
  return markdown`**Conflict** in ${formatNameList(paths)}, replaying “${escapeText(redactSecrets(subject), MAX_LENGTH.commitSubject)}”:\n\n${quote}`;
}

// address review

export const NO_OPEN_THREADS_LEFT = markdown`All review threads have since been answered or resolved.`;

const formatThreadLocation = ({ path, line }: OpenThread) => formatCode(line ? `${path}:${line}` : path);

export function formatReplyWithCommit(reply: SafeMarkdown, sha: string, replacementNumber: number | undefined) {
  const suffix = replacementNumber ? markdown` (#${replacementNumber})` : "";
  return markdown`${reply}\n\nChanged in ${escapeText(sha)}${suffix}.`;
}

export const formatDeferredReplies = (threads: (OpenThread & { reply: SafeMarkdown })[]) =>
  joinMarkdown([
    markdown`**Once this is pushed, Claw replies in these threads.** It resolves none of them.`,
    ...threads.flatMap((thread) => [
      formatThreadLocation(thread),
      formatQuote(truncateMarkdown(thread.reply, MAX_LENGTH.replyPreview)),
    ]),
  ]);

export function formatReplyCount(threads: OpenThread[], answeredThreads: OpenThread[]): SafeMarkdown {
  const unansweredThreads = threads.filter((thread) => !answeredThreads.some(({ id }) => id === thread.id));
  const count = markdown`Replied in ${answeredThreads.length} of ${formatCount(threads.length, "thread")}.`;
  if (unansweredThreads.length === 0) return count;
  return markdown`${count} Still unanswered: ${joinMarkdown(unansweredThreads.map(formatThreadLocation), ", ")}.`;
}
