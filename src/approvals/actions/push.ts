import type { Run } from "../../engine/run.ts";
import { defineStateKey } from "../../engine/state-store.ts";
import { type CommitBundle, commitBundleSchema, shaSchema } from "../../git/change-set.ts";
import { pushBranch } from "../../git/push.ts";
import { importCommits } from "../../git/rebase.ts";
import { readBranchHead } from "../../github/contents.ts";
import { hasHoldLabel } from "../../github/labels.ts";
import { type PullRequest, readPullRequest } from "../../github/pull-requests.ts";
import { hasDifferentWorkflows, WORKFLOWS_DIRECTORY } from "../../github/workflow-files.ts";
import { computeSha256 } from "../../lib/ids.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import { UserError } from "../../lib/user-error.ts";
import { createCommit, needsWorkflowsForChange } from "./commit.ts";
import {
  type ActionContext,
  type ActionHandler,
  type ActionResult,
  type ActionVerdict,
  APPLY_VERDICT,
  completeAction,
  getGitMirror,
  getRunState,
  OUTDATED_CAUSE,
  skipAction,
  type WriteContext,
} from "./handler.ts";
import * as messages from "./messages.ts";
import type { PushAction, SignedContent } from "./schemas.ts";

/** `Outcome.cause` if the fork was deleted or does not allow edits by maintainers. */
export const UNWRITABLE_FORK_CAUSE = "closed fork";

interface PushFacts {
  pullRequest: PullRequest | undefined;
  /** The approved commit, if the branch already contains it. */
  pushedSha?: string | undefined;
  /** Whether the base branch lost the commit that a rebase is based on, which the push would then reintroduce. */
  isRebaseBaseMissing?: boolean;
}

/** Not a `UserError`: the gate retries with fresh facts, which distinguish Claw's own push from another user's. */
class BranchMovedError extends Error {
  override readonly name = "BranchMovedError";

  constructor({ branch, head }: PushAction) {
    super(`Branch ${branch} moved from the expected head ${head} during the push.`);
  }
}

export const pushHandler: ActionHandler<PushAction, PushFacts> = {
  writesContents: true,
  needsWorkflowsPermission,
  writeCount: 3,
  formatAction: messages.formatPushAction,
  listItemNumbers: (action) => [action.pull],
  getRequiredHead: (action) => ({ number: action.pull, head: action.head }),
  readFacts: (actions, context) => Promise.all(actions.map((action) => readActionFacts(action, context))),
  evaluateAction,

  async applyAction(action, _facts, context) {
    const { content } = action;
    const sha =
      "commit" in content
        ? await pushUnsignedCommits(action, content.commit, context)
        : await pushSignedCommit(action, content, context);
    return createResult(action.pull, sha);
  },
};

const getCommitsKey = (head: string) => defineStateKey(`commits/${head}`, commitBundleSchema);

const getSignedCommitKey = ({ change, message }: SignedContent) =>
  defineStateKey(`signed/${change.base}/${change.tree}/${computeSha256(message)}`, shaSchema);

const createResult = (number: number, sha: string): ActionResult => ({
  markdown: messages.formatPushed(number, sha),
  sha,
});

/** Saves `commits` in the run's state and returns the `content` of an action that pushes them. */
export async function storeCommits(run: Run, commits: CommitBundle): Promise<PushAction["content"]> {
  await run.save(getCommitsKey(commits.head), commits);
  return { commit: commits.head };
}

/** Returns why Claw cannot push to the pull request's fork, or undefined if it can or there is no fork. */
export function findForkPushBlocker({ fork }: PullRequest): SafeMarkdown | undefined {
  if (!fork) return undefined;
  if (!fork.name) return messages.FORK_DELETED;
  return fork.takesEdits ? undefined : messages.FORK_DISALLOWS_EDITS;
}

export const isFromDefaultBranch = ({ fork, branch, defaultBranch }: PullRequest): boolean =>
  !fork && branch === defaultBranch;

async function readActionFacts(
  { pull: number, head, content }: PushAction,
  context: ActionContext,
): Promise<PushFacts> {
  const pullRequest = await readPullRequest(context.client, number);
  const sha = "commit" in content ? content.commit : await getRunState(context).get(getSignedCommitKey(content));
  if (!pullRequest || !sha) return { pullRequest };
  if (pullRequest.tip === head) {
    return { pullRequest, isRebaseBaseMissing: await isRebaseBaseMissing(sha, pullRequest, context) };
  }
  if (pullRequest.tip === sha) return { pullRequest, pushedSha: sha };
  // Another user may have pushed on top of `sha` since an earlier attempt.
  const mirror = getGitMirror(context);
  await mirror.fetchCommit(pullRequest.head);
  return { pullRequest, pushedSha: (await mirror.isAncestor(sha, pullRequest.head)) ? sha : undefined };
}

