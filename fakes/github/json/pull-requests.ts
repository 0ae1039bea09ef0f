import { sumField } from "../git/diff.ts";
import { getMergeState } from "../queries/merge.ts";
import { listPullRequestCommits, listPullRequestFiles } from "../queries/pull-requests.ts";
import { serializeItem } from "./issues.ts";
import { getApiUrl, serializeAccount, serializeRepo } from "./repos.ts";

/** The format of lists and webhooks, in which `mergeable` is not yet computed. */
export function serializePullRequest(pull) {
  const { repo, number } = pull;
  return {
    ...serializeItem(pull),
    url: getApiUrl(repo, `/pulls/${number}`),
    issue_url: getApiUrl(repo, `/issues/${number}`),
    head: serializePullRequestBranch(pull.headRepo ?? repo, pull.headRefName, pull.headRefOid),
    base: serializePullRequestBranch(repo, pull.baseRefName, pull.baseRefOid),
    draft: pull.isDraft,
    maintainer_can_modify: pull.maintainerCanModify,
    requested_reviewers: pull.requestedReviewers.map(serializeAccount),
    merged: pull.merged,
    merged_at: pull.mergedAt,
    merged_by: pull.mergedBy && serializeAccount(pull.mergedBy),
    merge_commit_sha: pull.mergeSha,
    mergeable: null,
    mergeable_state: "unknown",
  };
}

export function serializeFullPullRequest(pull) {
  const state = getMergeState(pull);
  const files = listPullRequestFiles(pull);
  return {
    ...serializePullRequest(pull),
    mergeable: state === "unknown" ? null : state !== "dirty",
    mergeable_state: state,
    commits: listPullRequestCommits(pull).length,
    review_comments: pull.reviewThreads.flatMap((thread) => thread.comments).length,
    additions: sumField(files, "additions"),
    deletions: sumField(files, "deletions"),
    changed_files: files.length,
  };
}

function serializePullRequestBranch(repo, ref: string, sha: string) {
  return {
    label: `${repo.owner.login}:${ref}`,
    ref,
    sha,
    user: serializeAccount(repo.owner),
    repo: repo.isDeleted ? null : serializeRepo(repo),
  };
}
