import { callFinish, callTool } from "../steps.ts";
import type { Turn } from "../turn.ts";
import implementer from "./implementer.ts";

/** Runs `cmd` with the tool that Codex offers: `exec` (JavaScript) for newer models, `exec_command` for older ones. */
export const callCodexShell = (cmd: string) => (turn: Turn) => {
  const args = { cmd, yield_time_ms: 30_000 };
  if (!turn.tools.includes("exec")) return callTool("exec_command", args);
  return callTool(
    "exec",
    `// @exec: {"yield_time_ms": 30000}\ntext(await tools.exec_command(${JSON.stringify(args)}))`,
  );
};

const parseCommand = (args) => (args.cmd ? args : JSON.parse(/exec_command\((.*)\)\)$/.exec(args)?.[1] ?? "{}")).cmd;

/** Adapts the implementer role to Codex's tools and to the output schema that Claw gives Codex. */
export default (turn: Turn) => {
  const schema = turn.schema?.properties.answer?.anyOf[0];
  if (!schema) return undefined;
  const calls = turn.calls.map((toolCall) => ({ ...toolCall, args: { command: parseCommand(toolCall.args) } }));
  const { name, args }: any = implementer({ ...turn, calls, schema });
  return name === "shell" ? callCodexShell(args.command) : callFinish({ answer: args });
};
