import { randomUUID } from "node:crypto";
import { requireFound, requireString, throwApiError } from "../errors.ts";
import {
  serializeCheckRun,
  serializeCheckSuite,
  serializeJob,
  serializeStatus,
  serializeWorkflowRun,
} from "../json/checks.ts";
import { addCheckRun, addStatus, findOrCreateSuite, updateCheckRun } from "../model/checks.ts";
import {
  combineOutcomes,
  getSuiteState,
  listCheckSuites,
  listLatestCheckRuns,
  listLatestStatuses,
} from "../queries/checks.ts";
import { requireCommit } from "./commits.ts";
import { ApiResponse, defineRepoRoute, defineRoute, paginateList, requireById } from "./route.ts";

const LOG_URL_TTL_MS = 60_000;

const listWorkflowSuites = (repo) => repo.checkSuites.filter((suite) => suite.workflow);
const requireCheckRun = ({ repo, params }) =>
  requireById(
    repo.checkSuites.flatMap((suite) => suite.runs),
    params.id,
  );
const requireJob = ({ repo, params }) =>
  requireById(
    listWorkflowSuites(repo).flatMap((suite) => suite.runs),
    params.id,
  );
const requireWorkflowSuite = ({ repo, params }) =>
  requireById(
    listWorkflowSuites(repo).map((suite) => suite.workflowRun),
    params.id,
  ).suite;
const filterCheckRuns = (suite, { filter }) => (filter === "all" ? suite.runs : listLatestCheckRuns(suite));

function paginateCheckRuns(request, suites: any[]) {
  const { check_name, status } = request.query;
  const runs = suites.flatMap((suite) => filterCheckRuns(suite, request.query));
  const matchingRuns = runs.filter(
    (run) => (!check_name || run.name === check_name) && (!status || run.status === status),
  );
  return paginateList(
    request,
    matchingRuns.sort((a, b) => b.id - a.id),
    serializeCheckRun,
    "check_runs",
  );
}

export const checkRoutes = [
  // On GitHub only apps create check runs. The fake also allows users with write access, to simulate CI.
  defineRepoRoute("POST /check-runs", "checks", ({ actor, repo, body }) => {
    return serializeCheckRun(
      addCheckRun(actor, findOrCreateSuite(repo, requireString(body.head_sha, "head_sha")), body),
    );
  }),
  defineRepoRoute("PATCH /check-runs/{#id}", "checks", (request) =>
    serializeCheckRun(updateCheckRun(request.actor, requireCheckRun(request), request.body)),
  ),
  defineRepoRoute("GET /check-runs/{#id}", "checks", (request) => serializeCheckRun(requireCheckRun(request))),
  defineRepoRoute("GET /check-runs/{#id}/annotations", "checks", (request) =>
    paginateList(request, requireCheckRun(request).annotations, (annotation) => annotation),
  ),
  defineRepoRoute("GET /check-suites/{#id}", "checks", ({ repo, params }) =>
    serializeCheckSuite(requireById(repo.checkSuites, params.id)),
  ),
  defineRepoRoute("GET /check-suites/{#id}/check-runs", "checks", (request) =>
    paginateCheckRuns(request, [requireById(request.repo.checkSuites, request.params.id)]),
  ),
  defineRepoRoute("GET /commits/{ref+}/check-runs", "checks", (request) =>
    paginateCheckRuns(request, listCheckSuites(request.repo, requireCommit(request))),
  ),
  defineRepoRoute("GET /commits/{ref+}/check-suites", "checks", (request) =>
    paginateList(request, listCheckSuites(request.repo, requireCommit(request)), serializeCheckSuite, "check_suites"),
  ),

  defineRepoRoute("POST /statuses/{ref+}", "statuses", ({ actor, repo, params, body }) =>
    serializeStatus(addStatus(actor, repo, params.ref, body)),
  ),

  defineRepoRoute("GET /commits/{ref+}/statuses", "statuses", (request) => {
    const commit = requireCommit(request);
    return paginateList(request, request.repo.statuses.filter(({ sha }) => sha === commit).reverse(), serializeStatus);
  }),

  defineRepoRoute("GET /commits/{ref+}/status", "statuses", (request) => {
    const sha = requireCommit(request);
    const statuses = listLatestStatuses(request.repo, sha);
    const { body, headers } = paginateList(request, statuses, serializeStatus, "statuses");
    return new ApiResponse(200, { state: combineOutcomes(statuses), sha, ...(body as object) }, headers);
  }),

  defineRepoRoute("GET /actions/runs", "actions", (request) => {
    const { head_sha, branch, event, status } = request.query;
    const suites = listWorkflowSuites(request.repo).filter(
      (suite) =>
        (!head_sha || suite.sha === head_sha) &&
        (!branch || suite.branch === branch) &&
        (!event || suite.event === event) &&
        (!status || Object.values(getSuiteState(suite)).includes(status)),
    );
    return paginateList(request, suites.reverse(), serializeWorkflowRun, "workflow_runs");
  }),
  defineRepoRoute("GET /actions/runs/{#id}", "actions", (request) =>
    serializeWorkflowRun(requireWorkflowSuite(request)),
  ),
  defineRepoRoute("GET /actions/runs/{#id}/jobs", "actions", (request) =>
    paginateList(request, filterCheckRuns(requireWorkflowSuite(request), request.query), serializeJob, "jobs"),
  ),
  defineRepoRoute("GET /actions/jobs/{#id}", "actions", (request) => serializeJob(requireJob(request))),

  defineRepoRoute("GET /actions/jobs/{#id}/logs", "actions", (request) => {
    const { github } = request;
    const { log = "", completedAt } = requireJob(request);
    if (log === null) throwApiError(410, "The logs have expired");
    const key = randomUUID();
    const text = log.replace(/^(?=.)/gm, `${requireFound<string>(completedAt).replace("Z", ".0000000Z")} `);
    github.downloads.set(key, { text, expiresAt: github.getTimeMs() + LOG_URL_TTL_MS });
    return new ApiResponse(302, "", { location: `${github.url}/_logs/${key}` });
  }),

  defineRoute("GET /_logs/{key}", ({ github, params }) => {
    const { text, expiresAt } = requireFound<any>(github.downloads.get(params.key));
    return expiresAt > github.getTimeMs() ? new ApiResponse(200, text) : throwApiError(403, "The link has expired");
  }),
];
