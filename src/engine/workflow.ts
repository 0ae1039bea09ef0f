import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import type { WorkflowRef } from "./record.ts";
import type { Run } from "./run.ts";

/**
 * The definition of one kind of run. After a wait, a restart or `/claw resume`, the executor calls `run` again from the
 * start and completed steps return their stored results. Slow, costly or nondeterministic work therefore belongs in
 * `run.step`.
 */
export interface Workflow<Input, Dependencies> extends WorkflowRef<Input> {
  /**
   * Returns the run's final summary. A `UserError` fails the run with that error's message. Let every other error
   * propagate, because suspension and cancellation are implemented as exceptions.
   */
  run(run: Run, input: Input, dependencies: Dependencies): Promise<SafeMarkdown>;
}
