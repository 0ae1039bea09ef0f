import { callFinish, callTool } from "../steps.ts";
import type { Turn } from "../turn.ts";

/** Reads the README, and answers with its first line. */
export default (turn: Turn) => {
  const [readCall] = turn.calls;
  if (!readCall) return callTool("read", { path: "README.md" });
  const answer = `This answer is scripted. Reading \`README.md\` gave: ${readCall.output.split("\n")[0]}`;
  return callFinish({ answer, sources: [{ path: "README.md", line: 1 }] });
};
