import { z } from "zod";
import { stripAnsi } from "../../lib/ansi.ts";
import { PACKAGE_REGISTRIES } from "../../sandbox/sandbox.ts";
import { defineTool, type Tool, type ToolContext } from "../tool.ts";
import { type CheckpointRunner, createArgumentSchema } from "./workspace-access.ts";

export interface CommandCall {
  command: string;
  callId: string;
  /** The hosts that the command could connect to. */
  hosts: readonly string[];
}

export interface Supervisor {
  /** Appended to the description of the `shell` tool. */
  rules: string;
  /** Throws `ToolError` to deny the command, or suspends the run to wait for a maintainer. */
  authorizeCommand(call: CommandCall): Promise<void>;
}

export interface CommandOptions {
  supervisor?: Supervisor;
  /** The hosts that commands may connect to. `install` may also connect to the package registries. */
  hosts?: readonly string[];
  /** Wraps each command. The script must merge stderr into stdout, which preserves their relative order. */
  buildScript?(command: string): string;
}

const DEFAULT_TIMEOUT_SECONDS = 120;
const INSTALL_TIMEOUT_SECONDS = 900;
const MAX_TIMEOUT_SECONDS = 1_800;
const MAX_OUTPUT_BYTES = 16_000;
const scriptSchema = createArgumentSchema(100_000);
const SHELL_DESCRIPTION =
  "Run a bash script from the repository root. Only files persist: no variable, cd or background process. No stdin, and normally no network. Long output is truncated in the middle.";

export function createCommandTools(
  runCommand: CheckpointRunner,
  { supervisor, hosts = [], buildScript = (command) => `exec 2>&1; ${command}` }: CommandOptions,
): Tool[] {
  async function executeScript(
    command: string,
    seconds: number,
    allowedHosts: readonly string[],
    context: ToolContext,
  ) {
    await supervisor?.authorizeCommand({ command, callId: context.callId, hosts: allowedHosts });
    const { stdout, stderr, exitCode, timedOut, warning } = await runCommand(buildScript(command), {
      hosts: allowedHosts,
      signal: context.signal,
      timeoutMs: seconds * 1000,
      maxOutputBytes: MAX_OUTPUT_BYTES,
    });
    const exitSummary = timedOut
      ? `Stopped after ${seconds} s. Run less, or allow more time.`
      : `Exit code ${exitCode}`;
    return `${stripAnsi(stdout + stderr).trimEnd()}\n[${exitSummary}]${warning}`.replace(/^\n/, "");
  }

  return [
    defineTool({
      name: "shell",
      description: supervisor ? `${SHELL_DESCRIPTION} ${supervisor.rules}` : SHELL_DESCRIPTION,
      parameters: z.object({
        command: scriptSchema,
        seconds: z
          .int()
          .min(1)
          .max(MAX_TIMEOUT_SECONDS)
          .nullable()
          .describe(`Time limit; null for ${DEFAULT_TIMEOUT_SECONDS}`),
      }),
      readOnly: false,
      formatLabel: ({ command }) => `$ ${command}`,
      run: ({ command, seconds }, context) =>
        executeScript(command, seconds ?? DEFAULT_TIMEOUT_SECONDS, hosts, context),
    }),
    defineTool({
      name: "install",
      description: "Run a package manager command, such as `npm install left-pad`, with the package registries open.",
      parameters: z.object({ command: scriptSchema }),
      readOnly: false,
      formatLabel: ({ command }) => `$ ${command}`,
      run: ({ command }, context) =>
        executeScript(command, INSTALL_TIMEOUT_SECONDS, [...PACKAGE_REGISTRIES, ...hosts], context),
    }),
  ];
}
