import { GraphqlResponseError } from "@octokit/graphql";
import type { Check } from "../../github/checks.ts";
import { isUnchangedSinceSnapshot } from "../../github/items.ts";
import { hasHoldLabel } from "../../github/labels.ts";
import { addToMergeQueue, type Mergeability, readMergeability } from "../../github/mergeability.ts";
import { hasDifferentWorkflows } from "../../github/workflow-files.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import { UserError } from "../../lib/user-error.ts";
import {
  type ActionHandler,
  type ActionResult,
  type ActionVerdict,
  APPLY_VERDICT,
  completeAction,
  skipAction,
} from "./handler.ts";
import * as messages from "./messages.ts";
import type { MergeAction } from "./schemas.ts";

/** GitHub sends no webhook when it has computed whether a pull request has conflicts. */
const MERGEABILITY_POLL_INTERVAL_MS = 5000;

interface MergeFacts {
  mergeability: Mergeability | undefined;
  appLogin: string;
}

export const mergeHandler: ActionHandler<MergeAction, MergeFacts> = {
  writesContents: true,
  needsWorkflowsPermission: ({ head }, { client }) => hasDifferentWorkflows(client, head),
  writeCount: 1,
  formatAction: messages.formatMergeAction,
  listItemNumbers: (action) => [action.pull.number],
  getRequiredHead: (action) => ({ number: action.pull.number, head: action.head }),
  getAwaitedItem: (action) => action.pull.number,
  evaluateAction,

  readFacts: (actions, { client }) =>
    Promise.all(
      actions.map(async (action) => ({
        mergeability: await readMergeability(client, action.pull.number),
        appLogin: client.login,
      })),
    ),

  async applyAction({ pull: { number }, head, method }, { mergeability }, { client }) {
    if (mergeability?.isMergeQueueEnabled) {
      await addToMergeQueue(client, mergeability.nodeId, head).catch((error: unknown) => {
        throw error instanceof GraphqlResponseError
          ? new UserError(messages.formatGitHubRejection(error.message))
          : error;
      });
      return { markdown: messages.formatEnqueued(number), number };
    }
    const params = { ...client.repoParams, pull_number: number, sha: head, merge_method: method };
    const { data } = await client.request("PUT /repos/{owner}/{repo}/pulls/{pull_number}/merge", params);
    return createResult(number, data.sha);
  },
};

function createResult(number: number, sha: string | undefined): ActionResult {
  return { markdown: messages.formatMerged(number), number, sha };
}

function evaluateAction(action: MergeAction, { mergeability, appLogin }: MergeFacts): ActionVerdict {
  const { number } = action.pull;
  if (!mergeability) return skipAction(messages.formatBlocker(number, messages.BLOCKERS.missing));
  const { item, head, mergedBy, mergeSha, baseRefName, methods, mergeable } = mergeability;
  if (head !== action.head) return skipAction(messages.formatBlocker(number, messages.BLOCKERS.newPush));
  // GitHub may attribute a queue's merge to the queue.
  if (item.state === "MERGED" && (mergedBy === appLogin || action.usesQueue))
    return completeAction(createResult(number, mergeSha));
  if (mergeability.isInMergeQueue) return completeAction({ markdown: messages.formatEnqueued(number), number });
  const blocker = findMergeBlocker(mergeability);
  if (blocker) return skipAction(messages.formatBlocker(number, blocker));
  // An edit to the description can change which issues the merge closes.
  if (!isUnchangedSinceSnapshot(item, action.pull) || baseRefName !== action.baseBranch) {
    return skipAction(messages.formatPullRequestEdited(number));
  }
  const { isMergeQueueEnabled: usesQueue, checks } = mergeability;
  if (usesQueue !== Boolean(action.usesQueue)) {
    return { type: "hold", markdown: messages.MERGE_QUEUE_CHANGED, updatedAction: { ...action, usesQueue } };
  }
  if (!usesQueue && !methods.includes(action.method)) return skipAction(messages.formatMethodDisallowed(action.method));
  const conditions = listUnmetMergeConditions(mergeability);
  if (conditions.length > 0) return { type: "wait", markdown: messages.formatWaitingForConditions(conditions) };
  // Where no check is required, only the approver can decide that a failure does not matter.
  const failedChecks = listOptionalFailures(checks);
  const newFailures = failedChecks.filter((name) => !action.failedChecks?.includes(name));
  if (newFailures.length > 0 && !checks.some(({ isRequired }) => isRequired)) {
    return {
      type: "hold",
      markdown: messages.formatNewCheckFailures(newFailures),
      updatedAction: { ...action, failedChecks },
    };
  }
  if (mergeable === "MERGEABLE") return APPLY_VERDICT;
  return { type: "wait", markdown: messages.CHECKING_FOR_CONFLICTS, recheckMs: MERGEABILITY_POLL_INTERVAL_MS };
}

/** Returns the names of the failed checks that the base branch's rules do not require. */
export const listOptionalFailures = (checks: Check[]): string[] =>
  checks.flatMap(({ name, state, isRequired }) => (state === "failed" && !isRequired ? name : []));

/** Returns why the pull request cannot merge at its current head, as a predicate such as "is already closed". */
export function findMergeBlocker({ item, mergeable, mergeStateStatus }: Mergeability): SafeMarkdown | undefined {
  if (item.state === "MERGED") return messages.BLOCKERS.alreadyMerged;
  if (item.state === "CLOSED") return messages.BLOCKERS.alreadyClosed;
  if (hasHoldLabel(item.labels)) return messages.BLOCKERS.onHold;
  if (mergeable === "CONFLICTING") return messages.BLOCKERS.conflicting;
  return mergeStateStatus === "BEHIND" ? messages.BLOCKERS.behindBase : undefined;
}

/** Returns the merge conditions that are unmet but can be met without another push. */
export function listUnmetMergeConditions(mergeability: Mergeability): SafeMarkdown[] {
  const { checks, isDraft, changesRequested, reviewDecision, unresolvedThreads, mergeStateStatus } = mergeability;
  const requiredChecks = checks.filter(({ isRequired }) => isRequired);
  const listCheckNames = (candidates: Check[], state: Check["state"]) =>
    candidates.flatMap((check) => (check.state === state ? check.name : []));
  // Where no check is required, the merge waits for the result of every check.
  const pendingChecks = listCheckNames(requiredChecks.length > 0 ? requiredChecks : checks, "pending");
  const failedChecks = listCheckNames(requiredChecks, "failed");
  const conditions = [
    isDraft && messages.MERGE_CONDITIONS.draft,
    pendingChecks.length > 0 && messages.formatPendingChecks(pendingChecks),
    failedChecks.length > 0 && messages.formatFailedChecks(failedChecks),
    changesRequested && messages.MERGE_CONDITIONS.changesRequested,
    reviewDecision === "REVIEW_REQUIRED" && messages.MERGE_CONDITIONS.requiredReview,
    unresolvedThreads > 0 && messages.formatUnresolvedThreads(unresolvedThreads),
  ].filter((condition) => condition !== false);
  return conditions.length === 0 && mergeStateStatus === "BLOCKED"
    ? [messages.MERGE_CONDITIONS.branchRules]
    : conditions;
}
