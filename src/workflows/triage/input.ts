import { z } from "zod";
import { deriveRestrictions, type Restrictions } from "./job-spec/restrictions.ts";
import {
  frontMatterSchema,
  type JobSpec,
  listJobSpecItems,
  MAX_TRIAGE_ITEMS,
  TRIAGE_MODES,
} from "./job-spec/schema.ts";

export const triageInputSchema = z.object({
  numbers: z.array(z.number()).max(MAX_TRIAGE_ITEMS),
  mode: z.enum(TRIAGE_MODES),
  /** The run also includes the items that the screen matches with this one. */
  around: z.number().optional(),
  job: frontMatterSchema.out.extend({ path: z.string(), body: z.string() }).optional(),
});

export type TriageInput = z.infer<typeof triageInputSchema>;
export type TriageMode = TriageInput["mode"];

/** A job spec's mode is an upper bound, so `requestedMode` can only lower it. */
export function createJobSpecInput(job: JobSpec, requestedMode: TriageMode = job.mode): TriageInput {
  const mode = TRIAGE_MODES.indexOf(requestedMode) < TRIAGE_MODES.indexOf(job.mode) ? requestedMode : job.mode;
  return { numbers: listJobSpecItems(job), mode, job };
}

/** Returns what the run may propose. `plan` mode uses the `execute` rules, to report what would be closed. */
export function resolveRestrictions(
  { job, mode }: Pick<TriageInput, "job" | "mode">,
  subjects: number[],
): Restrictions {
  if (job) return deriveRestrictions({ ...job, mode: mode === "plan" ? "execute" : mode });
  return {
    closableItems: subjects,
    closableMaintainerItems: [],
    canComment: true,
    canLabel: true,
    canCloseNow: true,
    canCloseAfterMerge: true,
    canCloseLowSignal: false,
    requiresFixBeforeClose: false,
    canFix: mode === "autonomous",
    canFixBroadly: false,
  };
}
