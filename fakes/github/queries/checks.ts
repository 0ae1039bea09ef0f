export const PASSING_CONCLUSIONS = ["success", "neutral", "skipped"];

export const listCheckSuites = (repo, sha: string) => repo.checkSuites.filter((suite) => suite.sha === sha);

const deduplicateByField = (list: any[], field: string) => [
  ...new Map(list.map((entry) => [entry[field], entry])).values(),
];

/** Returns the latest run of each check name. */
export const listLatestCheckRuns = (suite) => deduplicateByField(suite.runs, "name");

export const listLatestStatuses = (repo, sha: string) =>
  deduplicateByField(
    repo.statuses.filter((status) => status.sha === sha),
    "context",
  );

export const listCheckContexts = (repo, sha: string) => [
  ...listCheckSuites(repo, sha).flatMap(listLatestCheckRuns),
  ...listLatestStatuses(repo, sha),
];

export function getCheckOutcome(context) {
  const result = context.kind === "CheckRun" ? (context.conclusion ?? "pending") : context.state;
  if (result === "pending") return result;
  return PASSING_CONCLUSIONS.includes(result) ? "success" : "failure";
}

/** Returns "pending" if `contexts` is empty. */
export function combineOutcomes(contexts: any[]) {
  const outcomes = contexts.map(getCheckOutcome);
  if (outcomes.includes("failure")) return "failure";
  return outcomes.length === 0 || outcomes.includes("pending") ? "pending" : "success";
}

export function getSuiteState(suite) {
  const runs = listLatestCheckRuns(suite);
  if (runs.some((run) => !run.conclusion)) return { status: "in_progress", conclusion: null };
  return {
    status: "completed",
    conclusion: runs.find((run) => getCheckOutcome(run) === "failure")?.conclusion ?? "success",
  };
}
