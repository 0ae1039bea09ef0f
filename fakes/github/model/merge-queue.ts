import { requireWrite } from "../access.ts";
import { throwApiError } from "../errors.ts";
import { findRuleViolation, hasConflicts } from "../queries/merge.ts";
import { getProtectionRules } from "../queries/pull-requests.ts";
import { addToTimeline, emitItemEvent, recordItemChange } from "./events.ts";
import { mergePullRequest } from "./merge.ts";

export function enqueuePullRequest(actor, pull, { expectedHeadOid }) {
  requireWrite(actor, pull.repo, "contents");
  if (!getProtectionRules(pull).mergeQueue) throwApiError(422, "No merge queue is enabled for the base branch");
  if (pull.enqueuer) throwApiError(422, "Pull request is already in the queue");
  if (expectedHeadOid && expectedHeadOid !== pull.headRefOid) throwApiError(422, "The head ref has changed");
  const isMergeable = pull.state === "open" && !pull.isDraft && !hasConflicts(pull);
  const violation = isMergeable ? findRuleViolation(pull) : "Pull request is not mergeable";
  if (violation) throwApiError(422, violation);
  pull.enqueuer = actor;
  recordItemChange(actor, pull, "pull.enqueue");
  emitItemEvent(actor, pull, "enqueued");
}

/** Takes `pull` out of the queue, and merges it unless `failureReason` is set. */
export function processQueueEntry(pull, failureReason?: string) {
  const { enqueuer } = pull;
  if (!failureReason) mergePullRequest(enqueuer, pull, { merge_method: "squash" });
  pull.enqueuer = undefined;
  addToTimeline(pull, "RemovedFromMergeQueueEvent", enqueuer.user, { reason: failureReason ?? "merged" });
  emitItemEvent(enqueuer, pull, "dequeued", { reason: failureReason ?? "MERGE" });
}
