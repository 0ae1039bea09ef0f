import { getAuthorAssociation } from "../access.ts";
import { getApiUrl, getWebUrl, serializeAccount } from "./repos.ts";

export const getItemUrl = (item) =>
  getWebUrl(item.repo, `/${item.kind === "Issue" ? "issues" : "pull"}/${item.number}`);

export function serializeLabel({ id, nodeId, name, color, description }) {
  return { id, node_id: nodeId, name, color, description, default: false };
}

/** Serializes the fields shared by issues, pull requests, comments and reviews. */
export function serializeAuthoredContent({ id, nodeId, author, repo, body, createdAt, updatedAt }) {
  const authorFields = { user: serializeAccount(author), author_association: getAuthorAssociation(author, repo) };
  return { id, node_id: nodeId, ...authorFields, body, created_at: createdAt, updated_at: updatedAt };
}

export function serializeItem(item) {
  return {
    ...serializeAuthoredContent(item),
    html_url: getItemUrl(item),
    number: item.number,
    title: item.title,
    state: item.state,
    locked: item.locked,
    labels: item.labels.map(serializeLabel),
    assignee: item.assignees[0] ? serializeAccount(item.assignees[0]) : null,
    assignees: item.assignees.map(serializeAccount),
    milestone: null,
    comments: item.comments.length,
    closed_at: item.closedAt,
  };
}

export function serializeIssue(item) {
  const { repo, number } = item;
  const pull = { url: getApiUrl(repo, `/pulls/${number}`), html_url: getItemUrl(item), merged_at: item.mergedAt };
  return {
    ...serializeItem(item),
    url: getApiUrl(repo, `/issues/${number}`),
    repository_url: getApiUrl(repo),
    comments_url: getApiUrl(repo, `/issues/${number}/comments`),
    state_reason: item.stateReason,
    closed_by: item.closedBy && serializeAccount(item.closedBy),
    reactions: countReactions(item),
    ...(item.kind === "PullRequest" && { draft: item.isDraft, pull_request: pull }),
  };
}

export function serializeComment(comment) {
  const { id, repo, item, author } = comment;
  const { app } = repo.github;
  return {
    ...serializeAuthoredContent(comment),
    url: getApiUrl(repo, `/issues/comments/${id}`),
    html_url: `${getItemUrl(item)}#issuecomment-${id}`,
    issue_url: getApiUrl(repo, `/issues/${item.number}`),
    reactions: countReactions(comment),
    performed_via_github_app: author?.login === app.login ? { id: app.id, slug: app.slug, name: app.name } : null,
  };
}

export function serializeReaction({ id, nodeId, user, content, createdAt }) {
  return { id, node_id: nodeId, user: serializeAccount(user), content, created_at: createdAt };
}

function countReactions({ reactions }) {
  const counts = {
    total_count: reactions.length,
    "+1": 0,
    "-1": 0,
    laugh: 0,
    hooray: 0,
    confused: 0,
    heart: 0,
    rocket: 0,
    eyes: 0,
  };
  for (const { content } of reactions) counts[content]++;
  return counts;
}

const EVENT_NAMES = {
  IssueComment: "commented",
  PullRequestReview: "reviewed",
  CrossReferencedEvent: "cross-referenced",
  RenamedTitleEvent: "renamed",
};

export function serializeEvent(event) {
  const snakeCase = event.kind
    .replace(/Event$/, "")
    .replace(/\B[A-Z]/g, "_$&")
    .toLowerCase();
  return {
    ...(event.author !== undefined && serializeAuthoredContent(event)),
    id: event.id,
    event: EVENT_NAMES[event.kind] ?? snakeCase,
    actor: serializeAccount(event.actor ?? event.author),
    created_at: event.createdAt,
    commit_id: (event.commit ?? event.closer)?.sha ?? null,
    state_reason: event.stateReason,
    label: event.label && serializeLabel(event.label),
    assignee: event.assignee && serializeAccount(event.assignee),
    source: event.source && { type: "issue", issue: serializeIssue(event.source) },
  };
}
