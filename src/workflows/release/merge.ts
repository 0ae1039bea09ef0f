import { z } from "zod";
import { findMergeBlocker, listOptionalFailures } from "../../approvals/actions/merge.ts";
import { formatBlocker } from "../../approvals/actions/messages.ts";
import { type ProposalDraft, type ProposeDependencies, proposeWithoutRevision } from "../../approvals/propose.ts";
import { draftSchema } from "../../coding/propose-change.ts";
import type { Workflow } from "../../engine/workflow.ts";
import type { RepoClient } from "../../github/client.ts";
import { createItemSnapshot } from "../../github/items.ts";
import { mergeMethodSchema, readMergeability } from "../../github/mergeability.ts";
import { UserError } from "../../lib/user-error.ts";
import * as messages from "./messages.ts";
import { followMergeQueue } from "./polling.ts";

const mergeInputSchema = z.object({ number: z.number(), method: mergeMethodSchema.optional() });
type MergeInput = z.infer<typeof mergeInputSchema>;

export const mergeWorkflow: Workflow<MergeInput, ProposeDependencies> = {
  name: "merge",
  // A merge needs no sandbox, so it should not wait in the coding queue.
  queue: "triage",
  input: mergeInputSchema,
  async run(run, input, services) {
    const draft = await run.step("draft", draftSchema, () => draftMerge(run.client, input));
    const { results, summary } = await proposeWithoutRevision(services, run, "merge", draft);
    const isEnqueued = results.some(({ action, status, sha }) => action.kind === "merge" && status === "done" && !sha);
    return isEnqueued ? followMergeQueue(run, input.number) : summary;
  },
};

async function draftMerge(client: RepoClient, { number, method: requestedMethod }: MergeInput): Promise<ProposalDraft> {
  const pullRequest = await readMergeability(client, number);
  if (!pullRequest) throw new UserError(messages.formatNotPullRequest(number));
  const blocker = findMergeBlocker(pullRequest);
  if (blocker) throw new UserError(formatBlocker(number, blocker));
  const {
    item,
    head,
    baseRefName: baseBranch,
    methods: allowedMethods,
    checks,
    isMergeQueueEnabled: usesQueue,
  } = pullRequest;
  if (usesQueue && requestedMethod) throw new UserError(messages.QUEUE_SETS_METHOD);
  const method = requestedMethod ?? allowedMethods[0];
  if (!method || !allowedMethods.includes(method)) throw new UserError(messages.formatMethodNotAllowed(allowedMethods));
  return {
    title: `Merge #${number}`,
    actions: [
      {
        kind: "merge",
        pull: createItemSnapshot(item),
        head,
        baseBranch,
        method,
        failedChecks: listOptionalFailures(checks),
        usesQueue,
      },
    ],
    evidence: messages.formatMergeEvidence(pullRequest),
  };
}
