import type { Redis } from "ioredis";
import { z } from "zod";
import type { LifecycleDependencies } from "../../../approvals/lifecycle.ts";
import { MergeHistory } from "../../../approvals/merge-history.ts";
import { recheckWaitingApprovals } from "../../../approvals/reconciler.ts";
import { endStaleProposals } from "../../../approvals/stale-proposals.ts";
import type { RunStore } from "../../../engine/run-store.ts";
import { readSettingsIfValid } from "../../../github/contents.ts";
import { isBot } from "../../../github/items.ts";
import { hasHoldLabel } from "../../../github/labels.ts";
import { followUpWorkflow } from "../../../workflows/release/follow-up.ts";
import { itemPayloadSchema, type Listener } from "../listener.ts";

// A check event does not identify a pull request from a fork, so it applies to the whole repository.
const waitConditionEventSchema = z.object({
  action: z.string().optional(),
  pull_request: z.object({ number: z.number() }).optional(),
});

/** Enqueues the approvals and runs that wait for a merge, checks or reviews. Each rereads its own condition. */
export const waitConditionListener: Listener<z.infer<typeof waitConditionEventSchema>, LifecycleDependencies> = {
  name: "awaited-changed",
  payloadSchema: waitConditionEventSchema,
  async handle({ action, pull_request }, { dependencies, client }) {
    if (pull_request && (action === "synchronize" || action === "closed")) {
      await endStaleProposals(dependencies, client, pull_request.number);
    }
    await recheckWaitingApprovals(dependencies, client.repo.id, pull_request?.number);
    await dependencies.runs.enqueuePollingRuns(client.repo.id);
  },
};

const mergeTimeEventSchema = z.object({ pull_request: itemPayloadSchema.extend({ merged_at: z.string().nullish() }) });

/** Records merges of Claw's own pull requests for the dashboard and the metrics. */
export const mergeCountListener: Listener<z.infer<typeof mergeTimeEventSchema>, { redis: Redis }> = {
  name: "own-pull-merged",
  payloadSchema: mergeTimeEventSchema,
  shouldHandle: ({ pull_request: { merged_at, user } }) => !!merged_at && isBot(user?.login ?? ""),
  async handle({ pull_request: { number, merged_at, user } }, { dependencies, client }) {
    if (!merged_at || user?.login !== client.login) return;
    await new MergeHistory(dependencies.redis).add(client.repo.id, number, Date.parse(merged_at));
  },
};

const mergeTargetEventSchema = z.object({
  pull_request: itemPayloadSchema.extend({ merged: z.boolean().nullish(), base: z.object({ ref: z.string() }) }),
  repository: z.object({ default_branch: z.string() }),
});

/** After a merge into the default branch, starts a follow-up run if the `dependents` setting lists a repository. */
export const followUpListener: Listener<z.infer<typeof mergeTargetEventSchema>, { runs: RunStore }> = {
  name: "pull-merged",
  payloadSchema: mergeTargetEventSchema,
  shouldHandle: ({ pull_request: { merged, base, labels }, repository }) =>
    !!merged && base.ref === repository.default_branch && !hasHoldLabel(labels.map(({ name }) => name)),
  async handle({ pull_request: { number } }, { dependencies, client }) {
    if (!(await readSettingsIfValid(client))?.dependents.length) return;
    await dependencies.runs.start(client, followUpWorkflow, {
      source: `follow-up/${number}`,
      input: { number },
      title: `Follow up on #${number}`,
      origin: { actor: client.login, channel: "automatic", at: Date.now() },
      thread: { number, isPull: true },
      background: true,
    });
  },
};
