import { callFinish, callTool } from "../steps.ts";
import { extractShellBlock, type Turn } from "../turn.ts";

const KEEP_BOTH_SIDES = "git grep -lz '^<<<<<<< ' | xargs -0r sed -i -E '/^(<{7} |={7}$|>{7} )/d'";

/** Runs the fenced `sh` block of the task or, without one, keeps both sides of each conflict. */
export default (turn: Turn) =>
  turn.calls.length === 0
    ? callTool("shell", { command: extractShellBlock(turn.task) ?? KEEP_BOTH_SIDES })
    : callFinish({ summary: "Resolved by a script." });
