import { rebaseChange } from "../../git/merge.ts";
import { appendMarker } from "../../github/comments.ts";
import { readBranchHead } from "../../github/contents.ts";
import {
  createItemSnapshot,
  type Item,
  isUnchangedSinceSnapshot,
  readItems,
  wasStateChangedSinceSnapshot,
} from "../../github/items.ts";
import { hasHoldLabel } from "../../github/labels.ts";
import { createCommit, isCommitOfChange, loadChange, needsWorkflowsForChange } from "./commit.ts";
import {
  type ActionContext,
  type ActionHandler,
  type ActionResult,
  type ActionVerdict,
  APPLY_VERDICT,
  completeAction,
  getGitMirror,
  OUTDATED_CAUSE,
  skipAction,
  type WriteContext,
} from "./handler.ts";
import * as messages from "./messages.ts";
import type { ChangeRef, OpenPullRequestAction } from "./schemas.ts";

interface BaseComparison {
  /** Whether the base branch lost the change's base commit, which the pull request would then reintroduce. */
  isBaseRewritten: boolean;
  conflicts: string[];
}

interface OpenPullRequestFacts extends BaseComparison {
  /** The new branch, if it already exists. */
  branch: { sha: string; hasApprovedCommit: boolean } | undefined;
  /** The pull request that an earlier attempt opened. */
  openedPullRequest: { number: number; sha: string } | undefined;
  hasBaseBranch: boolean;
  issue: Item | undefined;
}

export const openPullRequestHandler: ActionHandler<OpenPullRequestAction, OpenPullRequestFacts> = {
  writesContents: true,
  needsWorkflowsPermission: ({ change }, context) => needsWorkflowsForChange(change, context),
  writeCount: 4,
  formatAction: messages.formatOpenPullRequestAction,
  listItemNumbers,
  readFacts: (actions, context) => Promise.all(actions.map((action) => readActionFacts(action, context))),
  evaluateAction,
  applyAction,
};

function listItemNumbers({ issue }: OpenPullRequestAction): number[] {
  return issue ? [issue.number] : [];
}

function createResult({ number, sha }: { number: number; sha: string }): ActionResult {
  return { markdown: messages.formatPullRequestOpened(number), number, sha };
}

async function readActionFacts(action: OpenPullRequestAction, context: ActionContext): Promise<OpenPullRequestFacts> {
  const { client } = context;
  const head = `${client.repoParams.owner}:${action.branch}`;
  const [sha, baseHead, { data: pullRequests }, items] = await Promise.all([
    readBranchHead(client, action.branch),
    readBranchHead(client, action.baseBranch),
    client.request("GET /repos/{owner}/{repo}/pulls", { ...client.repoParams, head, state: "all" }),
    readItems(client, listItemNumbers(action)),
  ]);
  const opened = pullRequests.find(({ user }) => user?.login === client.login);
  const hasBaseMoved = baseHead !== undefined && baseHead !== action.change.base;
  return {
    branch: sha ? { sha, hasApprovedCommit: await isCommitOfChange(client, sha, action.change) } : undefined,
    openedPullRequest: opened && { number: opened.number, sha: opened.head.sha },
    hasBaseBranch: baseHead !== undefined,
    ...(hasBaseMoved && !opened
      ? await compareWithBase(action.change, baseHead, context)
      : { isBaseRewritten: false, conflicts: [] }),
    issue: action.issue && items.get(action.issue.number),
  };
}

async function compareWithBase(change: ChangeRef, baseHead: string, context: ActionContext): Promise<BaseComparison> {
  const mirror = getGitMirror(context);
  await mirror.fetchCommit(baseHead);
  const rebased = await rebaseChange(mirror, await loadChange(change, context), baseHead);
  return {
    isBaseRewritten: (await mirror.findMergeBase(change.base, baseHead)) !== change.base,
    conflicts: "conflicts" in rebased ? rebased.conflicts : [],
  };
}

function evaluateAction(action: OpenPullRequestAction, facts: OpenPullRequestFacts): ActionVerdict {
  const { baseBranch } = action;
  const { branch, openedPullRequest, conflicts } = facts;
  if (openedPullRequest) return completeAction(createResult(openedPullRequest));
  if (branch && !branch.hasApprovedCommit) return skipAction(messages.formatBranchInUse(action.branch));
  if (!facts.hasBaseBranch) return skipAction(messages.formatBranchMissing(baseBranch), OUTDATED_CAUSE);
  if (facts.isBaseRewritten) return skipAction(messages.formatBaseRewritten(baseBranch), OUTDATED_CAUSE);
  if (conflicts.length > 0) return skipAction(messages.formatBaseConflicts(baseBranch, conflicts), OUTDATED_CAUSE);
  return evaluateIssue(action, facts.issue);
}

function evaluateIssue(action: OpenPullRequestAction, issue: Item | undefined): ActionVerdict {
  const snapshot = action.issue;
  if (!snapshot) return APPLY_VERDICT;
  const { number } = snapshot;
  const { BLOCKERS, formatBlocker } = messages;
  if (!issue) return skipAction(formatBlocker(number, BLOCKERS.missing));
  if (issue.state !== "OPEN" && wasStateChangedSinceSnapshot(issue, snapshot)) {
    return skipAction(formatBlocker(number, BLOCKERS.closed));
  }
  if (hasHoldLabel(issue.labels)) return skipAction(formatBlocker(number, BLOCKERS.onHold));
  if (isUnchangedSinceSnapshot(issue, snapshot)) return APPLY_VERDICT;
  if (issue.isPull) return skipAction(formatBlocker(number, BLOCKERS.changedSinceRunStart), OUTDATED_CAUSE);
  return {
    type: "hold",
    markdown: formatBlocker(number, BLOCKERS.editedSinceRunStart),
    updatedAction: { ...action, issue: createItemSnapshot(issue) },
  };
}

async function applyAction(
  action: OpenPullRequestAction,
  { branch }: OpenPullRequestFacts,
  context: WriteContext,
): Promise<ActionResult> {
  const { client, markerKey, assertAuthorized } = context;
  const { change, commitMessage: message, signOff } = action;
  const sha = branch?.sha ?? (await createCommit({ change, message, signOff }, context));
  await assertAuthorized();
  if (!branch) {
    const ref = `refs/heads/${action.branch}`;
    await client.request("POST /repos/{owner}/{repo}/git/refs", { ...client.repoParams, ref, sha });
    await assertAuthorized();
  }
  const { data } = await client.request("POST /repos/{owner}/{repo}/pulls", {
    ...client.repoParams,
    head: action.branch,
    base: action.baseBranch,
    title: action.title,
    body: appendMarker(action.body, markerKey),
  });
  return createResult({ number: data.number, sha });
}
