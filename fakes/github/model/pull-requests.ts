import { canSeeRepo, requireItemWrite, requireRead, requireWrite } from "../access.ts";
import { requireString, throwApiError, throwValidationError } from "../errors.ts";
import { findMergeBase, isAncestor } from "../git/commits.ts";
import { getBaseSha, listPullRequestsFromRepo } from "../queries/pull-requests.ts";
import { addToTimeline, emitItemEvent, recordItemChange } from "./events.ts";
import { createItemRecord, validateItemText } from "./items.ts";
import { linkMentions } from "./references.ts";

export function createPullRequestRecord(repo, fields) {
  const unmerged = { merged: false, mergedAt: null, mergedBy: null, mergeSha: null };
  return createItemRecord(repo, "PullRequest", {
    ...unmerged,
    reviews: [],
    reviewThreads: [],
    requestedReviewers: [],
    ...fields,
  });
}

export function openPullRequest(
  actor,
  repo,
  { head, base, draft = false, maintainer_can_modify = true, ...text }: any,
) {
  requireWrite(actor, repo, "pull_requests", "read");
  requireRead(actor, repo, "contents");
  const [headRefName, login = repo.owner.login] = requireString(head, "head").split(":").reverse();
  const headRepo = repo.github.findRepo(`${login}/${repo.name}`);
  const related = canSeeRepo(actor, headRepo) && (headRepo === repo || headRepo.parent === repo);
  const headRefOid =
    (related && headRepo.git.refs.get(`refs/heads/${headRefName}`)) ||
    throwValidationError("PullRequest", "head", "invalid");
  const baseRefOid =
    repo.git.refs.get(`refs/heads/${requireString(base, "base")}`) ??
    throwValidationError("PullRequest", "base", "invalid");

  const throwCustomError = (message: string) => throwValidationError("PullRequest", undefined, "custom", message);
  if (
    listPullRequestsFromRepo(headRepo).some(
      (pull) => pull.repo === repo && pull.headRefName === headRefName && pull.baseRefName === base,
    )
  ) {
    throwCustomError(`A pull request already exists for ${login}:${headRefName}.`);
  }
  if (!findMergeBase(repo.git, baseRefOid, headRefOid))
    throwCustomError(`The ${headRefName} branch has no history in common with ${base}`);
  if (isAncestor(repo.git, headRefOid, baseRefOid)) throwCustomError(`No commits between ${base} and ${headRefName}`);
  if (draft && !repo.drafts) throwApiError(422, "Draft pull requests are not supported in this repository.");

  const pull = createPullRequestRecord(repo, {
    ...validateItemText(text),
    author: actor.user,
    headRepo,
    headRefName,
    headRefOid,
    baseRefName: base,
    baseRefOid,
    isDraft: draft,
    maintainerCanModify: maintainer_can_modify && headRepo !== repo && headRepo.owner.kind === "User",
  });
  repo.pulls.push(pull);
  repo.git.setRef(`refs/pull/${pull.number}/head`, headRefOid);
  recordItemChange(actor, pull, "pull.opened", { head: headRefName, sha: headRefOid });
  linkMentions(pull, pull);
  emitItemEvent(actor, pull, "opened");
  return pull;
}

export function synchronizePullRequest(actor, pull, after: string) {
  const { repo, headRefOid: before } = pull;
  if (!isAncestor(repo.git, before, after)) {
    const [beforeCommit, afterCommit] = [before, after].map((sha) => ({ kind: "Commit", repo, sha }));
    addToTimeline(pull, "HeadRefForcePushedEvent", actor.user, { beforeCommit, afterCommit });
  }
  Object.assign(pull, { headRefOid: after, baseRefOid: getBaseSha(pull), updatedAt: repo.github.getTimestamp() });
  repo.git.setRef(`refs/pull/${pull.number}/head`, after);
  emitItemEvent(actor, pull, "synchronize", { before, after });
}

export function setDraft(actor, pull, isDraft: boolean) {
  requireItemWrite(actor, pull, "write", pull);
  pull.isDraft = isDraft;
  recordItemChange(actor, pull, "pull.edited");
  emitItemEvent(actor, pull, isDraft ? "converted_to_draft" : "ready_for_review");
}

export function changeBase(actor, pull, base: string) {
  requireItemWrite(actor, pull, "write", pull);
  const changes = { base: { ref: { from: pull.baseRefName }, sha: { from: pull.baseRefOid } } };
  pull.baseRefOid =
    pull.repo.git.refs.get(`refs/heads/${base}`) ?? throwValidationError("PullRequest", "base", "invalid");
  pull.baseRefName = base;
  recordItemChange(actor, pull, "pull.edited");
  emitItemEvent(actor, pull, "edited", { changes });
}
