import { serializeIssue } from "../json/issues.ts";
import { serializePullRequest } from "../json/pull-requests.ts";

export function addToTimeline(item, kind: string, user, fields: object = {}) {
  item.timeline.push(item.repo.github.createNode(kind, { actor: user, item, ...fields }));
}

/** Logs a write to `item` and updates its `updated_at`. */
export function recordItemChange(actor, item, action: string, detail: object = {}) {
  const { github } = item.repo;
  item.updatedAt = github.getTimestamp();
  github.logWrite(actor, action, item.repo, { number: item.number, ...detail });
}

/** Sends an `issues` or `pull_request` webhook, depending on `item.kind`. */
export function emitItemEvent(actor, item, action: string, extra: object = {}) {
  const { repo, number } = item;
  if (item.kind === "Issue")
    repo.github.emitEvent(actor, "issues", repo, () => ({ action, issue: serializeIssue(item), ...extra }));
  else
    repo.github.emitEvent(actor, "pull_request", repo, () => ({
      action,
      number,
      pull_request: serializePullRequest(item),
      ...extra,
    }));
}
