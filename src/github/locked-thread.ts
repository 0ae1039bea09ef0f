import type { Logger } from "pino";
import { UserError } from "../lib/user-error.ts";
import { isPermanentGitHubError } from "./errors.ts";

/** Calls `write`, and only logs a permanent failure: a locked or deleted thread, or an inaccessible repository. */
export async function ignoreUnwritableThread(
  log: Logger,
  logContext: object,
  write: () => Promise<unknown>,
): Promise<void> {
  try {
    await write();
  } catch (error) {
    if (!(error instanceof UserError) && !isPermanentGitHubError(error)) throw error;
    log.warn({ err: error, ...logContext }, "Skipped a write to an unwritable thread");
  }
}
