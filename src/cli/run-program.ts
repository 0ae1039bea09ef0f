import { isSystemError } from "../lib/errors.ts";
import { isExpectedError } from "../lib/user-error.ts";
import { program } from "./program.ts";

/** Runs the command in `args`. An expected error is printed in one line and sets the exit code to 1. */
export async function runProgram(args: string[]): Promise<void> {
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    // A system error with a path, such as EACCES, is the operator's to fix, and its message names the path.
    if (!(isExpectedError(error) || (isSystemError(error) && error.path))) throw error;
    console.error(`claw: ${error.message}`);
    process.exitCode = 1;
  }
}
