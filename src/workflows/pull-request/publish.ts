import { formatHeadMoved } from "../../approvals/actions/messages.ts";
import { findForkPushBlocker, UNWRITABLE_FORK_CAUSE } from "../../approvals/actions/push.ts";
import type { ImplementationLoop } from "../../coding/implementation-loop.ts";
import type { ImplementationOutcome, ImplementerAnswer, VerifiedWork } from "../../coding/implementer.ts";
import { endWithoutChange, proposeUntilFinal, retainUnlessOutdated } from "../../coding/propose-change.ts";
import { readPullRequest } from "../../github/pull-requests.ts";
import { type SafeMarkdown, safeMarkdownSchema } from "../../lib/safe-markdown.ts";
import * as messages from "./messages.ts";
import { draftPush, type Publication } from "./push.ts";
import { draftReplacement } from "./replacement.ts";
import type { PullRequestTarget } from "./target.ts";

interface PublishOptions<Output extends ImplementerAnswer> {
  loop: ImplementationLoop<Output>;
  initialOutcome: ImplementationOutcome<Output>;
  /** Called with each revision of the work before it is proposed. */
  preparePublication?(work: VerifiedWork<Output>, key: string): Promise<Omit<Publication, "work">>;
}

/** The commit that contains the work on GitHub, and the replacement pull request if one was opened. */
export interface PublishedCommit {
  sha: string;
  replacementNumber: number | undefined;
}

interface PublishResult<Output extends ImplementerAnswer> {
  /** The result of the run. */
  summary: SafeMarkdown;
  /** The implementer's answer for the last revision. */
  answer: Output;
  commit?: PublishedCommit;
}

/** Proposes work as a push to the pull request or, if Claw cannot push there, as a replacement pull request. */
export async function publishWork<Output extends ImplementerAnswer>(
  target: PullRequestTarget,
  { loop, initialOutcome, preparePublication = async () => ({ notes: [] }) }: PublishOptions<Output>,
): Promise<PublishResult<Output>> {
  const { run } = target.context;
  const staleReason =
    initialOutcome.change && (await run.step("outdated", safeMarkdownSchema.optional(), () => findStaleReason(target)));
  if (staleReason) {
    await run.postNotice("outdated", messages.formatNothingProposed(staleReason));
    return { summary: staleReason, answer: initialOutcome.answer };
  }

  let pushBlocker = findForkPushBlocker(target.pull);
  const { work: finalWork, decision } = await proposeUntilFinal(loop, {
    initialOutcome,
    async draftProposal(work, key) {
      const publication = { ...(await preparePublication(work, key)), work };
      return pushBlocker ? draftReplacement(target, publication, pushBlocker) : draftPush(target, publication);
    },
    onActionNotApplied(result) {
      const { action, status, cause } = result;
      const isRejectedByFork =
        target.pull.fork && action.kind === "push" && (status === "failed" || cause === UNWRITABLE_FORK_CAUSE);
      if (!isRejectedByFork) return retainUnlessOutdated(result);
      pushBlocker = messages.FORK_REJECTED_PUSH;
      return "repropose";
    },
  });
  const { answer } = finalWork;
  if (!decision) return { summary: await endWithoutChange(run, answer), answer };
  const [result] = decision.results;
  const commit = result?.sha ? { sha: result.sha, replacementNumber: result.number } : undefined;
  return { summary: decision.summary, answer, commit };
}

/** Detects a push or a close since the run started. The gate would skip the action, so no proposal is made. */
async function findStaleReason({ context, number, pull }: PullRequestTarget): Promise<SafeMarkdown | undefined> {
  const current = await readPullRequest(context.run.client, number);
  if (current?.state !== "OPEN") return messages.formatNoLongerOpen(number);
  return current.tip === pull.head ? undefined : formatHeadMoved(current);
}
