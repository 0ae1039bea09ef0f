import { format } from "node:util";
import { type Command, CommanderError } from "commander";
import { vi } from "vitest";
import { program } from "../../src/cli/program.ts";
import { runProgram } from "../../src/cli/run-program.ts";

interface CliOptions {
  cwd?: string;
  /** The only variables that the command sees, besides `PATH`. */
  env?: Record<string, string>;
}

/** Makes usage errors throw a `CommanderError` instead of ending the process. */
function overrideExit(command: Command) {
  command.exitOverride().commands.forEach(overrideExit);
}
overrideExit(program);

/** Collects what is written to `stream` or logged with `console[method]`, until `cleanup` is disposed. */
function captureOutput(cleanup: DisposableStack, stream: NodeJS.WriteStream, method: "log" | "error") {
  let output = "";
  const appendOutput = (chunk: unknown) => {
    output += chunk;
    return true;
  };
  cleanup.use(vi.spyOn(stream, "write").mockImplementation(appendOutput));
  cleanup.use(vi.spyOn(console, method).mockImplementation((...values) => appendOutput(`${format(...values)}\n`)));
  return () => output.replace(/\n$/, "");
}

async function runExclusively(args: string[], { cwd = ".", env }: CliOptions) {
  using cleanup = new DisposableStack();
  const original = { cwd: process.cwd(), env: process.env };
  cleanup.defer(() => {
    process.chdir(original.cwd);
    process.env = original.env;
    process.exitCode = undefined;
  });
  process.chdir(cwd);
  process.env = { PATH: original.env.PATH, ...env };
  const getStdout = captureOutput(cleanup, process.stdout, "log");
  const getStderr = captureOutput(cleanup, process.stderr, "error");
  await runProgram(args).catch((error) => {
    if (!(error instanceof CommanderError)) throw error;
    process.exitCode = error.exitCode;
  });
  return { exitCode: process.exitCode ?? 0, stdout: getStdout(), stderr: getStderr() };
}

let previousRun: Promise<unknown> = Promise.resolve();

/**
 * Runs `claw` with `args` in this process, which saves the start-up of another. Concurrent calls run in sequence,
 * because each replaces the working directory, the environment and the standard streams.
 */
export function runCli(args: string[], options: CliOptions = {}) {
  const run = previousRun.then(() => runExclusively(args, options));
  previousRun = run.catch(() => {});
  return run;
}

/** Runs `claw` with the data directory and the variables of the App `claw`. */
export const runAppCli = (claw, ...args: string[]) => runCli(args, { cwd: claw.dataDir, env: claw.variables });
