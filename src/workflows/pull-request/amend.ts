import { z } from "zod";
import { findForkPushBlocker } from "../../approvals/actions/push.ts";
import { AgentWorkspace } from "../../coding/agent-workspace.ts";
import type { CodingDependencies } from "../../coding/context.ts";
import { ImplementationLoop, type ImplementationLoopOptions } from "../../coding/implementation-loop.ts";
import { type ImplementerAnswer, implementerAnswerSchema } from "../../coding/implementer.ts";
import { selectImplementer } from "../../coding/select-implementer.ts";
import type { Run } from "../../engine/run.ts";
import type { Workflow } from "../../engine/workflow.ts";
import { mergeTrees } from "../../git/merge.ts";
import { UserError } from "../../lib/user-error.ts";
import * as messages from "./messages.ts";
import { publishWork } from "./publish.ts";
import {
  buildPullRequestPrompt,
  loadPushableTarget,
  type PullRequestInput,
  type PullRequestTarget,
  pullRequestInputSchema,
  type TaskPromptOptions,
} from "./target.ts";

const AMEND_PROMPT =
  "The checkout is the head of the pull request below. Your change becomes one more commit on it, so keep to its purpose and its style, and let your title and summary describe that commit alone. This is what to change:";

/** `/claw fix TEXT` on a pull request. */
export const amendWorkflow: Workflow<PullRequestInput, CodingDependencies> = {
  name: "amend",
  queue: "coding",
  input: pullRequestInputSchema,
  async run(run, input, services) {
    const target = await loadAmendableTarget(services, run, input);
    const loop = await createAmendLoop(target, { task: AMEND_PROMPT, output: implementerAnswerSchema });
    const { summary } = await publishWork(target, { loop, initialOutcome: await loop.runUntilVerified() });
    return summary;
  },
};

/** Like `loadPushableTarget`, but also fails if the work needs a replacement that would conflict with the base branch. */
export async function loadAmendableTarget(
  services: CodingDependencies,
  run: Run,
  input: PullRequestInput,
): Promise<PullRequestTarget> {
  const target = await loadPushableTarget(services, run, input);
  const { context, number, pull, forkPoint, baseTip } = target;
  const pushBlocker = findForkPushBlocker(pull);
  if (!pushBlocker) return target;
  const { isClean } = await mergeTrees(context.mirror, { ancestor: forkPoint, ours: baseTip, theirs: pull.head });
  if (!isClean) throw new UserError(messages.formatUnwritableConflict(number, pushBlocker));
  return target;
}

/** Creates an implementation loop whose change becomes one commit on top of the pull request's head. */
export async function createAmendLoop<Output extends ImplementerAnswer>(
  target: PullRequestTarget,
  {
    output,
    reviewWork,
    ...promptOptions
  }: TaskPromptOptions & Pick<ImplementationLoopOptions<Output>, "output" | "reviewWork">,
): Promise<ImplementationLoop<Output>> {
  const { context } = target;
  const task = await context.run.step("briefing", z.string(), () => buildPullRequestPrompt(target, promptOptions));
  const agentWorkspace = new AgentWorkspace(context, { name: "amend" });
  return new ImplementationLoop(agentWorkspace, { implementer: selectImplementer(), task, output, reviewWork });
}
