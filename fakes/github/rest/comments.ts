import { serializeComment, serializeReaction } from "../json/issues.ts";
import { addComment, addReaction, deleteComment, editComment, removeReaction } from "../model/comments.ts";
import {
  ApiResponse,
  defineCommentRoute,
  defineItemRoute,
  defineRepoRoute,
  paginateList,
  requireById,
  sortByDate,
} from "./route.ts";

function defineReactionRoutes(
  path: string,
  defineSubjectRoute: (pattern: string, handle: (request: any) => unknown) => any,
) {
  const getSubject = (request) => request.comment ?? request.item;
  return [
    defineSubjectRoute(`GET ${path}/reactions`, (request) => {
      const { content } = request.query;
      return paginateList(
        request,
        getSubject(request).reactions.filter((reaction) => !content || reaction.content === content),
        serializeReaction,
      );
    }),
    defineSubjectRoute(`POST ${path}/reactions`, (request) => {
      const { reaction, isNew } = addReaction(request.actor, getSubject(request), request.body.content);
      return new ApiResponse(isNew ? 201 : 200, serializeReaction(reaction));
    }),
    defineSubjectRoute(`DELETE ${path}/reactions/{#reaction}`, (request) => {
      removeReaction(
        request.actor,
        getSubject(request),
        requireById(getSubject(request).reactions, request.params.reaction),
      );
    }),
  ];
}

const defineIssueCommentRoute = (pattern, handle) => defineCommentRoute(pattern, "comments", handle);

export const commentRoutes = [
  defineItemRoute("POST /issues/{#number}/comments", ({ actor, item, body }) =>
    serializeComment(addComment(actor, item, body.body)),
  ),

  // An item's comments are always listed oldest first: this endpoint has no `sort` or `direction`.
  defineItemRoute("GET /issues/{#number}/comments", (request) => {
    return paginateList(
      request,
      sortByDate(request.item.comments, { since: request.query.since }, "asc"),
      serializeComment,
    );
  }),

  defineRepoRoute("GET /issues/comments", "issues", (request) => {
    const comments = [...request.repo.comments.values()].filter(({ item }) => !item.isRemoved);
    return paginateList(
      request,
      sortByDate(comments, request.query.sort ? request.query : { since: request.query.since }, "asc"),
      serializeComment,
    );
  }),

  defineIssueCommentRoute("GET /issues/comments/{#id}", ({ comment }) => serializeComment(comment)),
  defineIssueCommentRoute("PATCH /issues/comments/{#id}", ({ actor, comment, body }) =>
    serializeComment(editComment(actor, comment, body.body)),
  ),
  defineIssueCommentRoute("DELETE /issues/comments/{#id}", ({ actor, comment }) => deleteComment(actor, comment)),

  ...defineReactionRoutes("/issues/comments/{#id}", defineIssueCommentRoute),
  ...defineReactionRoutes("/issues/{#number}", defineItemRoute),
  ...defineReactionRoutes("/pulls/comments/{#id}", (pattern, handle) =>
    defineCommentRoute(pattern, "reviewComments", handle),
  ),
];
