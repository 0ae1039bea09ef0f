import { z } from "zod";
import { type BugReproduction, reproductionResultSchema } from "../../coding/reproduction.ts";
import { commitFactsSchema } from "./commit-facts.ts";
import type { ReportedVersions } from "./reported-versions.ts";
import { verdictSchema } from "./verdict.ts";

export const measurementSchema = z.object({
  verdict: verdictSchema,
  tip: z.string(),
  /** Every run of the reproduction, in order. */
  probes: z.array(reproductionResultSchema.extend({ commit: z.string() })),
  /** Describes `verdict.boundary.newCommit`. */
  commitFacts: commitFactsSchema.optional(),
});
export type Measurement = z.infer<typeof measurementSchema>;

export interface MeasuredReport extends Measurement {
  type: "measured";
  reproduction: BugReproduction;
  versions: ReportedVersions;
  summary: string;
  question: string;
}

export type VerificationReport = MeasuredReport | { type: "sensitive" } | { type: "no-reproduction"; summary: string };
