import { canWrite, hasRole, requireItemWrite, requireWrite } from "../access.ts";
import { parseOptionalText, requireOneOf, requireText, throwApiError, throwValidationError } from "../errors.ts";
import { serializeIssue } from "../json/issues.ts";
import { serializeAccount, serializeRepo } from "../json/repos.ts";
import { addToTimeline, emitItemEvent, recordItemChange } from "./events.ts";
import { addLabels } from "./labels.ts";
import { linkMentions } from "./references.ts";

/** Creates a record with the fields that issues and pull requests share. */
export function createItemRecord(repo, kind: string, fields) {
  const number = fields.number ?? repo.lastNumber + 1;
  repo.lastNumber = Math.max(repo.lastNumber, number);
  const item = repo.github.createNode(kind, {
    repo,
    state: "open",
    stateReason: null,
    locked: false,
    closedAt: null,
    closedBy: null,
    duplicateOf: null,
    lastEditedAt: null,
    editor: null,
    milestone: null,
    labels: [],
    assignees: [],
    comments: [],
    reactions: [],
    timeline: [],
    ...fields,
    number,
  });
  repo.items.set(number, item);
  return item;
}

export const listItems = (repo) => [...repo.items.values()].filter((item) => !item.isRemoved);

export function findItem(repo, number: number) {
  const item = repo?.items.get(number);
  return item?.isRemoved ? undefined : item;
}

export function validateItemText({ title, body }) {
  return { title: requireText(title, "Issue", "title", 256), body: parseOptionalText(body, "Issue", "body") };
}

export function openIssue(actor, repo, { labels = [], assignees = [], ...text }: any) {
  requireWrite(actor, repo, "issues", "read");
  const issue = createItemRecord(repo, "Issue", { ...validateItemText(text), author: actor.user });
  recordItemChange(actor, issue, "issue.opened");
  linkMentions(issue, issue);
  emitItemEvent(actor, issue, "opened");
  // GitHub silently ignores `labels` and `assignees` from a user who may not set them.
  if (canWrite(actor, repo, "issues", "triage")) {
    addLabels(actor, issue, labels);
    setAssignees(actor, issue, assignees);
  }
  return issue;
}

export function editItem(actor, item, { title = item.title, body = item.body }) {
  const text = validateItemText({ title, body });
  const changed = ["title", "body"].filter((field) => text[field] !== item[field]);
  if (changed.length === 0) return;
  requireItemWrite(actor, item, "write", item);
  const changes = Object.fromEntries(changed.map((field) => [field, { from: item[field] ?? "" }]));
  if (changes.title)
    addToTimeline(item, "RenamedTitleEvent", actor.user, { previousTitle: item.title, currentTitle: title });
  if (changes.body) Object.assign(item, { lastEditedAt: item.repo.github.getTimestamp(), editor: actor.user });
  Object.assign(item, text);
  recordItemChange(actor, item, "issue.edited");
  linkMentions(item, item);
  emitItemEvent(actor, item, "edited", { changes });
}

/** Closes or reopens `item`. `reason` is ignored if `state` is unchanged. */
export function setState(actor, item, state: string, reason?: string | null, duplicateOf?) {
  requireItemWrite(actor, item, "triage", item);
  requireOneOf(reason ?? null, ["completed", "not_planned", "duplicate", "reopened", null], "state_reason");
  if (requireOneOf(state, ["open", "closed"], "state") === item.state) return;
  if (duplicateOf === item)
    throwValidationError("Issue", "duplicate_issue_id", "invalid", "An issue cannot be a duplicate of itself");
  if (state === "closed") closeItem(actor, item, { reason, duplicateOf: reason === "duplicate" ? duplicateOf : null });
  else reopenItem(actor, item);
}

export function closeItem(actor, item, { reason, duplicateOf = null, closer = null }: any = {}) {
  const stateReason = item.kind === "Issue" ? (reason ?? "completed") : null;
  Object.assign(item, {
    state: "closed",
    stateReason,
    duplicateOf,
    closedAt: item.repo.github.getTimestamp(),
    closedBy: actor.user,
  });
  addToTimeline(item, "ClosedEvent", actor.user, { stateReason, closer, duplicateOf });
  if (duplicateOf) markDuplicate(item, duplicateOf, actor.user);
  recordItemChange(actor, item, item.merged ? "pull.merged" : "issue.closed", {
    reason: stateReason,
    duplicateOf: duplicateOf?.number,
  });
  emitItemEvent(actor, item, "closed");
}

