import { requireFound, throwValidationError } from "../errors.ts";
import { serializeLabel } from "../json/issues.ts";
import { addLabels, findLabel, findOrCreateLabel, removeLabel, replaceLabels, validateLabel } from "../model/labels.ts";
import { ApiResponse, defineItemRoute, defineRepoRoute, paginateList } from "./route.ts";

const requireLabel = ({ repo, params }) => requireFound<any>(findLabel(repo, params.name));

/** Defines a route that applies `change` and responds with the item's resulting labels. */
function defineLabelChangeRoute(pattern: string, change: (request: any) => void) {
  return defineItemRoute(pattern, (request) => {
    change(request);
    return new ApiResponse(200, request.item.labels.map(serializeLabel));
  });
}

export const labelRoutes = [
  defineItemRoute("GET /issues/{#number}/labels", (request) =>
    paginateList(request, request.item.labels, serializeLabel),
  ),
  defineLabelChangeRoute("POST /issues/{#number}/labels", ({ actor, item, body }) =>
    addLabels(actor, item, body.labels ?? body),
  ),
  defineLabelChangeRoute("PUT /issues/{#number}/labels", ({ actor, item, body }) =>
    replaceLabels(actor, item, body.labels ?? body),
  ),
  defineLabelChangeRoute("DELETE /issues/{#number}/labels/{name}", ({ actor, item, params }) =>
    removeLabel(actor, item, params.name),
  ),
  defineItemRoute("DELETE /issues/{#number}/labels", ({ actor, item }) => replaceLabels(actor, item, [])),

  defineRepoRoute("GET /labels", "issues", (request) =>
    paginateList(request, [...request.repo.labels.values()], serializeLabel),
  ),
  defineRepoRoute("GET /labels/{name}", "issues", (request) => serializeLabel(requireLabel(request))),

  defineRepoRoute("POST /labels", "issues", ({ github, actor, repo, body }) => {
    const fields = validateLabel(body);
    if (findLabel(repo, fields.name)) throwValidationError("Label", "name", "already_exists");
    github.logWrite(actor, "label.created", repo, { label: fields.name });
    return serializeLabel(Object.assign(findOrCreateLabel(repo, fields.name), fields));
  }),

  defineRepoRoute("PATCH /labels/{name}", "issues", (request) => {
    const { github, actor, repo, body } = request;
    const label = requireLabel(request);
    const fields = validateLabel({ ...label, ...body, name: body.new_name ?? label.name });
    repo.labels.delete(label.name.toLowerCase());
    repo.labels.set(fields.name.toLowerCase(), Object.assign(label, fields));
    github.logWrite(actor, "label.edited", repo, { label: label.name });
    return serializeLabel(label);
  }),

  defineRepoRoute("DELETE /labels/{name}", "issues", (request) => {
    const { github, actor, repo } = request;
    const label = requireLabel(request);
    repo.labels.delete(label.name.toLowerCase());
    for (const item of repo.items.values()) item.labels = item.labels.filter((other) => other !== label);
    github.logWrite(actor, "label.deleted", repo, { label: label.name });
  }),
];
