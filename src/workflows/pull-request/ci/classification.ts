// Decides whether the pull request caused a failed check, as a pure function of what CI reported.
import { z } from "zod";

const UNFINISHED_CONCLUSIONS = ["CANCELLED", "STALE", "STARTUP_FAILURE", "ACTION_REQUIRED"];
/** GitHub Actions reports a job that timed out as cancelled, with this message. */
const JOB_TIMEOUT_MESSAGE = /exceeded the maximum execution time/i;
const RUNNER_FAILURE_MESSAGE =
  /runner has received a shutdown signal|lost communication with the server|not acquired by runner|hosted runner encountered an error|job was not started because/i;

export const failureCauseSchema = z.enum(["real", "runner", "flaky", "inherited"]);
export type FailureCause = z.infer<typeof failureCauseSchema>;

export const ciFailureSchema = z.object({
  name: z.string(),
  conclusion: z.string(),
  /** The check's summary, annotations and failed log steps, with secrets redacted. */
  output: z.string(),
  /** The failing tests that the log names. */
  tests: z.array(z.string()),
});

export type CiFailure = z.infer<typeof ciFailureSchema>;

interface CheckHistory {
  /** Whether the same check has also passed on the same commit. */
  hasPassed: boolean;
  /** The failures of the same check on the base branch. */
  baseFailures: CiFailure[];
}

function isRunnerFailure({ conclusion, output, tests }: CiFailure): boolean {
  if (tests.length > 0 || JOB_TIMEOUT_MESSAGE.test(output)) return false;
  return UNFINISHED_CONCLUSIONS.includes(conclusion) || RUNNER_FAILURE_MESSAGE.test(output);
}

export function classifyCiFailure(failure: CiFailure, { hasPassed, baseFailures }: CheckHistory): FailureCause {
  if (isRunnerFailure(failure)) return "runner";
  if (hasPassed) return "flaky";
  // A check that fails on the base can still mask a new test failure, or a build error that precedes the tests.
  const isSameFailure = (baseFailure: CiFailure) =>
    !isRunnerFailure(baseFailure) &&
    (failure.tests.length > 0
      ? failure.tests.every((test) => baseFailure.tests.includes(test))
      : baseFailure.tests.length === 0);
  return baseFailures.some(isSameFailure) ? "inherited" : "real";
}
