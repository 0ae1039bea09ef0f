import { requireItemWrite } from "../access.ts";
import { requireString, requireText, throwApiError } from "../errors.ts";
import { serializeReview, serializeReviewComment } from "../json/reviews.ts";
import { createReview, dismissReview, emitReviewCommentEvent, replyToThread, submitReview } from "../model/reviews.ts";
import { listReviewComments, listVisibleReviews } from "../queries/reviews.ts";
import {
  ApiResponse,
  defineCommentRoute,
  defineItemRoute,
  defineRepoRoute,
  paginateList,
  requireById,
  sortByDate,
} from "./route.ts";

const requireReview = ({ actor, item, params }) => requireById(listVisibleReviews(actor, item), params.id);

function replyToComment({ actor, item, body }, id: string) {
  const parent = requireById(listReviewComments(item), id);
  if (parent.replyTo) throwApiError(422, "Replies to replies are not supported");
  return serializeReviewComment(replyToThread(actor, parent.thread, body.body));
}

export const reviewRoutes = [
  defineItemRoute("GET /pulls/{#number}/reviews", (request) =>
    paginateList(request, listVisibleReviews(request.actor, request.item), serializeReview),
  ),
  defineItemRoute(
    "POST /pulls/{#number}/reviews",
    ({ actor, item, body }) => new ApiResponse(200, serializeReview(createReview(actor, item, body))),
  ),
  defineItemRoute("GET /pulls/{#number}/reviews/{#id}", (request) => serializeReview(requireReview(request))),
  defineItemRoute("GET /pulls/{#number}/reviews/{#id}/comments", (request) =>
    paginateList(request, requireReview(request).comments, serializeReviewComment),
  ),

  defineItemRoute("POST /pulls/{#number}/reviews/{#id}/events", (request) => {
    submitReview(request.actor, requireReview(request), request.body);
    return new ApiResponse(200, serializeReview(requireReview(request)));
  }),

  defineItemRoute("PUT /pulls/{#number}/reviews/{#id}/dismissals", (request) => {
    dismissReview(request.actor, requireReview(request), request.body.message);
    return serializeReview(requireReview(request));
  }),

  defineItemRoute("GET /pulls/{#number}/comments", (request) =>
    paginateList(request, sortByDate(listReviewComments(request.item), request.query, "asc"), serializeReviewComment),
  ),

  defineItemRoute("POST /pulls/{#number}/comments", (request) => {
    const { actor, item, body } = request;
    if (body.in_reply_to) return replyToComment(request, body.in_reply_to);
    const review = createReview(actor, item, {
      event: "COMMENT",
      commit_id: requireString(body.commit_id, "commit_id"),
      comments: [body],
    });
    return serializeReviewComment(review.comments[0]);
  }),

  defineItemRoute("POST /pulls/{#number}/comments/{#id}/replies", (request) =>
    replyToComment(request, request.params.id),
  ),

  defineRepoRoute("GET /pulls/comments", "pull_requests", (request) => {
    const comments = [...request.repo.reviewComments.values()];
    return paginateList(request, sortByDate(comments, request.query, "asc"), serializeReviewComment);
  }),

  defineCommentRoute("GET /pulls/comments/{#id}", "reviewComments", ({ comment }) => serializeReviewComment(comment)),

  defineCommentRoute("PATCH /pulls/comments/{#id}", "reviewComments", ({ github, actor, comment, body }) => {
    requireItemWrite(actor, comment.item, "write", comment);
    const text = requireText(body.body, "PullRequestReviewComment", "body");
    Object.assign(comment, {
      body: text,
      updatedAt: github.getTimestamp(),
      lastEditedAt: github.getTimestamp(),
      editor: actor.user,
    });
    emitReviewCommentEvent(actor, comment, "edited");
    return serializeReviewComment(comment);
  }),
];
