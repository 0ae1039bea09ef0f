import { hasRole, requireItemWrite } from "../access.ts";
import { requireOneOf, requireText, throwApiError } from "../errors.ts";
import { serializeComment, serializeIssue } from "../json/issues.ts";
import { recordItemChange } from "./events.ts";
import { linkMentions } from "./references.ts";

export const REACTIONS = {
  THUMBS_UP: "+1",
  THUMBS_DOWN: "-1",
  LAUGH: "laugh",
  CONFUSED: "confused",
  HEART: "heart",
  HOORAY: "hooray",
  ROCKET: "rocket",
  EYES: "eyes",
};

export const UNEDITED_FIELDS = { lastEditedAt: null, editor: null, isMinimized: false, minimizedReason: null };

export function createCommentRecord(item, fields) {
  const { repo } = item;
  const comment = repo.github.createNode("IssueComment", { repo, item, reactions: [], ...UNEDITED_FIELDS, ...fields });
  item.comments.push(comment);
  item.timeline.push(comment);
  repo.comments.set(comment.id, comment);
  return comment;
}

export function requireCommentAccess(actor, item) {
  requireItemWrite(actor, item, "read");
  if (item.locked && !hasRole(actor.user, item.repo, "write"))
    throwApiError(403, "Unable to create comment because issue is locked.");
}

export function addComment(actor, item, body: unknown) {
  requireCommentAccess(actor, item);
  const comment = createCommentRecord(item, { author: actor.user, body: requireText(body, "IssueComment", "body") });
  linkMentions(item, comment);
  emitCommentEvent(actor, comment, "created");
  return comment;
}

export function editComment(actor, comment, body: unknown) {
  requireItemWrite(actor, comment.item, "write", comment);
  const changes = { body: { from: comment.body } };
  const now = comment.repo.github.getTimestamp();
  Object.assign(comment, {
    body: requireText(body, "IssueComment", "body"),
    updatedAt: now,
    lastEditedAt: now,
    editor: actor.user,
  });
  linkMentions(comment.item, comment);
  emitCommentEvent(actor, comment, "edited", { changes });
  return comment;
}

export function deleteComment(actor, comment) {
  const { item, repo } = comment;
  requireItemWrite(actor, item, "write", comment);
  item.comments = item.comments.filter((other) => other !== comment);
  item.timeline = item.timeline.filter((other) => other !== comment);
  repo.comments.delete(comment.id);
  repo.github.nodes.delete(comment.nodeId);
  emitCommentEvent(actor, comment, "deleted");
}

function emitCommentEvent(actor, comment, action: string, extra = {}) {
  const { item, repo } = comment;
  recordItemChange(actor, item, `comment.${action}`, { id: comment.id, body: comment.body });
  repo.github.emitEvent(actor, "issue_comment", repo, () => ({
    action,
    issue: serializeIssue(item),
    comment: serializeComment(comment),
    ...extra,
  }));
}

/** Reactions send no webhook and do not change `updated_at`. */
export function addReaction(actor, subject, content: string) {
  const item = subject.item ?? subject;
  requireCommentAccess(actor, item);
  requireOneOf(content, Object.values(REACTIONS), "content");
  const existing = subject.reactions.find((reaction) => reaction.user === actor.user && reaction.content === content);
  if (existing) return { reaction: existing, isNew: false };
  const reaction = item.repo.github.createNode("Reaction", { user: actor.user, content });
  subject.reactions.push(reaction);
  item.repo.github.logWrite(actor, "reaction.created", item.repo, { number: item.number, id: subject.id, content });
  return { reaction, isNew: true };
}

export function removeReaction(actor, subject, reaction) {
  const item = subject.item ?? subject;
  requireItemWrite(actor, item, "admin", { author: reaction.user });
  subject.reactions.splice(subject.reactions.indexOf(reaction), 1);
  item.repo.github.logWrite(actor, "reaction.deleted", item.repo, { number: item.number, id: subject.id });
}
