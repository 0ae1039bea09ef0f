import { authenticateRequest } from "../auth.ts";
import { ApiError, throwApiError } from "../errors.ts";
import { runGraphql } from "../graphql/execute.ts";
import { appRoutes } from "./app.ts";
import { checkRoutes } from "./checks.ts";
import { commentRoutes } from "./comments.ts";
import { commitRoutes } from "./commits.ts";
import { contentRoutes } from "./contents.ts";
import { deliveryRoutes } from "./deliveries.ts";
import { gitDataRoutes } from "./git-data.ts";
import { issueRoutes } from "./issues.ts";
import { labelRoutes } from "./labels.ts";
import { pullRequestRoutes } from "./pull-requests.ts";
import { releaseRoutes } from "./releases.ts";
import { repoRoutes } from "./repos.ts";
import { reviewRoutes } from "./reviews.ts";
import { ApiResponse } from "./route.ts";

const API_VERSIONS = ["2022-11-28", "2026-03-10"];

const ROUTES = [
  ...[commentRoutes, issueRoutes, labelRoutes, appRoutes, deliveryRoutes, repoRoutes, contentRoutes],
  ...[gitDataRoutes, pullRequestRoutes, reviewRoutes, checkRoutes, commitRoutes, releaseRoutes],
].flat();

/** Handles a REST or GraphQL request, at the paths of github.com or of Enterprise Server. */
export async function handleApiRequest(github, { method, url, accept = "", text = "", ...sender }: any) {
  let headers = {};
  let response: ApiResponse;
  try {
    const actor = sender.actor ?? authenticateRequest(github, sender.authorization);
    const isGraphql = method === "POST" && /^(\/api)?\/graphql$/.test(url.pathname);
    if (!isGraphql) requireApiVersion(sender);
    try {
      const request = {
        github,
        actor,
        method,
        url,
        accept,
        query: Object.fromEntries(url.searchParams),
        body: parseBody(text),
      };
      response = isGraphql ? new ApiResponse(200, await runGraphql(request)) : dispatchRequest(request);
    } finally {
      headers = github.rateLimiter.getHeaders(actor, isGraphql ? "graphql" : "core");
    }
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const { status, message, errors } = error;
    response = new ApiResponse(
      status,
      { message, errors, documentation_url: "https://docs.github.com/rest", status: String(status) },
      error.headers,
    );
  }
  return new ApiResponse(response.status, response.body, { ...headers, ...response.headers });
}

/** Stricter than GitHub, which applies a default version that can change: Claw must name the version. */
function requireApiVersion({ apiVersion, userAgent = "" }) {
  if (apiVersion ? API_VERSIONS.includes(apiVersion) : !userAgent.startsWith("claw")) return;
  throwApiError(400, `Unsupported 'X-GitHub-Api-Version' header: ${apiVersion}.`);
}

function dispatchRequest(request) {
  const { github, actor, method, url } = request;
  const path = url.pathname.replace(/^\/api\/v3/, "");
  const route = ROUTES.find((route) => route.method === method && route.path.test(path));
  if (!route) throwApiError(404, `Not Found (the fake GitHub has no ${method} ${path})`);
  if (route.jwt && !actor.jwt) throwApiError(401, "A JSON web token could not be decoded");
  if (actor.jwt && !route.jwt) throwApiError(401, "Bad credentials");
  if (!github.rateLimiter.consumePoints(actor, "core"))
    throwApiError(403, `API rate limit exceeded for installation ID ${actor.token.installation.id}.`);
  if (method !== "GET") github.rateLimiter.consumeWrite(actor);

  const groups = Object.entries<string>(route.path.exec(path).groups ?? {});
  const params = Object.fromEntries(groups.map(([name, value]) => [name, value && decodeURIComponent(value)]));
  const result = route.handle({ ...request, params });
  if (result instanceof ApiResponse) return result;
  if (result === undefined) return new ApiResponse(204, null);
  return new ApiResponse(method === "POST" ? 201 : 200, result);
}

function parseBody(text: string) {
  try {
    return JSON.parse(text || "{}") ?? {};
  } catch {
    return throwApiError(400, "Problems parsing JSON");
  }
}
