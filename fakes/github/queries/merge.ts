import { computeMergedTree, isAncestor } from "../git/commits.ts";
import { getCheckOutcome, listCheckContexts } from "./checks.ts";
import { getBaseSha, getProtectionRules } from "./pull-requests.ts";
import { getReviewDecision } from "./reviews.ts";

export const hasConflicts = (pull) =>
  !pull.seededFiles && !computeMergedTree(pull.repo.git, getBaseSha(pull), pull.headRefOid);

export const isBehind = (pull) =>
  getProtectionRules(pull).upToDate && !isAncestor(pull.repo.git, getBaseSha(pull), pull.headRefOid);

/** Returns the message for the first branch protection rule that `pull` violates, if any. */
export function findRuleViolation(pull) {
  const { checks = [], reviews, conversations } = getProtectionRules(pull);
  const contexts = listCheckContexts(pull.repo, pull.headRefOid);
  const missingCheck = checks.find(
    (name) => !contexts.some((check) => (check.name ?? check.context) === name && getCheckOutcome(check) === "success"),
  );
  if (missingCheck) return `Required status check "${missingCheck}" is expected.`;
  if (reviews && getReviewDecision(pull) !== "APPROVED")
    return `At least ${reviews} approving review is required by reviewers with write access.`;
  if (conversations && pull.reviewThreads.some((thread) => !thread.isResolved)) return "All comments must be resolved.";
  return undefined;
}

/** Returns the REST API's `mergeable_state`. */
export function getMergeState(pull) {
  if (pull.state !== "open" || pull.repo.unknownMergeStateReads > 0) return "unknown";
  if (hasConflicts(pull)) return "dirty";
  if (pull.isDraft) return "draft";
  if (isBehind(pull)) return "behind";
  if (findRuleViolation(pull)) return "blocked";
  return listCheckContexts(pull.repo, pull.headRefOid).every((check) => getCheckOutcome(check) === "success")
    ? "clean"
    : "unstable";
}
