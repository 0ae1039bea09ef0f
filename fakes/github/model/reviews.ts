import { requireItemWrite } from "../access.ts";
import { ApiError, parseOptionalText, requireOneOf, requireText } from "../errors.ts";
import { findHunk } from "../git/diff.ts";
import { serializePullRequest } from "../json/pull-requests.ts";
import { serializeReview, serializeReviewComment } from "../json/reviews.ts";
import { listPullRequestFiles } from "../queries/pull-requests.ts";
import { requireCommentAccess, UNEDITED_FIELDS } from "./comments.ts";
import { recordItemChange } from "./events.ts";

const REVIEW_STATES = { APPROVE: "APPROVED", REQUEST_CHANGES: "CHANGES_REQUESTED", COMMENT: "COMMENTED" };

function throwUnprocessable(reason: string): never {
  throw new ApiError(422, "Unprocessable Entity", { errors: [reason] });
}

/** Without `event`, the review is pending and visible only to its author. One invalid comment rejects the review. */
export function createReview(actor, pull, { event, body, comments = [], commit_id: sha = pull.headRefOid }: any) {
  requireCommentAccess(actor, pull);
  if (sha !== pull.headRefOid && pull.repo.git.resolveCommit(sha) !== sha)
    throwUnprocessable("The commitOID is not part of the pull request");
  if (pull.reviews.some((review) => review.author === actor.user && review.state === "PENDING")) {
    throwUnprocessable("User can only have one pending review per pull request");
  }
  const drafts = comments.map((comment) => ({
    location: resolveCommentLocation(pull, sha, comment),
    body: requireCommentBody(comment.body),
  }));
  if (event) validateReviewEvent(actor, pull, event, body || drafts.length);
  const review = createReviewRecord(actor, pull, sha, parseOptionalText(body, "PullRequestReview", "body") ?? "");
  for (const { location, body } of drafts) {
    const fields = { repo: pull.repo, item: pull, sha, isResolved: false, resolvedBy: null, comments: [], ...location };
    addToThread(review, pull.repo.github.createNode("PullRequestReviewThread", fields), body);
  }
  if (event) publishReview(actor, review, event);
  return review;
}

export function submitReview(actor, review, { event, body = review.body }) {
  if (review.state !== "PENDING") throwUnprocessable("Can not submit a review that is not pending");
  validateReviewEvent(actor, review.item, event, body || review.comments.length);
  review.body = body;
  publishReview(actor, review, event);
}

export function replyToThread(actor, thread, body: unknown) {
  requireCommentAccess(actor, thread.item);
  const text = requireCommentBody(body);
  const review = createReviewRecord(actor, thread.item, thread.item.headRefOid, "");
  addToThread(review, thread, text);
  publishReview(actor, review, "COMMENT");
  return review.comments[0];
}

export function dismissReview(actor, review, message: unknown) {
  requireItemWrite(actor, review.item, "write");
  requireText(message, "PullRequestReview", "message");
  if (!["APPROVED", "CHANGES_REQUESTED"].includes(review.state))
    throwUnprocessable(`Can not dismiss a ${review.state.toLowerCase()} pull request review`);
  review.state = "DISMISSED";
  emitReviewEvent(actor, review, "dismissed");
}

export function setResolved(actor, thread, isResolved: boolean) {
  requireItemWrite(actor, thread.item, "write", thread.item);
  Object.assign(thread, { isResolved, resolvedBy: isResolved ? actor.user : null });
  const action = isResolved ? "resolved" : "unresolved";
  const { repo, item } = thread;
  repo.github.logWrite(actor, `thread.${action}`, repo, { number: item.number });
  const buildThreadPayload = () => ({ node_id: thread.nodeId, comments: thread.comments.map(serializeReviewComment) });
  repo.github.emitEvent(actor, "pull_request_review_thread", repo, () => ({
    action,
    thread: buildThreadPayload(),
    pull_request: serializePullRequest(item),
  }));
}

