// Parses the subset of `codex exec --json` output that Claw uses.
import { z } from "zod";
import { parseSimpleCommands } from "../../lib/shell.ts";
import { WORK_TREE } from "../../sandbox/workspace/scripts.ts";

const itemSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal(["agent_message", "reasoning"]), text: z.string() }),
  z.object({ type: z.literal("error"), message: z.string() }),
  z.object({ type: z.literal("file_change"), changes: z.array(z.object({ path: z.string() })) }),
  z.object({ type: z.literal("command_execution"), command: z.string() }),
]);

const eventSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal(["item.started", "item.completed"]), item: itemSchema }),
  z.object({ type: z.literal("turn.failed"), error: z.object({ message: z.string() }) }),
]);

export interface CodexEvent {
  /** A line for the run's journal. */
  activity?: string;
  /** A message from the model. The last one in a turn is its answer. */
  agentMessage?: string;
  errorMessage?: string;
}

/** Returns an empty event for an unrecognized `line`, because each Codex version adds event types. */
export function parseCodexEvent(line: string): CodexEvent {
  let event: z.infer<typeof eventSchema>;
  try {
    event = eventSchema.parse(JSON.parse(line));
  } catch {
    return {};
  }
  if (event.type === "turn.failed") return { errorMessage: event.error.message };
  const { item } = event;
  if (item.type === "command_execution") {
    return event.type === "item.started" ? { activity: `$ ${unwrapShellCommand(item.command)}` } : {};
  }
  if (event.type === "item.started") return {};
  switch (item.type) {
    case "file_change":
      return { activity: `Editing ${item.changes.map(({ path }) => path.replace(`${WORK_TREE}/`, "")).join(", ")}` };
    case "error":
      return { activity: `Codex warns: ${item.message}` };
    case "reasoning":
      return { activity: item.text };
    default:
      return { agentMessage: item.text, ...(!item.text.startsWith("{") && { activity: item.text }) };
  }
}

/** Codex reports `/bin/bash -c 'SCRIPT'`. */
function unwrapShellCommand(command: string): string {
  const [, flag, script] = parseSimpleCommands(command)?.[0] ?? [];
  return flag?.value === "-c" && script ? script.value : command;
}
