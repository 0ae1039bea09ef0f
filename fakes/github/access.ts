import { requireFound, throwApiError } from "./errors.ts";

export const ROLES = ["read", "triage", "write", "maintain", "admin"];

export function getRole(user, repo): string | undefined {
  if (user === repo.owner) return "admin";
  return repo.roles.get(user) ?? (repo.isPrivate ? undefined : "read");
}

export const hasRole = (user, repo, role: string) => ROLES.indexOf(getRole(user, repo)) >= ROLES.indexOf(role);

export const hasPermission = (permissions, name: string, level: string) =>
  ["write", level].includes(permissions[name] ?? "");

export const isRepoInTokenScope = (token, repo) =>
  repo.installation === token.installation && (token.repos?.includes(repo) ?? true);

export function canSeeRepo(actor, repo) {
  if (!repo || repo.isDeleted) return false;
  return !repo.isPrivate || (actor.token ? isRepoInTokenScope(actor.token, repo) : hasRole(actor.user, repo, "read"));
}

/** Requires `permission` even on a public repository, so that tests there detect what a private repository needs. */
export function requireRead(actor, repo, permission: string) {
  requireFound(canSeeRepo(actor, repo));
  if (
    actor.token &&
    isRepoInTokenScope(actor.token, repo) &&
    !hasPermission(actor.token.permissions, permission, "read")
  )
    throwAppForbidden();
}

/** Checks `permission` for an installation token, and `role` for a user. */
export function canWrite(actor, repo, permission: string, role = "write") {
  if (actor.token)
    return isRepoInTokenScope(actor.token, repo) && hasPermission(actor.token.permissions, permission, "write");
  return Boolean(actor.user) && hasRole(actor.user, repo, role);
}

export function requireWrite(actor, repo, permission: string, role = "write") {
  requireFound(canSeeRepo(actor, repo));
  if (!actor.user) throwApiError(401, "Requires authentication");
  if (canWrite(actor, repo, permission, role)) return;
  if (actor.token) throwAppForbidden();
  throwApiError(403, `Must have ${role} access to the repository.`);
}

export const getItemPermission = (item) => (item.kind === "Issue" ? "issues" : "pull_requests");

/** Requires `role` on the item's repository. The author of `own` needs only read access. */
export function requireItemWrite(actor, item, role: string, own?: { author: unknown }) {
  requireWrite(actor, item.repo, getItemPermission(item), own && own.author === actor.user ? "read" : role);
}

export const canEditWorkflows = (actor) => !actor.token || hasPermission(actor.token.permissions, "workflows", "write");

export function throwAppForbidden(): never {
  return throwApiError(403, "Resource not accessible by integration");
}

export function getAuthorAssociation(user, repo) {
  if (user === repo.owner) return "OWNER";
  return repo.roles.has(user) ? "COLLABORATOR" : "NONE";
}
