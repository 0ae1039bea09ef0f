import { type JobQueue, KEEP_SCHEDULE, type Task } from "../queue/job-queue.ts";
import { getActionHandler } from "./actions/index.ts";
import { endProposalIfExpired } from "./decisions.ts";
import { APPLY_TASK, type LifecycleDependencies, publishProposalState } from "./lifecycle.ts";
import { getExpiryTime, isOpen, listProposalSteps, type Proposal } from "./proposal.ts";
import type { ProposalStore } from "./proposal-store.ts";

/** Returns the time of the proposal's next check, if it is waiting. */
async function reconcileProposal(dependencies: LifecycleDependencies, proposal: Proposal): Promise<number | undefined> {
  const { id, status, recheckAt = 0 } = proposal;
  if (!isOpen(proposal)) {
    await publishProposalState(dependencies, proposal);
    return undefined;
  }
  if (status === "pending") {
    await endProposalIfExpired(dependencies, proposal);
    return getExpiryTime(proposal);
  }
  // Each recheck costs GitHub requests and an approval can wait for months, so `recheckAt` limits the frequency.
  if (recheckAt <= Date.now()) await dependencies.jobs.enqueueTask(APPLY_TASK, id, KEEP_SCHEDULE);
  return recheckAt;
}

/** Expires pending proposals, and resumes the handling of proposals that a crashed process left incomplete. */
export const gateReconcilerTask: Task<LifecycleDependencies> = {
  name: "gate-patrol",
  queue: "chores",
  intervalMs: (leaseMs) => leaseMs,
  async run(dependencies) {
    const { proposals, runs } = dependencies;
    await runs.consumeEndedIds((runId) => proposals.markDueByRun(runId));
    await proposals.reconcileDue((proposal) => reconcileProposal(dependencies, proposal));
  },
};

/** Enqueues the approved proposals that wait for pull request `number`, or for any item if `number` is undefined. */
export async function recheckWaitingApprovals(
  { proposals, jobs }: { proposals: ProposalStore; jobs: JobQueue },
  repoId: number,
  number?: number,
): Promise<void> {
  for (const proposal of await proposals.listOpen(repoId)) {
    const awaitedNumbers = listProposalSteps(proposal)
      .filter(({ outcome }) => !outcome)
      .flatMap(({ action }) => getActionHandler(action).getAwaitedItem?.(action) ?? []);
    const isAffected = number === undefined ? awaitedNumbers.length > 0 : awaitedNumbers.includes(number);
    if (proposal.status === "approved" && isAffected) await jobs.enqueueTask(APPLY_TASK, proposal.id);
  }
}
