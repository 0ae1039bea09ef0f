import { z } from "zod";
import { closeSchema } from "../../../approvals/actions/schemas.ts";
import { defineStateKey } from "../../../engine/state-store.ts";
import { safeMarkdownSchema } from "../../../lib/safe-markdown.ts";

const closeOutcomeSchema = z.object({
  type: z.literal("close"),
  isProved: z.boolean(),
  close: closeSchema,
  evidence: safeMarkdownSchema,
  /** The last commit of the fix. */
  commit: z.string(),
  /** Why a sweep does not propose the close. */
  protectionReason: safeMarkdownSchema.optional(),
});
export type CloseOutcome = z.infer<typeof closeOutcomeSchema>;

const outcomeSchema = z.discriminatedUnion("type", [
  closeOutcomeSchema,
  z.object({ type: z.enum(["open", "unchecked"]), reason: safeMarkdownSchema }),
  z.object({ type: z.literal("sensitive") }),
]);
export type IssueOutcome = z.infer<typeof outcomeSchema>;

/** The result of checking one issue for a sweep, in the state of that issue's run. */
export const OUTCOME_KEY = defineStateKey("outcome", outcomeSchema);
