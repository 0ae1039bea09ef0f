import { z } from "zod";

export const TIERS = ["small", "medium", "large"] as const;

const MIN_MEDIUM_LINES = 50;
const MAX_MEDIUM_LINES = 500;

export const tierSchema = z.enum(TIERS);
export type Tier = z.infer<typeof tierSchema>;

/** `tierSchema` with the description that a model estimates from. */
export const tierEstimateSchema = tierSchema.describe(
  "Lines added and removed, tests and docs included. small: under 50. medium: 50 to 500. large: over 500.",
);

/** Returns the higher of `tier` and the tier that `lineCount` changed lines fall in. */
export function escalateTier(tier: Tier, lineCount: number): Tier {
  if (tier === "large" || lineCount > MAX_MEDIUM_LINES) return "large";
  return lineCount >= MIN_MEDIUM_LINES ? "medium" : tier;
}
