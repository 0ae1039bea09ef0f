// Webhooks can be late or lost, so the gate reads from GitHub whether an approval has been withdrawn.
import type { Logger } from "pino";
import type { RunRecord } from "../engine/record.ts";
import type { RepoClient } from "../github/client.ts";
import { readRole } from "../github/roles.ts";
import { listUserComments, readUserComment, type UserComment } from "../github/user-comments.ts";
import { RetryLaterError } from "../lib/retry-later.ts";
import { DAY_MS } from "../lib/time.ts";
import { findUserCommand } from "../markdown/find-command.ts";
import { getStoppedKey, invalidateProposal, stopRun } from "./decisions.ts";
import { endProposal, type LifecycleDependencies } from "./lifecycle.ts";
import * as messages from "./messages.ts";
import { type Approval, type DecisionSource, isOpen, type Proposal } from "./proposal.ts";
import { wasPostedBefore } from "./rules.ts";

/** A withdrawal that Claw has not received for this long before an approval is superseded by that approval. */
const MAX_LOOKBACK_MS = DAY_MS;
/** GitHub's request timeout, which bounds the delay between a comment's timestamp and its appearance in a list. */
const CURSOR_OVERLAP_MS = 10_000;
const READ_RETRY_DELAY_MS = 30_000;

/** A `reject`, `stop` or `undo` command. If `ids` is empty, it applies to the thread that it was posted on. */
export interface Withdrawal {
  command: "reject" | "stop" | "undo";
  /** Lowercase proposal or run ids. */
  ids: string[];
  reason: string;
}

/** Returns the withdrawal in `text`, which is the text after `/claw`, if there is one. */
export type WithdrawalParser = (text: string) => Withdrawal | undefined;

export interface WithdrawalDependencies extends LifecycleDependencies {
  log: Logger;
  parseWithdrawal: WithdrawalParser;
}

/**
 * Ends `proposal` if the approving comment was edited or deleted, or if GitHub has a maintainer's withdrawal that Claw
 * has not handled. Throws `RetryLaterError` if GitHub cannot be read, so that the approval waits.
 */
export async function endProposalIfWithdrawn(
  dependencies: WithdrawalDependencies,
  client: RepoClient,
  proposal: Proposal,
  approval: Approval,
): Promise<void> {
  const { id, runId, thread, createdAt, withdrawalCheck } = proposal;
  const checkedAt = Date.now();
  const sinceMs = withdrawalCheck?.cursor ?? Math.max(createdAt, approval.at - MAX_LOOKBACK_MS) - CURSOR_OVERLAP_MS;
  const pullNumbers = new Set([thread, approval.thread].flatMap((entry) => (entry?.isPull ? entry.number : [])));
  const isComment = approval.channel === "comment";
  const [approvalComment, comments] = await Promise.all([
    isComment ? readUserComment(client, approval.source, approval.thread?.number) : undefined,
    listUserComments(client, sinceMs, [...pullNumbers]),
  ]).catch(async (error: unknown) => {
    if (error instanceof RetryLaterError) throw error;
    dependencies.log.warn({ err: error, run: runId, proposal: id }, "Failed to read the comments for an approval");
    const entry = { type: "status", markdown: messages.WAITING_FOR_COMMENTS } as const;
    await dependencies.runs.appendToJournal(runId, entry, `${id}/${entry.markdown}`);
    throw new RetryLaterError(entry.markdown, READ_RETRY_DELAY_MS);
  });

  for (const comment of comments) {
    if (await applyUnhandledWithdrawal(dependencies, client, proposal, comment)) return;
  }
  if (isComment && (!approvalComment || approvalComment.isEdited)) {
    const reason = approvalComment ? messages.END_REASONS.approvalEdited : messages.END_REASONS.approvalDeleted;
    await invalidateProposal(dependencies, proposal, { status: "void", reason });
    return;
  }
  const cursor = comments.reduce((latest, { updatedAt }) => Math.max(latest, updatedAt - CURSOR_OVERLAP_MS), sinceMs);
  // An approval that format 1 stored has no `accountId`.
  const accountId = approval.accountId ?? approvalComment?.author?.accountId;
  await dependencies.proposals.update(id, () => ({
    withdrawalCheck: { cursor, checkedAt },
    approval: { ...approval, accountId },
  }));
}

/** Returns whether `comment` ended `proposal`. */
async function applyUnhandledWithdrawal(
  dependencies: WithdrawalDependencies,
  client: RepoClient,
  proposal: Proposal,
  { source, number, author, body, createdAt }: UserComment,
): Promise<boolean> {
  const { proposals, runs } = dependencies;
  if (!author || author.login === client.login || wasPostedBefore(createdAt, proposal.createdAt)) return false;
  const isMaintainer = async () => (await readRole(client, author.login, author.accountId)) === "write";
  const withdrawal = dependencies.parseWithdrawal((await findUserCommand(body, isMaintainer)) ?? "");
  if (!withdrawal || (await proposals.isWithdrawalHandled(source))) return false;
  const run = await findWithdrawnRun(dependencies, proposal, withdrawal, number);
  if (!run || !(await isMaintainer())) return false;

  const { login: by, accountId } = author;
  const decisionSource: DecisionSource = { by, accountId, channel: "comment", source, at: createdAt };
  if (withdrawal.command !== "reject") {
    await runs.getStateStore(run.id).set(getStoppedKey(source), true);
    await stopRun(dependencies, run.id, messages.formatStoppedBy(by), decisionSource);
  } else if (
    withdrawal.ids.length > 0 ||
    (await proposals.listByThread(run.repoId, number)).filter(isOpen).length < 2
  ) {
    await endProposal(dependencies, proposal.id, { status: "rejected", reason: withdrawal.reason, decisionSource });
  } else {
    const reason = messages.END_REASONS.ambiguousRejection;
    await invalidateProposal(dependencies, proposal, { status: "void", reason });
  }
  return true;
}

/** Returns the run of `proposal`, or the ancestor of that run, that `withdrawal` targets from thread `number`. */
async function findWithdrawnRun(
  { runs, proposals }: LifecycleDependencies,
  proposal: Proposal,
  { command, ids }: Withdrawal,
  number: number,
): Promise<RunRecord | undefined> {
  const { id, repoId, runId, thread } = proposal;
  let run = await runs.get(runId);
  if (ids.includes(id)) return run;
  if (command === "reject") return ids.length === 0 && thread?.number === number ? run : undefined;
  if (command === "undo" && ids.length > 0) return undefined;
  const targetRunIds =
    ids.length > 0
      ? await Promise.all(ids.map(async (targetId) => (await proposals.get(targetId))?.runId ?? targetId))
      : (await runs.list({ repoId, number })).map((threadRun) => threadRun.id);
  while (run && !targetRunIds.includes(run.id)) run = run.parentId ? await runs.get(run.parentId) : undefined;
  return run;
}
