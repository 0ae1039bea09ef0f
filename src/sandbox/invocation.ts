import { posix } from "node:path";
import { UserError } from "../lib/user-error.ts";
import * as messages from "./messages.ts";
import { type Command, DEFAULT_TIMEOUT_MS, HOME, type RunOptions } from "./sandbox.ts";

/** Linux limits each argument and each `name=value` variable to 128 KiB. */
const MAX_ARGUMENT_BYTES = 127 * 1024;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** What GitHub's runners also set. Any other variable, such as `NO_COLOR` or `TERM`, can change a test's result. */
const BASE_ENV = { HOME, USER: "user", LANG: "C.UTF-8", CI: "true" };

export const resolveSandboxPath = (path = "."): string => posix.resolve(HOME, path);

/** Returns the argv that runs `script` with `args` as `$1`, `$2`…, so that they need no quoting. */
export function buildBashCommand(script: string, ...args: readonly string[]): string[] {
  return ["bash", "--norc", "-c", "--", script, "bash", ...args];
}

/** A validated command with all defaults applied. */
export interface Invocation {
  argv: readonly string[];
  cwd: string;
  env: Record<string, string>;
  timeoutMs: number;
}

export function createInvocation(command: Command, options: RunOptions): Invocation {
  const argv = typeof command === "string" ? buildBashCommand(command) : command;
  const cwd = resolveSandboxPath(options.cwd);
  const env = { ...BASE_ENV, ...options.env };
  if (!argv[0]) throw new UserError(messages.EMPTY_COMMAND);
  const invalidName = Object.keys(env).find((name) => !/^[A-Za-z_]\w*$/.test(name));
  if (invalidName !== undefined) throw new UserError(messages.formatInvalidVariableName(invalidName));
  for (const text of [...argv, cwd, ...Object.entries(env).map((pair) => pair.join("="))]) {
    if (text.includes("\0")) throw new UserError(messages.NUL_IN_ARGUMENT);
    if (Buffer.byteLength(text) > MAX_ARGUMENT_BYTES) {
      throw new UserError(messages.ARGUMENT_TOO_LONG);
    }
  }
  const timeoutMs = Math.max(1, Math.min(Math.ceil(options.timeoutMs ?? DEFAULT_TIMEOUT_MS), MAX_TIMER_MS));
  return { argv, cwd, env, timeoutMs };
}
