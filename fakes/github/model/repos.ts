import { spawnSync } from "node:child_process";
import { commitFiles } from "../git/commits.ts";
import { GitStore } from "../git/store.ts";
import { serializeAccount, serializeInstallation, serializeRepoSummary } from "../json/repos.ts";
import { findOrCreateLabel } from "./labels.ts";

export interface RepoOptions {
  files?: Record<string, string | Buffer | { content: string | Buffer; mode: string }>;
  /** The path of a local git repository, whose HEAD becomes the default branch. `files` are committed on top. */
  from?: string;
  private?: boolean;
  defaultBranch?: string;
  roles?: Record<string, string>;
  installed?: boolean;
  mergeMethods?: string[];
  /** Branch protection rules of the default branch. */
  protection?: {
    checks?: string[];
    reviews?: number;
    conversations?: boolean;
    upToDate?: boolean;
    mergeQueue?: boolean;
  };
  /** Whether the owner's plan supports draft pull requests. */
  drafts?: boolean;
  /** Whether a published release refuses new assets. */
  immutableReleases?: boolean;
}

const DEFAULT_ROLES = { admin: "admin", maintainer: "write", triager: "triage" };
const DEFAULT_LABELS = ["bug", "documentation", "duplicate", "enhancement", "question"];

export function createRepo(github, fullName: string, options: RepoOptions = {}) {
  const [login, name] = fullName.split("/");
  const defaultBranch = options.defaultBranch ?? (options.from && getCurrentBranch(options.from)) ?? "main";
  const repo = registerRepo(github, github.getAccount(login, "Organization"), name, { ...options, defaultBranch });
  for (const [member, role] of Object.entries({ ...DEFAULT_ROLES, ...options.roles }))
    repo.roles.set(github.getAccount(member), role);
  for (const label of DEFAULT_LABELS) findOrCreateLabel(repo, label);

  if (options.from) repo.git.importFrom(options.from, defaultBranch);
  const files = options.files ?? (options.from ? {} : { "README.md": `# ${name}\n` });
  if (Object.keys(files).length > 0) {
    const parent = repo.git.resolveCommit(defaultBranch);
    const sha = commitFiles({ user: github.getAccount("maintainer") }, repo, parent, files, {
      message: "Start the project",
    });
    repo.git.setRef(`refs/heads/${defaultBranch}`, sha);
  }
  if (options.installed !== false) installApp(repo);
  return repo;
}

function getCurrentBranch(dir: string) {
  return spawnSync("git", ["-C", dir, "branch", "--show-current"], { encoding: "utf8" }).stdout?.trim() || undefined;
}

export function forkRepo(user, parent) {
  const existing = parent.github.findRepo(`${user.login}/${parent.name}`);
  return (
    existing ??
    registerRepo(
      parent.github,
      user,
      parent.name,
      { private: parent.isPrivate, defaultBranch: parent.defaultBranch },
      parent,
    )
  );
}

function registerRepo(github, owner, name: string, options: RepoOptions, parent?) {
  const repo = github.createNode("Repository", {
    github,
    owner,
    name,
    fullName: `${owner.login}/${name}`,
    parent: parent ?? null,
    description: null,
    isPrivate: options.private ?? false,
    isArchived: false,
    defaultBranch: options.defaultBranch,
    mergeMethods: options.mergeMethods ?? ["merge", "squash", "rebase"],
    protection: options.protection,
    drafts: options.drafts ?? true,
    immutableReleases: options.immutableReleases ?? false,
    /** The number of further pull request reads that report the merge state as unknown. */
    unknownMergeStateReads: 0,
    roles: new Map(),
    labels: new Map(),
    items: new Map(),
    lastNumber: 0,
    comments: new Map(),
    reviewComments: new Map(),
    /** Pull requests that have commits. Seeded pull requests have none. */
    pulls: [],
    signedCommits: parent?.signedCommits ?? new Set(),
    checkSuites: [],
    statuses: [],
    releases: [],
  });
  repo.git = new GitStore(github.gitStorage, String(repo.id), repo.defaultBranch, parent?.git);
  github.repos.set(repo.id, repo);
  github.repoNames.set(repo.fullName.toLowerCase(), repo);
  return repo;
}

export const findInstallation = (account) =>
  [...account.github.installations.values()].find((installation) => installation.account === account);

export const listInstallationRepos = (installation) =>
  [...installation.account.github.repos.values()].filter((repo) => repo.installation === installation);

export function installApp(repo) {
  const { github, owner } = repo;
  const existing = findInstallation(owner);
  repo.installation =
    existing ?? github.createNode("Installation", { account: owner, permissions: { ...github.app.permissions } });
  github.installations.set(repo.installation.id, repo.installation);
  emitInstallationEvent(repo, existing ? "added" : "created");
}

/** Removes `repo` from its installation, and deletes the installation if no repository remains. */
export function uninstallApp(repo) {
  const isLastRepo = listInstallationRepos(repo.installation).length === 1;
  emitInstallationEvent(repo, isLastRepo ? "deleted" : "removed");
  if (isLastRepo) repo.github.installations.delete(repo.installation.id);
  repo.installation = undefined;
}

function emitInstallationEvent(repo, action: string) {
  const { github } = repo;
  const repos = [serializeRepoSummary(repo)];
  const payload = {
    action,
    installation: serializeInstallation(repo.installation),
    sender: serializeAccount(github.getAccount("admin")),
  };
  if (action === "created" || action === "deleted")
    return github.hooks.send("installation", { ...payload, repositories: repos });
  const changes = { repositories_added: [], repositories_removed: [], [`repositories_${action}`]: repos };
  return github.hooks.send("installation_repositories", { ...payload, repository_selection: "selected", ...changes });
}

export function renameRepo(actor, repo, name: string) {
  const changes = { repository: { name: { from: repo.name } } };
  Object.assign(repo, { name, fullName: `${repo.owner.login}/${name}` });
  repo.github.repoNames.set(repo.fullName.toLowerCase(), repo);
  repo.github.emitEvent(actor, "repository", repo, () => ({ action: "renamed", changes }));
}

export function deleteRepo(actor, repo) {
  const { github } = repo;
  github.emitEvent(actor, "repository", repo, () => ({ action: "deleted" }));
  if (repo.installation) uninstallApp(repo);
  repo.isDeleted = true;
  github.repos.delete(repo.id);
  for (const [name, candidate] of github.repoNames) if (candidate === repo) github.repoNames.delete(name);
}
