import { PROGRESS_DELAY_MS, type RunStore } from "../engine/run-store.ts";
import type { JobQueue, TaskRef } from "../queue/job-queue.ts";
import type { Semaphore } from "../storage/leases.ts";
import type { Outcome } from "./actions/schemas.ts";
import type { Ledger, LedgerEvent } from "./ledger.ts";
import * as messages from "./messages.ts";
import {
  type DecisionSource,
  type FinalStatus,
  getEndingDecision,
  isOpen,
  listUnconfirmedSteps,
  type Proposal,
  type ProposalStep,
} from "./proposal.ts";
import type { ProposalStore } from "./proposal-store.ts";

export interface LifecycleDependencies {
  jobs: JobQueue;
  ledger: Ledger;
  runs: RunStore;
  proposals: ProposalStore;
}

/** A progress edit counts against the same rate limits as the writes that it reports. */
const PROGRESS_REFRESH_DELAY_MS = 30_000;

/** A run suspends right after it proposes, which refreshes its views. An earlier refresh would cost an extra edit. */
export const PENDING_REFRESH_DELAY_MS = PROGRESS_DELAY_MS;

export const APPLY_TASK: TaskRef = { name: "apply", queue: "gate" };

/** Held while a proposal is applied, so that the writes of two proposals in one repository never interleave. */
export const getGateLock = (repoId: number): Semaphore => ({ name: `gate:${repoId}` });

/** Returns the key of the signal that resumes the proposal's run. */
export const getDecisionKey = (proposalId: string): string => `proposal/${proposalId}`;

function appendLedgerEntry(
  { ledger }: { ledger: Ledger },
  { repoName, repoId, runId, id, digest }: Proposal,
  key: string,
  event: Pick<LedgerEvent, "event" | "text" | "by" | "channel" | "action">,
): Promise<void> {
  return ledger.append(key, { ...event, repo: repoName, repoId, runId, proposalId: id, digest });
}

/** Writes `outcome` to the ledger and the proposal, and returns the updated proposal. An existing outcome is kept. */
export async function recordOutcome(
  dependencies: LifecycleDependencies,
  proposal: Proposal,
  { index, action }: ProposalStep,
  outcome: Outcome,
): Promise<Proposal> {
  const { by, channel } = proposal.approval ?? {};
  const event = { event: outcome.status, action: action.kind, text: outcome.markdown, by, channel };
  await appendLedgerEntry(dependencies, proposal, `action/${index}`, event);
  const updated = await dependencies.proposals.update(proposal.id, ({ outcomes }) => ({
    outcomes: { [index]: outcome, ...outcomes },
  }));
  return updated ?? proposal;
}

export function appendStatusToJournal({ runs }: { runs: RunStore }, proposal: Proposal): Promise<void> {
  const { id, runId, status } = proposal;
  const markdown = messages.formatProposalStatus(proposal);
  const entry = { type: "proposal", proposalId: id, status, markdown } as const;
  return runs.appendToJournal(runId, entry, markdown, getRefreshDelayMs(proposal));
}

function getRefreshDelayMs({ status, outcomes }: Proposal): number | undefined {
  if (status === "pending") return PENDING_REFRESH_DELAY_MS;
  return status === "approved" && Object.keys(outcomes).length > 0 ? PROGRESS_REFRESH_DELAY_MS : undefined;
}

/** Writes the proposal's state to the ledger and the journal, and signals its run if it has ended. Idempotent. */
export async function publishProposalState(dependencies: LifecycleDependencies, proposal: Proposal): Promise<void> {
  const { id, runId, status, approval, ended } = proposal;
  const text = messages.formatActionList(proposal);
  await appendLedgerEntry(dependencies, proposal, "proposed", { event: "proposed", text });
  if (approval) {
    const { by, channel, source } = approval;
    await appendLedgerEntry(dependencies, proposal, "approved", { event: "approved", by, channel, text: source });
  }
  if (ended) {
    const { by, channel } = getEndingDecision(proposal) ?? {};
    await appendLedgerEntry(dependencies, proposal, "ended", { event: status, by, channel, text: ended.reason });
  }
  await appendStatusToJournal(dependencies, proposal);
  if (isOpen(proposal)) return;
  // The gate first finds out whether an interrupted write took effect, and then calls this function again.
  if (listUnconfirmedSteps(proposal).length > 0) return dependencies.jobs.enqueueTask(APPLY_TASK, id);
  await dependencies.proposals.recordDeclinedCloses(proposal);
  await dependencies.runs.sendSignal(runId, getDecisionKey(id), status);
  await dependencies.proposals.markFinalized(proposal);
}

/** Ends an open proposal. Returns it if this call, or an earlier one with the same `decisionSource`, ended it. */
export async function endProposal(
  dependencies: LifecycleDependencies,
  id: string,
  {
    status,
    reason,
    decisionSource,
  }: { status: FinalStatus; reason: string; decisionSource?: DecisionSource | undefined },
): Promise<Proposal | undefined> {
  const endedProposal = await dependencies.proposals.update(id, (proposal) => {
    if (!isOpen(proposal)) {
      const isRedelivery = decisionSource && getEndingDecision(proposal)?.source === decisionSource.source;
      return isRedelivery ? {} : undefined;
    }
    if (status === "revised" && proposal.status !== "pending") return undefined;
    return { status, ended: { at: Date.now(), voice: decisionSource, reason } };
  });
  if (endedProposal) await publishProposalState(dependencies, endedProposal);
  return endedProposal;
}
