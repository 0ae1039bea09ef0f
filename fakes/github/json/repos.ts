import { getRole, hasRole, ROLES } from "../access.ts";

export const getApiUrl = (repo, path = "") => `${repo.github.url}/repos/${repo.fullName}${path}`;
export const getWebUrl = (repo, path = "") => `${repo.github.url}/${repo.fullName}${path}`;

export function serializeAccount(account) {
  if (!account) return { login: "ghost", id: 10137, node_id: "U_ghost", type: "User", site_admin: false };
  const { login, id, nodeId, kind, github } = account;
  return {
    login,
    id,
    node_id: nodeId,
    type: kind,
    site_admin: false,
    url: `${github.url}/users/${login}`,
    html_url: `${github.url}/${login}`,
  };
}

export function serializeCollaborator(user, repo) {
  const names = ["pull", "triage", "push", "maintain", "admin"];
  const permissions = Object.fromEntries(ROLES.map((role, index) => [names[index], hasRole(user, repo, role)]));
  return { ...serializeAccount(user), permissions, role_name: getRole(user, repo) ?? "" };
}

export function serializeRepoSummary(repo) {
  return { id: repo.id, node_id: repo.nodeId, name: repo.name, full_name: repo.fullName, private: repo.isPrivate };
}

export function serializeRepo(repo) {
  return {
    ...serializeRepoSummary(repo),
    owner: serializeAccount(repo.owner),
    description: repo.description,
    fork: Boolean(repo.parent),
    url: getApiUrl(repo),
    html_url: getWebUrl(repo),
    clone_url: getWebUrl(repo, ".git"),
    default_branch: repo.defaultBranch,
    visibility: repo.isPrivate ? "private" : "public",
    archived: repo.isArchived,
    disabled: false,
    has_issues: true,
    created_at: repo.createdAt,
    updated_at: repo.updatedAt,
  };
}

export function serializeFullRepo(repo) {
  return {
    ...serializeRepo(repo),
    parent: repo.parent ? serializeRepo(repo.parent) : undefined,
    allow_merge_commit: repo.mergeMethods.includes("merge"),
    allow_squash_merge: repo.mergeMethods.includes("squash"),
    allow_rebase_merge: repo.mergeMethods.includes("rebase"),
    delete_branch_on_merge: false,
  };
}

export function serializeApp({ app, url, installations }) {
  return {
    id: app.id,
    node_id: app.nodeId,
    client_id: app.clientId,
    slug: app.slug,
    name: app.name,
    owner: serializeAccount(app.owner),
    html_url: `${url}/apps/${app.slug}`,
    permissions: app.permissions,
    events: app.events,
    installations_count: installations.size,
    created_at: app.createdAt,
  };
}

export function serializeInstallation({ id, nodeId, account, permissions, createdAt }) {
  const { app, url } = account.github;
  return {
    id,
    node_id: nodeId,
    account: serializeAccount(account),
    app_id: app.id,
    app_slug: app.slug,
    target_id: account.id,
    target_type: account.kind,
    repository_selection: "selected",
    html_url: `${url}/settings/installations/${id}`,
    permissions,
    events: app.events,
    suspended_at: null,
    created_at: createdAt,
  };
}
