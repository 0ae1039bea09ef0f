// Drafts the proposal that pushes work to a pull request's branch.
import { storeChange } from "../../approvals/actions/commit.ts";
import { storeCommits } from "../../approvals/actions/push.ts";
import type { PushAction, SignedContent } from "../../approvals/actions/schemas.ts";
import type { ProposalDraft } from "../../approvals/propose.ts";
import type { CodingContext } from "../../coding/context.ts";
import { formatTitle, readConventions } from "../../coding/conventions.ts";
import { buildCommitMessage, buildEvidence, sanitizeTitle } from "../../coding/evidence.ts";
import type { VerifiedWork } from "../../coding/implementer.ts";
import { MISSING_SIGN_OFF } from "../../coding/messages.ts";
import { isFailing } from "../../coding/verification/report.ts";
import type { ChangeSet, CommitBundle } from "../../git/change-set.ts";
import { importChange } from "../../git/changes.ts";
import { writeCommit } from "../../git/merge.ts";
import { createThinPack } from "../../git/packs.ts";
import { importCommits } from "../../git/rebase.ts";
import type { RepoClient } from "../../github/client.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import * as messages from "./messages.ts";
import type { PullRequestTarget } from "./target.ts";

/** Verified work that is ready to be proposed. */
export interface Publication {
  work: VerifiedWork;
  /** Additional evidence for the approver. */
  notes: SafeMarkdown[];
  /** Commits that replace the branch's history. If set, `work.change` is the whole pull request on its new base. */
  rebasedCommits?: CommitBundle;
}

export const getBotCommitter = ({ login, url }: RepoClient) => ({
  name: login,
  email: `${login}@users.noreply.${new URL(url).hostname}`,
});

export async function draftPush(target: PullRequestTarget, publication: Publication): Promise<ProposalDraft> {
  const { context, pull, number } = target;
  const { work, rebasedCommits } = publication;
  const runTitle = context.run.record.title;
  const conventions = await readConventions(context, target.trustedCommit);
  const title = formatTitle(conventions, sanitizeTitle(work.answer.title, runTitle), "fix");
  const commit = {
    message: buildCommitMessage(conventions, title, work.answer),
    signOff: conventions.requiresSignOff || undefined,
  };
  const { content, notes } = await storePushContent(target, publication, commit);
  return {
    title: rebasedCommits ? runTitle : title,
    ...(await buildEvidence(context, work, [...buildProposalNotes(target, publication), ...notes])),
    actions: [{ kind: "push", pull: number, fork: pull.fork?.name, branch: pull.branch, head: pull.head, content }],
  };
}

/** GitHub's API signs commits, but can only append one to a branch of the repository itself. Other pushes use git. */
async function storePushContent(
  { context, pull }: PullRequestTarget,
  { work: { change }, rebasedCommits }: Publication,
  { message, signOff }: Omit<SignedContent, "change">,
): Promise<{ content: PushAction["content"]; notes: SafeMarkdown[] }> {
  const { run } = context;
  if (!rebasedCommits && !pull.fork)
    return { content: { change: await storeChange(run, change), message, signOff }, notes: [] };

  const parentCommits = rebasedCommits ?? { base: pull.head, head: pull.head, pack: "" };
  const commits = await appendCommit(context, parentCommits, change, message);
  const rewriteNotes = rebasedCommits
    ? [messages.formatBranchRewrite(rebasedCommits.base, commits.head !== rebasedCommits.head)]
    : [];
  return {
    content: await storeCommits(run, commits),
    notes: [...rewriteNotes, messages.UNSIGNED_COMMITS, ...(signOff ? [MISSING_SIGN_OFF] : [])],
  };
}

/** Appends a commit with `change.tree` to `commits`, unless their head already has that tree. */
async function appendCommit(
  { run, mirror }: CodingContext,
  commits: CommitBundle,
  change: ChangeSet,
  message: string,
): Promise<CommitBundle> {
  await importCommits(mirror, commits);
  await importChange(mirror, change);
  if ((await mirror.resolveTree(commits.head)) === change.tree) return commits;
  const { name, email } = getBotCommitter(run.client);
  const identity = `${name} <${email}> ${Math.floor(Date.now() / 1000)} +0000`;
  const headersAndMessage = `author ${identity}\ncommitter ${identity}\n\n${message}\n`;
  const head = await writeCommit(mirror, change.tree, [commits.head], headersAndMessage);
  return { base: commits.base, head, pack: await createThinPack(mirror, commits.base, head) };
}

/** Adds a warning if a stage fails, because the verification's "base" is the pull request's head, not its base branch. */
export function buildProposalNotes(
  { pull, number }: PullRequestTarget,
  { work, notes, rebasedCommits }: Publication,
): SafeMarkdown[] {
  const hasFailedStage = work.verification.stages.some(({ report }) => report && isFailing(report));
  if (rebasedCommits || !hasFailedStage) return notes;
  return [messages.formatBaseIsPullRequest(number, pull.baseBranch), ...notes];
}
