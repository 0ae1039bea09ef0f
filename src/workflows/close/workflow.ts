// `/claw close`: a maintainer's own decision. The command names its actions exactly, so it is also their approval.
import { z } from "zod";
import { actionSchema, type CloseAction } from "../../approvals/actions/schemas.ts";
import { decisionSourceSchema } from "../../approvals/proposal.ts";
import { type ProposeDependencies, proposeWithoutRevision } from "../../approvals/propose.ts";
import { wasPostedBefore } from "../../approvals/rules.ts";
import type { PairStore } from "../../backlog/pair-store.ts";
import type { Workflow } from "../../engine/workflow.ts";
import type { RepoClient } from "../../github/client.ts";
import { hasStatus } from "../../github/errors.ts";
import { createItemSnapshot, type Item, readItems } from "../../github/items.ts";
import { UserError } from "../../lib/user-error.ts";
import * as messages from "./messages.ts";

const closeReasonSchema = z.union([
  z.object({ reason: z.enum(["duplicate", "fixed"]), canonicalNumber: z.number() }),
  /** `revision` is a commit SHA, a tag or a branch. */
  z.object({ reason: z.literal("fixed"), revision: z.string() }),
  z.object({ reason: z.literal("not_planned") }),
]);
export type CloseReason = z.infer<typeof closeReasonSchema>;

const closeInputSchema = z.object({
  numbers: z.array(z.number()),
  closeReason: closeReasonSchema,
  command: decisionSourceSchema,
});
type CloseInput = z.infer<typeof closeInputSchema>;

export const closeWorkflow: Workflow<CloseInput, ProposeDependencies & { pairs: PairStore }> = {
  name: "close",
  queue: "triage",
  input: closeInputSchema,
  async run(run, input, dependencies) {
    const actions = await run.step("closes", z.array(actionSchema), () =>
      buildCloseActions(run.client, dependencies.pairs, input),
    );
    const draft = { title: run.record.title, actions, evidence: messages.formatEvidence(input.command.by) };
    return (await proposeWithoutRevision(dependencies, run, "close", draft, input.command)).summary;
  },
};

async function buildCloseActions(
  client: RepoClient,
  pairs: PairStore,
  { numbers, closeReason, command }: CloseInput,
): Promise<CloseAction[]> {
  const { reason } = closeReason;
  const canonicalNumber = "canonicalNumber" in closeReason ? closeReason.canonicalNumber : undefined;
  const items = await readItems(client, numbers.concat(canonicalNumber ?? []));
  const requireItem = (number: number): Item => {
    const item = items.get(number);
    if (!item) throw new UserError(messages.formatItemMissing(number));
    return item;
  };
  const canonical = canonicalNumber ? requireItem(canonicalNumber) : undefined;
  if (canonical && reason === "fixed" && (!canonical.isPull || canonical.state === "CLOSED")) {
    throw new UserError(messages.formatInvalidFix(canonical));
  }
  const commit = "revision" in closeReason ? await resolveCommit(client, closeReason.revision) : undefined;

  return Promise.all(
    numbers.map(requireItem).map(async (item) => {
      // Delivery recovery can replay an old command, which must not reverse a later reopen.
      if (item.state === "OPEN" && wasPostedBefore(command.at, Date.parse(item.stateChangedAt ?? ""))) {
        throw new UserError(messages.formatReopenedSinceCommand(item.number));
      }
      const close = {
        kind: "close" as const,
        item: createItemSnapshot(item),
        reason,
        survivor: canonical && createItemSnapshot(canonical),
        commit,
        whenMerged: reason === "fixed" && canonical?.state === "OPEN",
        isMaintainerDecision: true,
        overrulesDistinct: canonical && (await pairs.isDistinct(client.repo.id, [item.number, canonical.number])),
      };
      return { ...close, comment: messages.formatCloseComment(close) };
    }),
  );
}

async function resolveCommit(client: RepoClient, revision: string): Promise<string> {
  try {
    const params = { ...client.repoParams, ref: revision };
    return (await client.request("GET /repos/{owner}/{repo}/commits/{ref}", params)).data.sha;
  } catch (error) {
    throw hasStatus(error, 404, 422) ? new UserError(messages.formatUnknownRevision(revision)) : error;
  }
}