async function isRebaseBaseMissing(sha: string, pullRequest: PullRequest, context: ActionContext): Promise<boolean> {
  const commits = await getRunState(context).get(getCommitsKey(sha));
  if (!commits || commits.base === pullRequest.tip || pullRequest.state !== "OPEN") return false;
  const mirror = getGitMirror(context);
  const baseTip = await mirror.fetchBranch(pullRequest.baseBranch);
  return !(await mirror.isAncestor(commits.base, baseTip));
}

function evaluateAction(action: PushAction, { pullRequest, pushedSha, isRebaseBaseMissing }: PushFacts): ActionVerdict {
  const number = action.pull;
  const skipAsOutdated = (reason: SafeMarkdown) => skipAction(reason, OUTDATED_CAUSE);
  if (pushedSha) return completeAction(createResult(number, pushedSha));
  if (!pullRequest) return skipAsOutdated(messages.formatBlocker(number, messages.BLOCKERS.missing));
  if (pullRequest.state !== "OPEN") return skipAsOutdated(messages.formatBlocker(number, messages.BLOCKERS.notOpen));
  if (hasHoldLabel(pullRequest.labels)) return skipAction(messages.formatBlocker(number, messages.BLOCKERS.onHold));
  if (isFromDefaultBranch(pullRequest)) return skipAsOutdated(messages.formatHeadIsDefaultBranch(number));
  if (pullRequest.tip !== action.head) return skipAsOutdated(messages.formatHeadMoved(pullRequest));
  if (isRebaseBaseMissing) return skipAsOutdated(messages.formatRebaseBaseMissing(number, pullRequest.baseBranch));
  const forkBlocker = findForkPushBlocker(pullRequest);
  if (forkBlocker) return skipAction(messages.formatPushForbidden(number, forkBlocker), UNWRITABLE_FORK_CAUSE);
  const isSameDestination = pullRequest.branch === action.branch && pullRequest.fork?.name === action.fork;
  return isSameDestination ? APPLY_VERDICT : skipAsOutdated(messages.formatBranchRenamed(number));
}

async function needsWorkflowsPermission({ head, content }: PushAction, context: ActionContext): Promise<boolean> {
  if (!("commit" in content)) return needsWorkflowsForChange(content.change, context);
  if (await hasDifferentWorkflows(context.client, head)) return true;
  const mirror = getGitMirror(context);
  await mirror.fetchCommit(head);
  await importStoredCommits(content.commit, context);
  // A commit can change a workflow that a later commit restores, so the log is read instead of a diff.
  const logArguments = ["log", "-1", "--format=%H", `${head}...${content.commit}`, "--", WORKFLOWS_DIRECTORY];
  return (await mirror.runGitText(logArguments)) !== "";
}

async function importStoredCommits(commit: string, context: ActionContext): Promise<void> {
  const commits = await getRunState(context).get(getCommitsKey(commit));
  if (!commits) throw new UserError(messages.COMMITS_NOT_STORED);
  await importCommits(getGitMirror(context), commits);
}

async function pushSignedCommit(action: PushAction, content: SignedContent, context: WriteContext): Promise<string> {
  const { client, assertAuthorized } = context;
  const state = getRunState(context);
  const key = getSignedCommitKey(content);
  // The first stored commit wins, so that every attempt on every worker moves the branch to the same commit.
  if (!(await state.get(key))) await state.setOnce(key, await createCommit(content, context));
  const sha = shaSchema.parse(await state.get(key));
  // GitHub rejects a non-fast-forward update, but a fast-forward could restore commits that a force push just removed.
  if ((await readBranchHead(client, action.branch)) !== action.head) throw new BranchMovedError(action);
  await assertAuthorized();
  const params = { ...client.repoParams, ref: `heads/${action.branch}`, sha, force: false };
  await client.request("PATCH /repos/{owner}/{repo}/git/refs/{ref}", params);
  return sha;
}

async function pushUnsignedCommits(action: PushAction, commit: string, context: WriteContext): Promise<string> {
  const { client, assertAuthorized } = context;
  const { fork, branch, head } = action;
  const mirror = getGitMirror(context);
  await importStoredCommits(commit, context);
  await assertAuthorized();
  const remote = fork ? { ...client.remote, url: new URL(`../${fork}.git`, client.url).href } : client.remote;
  const result = await pushBranch(mirror, { to: remote, branch, commit, expected: head });
  if (result.status === "stale") throw new BranchMovedError(action);
  if (result.status === "refused") throw new UserError(messages.formatGitHubRejection(result.reason));
  return commit;
}
