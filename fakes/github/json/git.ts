import { findAccountByEmail, getGitIdentity, isAncestor, listCommitsBetween, readCommit } from "../git/commits.ts";
import { listChangedFiles } from "../git/diff.ts";
import { ZERO_SHA } from "../git/store.ts";
import { getApiUrl, getWebUrl, serializeAccount } from "./repos.ts";

export function serializeRef(repo, ref: string) {
  const { sha, type } = repo.git.readObject(repo.git.refs.get(ref));
  return {
    ref,
    url: getApiUrl(repo, `/git/${ref}`),
    object: { sha, type, url: getApiUrl(repo, `/git/${type}s/${sha}`) },
  };
}

export function serializeTree(repo, sha: string, recursive = false) {
  return { sha, url: getApiUrl(repo, `/git/trees/${sha}`), tree: repo.git.listTree(sha, recursive), truncated: false };
}

/** Serializes a commit in the Git Data API's format. */
export function serializeGitCommit(repo, sha: string) {
  const { tree, parents, ...commit } = readCommit(repo.git, sha);
  const verified = repo.signedCommits.has(sha);
  return {
    ...commit,
    url: getApiUrl(repo, `/git/commits/${sha}`),
    html_url: getWebUrl(repo, `/commit/${sha}`),
    tree: { sha: tree },
    parents: parents.map((parent) => ({ sha: parent })),
    verification: { verified, reason: verified ? "valid" : "unsigned" },
  };
}

export function serializeCommit(repo, sha: string) {
  const { parents, html_url, sha: _, ...commit } = serializeGitCommit(repo, sha);
  const accounts = [commit.author, commit.committer].map((identity) => findAccountByEmail(repo.github, identity));
  const [author, committer] = accounts.map((account) => account && serializeAccount(account));
  return { sha, url: getApiUrl(repo, `/commits/${sha}`), html_url, commit, author, committer, parents };
}

export function serializePush(actor, repo, ref: string, before: string, after: string) {
  const [created, deleted] = [before === ZERO_SHA, after === ZERO_SHA];
  const head = deleted ? undefined : repo.git.resolveCommit(after);
  const since = repo.git.resolveCommit(created ? repo.defaultBranch : before);
  return {
    ref,
    before,
    after,
    created,
    deleted,
    forced: !created && !deleted && !isAncestor(repo.git, before, after),
    commits: head
      ? listCommitsBetween(repo.git, since, head)
          .slice(-2048)
          .map((sha) => serializePushedCommit(repo, sha))
      : [],
    head_commit: head ? serializePushedCommit(repo, head) : null,
    pusher: getGitIdentity(actor.user),
  };
}

function serializePushedCommit(repo, sha: string) {
  const { tree, parents, message, author, committer } = readCommit(repo.git, sha);
  const files = listChangedFiles(repo.git, parents[0], sha);
  const listPaths = (...statuses: string[]) =>
    files.filter(({ status }) => statuses.includes(status)).map(({ filename }) => filename);
  const removed = [...listPaths("removed"), ...files.flatMap((file) => file.previous_filename ?? [])];
  const changes = { added: listPaths("added", "renamed"), removed, modified: listPaths("modified", "changed") };
  return { id: sha, tree_id: tree, message, timestamp: committer.date, author, committer, ...changes };
}

export function serializeRelease(release) {
  const { id, repo, tagName } = release;
  return {
    id,
    node_id: release.nodeId,
    url: getApiUrl(repo, `/releases/${id}`),
    html_url: getWebUrl(repo, `/releases/tag/${tagName}`),
    tag_name: tagName,
    target_commitish: release.target,
    name: release.name,
    body: release.description,
    draft: release.isDraft,
    prerelease: release.isPrerelease,
    author: serializeAccount(release.author),
    created_at: release.createdAt,
    published_at: release.publishedAt,
    immutable: repo.immutableReleases && !release.isDraft,
    assets: release.assets,
  };
}
