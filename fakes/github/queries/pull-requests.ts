import { findMergeBase, listCommitsBetween } from "../git/commits.ts";
import { listChangedFiles } from "../git/diff.ts";

/** Lists the open pull requests whose head is a branch of `repo`. */
export function listPullRequestsFromRepo(repo) {
  return [...repo.pulls, ...(repo.parent?.pulls ?? [])].filter(
    (pull) => pull.headRepo === repo && pull.state === "open",
  );
}

/** Returns the current SHA of the base branch. As on GitHub, `baseRefOid` is updated only when the head changes. */
export function getBaseSha(pull): string {
  return (pull.state === "open" && pull.repo.git.refs.get(`refs/heads/${pull.baseRefName}`)) || pull.baseRefOid;
}

export const getForkPoint = (pull, head = pull.headRefOid) => findMergeBase(pull.repo.git, getBaseSha(pull), head);

export const listPullRequestFiles = (pull, head = pull.headRefOid) =>
  pull.seededFiles ?? listChangedFiles(pull.repo.git, getForkPoint(pull, head), head);

export const listPullRequestCommits = (pull) =>
  pull.seededFiles ? [] : listCommitsBetween(pull.repo.git, getBaseSha(pull), pull.headRefOid);

export const getProtectionRules = (pull) =>
  (pull.baseRefName === pull.repo.defaultBranch && pull.repo.protection) || {};
