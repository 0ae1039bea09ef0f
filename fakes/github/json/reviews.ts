import { isOutdated } from "../queries/reviews.ts";
import { getItemUrl, serializeAuthoredContent } from "./issues.ts";
import { getApiUrl } from "./repos.ts";

export function serializeReview(review) {
  const { id, item, state, sha, submittedAt } = review;
  const html_url = `${getItemUrl(item)}#pullrequestreview-${id}`;
  return {
    ...serializeAuthoredContent(review),
    html_url,
    pull_request_url: getApiUrl(item.repo, `/pulls/${item.number}`),
    state,
    commit_id: sha,
    submitted_at: submittedAt ?? undefined,
  };
}

export function serializeReviewComment(comment) {
  const { id, repo, item, thread } = comment;
  return {
    ...serializeAuthoredContent(comment),
    url: getApiUrl(repo, `/pulls/comments/${id}`),
    html_url: `${getItemUrl(item)}#discussion_r${id}`,
    pull_request_url: getApiUrl(repo, `/pulls/${item.number}`),
    pull_request_review_id: comment.review.id,
    in_reply_to_id: comment.replyTo?.id,
    path: thread.path,
    diff_hunk: thread.diffHunk,
    commit_id: thread.sha,
    original_commit_id: thread.sha,
    line: isOutdated(thread) ? null : thread.line,
    original_line: thread.line,
    side: thread.diffSide,
    start_line: thread.startLine,
    start_side: thread.startDiffSide,
    subject_type: thread.subjectType.toLowerCase(),
  };
}
