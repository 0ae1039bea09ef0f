import { requireItemWrite } from "../access.ts";
import { requireFound } from "../errors.ts";
import { serializeCommit } from "../json/git.ts";
import { serializeFullPullRequest, serializePullRequest } from "../json/pull-requests.ts";
import { recordItemChange } from "../model/events.ts";
import { editItem, listItems, setState } from "../model/items.ts";
import { mergePullRequest } from "../model/merge.ts";
import { changeBase, openPullRequest } from "../model/pull-requests.ts";
import { getForkPoint, listPullRequestCommits, listPullRequestFiles } from "../queries/pull-requests.ts";
import { acceptsDiff, createDiffResponse } from "./commits.ts";
import { ApiResponse, defineItemRoute, defineRepoRoute, paginateList, sortByDate } from "./route.ts";

export const pullRequestRoutes = [
  defineRepoRoute("GET /pulls", "pull_requests", (request) => {
    const { state = "open", head, base, sort = "created" } = request.query;
    const pulls = listItems(request.repo).filter(
      (item) =>
        item.kind === "PullRequest" &&
        (state === "all" || item.state === state) &&
        (!base || item.baseRefName === base) &&
        // GitHub ignores a `head` that does not name the owner.
        (!head?.includes(":") || head === `${(item.headRepo ?? item.repo).owner.login}:${item.headRefName}`),
    );
    return paginateList(request, sortByDate(pulls, request.query, sort === "created" ? "desc" : "asc"), (pull) => {
      const { merged, mergeable, mergeable_state, merged_by, maintainer_can_modify, comments, ...listFields } =
        serializePullRequest(pull);
      return listFields;
    });
  }),

  defineRepoRoute(
    "POST /pulls",
    "pull_requests",
    ({ actor, repo, body }) => {
      return {
        ...serializeFullPullRequest(openPullRequest(actor, repo, body)),
        mergeable: null,
        mergeable_state: "unknown",
      };
    },
    "read",
  ),

  defineItemRoute("GET /pulls/{#number}", ({ repo, item, accept }) => {
    if (acceptsDiff(accept))
      return item.seededFiles
        ? new ApiResponse(200, "")
        : createDiffResponse(repo, getForkPoint(item), item.headRefOid);
    const json = serializeFullPullRequest(item);
    repo.unknownMergeStateReads--;
    return json;
  }),

  defineItemRoute("PATCH /pulls/{#number}", ({ actor, repo, item, body }) => {
    editItem(actor, item, body);
    if (body.base) changeBase(actor, item, body.base);
    if (body.maintainer_can_modify !== undefined) {
      requireItemWrite(actor, item, "admin", item);
      item.maintainerCanModify = body.maintainer_can_modify && item.headRepo !== repo;
    }
    setState(actor, item, body.state ?? item.state);
    return serializeFullPullRequest(item);
  }),

  defineItemRoute("GET /pulls/{#number}/files", (request) =>
    paginateList(request, listPullRequestFiles(request.item).slice(0, 3000), (file) => file),
  ),
  defineItemRoute("GET /pulls/{#number}/commits", (request) =>
    paginateList(request, listPullRequestCommits(request.item).slice(0, 250), (sha) =>
      serializeCommit(request.repo, sha),
    ),
  ),

  defineItemRoute("GET /pulls/{#number}/merge", ({ item }) => {
    requireFound(item.merged);
  }),

  defineItemRoute("PUT /pulls/{#number}/merge", ({ actor, item, body }) => {
    return { sha: mergePullRequest(actor, item, body), merged: true, message: "Pull Request successfully merged" };
  }),

  defineItemRoute("POST /pulls/{#number}/requested_reviewers", ({ github, actor, item, body: { reviewers = [] } }) => {
    requireItemWrite(actor, item, "triage");
    item.requestedReviewers = [
      ...new Set([...item.requestedReviewers, ...reviewers.map((login) => github.getAccount(login))]),
    ];
    recordItemChange(actor, item, "review.requested", { reviewers });
    return serializePullRequest(item);
  }),

  defineItemRoute("GET /pulls/{#number}/requested_reviewers", ({ item }) => ({
    users: serializePullRequest(item).requested_reviewers,
    teams: [],
  })),
];