const requireCommentBody = (body: unknown) => requireText(body, "PullRequestReviewComment", "body");

function validateReviewEvent(actor, pull, event: string, hasContent: unknown) {
  requireOneOf(event, Object.keys(REVIEW_STATES), "event");
  if (event !== "COMMENT" && pull.author === actor.user) {
    throwUnprocessable(
      `Review Can not ${event === "APPROVE" ? "approve" : "request changes on"} your own pull request`,
    );
  }
  if (event !== "APPROVE" && !hasContent) throwUnprocessable("Review body is required");
}

function resolveCommentLocation(
  pull,
  sha: string,
  { path, line, side = "RIGHT", start_line = null, start_side = side, subject_type },
) {
  const file =
    listPullRequestFiles(pull, sha).find(({ filename }) => filename === path) ??
    throwUnprocessable("Path could not be resolved");
  const location = {
    path,
    diffSide: requireOneOf(side, ["LEFT", "RIGHT"], "side"),
    startLine: start_line,
    startDiffSide: start_line && start_side,
  };
  if (subject_type === "file") return { ...location, line: null, diffHunk: "", subjectType: "FILE" };
  const diffHunk = findHunk(file.patch, line, side) ?? throwUnprocessable("Line could not be resolved");
  if (start_line !== null) {
    if (start_side === side && start_line >= line)
      throwUnprocessable("Pull request review thread start line must precede the end line.");
    if (findHunk(file.patch, start_line, start_side) !== diffHunk) {
      throwUnprocessable("Pull request review thread start line must be part of the same hunk as the line.");
    }
  }
  return { ...location, line, diffHunk, subjectType: "LINE" };
}

function createReviewRecord(actor, pull, sha: string, body: string) {
  const { repo } = pull;
  const fields = { repo, item: pull, author: actor.user, sha, body, state: "PENDING", submittedAt: null, comments: [] };
  const review = repo.github.createNode("PullRequestReview", { ...fields, ...UNEDITED_FIELDS, reactions: [] });
  pull.reviews.push(review);
  return review;
}

function addToThread(review, thread, body: string) {
  const { repo, item, author } = review;
  const fields = { repo, item, author, review, thread, body, replyTo: thread.comments[0] ?? null, reactions: [] };
  const comment = repo.github.createNode("PullRequestReviewComment", { ...fields, ...UNEDITED_FIELDS });
  review.comments.push(comment);
  thread.comments.push(comment);
}

function publishReview(actor, review, event: string) {
  const { repo, item: pull } = review;
  Object.assign(review, { state: REVIEW_STATES[event], submittedAt: repo.github.getTimestamp() });
  pull.timeline.push(review);
  pull.requestedReviewers = pull.requestedReviewers.filter((user) => user !== actor.user);
  emitReviewEvent(actor, review, "submitted");
  for (const comment of review.comments) {
    repo.reviewComments.set(comment.id, comment);
    if (!comment.replyTo) pull.reviewThreads.push(comment.thread);
    emitReviewCommentEvent(actor, comment, "created");
  }
}

function emitReviewEvent(actor, review, action: string) {
  const { repo, item } = review;
  recordItemChange(actor, item, `review.${action}`, { id: review.id, state: review.state });
  // In webhooks, `state` is lowercase and an empty `body` is null.
  const buildReviewPayload = () => ({
    ...serializeReview(review),
    state: review.state.toLowerCase(),
    body: review.body || null,
  });
  repo.github.emitEvent(actor, "pull_request_review", repo, () => ({
    action,
    review: buildReviewPayload(),
    pull_request: serializePullRequest(item),
  }));
}

export function emitReviewCommentEvent(actor, comment, action: string) {
  const { repo, item } = comment;
  recordItemChange(actor, item, `review_comment.${action}`, { id: comment.id, body: comment.body });
  repo.github.emitEvent(actor, "pull_request_review_comment", repo, () => ({
    action,
    comment: serializeReviewComment(comment),
    pull_request: serializePullRequest(item),
  }));
}
