import { requireRead } from "../access.ts";
import { throwApiError } from "../errors.ts";
import { getCheckApp, getCheckRunUrl, serializeWorkflowRun } from "../json/checks.ts";
import { combineOutcomes, getSuiteState, listCheckContexts, listLatestCheckRuns } from "../queries/checks.ts";
import { getProtectionRules } from "../queries/pull-requests.ts";

/** Returns null if the commit has no checks or statuses. */
export function getStatusCheckRollup(actor, repo, sha: string) {
  const contexts = listCheckContexts(repo, sha);
  if (contexts.length === 0) return null;
  for (const { kind } of contexts) requireRead(actor, repo, kind === "CheckRun" ? "checks" : "statuses");
  const checkRunCount = contexts.filter(({ kind }) => kind === "CheckRun").length;
  const counts = { checkRunCount, statusContextCount: contexts.length - checkRunCount };
  return {
    state: combineOutcomes(contexts),
    commit: { kind: "Commit", repo, sha },
    contexts: { list: contexts, ...counts },
  };
}

function isRequired({ repo, name, context }, { pullRequestNumber, pullRequestId }) {
  const pull = repo.items.get(pullRequestNumber) ?? repo.github.nodes.get(pullRequestId);
  if (!pull) throwApiError(422, "A pull request ID or pull request number is required.");
  return getProtectionRules(pull).checks?.includes(name ?? context) ?? false;
}

export const checkResolvers = {
  StatusContext: { isRequired },
  CheckRun: {
    isRequired,
    url: getCheckRunUrl,
    permalink: getCheckRunUrl,
    detailsUrl: (run) => run.detailsUrl ?? getCheckRunUrl(run),
    checkSuite: (run) => run.suite,
    steps: ({ name, status, conclusion }) => [{ number: 1, name, status, conclusion }],
  },
  CheckAnnotation: {
    title: (annotation) => annotation.title ?? null,
    annotationLevel: (annotation) => annotation.annotation_level,
    location: (annotation) => ({
      start: { line: annotation.start_line, column: null },
      end: { line: annotation.end_line, column: null },
    }),
  },
  CheckSuite: {
    app: getCheckApp,
    status: (suite) => getSuiteState(suite).status,
    conclusion: (suite) => getSuiteState(suite).conclusion,
    commit: ({ repo, sha }) => ({ kind: "Commit", repo, sha }),
    checkRuns: listLatestCheckRuns,
  },
  WorkflowRun: {
    url: ({ suite }) => serializeWorkflowRun(suite).html_url,
    event: ({ suite }) => suite.event,
    workflow: ({ suite }) => ({ name: suite.workflow }),
    checkSuite: ({ suite }) => suite,
  },
};
