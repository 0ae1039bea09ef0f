// The reproduction of a reported bug. `/claw verify` writes it, and a later `/claw fix` must make it pass.

import type { Redis } from "ioredis";
import { z } from "zod";
import { stripAnsi } from "../lib/ansi.ts";
import { collapseWhitespace } from "../lib/format.ts";
import { DAY_MS } from "../lib/time.ts";
import { SandboxFileError } from "../sandbox/sandbox.ts";
import { WORK_TREE } from "../sandbox/workspace/scripts.ts";
import type { Workspace } from "../sandbox/workspace/workspace.ts";
import { RecordStore } from "../storage/record-store.ts";
import { runProjectCommand } from "./checkout.ts";
import type { CodingContext } from "./context.ts";
import { buildCommandReport, type CommandReport } from "./verification/report.ts";

const REPRODUCTION_TTL_MS = 180 * DAY_MS;

export const bugReproductionSchema = z.object({
  files: z
    .array(z.object({ path: z.string().describe("Relative to the repository root."), content: z.string() }))
    .describe("Written into each checkout before `command` runs."),
  command: z.string().describe("A bash script that fails while the bug is present, and exits with 0 otherwise."),
  failureOutput: z.string().describe("Text that `command` prints for this failure and no other. Each line must occur."),
});
export type BugReproduction = z.infer<typeof bugReproductionSchema>;

export const reproductionResultSchema = z.object({
  /** `inconclusive` covers a failure for another reason than the bug, such as a broken build or a timeout. */
  status: z.enum(["failing", "passing", "inconclusive"]),
  cause: z.enum(["setup", "timeout", "other-failure", "masked-failure"]).optional(),
  output: z.string(),
});
export type ReproductionResult = z.infer<typeof reproductionResultSchema>;

export const storedReproductionSchema = z.object({
  reproduction: bugReproductionSchema,
  /** Whether the reproduction already passed on the default branch. */
  isFixed: z.boolean(),
});
export type StoredReproduction = z.infer<typeof storedReproductionSchema>;

/** Stores the confirmed reproduction of issue `number` across runs, until `REPRODUCTION_TTL_MS` passes. */
export function createReproductionStore(redis: Redis, repoId: number, number: number) {
  const records = new RecordStore(redis, "reproduction", storedReproductionSchema);
  const id = `${repoId}:${number}`;
  return {
    get: () => records.get(id),
    set: (stored: StoredReproduction) => records.setWithTtl(REPRODUCTION_TTL_MS, id, stored),
    delete: () => records.delete(id),
  };
}

/** Whether each line of `failureOutput` occurs in `output`, ignoring colors and differences in whitespace. */
export function containsFailureOutput(output: string, failureOutput: string): boolean {
  const text = collapseWhitespace(stripAnsi(output));
  return failureOutput.split("\n").every((line) => text.includes(collapseWhitespace(line)));
}

export async function writeReproductionFiles({ sandbox }: Workspace, { files }: BugReproduction): Promise<void> {
  for (const { path, content } of files) await sandbox.writeFile(`${WORK_TREE}/${path}`, content);
}

export const createSetupFailure = ({ output }: CommandReport): ReproductionResult => ({
  status: "inconclusive",
  cause: "setup",
  output,
});

/** Writes the files of `reproduction` into `workspace`, and runs its command with the limits of any project command. */
export async function runReproduction(
  context: CodingContext,
  workspace: Workspace,
  reproduction: BugReproduction,
): Promise<ReproductionResult> {
  try {
    await writeReproductionFiles(workspace, reproduction);
  } catch (error) {
    if (error instanceof SandboxFileError) return { status: "inconclusive", cause: "setup", output: error.message };
    throw error;
  }
  const result = await runProjectCommand(context, workspace, reproduction.command);
  const { outcome, output } = buildCommandReport(reproduction.command, result);
  if (outcome === "timed-out") return { status: "inconclusive", cause: "timeout", output };
  const hasFailureOutput = containsFailureOutput(result.stdout, reproduction.failureOutput);
  if (outcome === "passed" && !hasFailureOutput) return { status: "passing", output };
  if (outcome === "failed" && hasFailureOutput) return { status: "failing", output };
  return { status: "inconclusive", cause: hasFailureOutput ? "masked-failure" : "other-failure", output };
}
