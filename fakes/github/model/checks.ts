import { requireOneOf, requireText, throwApiError } from "../errors.ts";
import { serializeCheckRun, serializeCheckSuite, serializeStatus, serializeWorkflowRun } from "../json/checks.ts";
import { serializeCommit } from "../json/git.ts";
import { getSuiteState, listCheckSuites, PASSING_CONCLUSIONS } from "../queries/checks.ts";

const CONCLUSIONS = [...PASSING_CONCLUSIONS, "failure", "cancelled", "timed_out", "action_required"];

const requireCommitSha = (repo, sha: string) =>
  repo.git.resolveCommit(sha) ?? throwApiError(422, `No commit found for SHA: ${sha}`);

/** A suite with a `workflow` belongs to GitHub Actions. Other suites belong to another app and have no logs. */
export function findOrCreateSuite(repo, ref: string, { workflow = null, event, branch }: any = {}) {
  const sha = requireCommitSha(repo, ref);
  const existing = listCheckSuites(repo, sha).find((suite) => suite.workflow === workflow);
  if (existing) return existing;
  const pull = repo.pulls.find(({ headRefOid }) => headRefOid === sha);
  const refAtSha = [...repo.git.refs].find(([, target]) => target === sha)?.[0].replace(/^refs\/\w+\//, "");
  const details = {
    event: event ?? (pull ? "pull_request" : "push"),
    branch: branch ?? pull?.headRefName ?? refAtSha ?? null,
  };
  const suite = repo.github.createNode("CheckSuite", { repo, sha, workflow, ...details, runs: [], attempt: 1 });
  suite.workflowRun = workflow && repo.github.createNode("WorkflowRun", { repo, suite });
  repo.checkSuites.push(suite);
  return suite;
}

export function addCheckRun(actor, suite, fields) {
  const { repo } = suite;
  const name = requireText(fields.name, "CheckRun", "name");
  validateConclusion(fields);
  if (suite.runs.some((run) => run.name === name && run.attempt === suite.attempt)) suite.attempt++;
  const defaults = {
    status: "queued",
    conclusion: null,
    completedAt: null,
    title: null,
    summary: null,
    text: null,
    annotations: [],
  };
  const run = repo.github.createNode("CheckRun", {
    repo,
    suite,
    name,
    attempt: suite.attempt,
    startedAt: repo.github.getTimestamp(),
    ...defaults,
  });
  suite.runs.push(run);
  repo.github.emitEvent(actor, "check_run", repo, () => ({ action: "created", check_run: serializeCheckRun(run) }));
  return updateCheckRun(actor, run, fields);
}

function validateConclusion({ status, conclusion }: any) {
  if (conclusion || status === "completed") requireOneOf(conclusion, CONCLUSIONS, "conclusion");
}

export function updateCheckRun(
  actor,
  run,
  { status = run.status, conclusion, output = {}, log = run.log, details_url = run.detailsUrl }: any,
) {
  const { repo, suite } = run;
  const { github } = repo;
  validateConclusion({ status, conclusion: conclusion ?? run.conclusion });
  const { title = run.title, summary = run.summary, text = run.text, annotations = [] } = output;
  Object.assign(run, {
    status,
    title,
    summary,
    text,
    log,
    detailsUrl: details_url,
    annotations: [...run.annotations, ...annotations],
  });
  suite.updatedAt = github.getTimestamp();
  if (!conclusion) return run;

  Object.assign(run, { status: "completed", conclusion, completedAt: github.getTimestamp() });
  const action = "completed";
  github.emitEvent(actor, "check_run", repo, () => ({ action, check_run: serializeCheckRun(run) }));
  if (getSuiteState(suite).status !== "completed") return run;
  github.emitEvent(actor, "check_suite", repo, () => ({ action, check_suite: serializeCheckSuite(suite) }));
  if (suite.workflow)
    github.emitEvent(actor, "workflow_run", repo, () => ({
      action,
      workflow_run: serializeWorkflowRun(suite),
      workflow: { name: suite.workflow },
    }));
  return run;
}

export function addStatus(
  actor,
  repo,
  ref: string,
  { state, context = "default", description = null, target_url = null },
) {
  requireOneOf(state, ["error", "failure", "pending", "success"], "state");
  const sha = requireCommitSha(repo, ref);
  const status = repo.github.createNode("StatusContext", {
    repo,
    sha,
    state,
    context,
    description,
    targetUrl: target_url,
    creator: actor.user,
  });
  repo.statuses.push(status);
  repo.github.emitEvent(actor, "status", repo, () => ({
    ...serializeStatus(status),
    sha,
    name: repo.fullName,
    commit: serializeCommit(repo, sha),
    branches: [],
  }));
  return status;
}
