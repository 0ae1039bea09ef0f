import { getRole, hasPermission, hasRole, ROLES, requireWrite } from "../access.ts";
import { requireFound, requireOneOf, throwApiError } from "../errors.ts";
import { serializeCollaborator, serializeFullRepo } from "../json/repos.ts";
import { deleteRepo, forkRepo, renameRepo } from "../model/repos.ts";
import { ApiResponse, defineRepoRoute, paginateList } from "./route.ts";

const LEGACY_PERMISSIONS = { read: "read", triage: "read", write: "write", maintain: "write", admin: "admin" };

const defineAdminRoute = (pattern: string, handle: (request: any) => unknown) =>
  defineRepoRoute(pattern, "administration", handle, "admin");
const parseRole = (name: string) => requireOneOf({ pull: "read", push: "write" }[name] ?? name, ROLES, "permission");

export const repoRoutes = [
  defineRepoRoute("GET", "metadata", ({ actor, repo }) => ({
    ...serializeFullRepo(repo),
    permissions: actor.user && serializeCollaborator(actor.user, repo).permissions,
  })),

  defineAdminRoute("PATCH", ({ github, actor, repo, body }) => {
    const emitRepoEvent = (action: string, extra = {}) =>
      github.emitEvent(actor, "repository", repo, () => ({ action, ...extra }));
    const {
      name = repo.name,
      private: isPrivate = repo.isPrivate,
      archived = repo.isArchived,
      default_branch: branch,
    } = body;
    if (name !== repo.name) renameRepo(actor, repo, name);
    if (isPrivate !== repo.isPrivate) {
      repo.isPrivate = isPrivate;
      emitRepoEvent(isPrivate ? "privatized" : "publicized");
    }
    if (archived !== repo.isArchived) {
      repo.isArchived = archived;
      emitRepoEvent(archived ? "archived" : "unarchived");
    }
    if (branch) {
      if (!repo.git.refs.has(`refs/heads/${branch}`)) throwApiError(422, `The branch ${branch} was not found.`);
      const changes = { default_branch: { from: repo.defaultBranch } };
      repo.git.run(["symbolic-ref", "HEAD", `refs/heads/${branch}`]);
      repo.defaultBranch = branch;
      emitRepoEvent("edited", { changes });
    }
    const flags = { merge: body.allow_merge_commit, squash: body.allow_squash_merge, rebase: body.allow_rebase_merge };
    repo.mergeMethods = Object.keys(flags).filter((method) => flags[method] ?? repo.mergeMethods.includes(method));
    return serializeFullRepo(repo);
  }),

  defineAdminRoute("DELETE", ({ actor, repo }) => deleteRepo(actor, repo)),

  defineRepoRoute(
    "POST /forks",
    "administration",
    ({ actor, repo }) => new ApiResponse(202, serializeFullRepo(forkRepo(actor.user, repo))),
    "read",
  ),

  defineRepoRoute("GET /collaborators", "metadata", (request) => {
    const { actor, repo, query } = request;
    if (!actor.token) requireWrite(actor, repo, "metadata");
    // Every collaborator is treated as a private member of the organization.
    if (actor.token && !hasPermission(actor.token.permissions, "members", "read")) return [];
    const users = [...repo.roles.keys()].filter((user) => hasRole(user, repo, parseRole(query.permission ?? "pull")));
    return paginateList(request, users, (user) => serializeCollaborator(user, repo));
  }),

  defineRepoRoute("GET /collaborators/{login}", "metadata", ({ github, repo, params }) => {
    requireFound(repo.roles.has(github.getAccount(params.login)));
  }),

  defineRepoRoute("GET /collaborators/{login}/permission", "metadata", ({ github, repo, params }) => {
    const user = github.getAccount(params.login);
    const role = user.kind === "Bot" ? undefined : getRole(user, repo);
    return {
      permission: LEGACY_PERMISSIONS[role] ?? "none",
      role_name: role ?? "",
      user: serializeCollaborator(user, repo),
    };
  }),

  defineAdminRoute("PUT /collaborators/{login}", ({ github, repo, params, body }) => {
    repo.roles.set(github.getAccount(params.login), parseRole(body.permission ?? "push"));
  }),

  defineAdminRoute("DELETE /collaborators/{login}", ({ github, repo, params }) => {
    repo.roles.delete(github.getAccount(params.login));
  }),
];
