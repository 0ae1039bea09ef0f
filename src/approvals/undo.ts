import { z } from "zod";
import type { Workflow } from "../engine/workflow.ts";
import { RetryLaterError } from "../lib/retry-later.ts";
import { UserError } from "../lib/user-error.ts";
import { createReopenAction } from "./actions/close.ts";
import { getActionHandler, isTargetingAny } from "./actions/index.ts";
import { parseClosedMessage } from "./actions/messages.ts";
import { type Action, actionSchema } from "./actions/schemas.ts";
import type { LifecycleDependencies } from "./lifecycle.ts";
import * as messages from "./messages.ts";
import { decisionSourceSchema, listProposalSteps, listUnconfirmedSteps, type Proposal } from "./proposal.ts";
import { type ProposeDependencies, proposeWithoutRevision } from "./propose.ts";

const WRITE_POLL_INTERVAL_MS = 500;

const undoInputSchema = z.object({
  proposalIds: z.array(z.string()),
  /** The item numbers to exclude. */
  except: z.array(z.number()),
  /** The command, if it named the proposals and therefore approves the undo. Otherwise the undo needs an approval. */
  namedBy: decisionSourceSchema.optional(),
});
type UndoInput = z.infer<typeof undoInputSchema>;

/** Returns the actions that reverse the completed actions of `proposal`. */
export const listUndoActions = (proposal: Proposal): Action[] =>
  listProposalSteps(proposal)
    .filter(({ outcome }) => outcome?.status === "done")
    .flatMap(({ action }) => getActionHandler(action).createUndoAction?.(action) ?? []);

/**
 * Returns the stored proposals among `ids`, and the actions that reverse all of `ids`. The closes of a proposal that
 * retention has deleted come from the ledger. Throws a `UserError` if repository `repoId` never had one of `ids`.
 */
export async function loadUndoTargets(
  dependencies: LifecycleDependencies,
  repoId: number,
  ids: string[],
): Promise<{ proposals: Proposal[]; actions: Action[] }> {
  const storedProposals = await Promise.all(ids.map((id) => dependencies.proposals.get(id)));
  const proposals = storedProposals.flatMap((proposal) => (proposal?.repoId === repoId ? proposal : []));
  const actions = proposals.flatMap(listUndoActions);
  const deletedIds = ids.filter((id) => !proposals.some((proposal) => proposal.id === id));
  if (deletedIds.length === 0) return { proposals, actions };

  const unknownIds = new Set(deletedIds);
  for await (const entry of dependencies.ledger.readEntries(0)) {
    if (entry.repoId !== repoId || !deletedIds.includes(entry.proposalId)) continue;
    unknownIds.delete(entry.proposalId);
    const close = entry.action === "close" && entry.event === "done" && parseClosedMessage(entry.text);
    if (close) actions.push(createReopenAction(close.number, close.canonicalNumber));
  }
  const [unknownId] = unknownIds;
  if (unknownId) throw new UserError(messages.formatUnknownProposal(unknownId));
  return { proposals, actions };
}

export function createUndoRequest(input: UndoInput): { input: UndoInput; title: string } {
  return { input, title: messages.formatUndoTitle(input.proposalIds) };
}

export const undoWorkflow: Workflow<UndoInput, ProposeDependencies> = {
  name: "undo",
  queue: "triage",
  input: undoInputSchema,
  async run(run, { proposalIds, except: excludedNumbers, namedBy: explicitCommand }, dependencies) {
    const { repoId, title } = run.record;
    const actions = await run.step("reversal", z.array(actionSchema), async () => {
      const targets = await loadUndoTargets(dependencies, repoId, proposalIds);
      // A close that was in progress when its proposal was stopped has no outcome yet, but must be undone too.
      if (targets.proposals.flatMap(listUnconfirmedSteps).length > 0) {
        throw new RetryLaterError(messages.WAITING_FOR_WRITE, WRITE_POLL_INTERVAL_MS);
      }
      return targets.actions.filter((action) => !isTargetingAny(action, excludedNumbers));
    });
    if (actions.length === 0) return messages.NOTHING_TO_UNDO;
    const draft = { title, actions, evidence: messages.formatUndoEvidence(proposalIds) };
    return (await proposeWithoutRevision(dependencies, run, "undo", draft, explicitCommand)).summary;
  },
};
