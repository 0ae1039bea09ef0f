import { ApiError, requireFound, throwApiError } from "../errors.ts";
import { findMergeBase, isAncestor, listCommitsBetween, readCommit } from "../git/commits.ts";
import { getRawDiff, listChangedFiles, sumField } from "../git/diff.ts";
import { serializeCommit } from "../json/git.ts";
import { serializePullRequest } from "../json/pull-requests.ts";
import { getWebUrl } from "../json/repos.ts";
import { listPullRequestCommits } from "../queries/pull-requests.ts";
import { listRefNames, resolveCommit } from "../queries/refs.ts";
import { ApiResponse, defineRepoRoute, paginateList } from "./route.ts";

export const requireCommit = ({ repo, params }) =>
  resolveCommit(repo, params.ref) ?? throwApiError(422, `No commit found for SHA: ${params.ref}`);

export const acceptsDiff = (accept: string) => /\.(diff|patch)\b/.test(accept);

export function createDiffResponse(repo, from: string | undefined, to: string) {
  const diff = getRawDiff(repo.git, from, to);
  if (listChangedFiles(repo.git, from, to).length > 300 || diff.split("\n").length > 20_000) {
    const errors = [{ resource: "PullRequest", field: "diff", code: "too_large" }];
    throw new ApiError(406, "Sorry, the diff exceeded the maximum number of files (300) or lines (20000).", { errors });
  }
  return new ApiResponse(200, diff, { "content-type": "application/vnd.github.diff; charset=utf-8" });
}

const getBranchProtection = (repo, branch: string) => (branch === repo.defaultBranch ? repo.protection : undefined);

function serializeBranch(repo, name: string) {
  const sha = repo.git.refs.get(`refs/heads/${name}`) ?? throwApiError(404, "Branch not found");
  const rules = getBranchProtection(repo, name);
  const protection = { enabled: Boolean(rules), required_status_checks: { contexts: rules?.checks ?? [] } };
  return { name, commit: serializeCommit(repo, sha), protected: Boolean(rules), protection };
}

function serializeProtection({ checks = [], reviews = 0, conversations = false, upToDate = false }) {
  return {
    required_status_checks: { strict: upToDate, contexts: checks },
    required_pull_request_reviews: { required_approving_review_count: reviews },
    required_conversation_resolution: { enabled: conversations },
  };
}

function compareCommits({ repo, params, accept }) {
  const [base, head] = params.range.split("...").map((side) => {
    const [name, login = repo.owner.login] = side.split(":").reverse();
    return requireFound(resolveCommit(requireFound(repo.github.findRepo(`${login}/${repo.name}`)), name));
  });
  const common = findMergeBase(repo.git, base, requireFound(head)) || throwApiError(404, "No common ancestor");
  if (acceptsDiff(accept)) return createDiffResponse(repo, common, head);
  const [ahead, behind] = [listCommitsBetween(repo.git, base, head), listCommitsBetween(repo.git, head, base)];
  return {
    html_url: getWebUrl(repo, `/compare/${params.range}`),
    status: [
      ["identical", "behind"],
      ["ahead", "diverged"],
    ][Math.sign(ahead.length)][Math.sign(behind.length)],
    ahead_by: ahead.length,
    behind_by: behind.length,
    total_commits: ahead.length,
    base_commit: serializeCommit(repo, base),
    merge_base_commit: serializeCommit(repo, common),
    commits: ahead.slice(-250).map((sha) => serializeCommit(repo, sha)),
    files: listChangedFiles(repo.git, common, head).slice(0, 300),
  };
}

export const commitRoutes = [
  defineRepoRoute("GET /branches", "contents", (request) =>
    paginateList(request, listRefNames(request.repo, "refs/heads/"), (name) => serializeBranch(request.repo, name)),
  ),

  defineRepoRoute("GET /branches/{name+}/protection", "administration", ({ repo, params }) => {
    return serializeProtection(getBranchProtection(repo, params.name) ?? throwApiError(404, "Branch not protected"));
  }),

  defineRepoRoute(
    "PUT /branches/{name+}/protection",
    "administration",
    ({ repo, params, body }) => {
      if (params.name !== repo.defaultBranch) throwApiError(422, "The fake GitHub protects only the default branch");
      repo.protection = {
        checks: body.required_status_checks?.contexts,
        upToDate: body.required_status_checks?.strict,
        reviews: body.required_pull_request_reviews?.required_approving_review_count,
        conversations: body.required_conversation_resolution,
      };
      return serializeProtection(repo.protection);
    },
    "admin",
  ),

  defineRepoRoute("GET /branches/{name+}", "contents", ({ repo, params }) => serializeBranch(repo, params.name)),

  // This endpoint lists rulesets, and the fake implements only classic branch protection.
  defineRepoRoute("GET /rules/branches/{name+}", "metadata", () => []),

  defineRepoRoute("GET /compare/{range+}", "contents", compareCommits),

  defineRepoRoute("GET /commits", "contents", (request) => {
    const { repo, query } = request;
    const filters = [...(query.since ? [`--since=${query.since}`] : []), "--", ...(query.path ? [query.path] : [])];
    const shas = repo.git
      .run(["rev-list", requireFound(resolveCommit(repo, query.sha ?? "HEAD")), ...filters])
      .split("\n");
    return paginateList(request, shas.filter(Boolean), (sha) => serializeCommit(repo, sha));
  }),

  defineRepoRoute("GET /commits/{ref+}/pulls", "pull_requests", (request) => {
    const sha = requireCommit(request);
    const inDefault = isAncestor(request.repo.git, sha, resolveCommit(request.repo, "HEAD"));
    const pulls = request.repo.pulls.filter((pull) => (inDefault ? pull.merged : pull.merged || pull.state === "open"));
    return paginateList(
      request,
      pulls.filter((pull) => pull.mergeSha === sha || listPullRequestCommits(pull).includes(sha)),
      serializePullRequest,
    );
  }),

  defineRepoRoute("GET /commits/{ref+}", "contents", (request) => {
    const { repo, accept } = request;
    const sha = requireCommit(request);
    const [parent] = readCommit(repo.git, sha).parents;
    if (/\.sha\b/.test(accept))
      return new ApiResponse(200, sha, { "content-type": "application/vnd.github.sha; charset=utf-8" });
    if (acceptsDiff(accept)) return createDiffResponse(repo, parent, sha);
    const files = listChangedFiles(repo.git, parent, sha);
    const stats = {
      additions: sumField(files, "additions"),
      deletions: sumField(files, "deletions"),
      total: sumField(files, "changes"),
    };
    return { ...serializeCommit(repo, sha), stats, files: files.slice(0, 300) };
  }),
];
