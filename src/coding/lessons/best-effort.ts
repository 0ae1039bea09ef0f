import { BudgetExceededError } from "../../engine/budget.ts";
import { type Run, RunSuspendedError } from "../../engine/run.ts";
import { RetryLaterError } from "../../lib/retry-later.ts";

/**
 * Runs an optional `operation`, and returns undefined if it fails or exceeds the budget. Aborts, suspensions and
 * retry-later errors propagate, because they control the run.
 */
export async function runBestEffort<T>(
  run: Run,
  failureMessage: string,
  operation: () => Promise<T>,
): Promise<T | undefined> {
  try {
    return await operation();
  } catch (error) {
    if (run.signal.aborted || error instanceof RunSuspendedError || error instanceof RetryLaterError) throw error;
    if (!(error instanceof BudgetExceededError)) run.log.warn({ err: error }, failureMessage);
    return undefined;
  }
}
