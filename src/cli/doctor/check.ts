import pTimeout from "p-timeout";
import { getErrorMessage } from "../../lib/errors.ts";
import { formatDuration } from "../../lib/format.ts";
import { OperatorError } from "../../lib/user-error.ts";

export interface CheckOutcome {
  /** Only `fault` means that Claw, or one of its features, cannot work. */
  status: "ok" | "warning" | "fault" | "skipped";
  detail: string;
  /** How to fix it. The key is part of the `--json` output. */
  mend?: string;
}

export interface CheckResult extends CheckOutcome {
  check: string;
}

export const reportOk = (detail: string): CheckOutcome => ({ status: "ok", detail });
export const reportSkipped = (detail: string): CheckOutcome => ({ status: "skipped", detail });
export const reportWarning = (detail: string, remedy: string): CheckOutcome => ({
  status: "warning",
  detail,
  mend: remedy,
});
export const reportFault = (detail: string, remedy: string): CheckOutcome => ({
  status: "fault",
  detail,
  mend: remedy,
});

export const CHECK_TIMEOUT_MS = 120_000;
/** For a first clone, or a sandbox template build. */
export const LONG_CHECK_TIMEOUT_MS = 30 * 60_000;

/** Runs `probe` with a timeout. A thrown error becomes a `fault` result that carries `remedy`. */
export async function runCheck(
  check: string,
  remedy: string,
  probe: () => Promise<CheckOutcome>,
  timeoutMs = CHECK_TIMEOUT_MS,
): Promise<CheckResult> {
  const message = new OperatorError(`Timed out after ${formatDuration(timeoutMs)}.`);
  const outcome = await pTimeout(probe(), { milliseconds: timeoutMs, message }).catch((error: unknown) =>
    reportFault(getErrorMessage(error), remedy),
  );
  return { check, ...outcome };
}
