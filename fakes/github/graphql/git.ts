import { posix } from "node:path";
import { findAccountByEmail, listCommitsBetween, readCommit, readTag } from "../git/commits.ts";
import { listChangedFiles, sumField } from "../git/diff.ts";
import { getWebUrl } from "../json/repos.ts";
import { listCheckSuites } from "../queries/checks.ts";
import { listPullRequestCommits } from "../queries/pull-requests.ts";
import { resolveCommit } from "../queries/refs.ts";
import { getStatusCheckRollup } from "./checks.ts";

const KINDS = { commit: "Commit", tree: "Tree", blob: "Blob", tag: "Tag" };

export const createCommitNode = (repo, sha: string) => ({ kind: "Commit", repo, sha });

/** `expression` is a SHA, a ref or `REF:path`. */
export function findGitObject(repo, expression: string) {
  const [, name, path] = /^([^:]*)(?::(.*))?$/s.exec(expression);
  const commit = resolveCommit(repo, name);
  const object = repo.git.readObject(
    path === undefined ? (repo.git.readObject(name)?.sha ?? commit) : `${commit}:${path}`,
  );
  return object ? { kind: KINDS[object.type], repo, path, ...object } : null;
}

export function findRef(repo, name: string) {
  const ref = [name, `refs/heads/${name}`, `refs/tags/${name}`].find((candidate) => repo.git.refs.has(candidate));
  if (!ref) return null;
  const [, prefix, short] = /^(refs\/[^/]+\/)(.*)$/.exec(ref);
  return {
    kind: "Ref",
    nodeId: `REF_${btoa(`${repo.id}:${encodeURI(ref)}`)}`,
    repo,
    prefix,
    name: short,
    sha: repo.git.refs.get(ref),
  };
}

export const listRefs = (repo, prefix: string) =>
  [...repo.git.refs.keys()]
    .filter((ref) => ref.startsWith(prefix))
    .sort()
    .map((ref) => findRef(repo, ref));

const readCommitNode = ({ repo, sha }) => readCommit(repo.git, sha);
const listCommitFiles = (commit) => listChangedFiles(commit.repo.git, readCommitNode(commit).parents[0], commit.sha);
const createGitActor = (repo, identity) => ({ ...identity, user: findAccountByEmail(repo.github, identity) });
const isBinary = ({ data }) => data.subarray(0, 8000).includes(0);
const gitObjectResolvers = {
  id: ({ repo, sha }) => `G_${repo.id}_${sha}`,
  oid: ({ sha }) => sha,
  abbreviatedOid: ({ sha }) => sha.slice(0, 7),
};

export const gitResolvers = {
  Ref: {
    target: ({ repo, sha }) => findGitObject(repo, sha),
    associatedPullRequests: ({ repo, name }) =>
      (repo.parent ?? repo).pulls.filter((pull) => pull.headRepo === repo && pull.headRefName === name),
    refUpdateRule({ repo, name }) {
      if (name !== repo.defaultBranch || !repo.protection) return null;
      const { checks = [], reviews = 0, conversations = false } = repo.protection;
      return {
        pattern: name,
        requiredStatusCheckContexts: checks,
        requiredApprovingReviewCount: reviews,
        requiresConversationResolution: conversations,
      };
    },
  },

  Commit: {
    ...gitObjectResolvers,
    url: ({ repo, sha }) => getWebUrl(repo, `/commit/${sha}`),
    message: (commit) => readCommitNode(commit).message,
    messageHeadline: (commit) => readCommitNode(commit).message.split("\n")[0],
    messageBody: (commit) => readCommitNode(commit).message.replace(/^.*\n*/, ""),
    authoredDate: (commit) => readCommitNode(commit).author.date,
    committedDate: (commit) => readCommitNode(commit).committer.date,
    author: (commit) => createGitActor(commit.repo, readCommitNode(commit).author),
    committer: (commit) => createGitActor(commit.repo, readCommitNode(commit).committer),
    authors(commit) {
      const { author, message } = readCommitNode(commit);
      const credited = [...message.matchAll(/^co-authored-by: (.*) <(.*)>$/gim)].map(([, name, email]) => ({
        ...author,
        name,
        email,
      }));
      return [author, ...credited].map((identity) => createGitActor(commit.repo, identity));
    },
    signature: ({ repo, sha }) =>
      repo.signedCommits.has(sha)
        ? { kind: "GpgSignature", isValid: true, state: "VALID", wasSignedByGitHub: true }
        : null,
    tree: ({ repo, sha }) => findGitObject(repo, `${sha}:`),
    parents: (commit) => readCommitNode(commit).parents.map((sha) => createCommitNode(commit.repo, sha)),
    history: ({ repo, sha }) =>
      listCommitsBetween(repo.git, undefined, sha)
        .map((ancestor) => createCommitNode(repo, ancestor))
        .reverse(),
    additions: (commit) => sumField(listCommitFiles(commit), "additions"),
    deletions: (commit) => sumField(listCommitFiles(commit), "deletions"),
    changedFilesIfAvailable: (commit) => listCommitFiles(commit).length,
    associatedPullRequests: ({ repo, sha }) =>
      repo.pulls.filter((pull) => pull.mergeSha === sha || listPullRequestCommits(pull).includes(sha)),
    statusCheckRollup: ({ repo, sha }, _, { actor }) => getStatusCheckRollup(actor, repo, sha),
    checkSuites: ({ repo, sha }) => listCheckSuites(repo, sha),
  },

  Tree: {
    ...gitObjectResolvers,
    entries: ({ repo, sha, path = "" }) =>
      repo.git.listTree(sha).map((entry) => ({ ...entry, repo, name: entry.path, path: posix.join(path, entry.path) })),
  },
  TreeEntry: {
    oid: ({ sha }) => sha,
    mode: ({ mode }) => Number.parseInt(mode, 8),
    size: ({ size }) => size ?? 0,
    object: ({ repo, sha }) => findGitObject(repo, sha),
  },
  Blob: {
    ...gitObjectResolvers,
    isBinary,
    isTruncated: () => false,
    byteSize: ({ data }) => data.length,
    text: (blob) => (isBinary(blob) ? null : blob.data.toString()),
  },
  Tag: {
    ...gitObjectResolvers,
    name: ({ repo, sha }) => readTag(repo.git, sha).tag,
    message: ({ repo, sha }) => readTag(repo.git, sha).message,
    target: ({ repo, sha }) => findGitObject(repo, readTag(repo.git, sha).object.sha),
  },
};
