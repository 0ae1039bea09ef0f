import { z } from "zod";
import type { Workflow } from "../../engine/workflow.ts";
import { type DuplicateSweepDependencies, sweepForDuplicates } from "./duplicates.ts";
import { SELECTION_KEY, sweepInGroups } from "./low-signal.ts";
import * as messages from "./messages.ts";

const inputSchema = z.object({ isLowSignal: z.boolean(), label: z.string().optional(), limit: z.number().optional() });
export type SweepInput = z.infer<typeof inputSchema>;

export const createSweepRequest = (input: SweepInput): { input: SweepInput; title: string } => ({
  input,
  title: messages.formatSweepTitle(input.isLowSignal),
});

export const sweepWorkflow: Workflow<SweepInput, DuplicateSweepDependencies> = {
  name: "sweep",
  queue: "triage",
  input: inputSchema,
  async run(run, input, dependencies) {
    // A sweep for duplicates that release 0.1 started has selected its groups, and triages them in the same way.
    const hasGroups = input.isLowSignal || (await run.load(SELECTION_KEY)) !== undefined;
    return hasGroups ? sweepInGroups(dependencies, run, input) : sweepForDuplicates(dependencies, run, input);
  },
};
