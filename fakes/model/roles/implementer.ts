import { callFinish, callTool } from "../steps.ts";
import { extractShellBlock, type Turn } from "../turn.ts";

const DEFAULT_ANSWER = { title: "Apply the requested change", summary: "Ran the script given in the task." };

/** Runs the fenced `sh` block of the task, and of each later message that has one, then finishes. */
export default (turn: Turn) => {
  const executedCommands = new Set(turn.calls.map(({ args }) => args.command));
  const command = turn.messages
    .map(extractShellBlock)
    .find((block) => block !== undefined && !executedCommands.has(block));
  if (command !== undefined) return callTool("shell", { command });
  const { properties } = turn.schema;
  const changed = executedCommands.size > 0;
  const response = {
    changed,
    reply: changed ? DEFAULT_ANSWER.summary : "This reply is scripted, and nothing was changed.",
  };
  const threads = Object.fromEntries(Object.keys(properties.threads?.properties ?? {}).map((name) => [name, response]));
  return callFinish(
    Object.fromEntries(Object.entries({ ...DEFAULT_ANSWER, threads }).filter(([key]) => key in properties)),
  );
};
