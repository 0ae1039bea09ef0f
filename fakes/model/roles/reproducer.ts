import { callFinish } from "../steps.ts";
import { extractFencedBlock, extractShellBlock, type Turn } from "../turn.ts";

/** Returns the fenced `sh` block as the command, and its fenced `text` block as the output of the failure. */
export default ({ task }: Turn) => {
  const command = extractShellBlock(task);
  const failureOutput = extractFencedBlock(task, "text");
  const reproduction = command && failureOutput ? { files: [], command, failureOutput } : null;
  return callFinish({
    isSecuritySensitive: false,
    reproduction,
    summary: reproduction
      ? "Runs the script in the report."
      : "The report lacks a script, or the output of its failure.",
    question: "Which exact version and input show the problem?",
  });
};
