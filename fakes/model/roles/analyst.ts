import { callFinish } from "../steps.ts";
import type { Turn } from "../turn.ts";

/** Returns one fixed requirement, plus one for each short maintainer message after the task. */
export default (turn: Turn) => {
  const instructions = turn.messages.slice(1).map((message) => message.trim().split("\n").at(-1));
  const statements = ["The change does what the request asks.", ...instructions.filter((line) => line.length < 100)];
  return callFinish({
    spec: {
      approach: "This spec is scripted, and says nothing about the code.",
      requirements: statements.map((statement) => ({ statement, acceptance: ["The repository's tests pass."] })),
      tier: "medium",
    },
  });
};
