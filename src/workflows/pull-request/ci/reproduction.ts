import { z } from "zod";
import { subtractMultiset } from "../../../coding/verification/findings.ts";
import { planStages } from "../../../coding/verification/plan.ts";
import { type CommandReport, commandReportSchema, isFailing } from "../../../coding/verification/report.ts";
import { StageRunner } from "../../../coding/verification/stage-runner.ts";
import { runOnBase } from "../../../coding/verification/verify.ts";
import type { PullRequestTarget } from "../target.ts";
import type { FailureCause } from "./classification.ts";
import type { Diagnosis } from "./status.ts";

export const reproductionSchema = z.object({
  /** The repository's commands that fail on the unmodified head. */
  reports: z.array(commandReportSchema),
  /** Regressions: tests or commands that fail in both runs on the head and pass on the base. The change must fix all of them. */
  broken: z.array(z.string()),
  /** Flaky tests: those that failed in only one of the two runs. */
  unsteady: z.array(z.string()),
  failingOnBase: z.array(z.string()),
});

export type Reproduction = z.infer<typeof reproductionSchema>;

/** Returns the failed tests of `report`, or its command if it failed without naming any. */
export const listFailureNames = (report: CommandReport): string[] =>
  isFailing(report) && report.failures.length === 0 ? [report.command] : report.failures;

const listFailures = (reports: CommandReport[]) => reports.flatMap(listFailureNames);

/** Runs the repository's commands on a clean checkout of the head and, if any fail there, of the fork point. */
export async function reproduceFailure({ context, forkPoint }: PullRequestTarget): Promise<Reproduction> {
  await using runner = new StageRunner(context);
  const stages = await planStages(context);
  const firstReports = await runOnBase(runner, stages);
  const firstFailures = listFailures(firstReports);
  const secondFailures = listFailures([
    ...(await runOnBase(
      runner,
      stages.filter(({ kind }) => kind !== "test"),
    )),
    ...(await runOnBase(
      runner,
      stages.filter(({ kind }) => kind === "test"),
      2,
    )),
  ]);
  const flakyTests = [
    ...subtractMultiset(firstFailures, secondFailures),
    ...subtractMultiset(secondFailures, firstFailures),
  ];
  const stableFailures = subtractMultiset(secondFailures, flakyTests);

  await using forkPointRunner = new StageRunner({ ...context, base: { commit: forkPoint, isDefaultBranch: false } });
  const failingOnBase = stableFailures.length > 0 ? listFailures(await runOnBase(forkPointRunner, stages)) : [];
  // If setup fails, its report stands for every stage.
  const reports = [...new Map(firstReports.filter(isFailing).map((report) => [report.command, report])).values()];
  return { reports, broken: subtractMultiset(stableFailures, failingOnBase), unsteady: flakyTests, failingOnBase };
}

/** Refines the cause of a `real` failure with the results from the sandbox. */
export function reclassifyFailure(
  { cause, tests, passesOnBase }: Diagnosis,
  { unsteady: flakyTests, failingOnBase }: Reproduction,
): FailureCause {
  if (cause !== "real" || tests.length === 0) return cause;
  if (tests.every((test) => flakyTests.includes(test))) return "flaky";
  // A test that needs the network fails on every commit in the sandbox, so CI's result on the base takes precedence.
  return !passesOnBase && tests.every((test) => failingOnBase.includes(test)) ? "inherited" : "real";
}
