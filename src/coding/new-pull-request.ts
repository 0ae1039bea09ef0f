import { storeChange } from "../approvals/actions/commit.ts";
import type { OpenPullRequestAction } from "../approvals/actions/schemas.ts";
import type { ProposalDraft } from "../approvals/propose.ts";
import type { RepoClient } from "../github/client.ts";
import { readBranchHead } from "../github/contents.ts";
import { joinMarkdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import type { CodingContext } from "./context.ts";
import { fillTemplate, formatTitle, readConventions, resolveTrustedCommit } from "./conventions.ts";
import { buildCommitMessage, buildEvidence, formatSummary } from "./evidence.ts";
import type { VerifiedWork } from "./implementer.ts";
import * as messages from "./messages.ts";
import { describeVerification, orderByRelevance } from "./verification/messages.ts";

interface NewPullRequestOptions extends Pick<OpenPullRequestAction, "title" | "branch" | "baseBranch" | "issue"> {
  /** Shown in both the proposal and the pull request's description. */
  notes: SafeMarkdown[];
  /** Follows the summary in the description, such as `Fixes #12`. */
  links?: SafeMarkdown[];
  /** Trailer lines for the commit message. */
  trailers?: string[];
}

/** Drafts a proposal to push `work` to a new branch and open a pull request from it. */
export async function draftNewPullRequest(
  context: CodingContext,
  work: VerifiedWork,
  { notes, links = [], trailers = [], ...pullRequest }: NewPullRequestOptions,
): Promise<ProposalDraft> {
  const { run } = context;
  const conventions = await readConventions(context, await resolveTrustedCommit(context));
  const title = formatTitle(conventions, pullRequest.title, pullRequest.issue ? "fix" : "chore");
  const body = [
    ...orderByRelevance(
      work.verification,
      joinMarkdown([fillTemplate(conventions, formatSummary(work.answer)), ...links]),
      joinMarkdown([messages.VERIFICATION_HEADING, describeVerification(work.verification)]),
    ),
    ...notes,
    messages.formatSignature(run.record.origin.actor, run.id, work.change.tree),
  ];
  return {
    title,
    ...(await buildEvidence(context, work, notes)),
    actions: [
      {
        kind: "open_pull",
        ...pullRequest,
        title,
        branch: await avoidBranchConflict(run.client, pullRequest.branch),
        signOff: conventions.requiresSignOff || undefined,
        change: await storeChange(run, work.change),
        body: joinMarkdown(body),
        commitMessage: `${buildCommitMessage(conventions, title, work.answer)}\n\n${trailers.join("\n")}`.trim(),
      },
    ],
  };
}

/** Git cannot create `claw/name` beside a branch named `claw`, so the slashes then become hyphens. */
async function avoidBranchConflict(client: RepoClient, branch: string): Promise<string> {
  for (const { index } of branch.matchAll(/\//g)) {
    if (await readBranchHead(client, branch.slice(0, index))) return branch.replaceAll("/", "-");
  }
  return branch;
}
