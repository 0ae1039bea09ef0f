import { canSeeRepo, hasRole } from "../access.ts";
import { sumField } from "../git/diff.ts";
import { serializeReview, serializeReviewComment } from "../json/reviews.ts";
import { listIssuesClosedByPullRequest } from "../model/references.ts";
import { getMergeState } from "../queries/merge.ts";
import { getProtectionRules, listPullRequestCommits, listPullRequestFiles } from "../queries/pull-requests.ts";
import { getReviewDecision, isOutdated, listLatestReviews, listVisibleReviews } from "../queries/reviews.ts";
import { getStatusCheckRollup } from "./checks.ts";
import { createCommitNode, findRef } from "./git.ts";
import { authoredContentResolvers, commonItemResolvers } from "./items.ts";

const getHeadRepo = (pull) => (pull.headRepo?.isDeleted ? null : (pull.headRepo ?? pull.repo));
const createLineResolver = (field: string) => (thread) => (isOutdated(thread) ? null : thread[field]);
const resolvePullRequest = ({ item }) => item;

function readMergeState(pull, { mergeStateRepos }) {
  mergeStateRepos.add(pull.repo);
  return getMergeState(pull);
}

const locationResolvers = {
  line: createLineResolver("line"),
  startLine: createLineResolver("startLine"),
  originalLine: (thread) => thread.line,
  originalStartLine: (thread) => thread.startLine,
  path: (thread) => thread.path,
  subjectType: (thread) => thread.subjectType,
};

export const pullRequestResolvers = {
  PullRequest: {
    ...commonItemResolvers,
    baseRepository: (pull) => pull.repo,
    baseRef: (pull) => findRef(pull.repo, `refs/heads/${pull.baseRefName}`),
    headRepository: getHeadRepo,
    headRepositoryOwner: (pull) => (pull.headRepo ?? pull.repo).owner,
    headRef: (pull) => getHeadRepo(pull) && findRef(getHeadRepo(pull), `refs/heads/${pull.headRefName}`),
    isCrossRepository: (pull) => getHeadRepo(pull) !== pull.repo,
    mergeCommit: (pull) => pull.mergeSha && createCommitNode(pull.repo, pull.mergeSha),
    mergeable: (pull, _, context) =>
      ({ unknown: "UNKNOWN", dirty: "CONFLICTING" })[readMergeState(pull, context)] ?? "MERGEABLE",
    mergeStateStatus: (pull, _, context) => readMergeState(pull, context),
    isMergeQueueEnabled: (pull) => Boolean(getProtectionRules(pull).mergeQueue),
    mergeQueue: () => null,
    mergeQueueEntry: () => null,
    isInMergeQueue: (pull) => Boolean(pull.enqueuer),
    autoMergeRequest: () => null,
    additions: (pull) => sumField(listPullRequestFiles(pull), "additions"),
    deletions: (pull) => sumField(listPullRequestFiles(pull), "deletions"),
    changedFiles: (pull) => listPullRequestFiles(pull).length,
    files: (pull) => listPullRequestFiles(pull).slice(0, 3000),
    commits: (pull) =>
      listPullRequestCommits(pull)
        .slice(0, 250)
        .map((sha) => ({ commit: createCommitNode(pull.repo, sha), pullRequest: pull })),
    statusCheckRollup: (pull, _, { actor }) => getStatusCheckRollup(actor, pull.repo, pull.headRefOid),
    closingIssuesReferences: (pull, _, { actor }) =>
      listIssuesClosedByPullRequest(pull).filter((issue) => canSeeRepo(actor, issue.repo)),
    totalCommentsCount: (pull, _, { actor }) =>
      [...pull.comments, ...listVisibleReviews(actor, pull).flatMap((review) => [review, ...review.comments])].filter(
        ({ body }) => body,
      ).length,
    reviewDecision: getReviewDecision,
    reviews: (pull, { states, author }, { actor }) =>
      listVisibleReviews(actor, pull).filter(
        (review) => (!states || states.includes(review.state)) && (!author || review.author.login === author),
      ),
    latestReviews: (pull) =>
      listLatestReviews(pull, ["APPROVED", "CHANGES_REQUESTED", "DISMISSED", "COMMENTED"]).filter(
        ({ author }) => author !== pull.author,
      ),
    latestOpinionatedReviews: (pull, { writersOnly }) =>
      listLatestReviews(pull).filter(({ author }) => !writersOnly || hasRole(author, pull.repo, "write")),
    reviewRequests: (pull) =>
      pull.requestedReviewers.map((requestedReviewer) => ({ requestedReviewer, asCodeOwner: false })),
  },

  PullRequestChangedFile: {
    path: (file) => file.filename,
    changeType: ({ status }) => (status === "removed" ? "DELETED" : status),
  },

  PullRequestReview: {
    ...authoredContentResolvers,
    pullRequest: resolvePullRequest,
    url: (review) => serializeReview(review).html_url,
    commit: ({ repo, sha }) => createCommitNode(repo, sha),
    authorCanPushToRepository: ({ author, repo }) => hasRole(author, repo, "write"),
  },

  PullRequestReviewThread: {
    ...locationResolvers,
    pullRequest: resolvePullRequest,
    isOutdated,
    isCollapsed: (thread) => thread.isResolved,
  },

  PullRequestReviewComment: {
    ...authoredContentResolvers,
    ...Object.fromEntries(
      Object.entries(locationResolvers).map(([name, resolve]) => [name, ({ thread }) => resolve(thread)]),
    ),
    pullRequest: resolvePullRequest,
    url: (comment) => serializeReviewComment(comment).html_url,
    pullRequestReview: ({ review }) => review,
    state: ({ review }) => (review.state === "PENDING" ? "PENDING" : "SUBMITTED"),
    diffHunk: ({ thread }) => thread.diffHunk,
    outdated: ({ thread }) => isOutdated(thread),
    commit: ({ repo, thread }) => createCommitNode(repo, thread.sha),
    originalCommit: ({ repo, thread }) => createCommitNode(repo, thread.sha),
  },
};
