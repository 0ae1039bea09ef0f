// Drafts the proposal that replaces an unwritable pull request with a new one, holding the contributor's work and Claw's.
import type { ProposalDraft } from "../../approvals/propose.ts";
import { sanitizeTitle } from "../../coding/evidence.ts";
import type { VerifiedWork } from "../../coding/implementer.ts";
import { draftNewPullRequest } from "../../coding/new-pull-request.ts";
import { inspectChange, joinTestCommands } from "../../coding/verification/verify.ts";
import { computeChange, importChange } from "../../git/changes.ts";
import type { LogEntry } from "../../git/mirror.ts";
import { readMergeability } from "../../github/mergeability.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { UserError } from "../../lib/user-error.ts";
import { escapeText, sanitizeCommitMessage } from "../../markdown/sanitize.ts";
import * as messages from "./messages.ts";
import { buildProposalNotes, type Publication } from "./push.ts";
import type { PullRequestTarget } from "./target.ts";

const CO_AUTHOR_TRAILER = /^co-authored-by: *([^<>\s](?:[^<>\n]*[^<>\s])?) *<([^\s<>]+)> *$/gim;

/** `pushBlocker` explains why Claw cannot push to the pull request itself. */
export async function draftReplacement(
  target: PullRequestTarget,
  publication: Publication,
  pushBlocker: SafeMarkdown,
): Promise<ProposalDraft> {
  const { context, pull, number, forkPoint } = target;
  const { run, mirror } = context;
  const { pin: snapshot } = pull;
  const combinedWork = await includeContributorChanges(target, publication);
  if (!combinedWork.change.pack) throw new UserError(messages.formatEmptyReplacement(number));
  const issueRefs = (await readMergeability(run.client, number))?.closes ?? [];
  const { title, evidence, diff, actions } = await draftNewPullRequest(context, combinedWork, {
    title: sanitizeTitle(snapshot.title, run.record.title),
    branch: `claw/pull-${number}-${run.id}`,
    baseBranch: pull.baseBranch,
    issue: snapshot,
    links: [
      messages.formatReplaces(number, pull.author, pull.head),
      ...issueRefs.map((ref) => markdown`Fixes ${escapeText(ref.replace(`${run.client.repo.fullName}#`, "#"))}`),
    ],
    trailers: buildCoAuthorTrailers(await mirror.listCommits(pull.head, { since: forkPoint })),
    notes: buildProposalNotes(target, publication),
  });
  const comment = messages.formatSupersededComment(pushBlocker);
  return {
    title: `Replace #${number}: ${title}`,
    evidence: joinMarkdown([
      messages.formatReplacementWarning(number, pull, pushBlocker),
      issueRefs.length > 0 && messages.formatClosedIssues(number, issueRefs),
      evidence,
    ]),
    diff,
    actions: [...actions, { kind: "close", chained: true, item: snapshot, reason: "superseded", comment }],
  };
}

/** Extends the change and its inspection to the whole pull request. Secrets in it are already pushed, so they do not block. */
async function includeContributorChanges(
  { context, forkPoint }: PullRequestTarget,
  { work, rebasedCommits }: Publication,
): Promise<VerifiedWork> {
  if (rebasedCommits) return work;
  await importChange(context.mirror, work.change);
  const change = await computeChange(context.mirror, forkPoint, work.change.tree);
  const testCommand = joinTestCommands(work.verification.stages);
  const inspection = { ...(await inspectChange(context, change, testCommand)), secrets: [] };
  return { ...work, change, verification: { ...work.verification, inspection } };
}

/** Commit authors are untrusted input, so names are sanitized and unsafe email addresses are dropped. */
function buildCoAuthorTrailers(commits: LogEntry[]): string[] {
  const authors = commits
    .toReversed()
    .flatMap(({ author, message }) => [
      author,
      ...message.matchAll(CO_AUTHOR_TRAILER).map(([, name = "", email = ""]) => ({ name, email })),
    ]);
  const trailers = authors
    .filter(({ email }) => email.includes("@") && sanitizeCommitMessage(email) === email)
    .map(({ name, email }) => `Co-authored-by: ${sanitizeCommitMessage(name).replace(/\s+/g, " ")} <${email}>`);
  return [...new Set(trailers)];
}
