import { z } from "zod";
import { AgentStalledError } from "../agent/errors.ts";
import { catchUserError, type UserError } from "../lib/user-error.ts";
import type { AgentWorkspace } from "./agent-workspace.ts";
import type { VerifiedChange } from "./verification/verify.ts";

export const implementerAnswerSchema = z.object({
  title: z.string().describe("Commit subject and pull request title, in the repository's style. Under 72 characters."),
  summary: z
    .string()
    .describe("Markdown for the reviewer, about the whole change so far: the cause, the fix, any doubts."),
  question: z
    .string()
    .nullable()
    .describe("A question that a maintainer must answer before you can continue. Null when you have finished."),
});

export type ImplementerAnswer = z.infer<typeof implementerAnswerSchema>;

/** A change that passed verification, with the implementer's answer. */
export type VerifiedWork<Output extends ImplementerAnswer = ImplementerAnswer> = VerifiedChange & { answer: Output };

/** `change` is undefined if the implementer concluded that nothing should change. */
export type ImplementationOutcome<Output extends ImplementerAnswer = ImplementerAnswer> =
  VerifiedWork<Output> | { answer: Output; change?: undefined };

interface ImplementerInput<Output> {
  /** A repeated key resumes that turn. A new key continues the same conversation. */
  key: string;
  message: string;
  output: z.ZodType<Output>;
  agentWorkspace: AgentWorkspace;
}

/** Resolves with the answer, after acting on all steering that it has read and saving a checkpoint. */
export type Implementer = <Output extends ImplementerAnswer>(input: ImplementerInput<Output>) => Promise<Output>;

/** Creates an implementer that uses Claw's tool loop with the prompt for `role`. */
export function createAgentImplementer(role: string): Implementer {
  return async ({ key, message, output, agentWorkspace }) => {
    const conversation = agentWorkspace.createWriter({ name: role, output });
    let limitError: UserError | undefined;
    try {
      return await conversation.ask(key, message, async () => {
        limitError = await catchUserError(() => agentWorkspace.captureChange());
        return limitError ? [limitError.message] : [];
      });
    } catch (error) {
      // `limitError` names the exceeded limit, so it is more useful than `AgentStalledError`.
      throw error instanceof AgentStalledError && limitError ? limitError : error;
    }
  };
}
