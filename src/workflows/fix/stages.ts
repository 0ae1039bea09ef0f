import type { Implementer } from "../../coding/implementer.ts";
import { NEEDS_HUMAN_LABEL } from "../../github/labels.ts";

/** Set these only inside a step. Otherwise a replay would apply each label again. */
export const STAGE_LABELS = {
  planning: "claw:planning",
  implementing: "claw:implementing",
  reviewing: "claw:reviewing",
  auditing: "claw:auditing",
  awaitingApproval: "claw:awaiting-approval",
} as const;

/** Wraps `implementer` so that each call sets the `claw:implementing` label. */
export function addStageLabel(implementer: Implementer): Implementer {
  return async (input) => {
    await input.agentWorkspace.context.run.setStageLabel(STAGE_LABELS.implementing);
    return implementer(input);
  };
}

/** Returns the thread's label while a proposed spec or change is pending. */
export const getWaitingLabel = (isDeadlocked: boolean): `claw:${string}` =>
  isDeadlocked ? NEEDS_HUMAN_LABEL : STAGE_LABELS.awaitingApproval;
