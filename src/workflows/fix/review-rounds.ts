// The termination rule shared by the spec review loop and the code review loop.
import { z } from "zod";
import { type FindingFingerprint, isSameFinding } from "../../coding/review/findings.ts";

export const MAX_REVIEW_ROUNDS = 3;

export const rebuttalSchema = z
  .string()
  .nullable()
  .describe("Your reasons against each objection of the last review that you did not act on. Null if there is none.");

/** Why a loop ended with open objections: one was raised twice, or it reached `MAX_REVIEW_ROUNDS`. */
export type Deadlock = "repeat" | "limit";

/** Decides what follows the last of `rounds`. Each round is the list of its objections. */
export function evaluateReviewRounds(
  rounds: readonly (readonly FindingFingerprint[])[],
): "agreed" | "revise" | Deadlock {
  const latestObjections = rounds.at(-1) ?? [];
  if (latestObjections.length === 0) return "agreed";
  const previousObjections = rounds.slice(0, -1).flat();
  const isRepeated = (objection: FindingFingerprint) =>
    previousObjections.some((previous) => isSameFinding(objection, previous));
  if (latestObjections.some(isRepeated)) return "repeat";
  return rounds.length < MAX_REVIEW_ROUNDS ? "revise" : "limit";
}
