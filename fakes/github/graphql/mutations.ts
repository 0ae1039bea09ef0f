import { addComment, addReaction, deleteComment, editComment, REACTIONS } from "../model/comments.ts";
import { deleteIssue, editItem, openIssue, setLocked, setState, transferIssue } from "../model/items.ts";
import { addLabels, removeLabel } from "../model/labels.ts";
import { mergePullRequest } from "../model/merge.ts";
import { enqueuePullRequest } from "../model/merge-queue.ts";
import { openPullRequest, setDraft } from "../model/pull-requests.ts";
import { replyToThread, setResolved } from "../model/reviews.ts";
import { requireNode } from "./repos.ts";

/** Creates a mutation that applies `change` to the node with the id `input[idField]`, and returns it as `field`. */
function createNodeMutation(idField: string, field: string, change: (actor, node, input, findNode) => unknown) {
  return (actor, input, findNode) => {
    const node = findNode(input[idField]);
    change(actor, node, input, findNode);
    return { [field]: node };
  };
}

const createPullRequestMutation = (change) => createNodeMutation("pullRequestId", "pullRequest", change);

const MUTATIONS = {
  createIssue: (actor, { repositoryId, title, body, labelIds = [] }, findNode) => ({
    issue: openIssue(actor, findNode(repositoryId), { title, body, labels: labelIds.map(findNode) }),
  }),
  updateIssue: createNodeMutation("id", "issue", (actor, issue, input) => {
    editItem(actor, issue, input);
    setState(actor, issue, input.state?.toLowerCase() ?? issue.state);
  }),
  closeIssue: createNodeMutation("issueId", "issue", (actor, issue, { stateReason, duplicateIssueId }, findNode) => {
    setState(actor, issue, "closed", stateReason?.toLowerCase(), duplicateIssueId && findNode(duplicateIssueId));
  }),
  reopenIssue: createNodeMutation("issueId", "issue", (actor, issue) => setState(actor, issue, "open")),
  deleteIssue(actor, { issueId }, findNode) {
    const issue = findNode(issueId);
    deleteIssue(actor, issue);
    return { repository: issue.repo };
  },
  transferIssue: (actor, { issueId, repositoryId }, findNode) => ({
    issue: transferIssue(actor, findNode(issueId), findNode(repositoryId)),
  }),
  lockLockable: createNodeMutation("lockableId", "lockedRecord", (actor, item) => setLocked(actor, item, true)),
  unlockLockable: createNodeMutation("lockableId", "unlockedRecord", (actor, item) => setLocked(actor, item, false)),

  addComment: (actor, { subjectId, body }, findNode) => ({
    subject: findNode(subjectId),
    commentEdge: { node: addComment(actor, findNode(subjectId), body) },
  }),
  updateIssueComment: createNodeMutation("id", "issueComment", (actor, comment, { body }) =>
    editComment(actor, comment, body),
  ),
  deleteIssueComment: createNodeMutation("id", "issueComment", deleteComment),
  addReaction: (actor, { subjectId, content }, findNode) => ({
    subject: findNode(subjectId),
    ...addReaction(actor, findNode(subjectId), REACTIONS[content]),
  }),
  addLabelsToLabelable: createNodeMutation("labelableId", "labelable", (actor, item, { labelIds }, findNode) =>
    addLabels(actor, item, labelIds.map(findNode)),
  ),
  removeLabelsFromLabelable: createNodeMutation("labelableId", "labelable", (actor, item, { labelIds }, findNode) => {
    for (const label of labelIds.map(findNode)) if (item.labels.includes(label)) removeLabel(actor, item, label.name);
  }),

  createPullRequest: (actor, { repositoryId, headRefName, baseRefName, maintainerCanModify, ...rest }, findNode) => ({
    pullRequest: openPullRequest(actor, findNode(repositoryId), {
      ...rest,
      head: headRefName,
      base: baseRefName,
      maintainer_can_modify: maintainerCanModify,
    }),
  }),
  closePullRequest: createPullRequestMutation((actor, pull) => setState(actor, pull, "closed")),
  reopenPullRequest: createPullRequestMutation((actor, pull) => setState(actor, pull, "open")),
  markPullRequestReadyForReview: createPullRequestMutation((actor, pull) => setDraft(actor, pull, false)),
  convertPullRequestToDraft: createPullRequestMutation((actor, pull) => setDraft(actor, pull, true)),
  mergePullRequest: createPullRequestMutation(
    (actor, pull, { mergeMethod, expectedHeadOid, commitHeadline, commitBody }) => {
      mergePullRequest(actor, pull, {
        merge_method: mergeMethod?.toLowerCase(),
        sha: expectedHeadOid,
        commit_title: commitHeadline,
        commit_message: commitBody,
      });
    },
  ),
  enqueuePullRequest: createPullRequestMutation(enqueuePullRequest),
  resolveReviewThread: createNodeMutation("threadId", "thread", (actor, thread) => setResolved(actor, thread, true)),
  unresolveReviewThread: createNodeMutation("threadId", "thread", (actor, thread) => setResolved(actor, thread, false)),
  addPullRequestReviewThreadReply: (actor, { pullRequestReviewThreadId, body }, findNode) => ({
    comment: replyToThread(actor, findNode(pullRequestReviewThreadId), body),
  }),
};

const toResolver =
  (mutate) =>
  (_, { input }, context) => ({
    clientMutationId: input.clientMutationId ?? null,
    ...mutate(context.actor, input, (id: string) => requireNode(context, id)),
  });

export const mutationResolvers = {
  Mutation: Object.fromEntries(Object.entries(MUTATIONS).map(([name, mutate]) => [name, toResolver(mutate)])),
};
