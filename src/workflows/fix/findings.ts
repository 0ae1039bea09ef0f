import { z } from "zod";
import { findingSchema as inlineFindingSchema } from "../../coding/review/findings.ts";

export const findingSchema = inlineFindingSchema.omit({ startLine: true, suggestion: true }).extend({
  security: z.boolean().describe("True if knowing this could help an attacker. When in doubt, true."),
  preexisting: z.boolean().describe("True if the defect existed before the change, and the change does not worsen it."),
});

export type Finding = z.infer<typeof findingSchema>;

/** A finding with the title of the reviewer or check that reported it. */
export type AttributedFinding = Finding & { by: string };

/** Creates an objection that comes from a deterministic check instead of a model. */
export const createMajorFinding = (
  finding: Pick<AttributedFinding, "path" | "line" | "title" | "explanation" | "by">,
): AttributedFinding => ({ ...finding, severity: "major", security: false, preexisting: false });
