import { hasRole, requireWrite } from "../access.ts";
import { requireOneOf, throwApiError } from "../errors.ts";
import { computeMergedTree, getGitIdentity, readCommit, writeCommit } from "../git/commits.ts";
import { findRuleViolation, hasConflicts, isBehind } from "../queries/merge.ts";
import { getBaseSha, getProtectionRules, listPullRequestCommits } from "../queries/pull-requests.ts";
import { addToTimeline } from "./events.ts";
import { closeItem } from "./items.ts";
import { listIssuesClosedByPullRequest } from "./references.ts";
import { closeFixedItems, moveRef } from "./refs.ts";

const MERGE_METHOD_NAMES = { merge: "Merge commits", squash: "Squash merges", rebase: "Rebase merges" };

export function mergePullRequest(
  actor,
  pull,
  { merge_method: method = "merge", sha, commit_title, commit_message }: any,
) {
  const { repo } = pull;
  requireWrite(actor, repo, "contents");
  requireOneOf(method, Object.keys(MERGE_METHOD_NAMES), "merge_method");
  if (pull.state !== "open" || pull.seededFiles || hasConflicts(pull))
    throwApiError(405, "Pull Request is not mergeable");
  if (sha && sha !== pull.headRefOid) throwApiError(409, "Head branch was modified. Review and try the merge again.");
  if (getProtectionRules(pull).mergeQueue && !pull.enqueuer)
    throwApiError(405, "Changes must be made through the merge queue");
  if (pull.isDraft) throwApiError(405, "Pull Request is still a draft");
  if (!repo.mergeMethods.includes(method))
    throwApiError(405, `${MERGE_METHOD_NAMES[method]} are not allowed on this repository.`);
  const violation = isBehind(pull) ? "Head branch is not up to date with the base branch." : findRuleViolation(pull);
  if (violation && !hasRole(actor.user, repo, "admin")) throwApiError(405, violation);

  const base = getBaseSha(pull);
  const mergeSha =
    method === "rebase"
      ? rebaseCommits(actor, pull)
      : writeMergeCommit(actor, pull, method, commit_title, commit_message);
  Object.assign(pull, {
    merged: true,
    mergedAt: repo.github.getTimestamp(),
    mergedBy: actor.user,
    mergeSha,
    baseRefOid: base,
  });
  addToTimeline(pull, "MergedEvent", actor.user, {
    commit: { kind: "Commit", repo, sha: mergeSha },
    mergeRefName: pull.baseRefName,
  });
  closeItem(actor, pull);
  closeFixedItems(actor, listIssuesClosedByPullRequest(pull), pull);
  moveRef(actor, repo, `refs/heads/${pull.baseRefName}`, mergeSha);
  return mergeSha;
}

function writeMergeCommit(actor, pull, method: string, title?: string, body?: string) {
  const { repo, number, headRefOid } = pull;
  const base = getBaseSha(pull);
  const tree = computeMergedTree(repo.git, base, headRefOid);
  if (method === "merge") {
    const subject = title ?? `Merge pull request #${number} from ${pull.headRepo.owner.login}/${pull.headRefName}`;
    return writeCommit(actor, repo, {
      tree,
      parents: [base, headRefOid],
      message: `${subject}\n\n${body ?? pull.title}`,
    });
  }
  const messages = listPullRequestCommits(pull).map((sha) => `* ${readCommit(repo.git, sha).message}`);
  const message = `${title ?? `${pull.title} (#${number})`}\n\n${body ?? messages.join("\n\n")}`;
  return writeCommit({ user: pull.author }, repo, { tree, parents: [base], message });
}

function rebaseCommits(actor, pull) {
  const { repo } = pull;
  let tip = getBaseSha(pull);
  for (const sha of listPullRequestCommits(pull)) {
    const { parents, message, author } = readCommit(repo.git, sha);
    if (parents.length > 1) continue;
    // Commit the tip's tree onto the parent of `sha`, so that merging the two applies only the changes of `sha`.
    const onto = writeCommit(actor, repo, { tree: readCommit(repo.git, tip).tree, parents, message: "onto" });
    const tree = computeMergedTree(repo.git, onto, sha) || throwApiError(405, "This branch can't be rebased");
    tip = writeCommit(actor, repo, { tree, parents: [tip], message, author, committer: getGitIdentity(actor.user) });
  }
  return tip;
}