export function markDuplicate(duplicate, canonical, user, createdAt?: string) {
  const fields = { canonical, duplicate, createdAt, isCrossRepository: canonical.repo !== duplicate.repo };
  for (const item of [duplicate, canonical]) addToTimeline(item, "MarkedAsDuplicateEvent", user, fields);
}

function reopenItem(actor, item) {
  if (item.merged)
    throwValidationError(
      "PullRequest",
      "state",
      "custom",
      "state cannot be changed. The pull request has been merged.",
    );
  if (item.headRepo && (item.headRepo.isDeleted || !item.headRepo.git.refs.has(`refs/heads/${item.headRefName}`))) {
    throwValidationError(
      "PullRequest",
      "state",
      "custom",
      `state cannot be changed. The ${item.headRefName} branch has been deleted.`,
    );
  }
  const stateReason = item.kind === "Issue" ? "reopened" : null;
  Object.assign(item, { state: "open", stateReason, duplicateOf: null, closedAt: null, closedBy: null });
  addToTimeline(item, "ReopenedEvent", actor.user, { stateReason });
  recordItemChange(actor, item, "issue.reopened");
  emitItemEvent(actor, item, "reopened");
}

export function setAssignees(actor, item, logins: string[]) {
  requireItemWrite(actor, item, "triage");
  const { repo, assignees: before } = item;
  item.assignees = [...new Set(logins.map((login) => repo.github.getAccount(login)))].filter((user) =>
    hasRole(user, repo, "read"),
  );
  for (const user of new Set([...before, ...item.assignees])) {
    if (before.includes(user) === item.assignees.includes(user)) continue;
    const [kind, action] = before.includes(user) ? ["UnassignedEvent", "unassigned"] : ["AssignedEvent", "assigned"];
    addToTimeline(item, kind, actor.user, { assignee: user });
    recordItemChange(actor, item, `issue.${action}`, { assignee: user.login });
    emitItemEvent(actor, item, action, { assignee: serializeAccount(user) });
  }
}

export function setLocked(actor, item, locked: boolean) {
  requireItemWrite(actor, item, "write");
  item.locked = locked;
  const action = locked ? "locked" : "unlocked";
  addToTimeline(item, locked ? "LockedEvent" : "UnlockedEvent", actor.user);
  recordItemChange(actor, item, `issue.${action}`);
  emitItemEvent(actor, item, action);
}

export function deleteIssue(actor, issue) {
  requireWrite(actor, issue.repo, "administration", "admin");
  if (issue.kind !== "Issue") throwApiError(422, "Pull requests cannot be deleted");
  issue.isRemoved = true;
  recordItemChange(actor, issue, "issue.deleted");
  emitItemEvent(actor, issue, "deleted");
}

export function transferIssue(actor, issue, target) {
  for (const repo of [issue.repo, target]) requireWrite(actor, repo, "issues");
  if (issue.kind !== "Issue") throwApiError(422, "Pull requests cannot be transferred");
  const { title, body, author, state, stateReason, createdAt, closedAt } = issue;
  const moved = createItemRecord(target, "Issue", {
    title,
    body,
    author,
    state,
    stateReason,
    createdAt,
    closedAt,
    updatedAt: target.github.getTimestamp(),
  });
  for (const comment of issue.comments) {
    issue.repo.comments.delete(comment.id);
    target.comments.set(comment.id, Object.assign(comment, { item: moved, repo: target }));
    moved.comments.push(comment);
  }
  Object.assign(issue, { isRemoved: true, movedTo: moved });
  recordItemChange(actor, issue, "issue.transferred");
  emitItemEvent(actor, issue, "transferred", {
    changes: { new_issue: serializeIssue(moved), new_repository: serializeRepo(target) },
  });
  emitItemEvent(actor, moved, "opened", {
    changes: { old_issue: serializeIssue(issue), old_repository: serializeRepo(issue.repo) },
  });
  return moved;
}
