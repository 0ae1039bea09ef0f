import { z } from "zod";
import type { RepoClient } from "./client.ts";
import { ignoreNotFound } from "./errors.ts";
import { OWN_CHECK_PREFIX } from "./guard.ts";
import { createPageSchema, readAllPages } from "./pagination.ts";

const PASSING_CONCLUSIONS = ["SUCCESS", "NEUTRAL", "SKIPPED"];
const PENDING_CONCLUSIONS = ["PENDING", "EXPECTED"];

/** A check run or a commit status. */
export interface Check {
  /** Prefixed with the workflow name, as in `CI / test`. It is stable across commits. */
  name: string;
  /** The name that branch protection rules use for a required check. */
  context: string;
  state: "pending" | "passed" | "failed";
  /** GitHub's raw value, such as `TIMED_OUT`. */
  conclusion: string;
  summary: string;
  /** Whether the base branch's rules require it. Always false if it was not read for a pull request. */
  isRequired: boolean;
  /** Absent for a commit status. `event` is the trigger of a GitHub Actions job. */
  run?: { id: number; suiteId: number; event?: string };
}

const CHECKS_QUERY = `query Checks(
  $owner: String!, $repo: String!, $sha: GitObjectID!, $pullNumber: Int, $isForPull: Boolean!, $pageSize: Int!, $after: String
) {
  repository(owner: $owner, name: $repo) { object(oid: $sha) { ... on Commit { statusCheckRollup {
    contexts(first: $pageSize, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes {
        ... on RequirableByPullRequest { isRequired(pullRequestNumber: $pullNumber) @include(if: $isForPull) }
        ... on StatusContext { context state description }
        ... on CheckRun {
          databaseId name conclusion title summary
          checkSuite { databaseId workflowRun { event workflow { name } } }
        }
      }
    }
  } } } }
}`;

function parseConclusion(conclusion: string): Pick<Check, "state" | "conclusion"> {
  if (PENDING_CONCLUSIONS.includes(conclusion)) return { conclusion, state: "pending" };
  return { conclusion, state: PASSING_CONCLUSIONS.includes(conclusion) ? "passed" : "failed" };
}

const requirableSchema = z.object({ isRequired: z.boolean().default(false) });

const statusSchema = requirableSchema
  .extend({ context: z.string(), state: z.string(), description: z.string().nullable() })
  .transform(
    ({ context, state, description, isRequired }): Check => ({
      isRequired,
      name: context,
      context,
      summary: description ?? "",
      ...parseConclusion(state),
    }),
  );

const checkRunSchema = requirableSchema
  .extend({
    databaseId: z.number(),
    name: z.string(),
    conclusion: z.string().nullable(),
    title: z.string().nullable(),
    summary: z.string().nullable(),
    checkSuite: z.object({
      databaseId: z.number(),
      workflowRun: z.object({ event: z.string(), workflow: z.object({ name: z.string() }) }).nullable(),
    }),
  })
  .transform(({ databaseId, name, conclusion, title, summary, checkSuite, isRequired }): Check => {
    const { workflowRun } = checkSuite;
    return {
      name: workflowRun ? `${workflowRun.workflow.name} / ${name}` : name,
      context: name,
      isRequired,
      summary: [title, summary].filter(Boolean).join("\n"),
      run: { id: databaseId, suiteId: checkSuite.databaseId, event: workflowRun?.event },
      ...parseConclusion(conclusion ?? "PENDING"),
    };
  });

const rollupSchema = z.object({ contexts: createPageSchema(z.union([statusSchema, checkRunSchema])) });
const responseSchema = z
  .object({ repository: z.object({ object: z.object({ statusCheckRollup: rollupSchema.nullish() }).nullable() }) })
  .transform(({ repository }) => repository.object?.statusCheckRollup?.contexts);

/** Returns the latest run of each check on the commit `sha`, except Claw's own. */
export async function readChecks(client: RepoClient, sha: string, pullNumber?: number): Promise<Check[]> {
  const variables = { sha, pullNumber, isForPull: pullNumber !== undefined, pageSize: 100 };
  const checks = (await readAllPages(client, CHECKS_QUERY, variables, responseSchema)).filter(
    ({ name, run }) => run?.event || !name.startsWith(OWN_CHECK_PREFIX),
  );
  // A workflow that is rerun, or cancelled by a newer run, leaves its old check runs on the commit.
  checks.sort((left, right) => (left.run?.id ?? 0) - (right.run?.id ?? 0));
  return [...new Map(checks.map((check) => [JSON.stringify([check.name, check.run?.event]), check])).values()];
}

/** Returns a completed check's summary and failure annotations as `notes`, and the log of a GitHub Actions job. */
export async function readCheckOutput(client: RepoClient, { run, summary }: Check) {
  if (!run) return { notes: summary, log: "" };
  const annotationsRequest = client.request("GET /repos/{owner}/{repo}/check-runs/{check_run_id}/annotations", {
    ...client.repoParams,
    check_run_id: run.id,
    per_page: 50,
  });
  const jobParams = { ...client.repoParams, job_id: run.id };
  const [{ data }, log] = await Promise.all([
    annotationsRequest,
    // Logs expire, and a job whose runner was lost has none.
    run.event
      ? ignoreNotFound(client.request("GET /repos/{owner}/{repo}/actions/jobs/{job_id}/logs", jobParams))
      : undefined,
  ]);
  const failures = data
    .filter(({ annotation_level }) => annotation_level === "failure")
    .map(({ path, start_line, message }) => `${path}:${start_line}: ${message}`);
  return { notes: [summary, ...failures].join("\n").trim(), log: typeof log?.data === "string" ? log.data : "" };
}

/** Whether an earlier attempt of this check succeeded on the same commit. */
export async function hasPassedBefore(client: RepoClient, { run, context }: Check): Promise<boolean> {
  if (!run) return false;
  const { data } = await client.request("GET /repos/{owner}/{repo}/check-suites/{check_suite_id}/check-runs", {
    ...client.repoParams,
    check_suite_id: run.suiteId,
    check_name: context,
    filter: "all",
  });
  return data.check_runs.some(({ conclusion }) => conclusion === "success");
}
