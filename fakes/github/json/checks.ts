import { getSuiteState } from "../queries/checks.ts";
import { getApiUrl, getWebUrl, serializeAccount } from "./repos.ts";

export const getCheckApp = (suite) =>
  suite.workflow ? { id: 15368, slug: "github-actions", name: "GitHub Actions" } : { id: 900, slug: "ci", name: "CI" };

export function getCheckRunUrl({ id, repo, suite }) {
  return getWebUrl(repo, suite.workflow ? `/actions/runs/${suite.workflowRun.id}/job/${id}` : `/runs/${id}`);
}

/** Excludes pull requests from forks, as GitHub does. */
function serializeSuitePullRequests({ repo, sha }) {
  const pulls = repo.pulls.filter((pull) => pull.headRefOid === sha && pull.headRepo === repo && pull.state === "open");
  const serializeBranch = (ref: string, sha: string) => ({
    ref,
    sha,
    repo: { id: repo.id, name: repo.name, url: getApiUrl(repo) },
  });
  return pulls.map((pull) => ({
    id: pull.id,
    number: pull.number,
    head: serializeBranch(pull.headRefName, sha),
    base: serializeBranch(pull.baseRefName, pull.baseRefOid),
  }));
}

export function serializeCheckSuite(suite) {
  return {
    id: suite.id,
    node_id: suite.nodeId,
    head_sha: suite.sha,
    head_branch: suite.branch,
    ...getSuiteState(suite),
    app: getCheckApp(suite),
    pull_requests: serializeSuitePullRequests(suite),
    created_at: suite.createdAt,
    updated_at: suite.updatedAt,
  };
}

function serializeCheckProgress(run) {
  const { id, nodeId, name, status, conclusion, startedAt, completedAt, suite } = run;
  const dates = { started_at: startedAt, completed_at: completedAt };
  return {
    id,
    node_id: nodeId,
    name,
    head_sha: suite.sha,
    status,
    conclusion,
    html_url: getCheckRunUrl(run),
    ...dates,
  };
}

export function serializeCheckRun(run) {
  const { title, summary, text, annotations, suite } = run;
  return {
    ...serializeCheckProgress(run),
    details_url: run.detailsUrl ?? getCheckRunUrl(run),
    output: { title, summary, text, annotations_count: annotations.length },
    check_suite: serializeCheckSuite(suite),
    app: getCheckApp(suite),
    pull_requests: serializeSuitePullRequests(suite),
  };
}

/** An Actions job has the same id as its check run. */
export function serializeJob(run) {
  const { name, status, conclusion, suite } = run;
  const steps = [{ number: 1, name, status, conclusion }];
  return {
    ...serializeCheckProgress(run),
    run_id: suite.workflowRun.id,
    run_attempt: run.attempt,
    workflow_name: suite.workflow,
    steps,
  };
}

export function serializeWorkflowRun(suite) {
  const { app: _, ...shared } = serializeCheckSuite(suite);
  const { id, nodeId } = suite.workflowRun;
  return {
    ...shared,
    id,
    node_id: nodeId,
    name: suite.workflow,
    path: `.github/workflows/${suite.workflow.toLowerCase()}.yml`,
    event: suite.event,
    run_attempt: suite.attempt,
    check_suite_id: suite.id,
    html_url: getWebUrl(suite.repo, `/actions/runs/${id}`),
  };
}

export function serializeStatus({ id, nodeId, state, context, description, targetUrl, creator, createdAt }) {
  const dates = { created_at: createdAt, updated_at: createdAt };
  return {
    id,
    node_id: nodeId,
    state,
    context,
    description,
    target_url: targetUrl,
    creator: serializeAccount(creator),
    ...dates,
  };
}
