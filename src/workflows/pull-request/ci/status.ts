import { z } from "zod";
import { buildTestReport } from "../../../coding/verification/report.ts";
import { type Check, hasPassedBefore, readCheckOutput, readChecks } from "../../../github/checks.ts";
import type { RepoClient } from "../../../github/client.ts";
import { truncateMiddle } from "../../../markdown/truncate.ts";
import type { PullRequestTarget } from "../target.ts";
import { type CiFailure, ciFailureSchema, classifyCiFailure, failureCauseSchema } from "./classification.ts";
import { extractFailedSteps, sanitizeLog } from "./log.ts";

const MAX_DIAGNOSED_CHECKS = 20;
const MAX_LENGTH = { notes: 4_000, log: 16_000 };

const diagnosisSchema = ciFailureSchema.extend({ cause: failureCauseSchema, passesOnBase: z.boolean() });
export type Diagnosis = z.infer<typeof diagnosisSchema>;

export const ciStatusSchema = z.object({
  passed: z.number(),
  pending: z.number(),
  failures: z.array(diagnosisSchema),
  /** The names of the failed checks beyond `MAX_DIAGNOSED_CHECKS`. */
  unread: z.array(z.string()),
});

export type CiStatus = z.infer<typeof ciStatusSchema>;

const filterByState = (checks: Check[], state: Check["state"]) => checks.filter((check) => check.state === state);
const isCancelled = ({ conclusion }: Check) => conclusion === "CANCELLED";

/** Reads and diagnoses the checks of the pull request's head. Checks on its earlier commits are ignored. */
export async function readCiStatus({ context, pull, forkPoint, baseTip }: PullRequestTarget): Promise<CiStatus> {
  const { client } = context.run;
  const checks = await readChecks(client, pull.head);
  // One failure in a matrix cancels the other jobs. Sort those last, so that the limit does not drop the failure.
  const failedChecks = filterByState(checks, "failed").sort(
    (left, right) => Number(isCancelled(left)) - Number(isCancelled(right)),
  );
  // CI may have tested the branch alone, or its merge with the tip of the base branch.
  const baseCommits = failedChecks.length > 0 ? [...new Set([forkPoint, baseTip])] : [];
  const baseChecks = (await Promise.all(baseCommits.map((commit) => readChecks(client, commit)))).flat();

  const failures: Diagnosis[] = [];
  for (const check of failedChecks.slice(0, MAX_DIAGNOSED_CHECKS)) {
    const matchingBaseChecks = baseChecks.filter(({ name }) => name === check.name);
    const [failure, hasPassed, baseFailures] = await Promise.all([
      readFailure(client, check),
      hasPassedBefore(client, check),
      Promise.all(filterByState(matchingBaseChecks, "failed").map((baseCheck) => readFailure(client, baseCheck))),
    ]);
    const passesOnBase = matchingBaseChecks.some(({ state }) => state === "passed");
    failures.push({ ...failure, passesOnBase, cause: classifyCiFailure(failure, { hasPassed, baseFailures }) });
  }
  return {
    passed: filterByState(checks, "passed").length,
    pending: filterByState(checks, "pending").length,
    failures,
    unread: failedChecks.slice(MAX_DIAGNOSED_CHECKS).map(({ name }) => name),
  };
}

async function readFailure(client: RepoClient, check: Check): Promise<CiFailure> {
  const { notes, log } = await readCheckOutput(client, check);
  const stdout = extractFailedSteps(sanitizeLog(log));
  return {
    name: check.name,
    conclusion: check.conclusion,
    output:
      `${truncateMiddle(sanitizeLog(notes), MAX_LENGTH.notes)}\n\n${truncateMiddle(stdout, MAX_LENGTH.log)}`.trim(),
    tests: buildTestReport("", { stdout, exitCode: 1, timedOut: false, truncated: false }).failures,
  };
}
