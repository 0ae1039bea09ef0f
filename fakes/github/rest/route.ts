import { getItemPermission, requireRead, requireWrite } from "../access.ts";
import { ApiError, requireFound, throwApiError } from "../errors.ts";

/** Receives `{github, actor, repo, params, query, body, accept, url}`. Returns JSON, undefined (204) or a response. */
type Handler = (request: any) => unknown;

export class ApiResponse {
  readonly status: number;
  readonly body: unknown;
  readonly headers: Record<string, string>;

  constructor(status: number, body: unknown, headers = {}) {
    this.status = status;
    this.body = body;
    this.headers = headers;
  }
}

/** In `pattern`, `{name}` matches one segment, `{#name}` a number, and `{name+}` one or more segments. */
export function defineRoute(pattern: string, handle: Handler, { jwt = false } = {}) {
  const [method, path] = pattern.split(" ");
  const source = path
    .replace(/\{#(\w+)\}/g, "(?<$1>\\d+)")
    .replace(/\{(\w+)\+\}/g, "(?<$1>.+)")
    .replace(/\{(\w+)\}/g, "(?<$1>[^/]+)");
  return { method, path: new RegExp(`^${source}/?$`), handle, jwt };
}

/** Defines a route under a repository. The App needs `permission`; for writes, a user needs `role`. */
export function defineRepoRoute(pattern: string, permission: string, handle: Handler, role = "write") {
  const [method, path = ""] = pattern.split(" ");
  return defineRoute(`${method} (?:/repos/{owner}/{repo}|/repositories/{#repoId})${path}`, (request) => {
    const { github, actor, params } = request;
    const name = `${params.owner}/${params.repo}`;
    const repo = params.repoId ? github.repos.get(Number(params.repoId)) : github.findRepo(name);
    requireRead(actor, repo, "metadata");
    if (!params.repoId && name.toLowerCase() !== repo.fullName.toLowerCase()) {
      throwRedirect(request, request.url.href.replace(/\/repos\/[^/]+\/[^/?]+/, `/repositories/${repo.id}`));
    }
    if (method === "GET") requireRead(actor, repo, permission);
    else if (repo.isArchived && path) throwApiError(403, "Repository was archived so is read-only.");
    else if (permission !== "metadata") requireWrite(actor, repo, permission, role);
    return handle({ ...request, repo });
  });
}

/** Defines a route under an issue or pull request. The functions in `model/` authorize writes. */
export function defineItemRoute(pattern: string, handle: Handler) {
  return defineRepoRoute(pattern, "metadata", (request) => {
    const { actor, repo, params, url } = request;
    const item = requireFound<any>(repo.items.get(Number(params.number)));
    requireFound(item.kind === "PullRequest" || !pattern.includes("/pulls/"));
    requireRead(actor, repo, getItemPermission(item));
    if (item.movedTo) {
      const { repo: target, number } = item.movedTo;
      requireRead(actor, target, "issues");
      throwRedirect(
        request,
        url.href.replace(
          /\/(repos\/[^/]+\/[^/]+|repositories\/\d+)\/issues\/\d+/,
          `/repositories/${target.id}/issues/${number}`,
        ),
      );
    }
    if (item.isRemoved) throwApiError(410, "This issue was deleted");
    return handle({ ...request, item });
  });
}

/** Defines a route under one comment of `collection`, which is "comments" or "reviewComments". */
export function defineCommentRoute(pattern: string, collection: string, handle: Handler) {
  return defineRepoRoute(pattern, "metadata", (request) => {
    const comment = request.repo[collection].get(Number(request.params.id));
    requireFound(comment && !comment.item.isRemoved);
    requireRead(request.actor, request.repo, getItemPermission(comment.item));
    return handle({ ...request, comment });
  });
}

function throwRedirect({ method }, location: string): never {
  throw new ApiError(method === "GET" ? 301 : 307, "Moved Permanently", { headers: { location } });
}

export const requireById = (list: any[], id: string) => requireFound(list.find((entry) => entry.id === Number(id)));

export const getPageSize = (query) => Math.min(Number(query.per_page) || 30, 100);

export function formatLink(url: URL, rel: string, name: string, value: unknown) {
  const target = new URL(url);
  target.searchParams.set(name, String(value));
  return `<${target}>; rel="${rel}"`;
}

/** Responds with one page of `list` and a Link header. With `key`, the body is `{total_count, [key]: page}`. */
export function paginateList({ query, url }, list: any[], serializeEntry: (entry: any) => unknown, key?: string) {
  const size = getPageSize(query);
  const current = Math.max(Number(query.page) || 1, 1);
  const last = Math.ceil(list.length / size);
  const pages = {
    ...(current > 1 && { prev: current - 1, first: 1 }),
    ...(current < last && { next: current + 1, last }),
  };
  const links = Object.entries(pages).map(([rel, number]) => formatLink(url, rel, "page", number));
  const entries = list.slice((current - 1) * size, current * size).map((entry) => serializeEntry(entry));
  return new ApiResponse(
    200,
    key ? { total_count: list.length, [key]: entries } : entries,
    links.length ? { link: links.join(", ") } : {},
  );
}

/** Applies `since`, `sort` and `direction`. */
export function sortByDate(list: any[], { since, sort, direction }: any, defaultDirection: string) {
  if (since && Number.isNaN(Date.parse(since)))
    throwApiError(422, "The since parameter needs to be in ISO 8601 format");
  const field = sort === "updated" ? "updatedAt" : "createdAt";
  const recent = list.filter((entry) => !since || Date.parse(entry.updatedAt) >= Date.parse(since));
  recent.sort((a, b) => Number(a[field] > b[field]) - Number(a[field] < b[field]));
  return (direction ?? defaultDirection) === "desc" ? recent.reverse() : recent;
}
