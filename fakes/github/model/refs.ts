import { canEditWorkflows, canWrite, hasRole, requireWrite, throwAppForbidden } from "../access.ts";
import { throwApiError } from "../errors.ts";
import { commitFiles, getGitIdentity, isAncestor, listCommitsBetween, readCommit } from "../git/commits.ts";
import { ZERO_SHA } from "../git/store.ts";
import { serializePush } from "../json/git.ts";
import { listPullRequestsFromRepo } from "../queries/pull-requests.ts";
import { closeItem } from "./items.ts";
import { synchronizePullRequest } from "./pull-requests.ts";
import { listItemsClosedByMessage } from "./references.ts";

/** Returns the ref that `actor` can update only by merging a pull request, if any. */
export function getProtectedRef(actor, repo) {
  return repo.protection && !hasRole(actor.user, repo, "admin") ? `refs/heads/${repo.defaultBranch}` : undefined;
}

/** Creates, updates or (if `sha` is null) deletes `ref`, with the API's validation. */
export function updateRef(actor, repo, ref: string, sha: string | null, force = false) {
  const { git } = repo;
  requireWrite(actor, repo, "contents");
  const before = git.refs.get(ref);
  if (ref.startsWith("refs/pull/")) throwApiError(422, "refs/pull/* is read-only.");
  if (ref === getProtectedRef(actor, repo))
    throwApiError(422, "Protected branch update failed: changes must be made through a pull request.");
  if (!sha && ref === `refs/heads/${repo.defaultBranch}`) throwApiError(422, "Cannot delete the default branch");
  if (sha) {
    const type = git.readObject(sha)?.type ?? throwApiError(422, "Object does not exist");
    if (ref.startsWith("refs/heads/") && type !== "commit") throwApiError(422, "Object is not a commit");
    if (before && !force && !isAncestor(git, before, sha)) throwApiError(422, "Update is not a fast forward");
    requireWorkflowsAccess(actor, repo, sha);
  }
  moveRef(actor, repo, ref, sha);
}

/** An App needs the `workflows` permission to use a commit whose workflow files differ from the default branch's. */
function requireWorkflowsAccess(actor, repo, sha: string) {
  const getWorkflowsTree = (revision: string) =>
    repo.git.readObject(`${repo.git.resolveCommit(revision)}:.github/workflows`)?.sha;
  if (!canEditWorkflows(actor) && getWorkflowsTree(sha) !== getWorkflowsTree(repo.defaultBranch)) throwAppForbidden();
}

export function moveRef(actor, repo, ref: string, sha: string | null) {
  const before = repo.git.refs.get(ref) ?? ZERO_SHA;
  if (!repo.git.setRef(ref, sha)) throwApiError(422, "Reference update failed");
  if (before !== sha) handleRefUpdate(actor, repo, ref, before, sha ?? ZERO_SHA);
}

/** Applies the side effects of a ref update: webhooks, pull request synchronization and closing keywords. */
export function handleRefUpdate(actor, repo, ref: string, before: string, after: string) {
  const change = before === ZERO_SHA ? "created" : after === ZERO_SHA ? "deleted" : "updated";
  repo.github.logWrite(actor, `ref.${change}`, repo, { ref, sha: after, before });
  repo.github.emitEvent(actor, "push", repo, () => serializePush(actor, repo, ref, before, after));

  for (const pull of listPullRequestsFromRepo(repo).filter(({ headRefName }) => ref === `refs/heads/${headRefName}`)) {
    if (change === "deleted") closeItem(actor, pull);
    else synchronizePullRequest(actor, pull, after);
  }
  if (ref !== `refs/heads/${repo.defaultBranch}` || change !== "updated") return;
  for (const sha of listCommitsBetween(repo.git, before, after)) {
    closeFixedItems(actor, listItemsClosedByMessage(repo, readCommit(repo.git, sha).message), {
      kind: "Commit",
      repo,
      sha,
    });
  }
}

export function closeFixedItems(actor, items: any[], closer) {
  for (const item of items) {
    const allowed = item.repo === closer.repo || canWrite(actor, item.repo, "issues");
    if (allowed && item.state === "open") closeItem(actor, item, { closer });
  }
}

/** Simulates `actor` committing `files` and pushing them. `from` with `force` rewrites the branch. */
export function pushFiles(actor, repo, branch: string, files: object, { message, from, force }: any = {}) {
  const ref = `refs/heads/${branch}`;
  const parent = from
    ? repo.git.resolveCommit(from)
    : (repo.git.refs.get(ref) ?? repo.git.resolveCommit(repo.defaultBranch));
  const details = { message: message ?? `Change ${Object.keys(files).join(", ")}`, author: getGitIdentity(actor.user) };
  const sha = commitFiles(actor, repo, parent, files, details);
  updateRef(actor, repo, ref, sha, force);
  return sha;
}
