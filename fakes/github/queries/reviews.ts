import { hasRole } from "../access.ts";
import { findHunk, listChangedFiles } from "../git/diff.ts";
import { getProtectionRules } from "./pull-requests.ts";

export const listVisibleReviews = (actor, pull) =>
  pull.reviews.filter((review) => review.state !== "PENDING" || review.author === actor.user);

/** Returns each reviewer's latest review among those in one of `states`. */
export function listLatestReviews(pull, states = ["APPROVED", "CHANGES_REQUESTED", "DISMISSED"]): any[] {
  return [
    ...new Map(
      pull.reviews.filter(({ state }) => states.includes(state)).map((review) => [review.author, review]),
    ).values(),
  ];
}

export function getReviewDecision(pull) {
  const states = listLatestReviews(pull)
    .filter(({ author }) => hasRole(author, pull.repo, "write"))
    .map(({ state }) => state);
  if (states.includes("CHANGES_REQUESTED")) return "CHANGES_REQUESTED";
  const { reviews } = getProtectionRules(pull);
  if (!reviews) return null;
  return states.filter((state) => state === "APPROVED").length >= reviews ? "APPROVED" : "REVIEW_REQUIRED";
}

/** Whether commits after `sha` changed a hunk that contains the thread's `line`. */
export function isOutdated({ repo, item, sha, path, line }) {
  if (sha === item.headRefOid) return false;
  const file = listChangedFiles(repo.git, sha, item.headRefOid).find(({ filename }) => filename === path);
  return Boolean(file && findHunk(file.patch, line, "LEFT"));
}

export const listReviewComments = (pull) => [...pull.repo.reviewComments.values()].filter(({ item }) => item === pull);
