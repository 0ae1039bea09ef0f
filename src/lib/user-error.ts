import type { SafeMarkdown } from "./safe-markdown.ts";

/**
 * An error that a user can fix. Every channel posts its message unchanged, and the job is not retried. Any other error
 * is logged and retried, and its message is never posted.
 */
export class UserError extends Error {
  override readonly name: string = "UserError";
  declare readonly message: SafeMarkdown;

  constructor(message: SafeMarkdown, options?: ErrorOptions) {
    super(message, options);
  }
}

/** An error that the operator can fix. Its message is plain text, which the CLI prints and no channel posts. */
export class OperatorError extends Error {
  override readonly name: string = "OperatorError";
}

/** Whether `error` has a message that is written for the terminal or for a channel. */
export const isExpectedError = (error: unknown): error is UserError | OperatorError =>
  error instanceof UserError || error instanceof OperatorError;

/** Runs `operation` and returns the `UserError` that it throws, if any. Other errors are rethrown. */
export async function catchUserError(operation: () => Promise<unknown>): Promise<UserError | undefined> {
  try {
    await operation();
    return undefined;
  } catch (error) {
    if (error instanceof UserError) return error;
    throw error;
  }
}
