import { canSeeRepo } from "../access.ts";
import { throwValidationError } from "../errors.ts";
import { serializeEvent, serializeIssue } from "../json/issues.ts";
import { editItem, listItems, openIssue, setAssignees, setLocked, setState } from "../model/items.ts";
import { findLabel, replaceLabels } from "../model/labels.ts";
import { defineItemRoute, defineRepoRoute, paginateList, sortByDate } from "./route.ts";

const listAssigneeLogins = (item) => item.assignees.map(({ login }) => login);

function resolveCanonicalIssue(actor, github, id: unknown) {
  if (id === undefined || id === null) return undefined;
  const issue = [...github.repos.values()]
    .filter((repo) => canSeeRepo(actor, repo))
    .flatMap(listItems)
    .find((item) => item.id === id);
  return issue?.kind === "Issue" ? issue : throwValidationError("Issue", "duplicate_issue_id", "invalid");
}

export const issueRoutes = [
  defineRepoRoute("GET /issues", "issues", (request) => {
    const { state = "open", labels, creator, assignee } = request.query;
    const requestedLabels = labels ? labels.split(",").map((name) => findLabel(request.repo, name)) : [];
    const items = listItems(request.repo).filter(
      (item) =>
        (state === "all" || item.state === state) &&
        requestedLabels.every((label) => item.labels.includes(label)) &&
        (!creator || item.author?.login === creator) &&
        (!assignee || listAssigneeLogins(item).includes(assignee)),
    );
    return paginateList(request, sortByDate(items, request.query, "desc"), serializeIssue);
  }),

  defineRepoRoute(
    "POST /issues",
    "issues",
    ({ actor, repo, body }) => serializeIssue(openIssue(actor, repo, body)),
    "read",
  ),

  defineItemRoute("GET /issues/{#number}", ({ item }) => serializeIssue(item)),

  defineItemRoute("PATCH /issues/{#number}", ({ github, actor, item, body }) => {
    const canonical = resolveCanonicalIssue(actor, github, body.duplicate_issue_id);
    editItem(actor, item, body);
    if (body.labels) replaceLabels(actor, item, body.labels);
    if (body.assignees) setAssignees(actor, item, body.assignees);
    setState(actor, item, body.state ?? item.state, body.state_reason, canonical);
    return serializeIssue(item);
  }),

  defineItemRoute("POST /issues/{#number}/assignees", ({ actor, item, body: { assignees = [] } }) => {
    setAssignees(actor, item, [...listAssigneeLogins(item), ...assignees]);
    return serializeIssue(item);
  }),

  defineItemRoute("DELETE /issues/{#number}/assignees", ({ actor, item, body: { assignees = [] } }) => {
    setAssignees(
      actor,
      item,
      listAssigneeLogins(item).filter((login) => !assignees.includes(login)),
    );
    return serializeIssue(item);
  }),

  defineItemRoute("PUT /issues/{#number}/lock", ({ actor, item }) => setLocked(actor, item, true)),
  defineItemRoute("DELETE /issues/{#number}/lock", ({ actor, item }) => setLocked(actor, item, false)),

  defineItemRoute("GET /issues/{#number}/timeline", (request) => {
    return paginateList(
      request,
      request.item.timeline.filter(({ source }) => !source || canSeeRepo(request.actor, source.repo)),
      serializeEvent,
    );
  }),

  defineItemRoute("GET /issues/{#number}/events", (request) => {
    return paginateList(
      request,
      request.item.timeline.filter(({ kind, source }) => kind.endsWith("Event") && !source),
      serializeEvent,
    );
  }),
];
