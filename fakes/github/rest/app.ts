import { isRepoInTokenScope, throwAppForbidden } from "../access.ts";
import { issueToken } from "../auth.ts";
import { requireFound, throwApiError } from "../errors.ts";
import { serializeAccount, serializeApp, serializeInstallation, serializeRepo } from "../json/repos.ts";
import { findInstallation, listInstallationRepos } from "../model/repos.ts";
import { formatTimestamp } from "../timestamp.ts";
import { defineRoute, paginateList } from "./route.ts";

const defineJwtRoute = (pattern: string, handle: (request: any) => unknown) =>
  defineRoute(pattern, handle, { jwt: true });
const requireInstallation = ({ github, params }) => requireFound(github.installations.get(Number(params.id)));
const requireAccount = ({ github, params }) => requireFound(github.accounts.get(params.login.toLowerCase()));

export const appRoutes = [
  defineJwtRoute("GET /app", ({ github }) => serializeApp(github)),
  defineJwtRoute("GET /app/installations", (request) =>
    paginateList(request, [...request.github.installations.values()], serializeInstallation),
  ),
  defineJwtRoute("GET /app/installations/{#id}", (request) => serializeInstallation(requireInstallation(request))),
  defineJwtRoute("GET /(?:orgs|users)/{login}/installation", (request) =>
    serializeInstallation(requireFound(findInstallation(requireAccount(request)))),
  ),
  defineJwtRoute("GET /repos/{name+}/installation", ({ github, params }) =>
    serializeInstallation(requireFound(github.findRepo(params.name)?.installation)),
  ),

  defineJwtRoute("POST /app/installations/{#id}/access_tokens", (request) => {
    const { secret, expiresAt, permissions, repos } = issueToken(
      request.github,
      requireInstallation(request),
      request.body,
    );
    const scope = { permissions, repository_selection: "selected", repositories: repos?.map(serializeRepo) };
    return { token: secret, expires_at: formatTimestamp(expiresAt), ...scope };
  }),

  defineRoute("GET /installation/repositories", (request) => {
    const token = request.actor.token ?? throwApiError(403, "You must authenticate with an installation access token.");
    return paginateList(
      request,
      listInstallationRepos(token.installation).filter((repo) => isRepoInTokenScope(token, repo)),
      serializeRepo,
      "repositories",
    );
  }),

  defineRoute("DELETE /installation/token", ({ github, actor }) => {
    github.tokens.delete(requireFound(actor.token).secret);
  }),

  defineRoute("GET /user", ({ actor }) =>
    actor.token ? throwAppForbidden() : serializeAccount(actor.user ?? throwApiError(401, "Requires authentication")),
  ),
  defineRoute("GET /users/{login}", (request) => serializeAccount(requireAccount(request))),
  defineRoute("GET /apps/claw", ({ github }) => serializeApp(github)),

  defineRoute("GET /rate_limit", ({ github, actor }) => {
    const [core, graphql] = ["core", "graphql"].map((resource) => github.rateLimiter.getUsage(actor, resource));
    return { resources: { core, graphql }, rate: core };
  }),
];
