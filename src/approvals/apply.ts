import type { Redis } from "ioredis";
import type { RepoClient } from "../github/client.ts";
import { isPermanentGitHubError } from "../github/errors.ts";
import { type Role, readRole } from "../github/roles.ts";
import { RetryLaterError } from "../lib/retry-later.ts";
import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import { HOUR_MS, MINUTE_MS } from "../lib/time.ts";
import { UserError } from "../lib/user-error.ts";
import type { Task } from "../queue/job-queue.ts";
import { Lease } from "../storage/leases.ts";
import { throwIfPaused } from "../storage/pause.ts";
import { CONTENTS_ACCESS, GATE_ACCESS, WORKFLOWS_ACCESS } from "./actions/access.ts";
import type { ActionContext, ActionDependencies, ActionResult } from "./actions/handler.ts";
import { getActionHandler } from "./actions/index.ts";
import { appendWorkflowsRemedy, formatGitHubRejection } from "./actions/messages.ts";
import { OUTCOME_STATUS, type Outcome } from "./actions/schemas.ts";
import { invalidateProposal } from "./decisions.ts";
import { confirmInterruptedWrites } from "./interrupted-writes.ts";
import {
  APPLY_TASK,
  appendStatusToJournal,
  endProposal,
  getGateLock,
  publishProposalState,
  recordOutcome,
} from "./lifecycle.ts";
import * as messages from "./messages.ts";
import { type Approval, isOpen, listProposalSteps, type Proposal, type ProposalStep } from "./proposal.ts";
import { findAuthorizationFailure, selectNextBatch } from "./rules.ts";
import { endProposalIfWithdrawn, type WithdrawalDependencies, type WithdrawalParser } from "./withdrawal.ts";

export interface ApplyDependencies extends WithdrawalDependencies, ActionDependencies {
  redis: Redis;
  leaseMs: number;
}

/** The facts of a batch, the approver's role and the withdrawals are read again when they are older than this. */
const MAX_FACT_AGE_MS = 5000;
/** While an approval waits, withdrawals are read this often, which keeps the read before its write short. */
const WAITING_WITHDRAWAL_CHECK_INTERVAL_MS = 6 * HOUR_MS;
/** The rate limit frees one write at a time. Resuming for fewer actions than this would cost one read per action. */
const MIN_ACTIONS_PER_READ = 10;
/** Webhooks trigger the recheck of a waiting approval. This interval covers a lost webhook. */
const RECHECK_INTERVAL_MS = 15 * MINUTE_MS;
/** The lock holder enqueues the next waiter when it releases the lock. This delay covers a crashed holder. */
const LOCK_RETRY_DELAY_MS = 1000;

/** Applies an approved proposal. The gate lock allows one proposal per repository at a time. */
export const createApplyTask = (
  parseWithdrawal: WithdrawalParser,
): Task<Omit<ApplyDependencies, "parseWithdrawal">> => ({
  ...APPLY_TASK,
  async run(services, id, { isLast }) {
    const dependencies = { ...services, parseWithdrawal };
    const { proposals, jobs, redis, leaseMs } = dependencies;
    const proposal = await proposals.get(id);
    if (!proposal?.approval || (!isOpen(proposal) && !proposal.startedIndexes?.length)) return;
    const lease = new Lease(redis, leaseMs, { id, rank: proposal.approval.at });
    await using cleanup = new AsyncDisposableStack();
    cleanup.defer(async () => {
      for (const waiterId of await lease.release()) await jobs.enqueueTask(APPLY_TASK, waiterId);
    });
    if (!(await lease.acquire([getGateLock(proposal.repoId)]))) {
      await jobs.enqueueTask(APPLY_TASK, id, { delayMs: LOCK_RETRY_DELAY_MS });
      return;
    }
    if (!isOpen(proposal)) return confirmInterruptedWrites(dependencies, id, proposal.approval);
    await publishProposalState(dependencies, proposal);
    await new ProposalApplier(dependencies, proposal, proposal.approval, lease, isLast).run();
  },
});

/** One pass over the actions of a proposal that have no outcome yet. */
class ProposalApplier {
  readonly #dependencies: ApplyDependencies;
  readonly #lease: Lease;
  readonly #isLastAttempt: boolean;
  /** Why each waiting action cannot be applied yet, by action index. */
  readonly #waitReasons = new Map<number, SafeMarkdown>();
  #recheckDelayMs = RECHECK_INTERVAL_MS;
  #roleReadAt = 0;
  #withdrawalsReadAt = 0;
  #approval: Approval;
  #proposal: Proposal;

  constructor(
    dependencies: ApplyDependencies,
    proposal: Proposal,
    approval: Approval,
    lease: Lease,
    isLastAttempt: boolean,
  ) {
    this.#dependencies = dependencies;
    this.#proposal = proposal;
    this.#approval = approval;
    this.#lease = lease;
    this.#isLastAttempt = isLastAttempt;
  }

  async run(): Promise<void> {
    while (await this.#isStillApproved()) {
      const [first, ...rest] = selectNextBatch(listProposalSteps(this.#proposal), this.#waitReasons);
      if (!first) return this.#finishPass();
      await this.#catchStepFailure(first, () => this.#applyBatch([first, ...rest]));
      await appendStatusToJournal(this.#dependencies, this.#proposal);
    }
  }

  async #applyBatch(batch: [ProposalStep, ...ProposalStep[]]): Promise<void> {
    const dependencies = this.#dependencies;
    const [first] = batch;
    const previousOutcome = first.action.chained ? this.#proposal.outcomes[first.index - 1] : undefined;
    if (first.action.chained && previousOutcome?.status !== "done") {
      return this.#propagateOutcome(first, previousOutcome);
    }
    const handler = getActionHandler(first.action);
    const access = handler.writesContents ? CONTENTS_ACCESS : GATE_ACCESS;
    const client = await dependencies.github.getClient(this.#proposal.repoId, access);
    // Any rate limit delay must come before the facts are read, not between the read and the write.
    if (handler.writeCount > 0) {
      await client.writeLimiter.requireCapacity(handler.writeCount * Math.min(batch.length, MIN_ACTIONS_PER_READ));
    }

    const isConditional = handler.getAwaitedItem?.(first.action) !== undefined;
    const lastCheckAgeMs = Date.now() - (this.#proposal.withdrawalCheck?.checkedAt ?? 0);
    if (!isConditional || lastCheckAgeMs > WAITING_WITHDRAWAL_CHECK_INTERVAL_MS) await this.#checkWithdrawals(client);

    const { by: approver, accountId: approverId } = this.#approval;
    const context = { dependencies, client, proposal: this.#proposal, approver, approverId, previousOutcome };
    const actions = batch.map(({ action }) => action);
    const [approverRole, facts] = await Promise.all([
      this.#readApproverRole(client),
      handler.readFacts(actions, context),
    ]);
    const factsReadAt = Date.now();

    for (const [batchIndex, step] of batch.entries()) {
      if (batchIndex > 0 && Date.now() - factsReadAt > MAX_FACT_AGE_MS) return;
      const [isApproved, run] = await Promise.all([
        this.#isStillApproved(),
        dependencies.runs.get(this.#proposal.runId),
      ]);
      if (!isApproved) return;
      const proposal = this.#proposal;
      const invalidation = findAuthorizationFailure(step.action, { proposal, run, approverRole, now: Date.now() });
      if (invalidation) {
        await invalidateProposal(dependencies, proposal, invalidation);
        return;
      }
      await this.#catchStepFailure(step, () => this.#applyStep(step, facts[batchIndex], context));
    }
  }

  async #applyStep(step: ProposalStep, facts: unknown, context: ActionContext): Promise<void> {
    const handler = getActionHandler(step.action);
    const verdict = handler.evaluateAction(step.action, facts);
    switch (verdict.type) {
      case "wait":
        this.#recheckDelayMs = Math.min(this.#recheckDelayMs, verdict.recheckMs ?? RECHECK_INTERVAL_MS);
        this.#waitReasons.set(step.index, verdict.markdown);
        return;
      case "complete":
        return this.#recordOutcome(step, { status: "done", ...verdict.result });
      case "skip": {
        const { markdown, cause } = verdict;
        return this.#recordOutcome(step, { status: OUTCOME_STATUS.skipped, markdown, cause });
      }
      case "hold":
        return this.#recordOutcome(step, { status: "held", markdown: verdict.markdown, again: verdict.updatedAction });
      case "apply":
        return this.#recordOutcome(step, { status: "done", ...(await this.#writeStep(step, facts, context)) });
    }
  }

  async #writeStep({ action, index }: ProposalStep, facts: unknown, context: ActionContext): Promise<ActionResult> {
    const { github, proposals } = this.#dependencies;
    const { id, repoId } = this.#proposal;
    const handler = getActionHandler(action);
    if (handler.writeCount > 0) await context.client.writeLimiter.requireCapacity(handler.writeCount);
    const needsWorkflows = await handler.needsWorkflowsPermission?.(action, context);
    const client = needsWorkflows ? await github.getClient(repoId, WORKFLOWS_ACCESS) : context.client;
    await proposals.update(id, ({ status, outcomes, startedIndexes = [] }) => {
      const otherIndexes = startedIndexes.filter((other) => other !== index && !outcomes[other]);
      return status === "approved" ? { startedIndexes: [...otherIndexes, index] } : undefined;
    });
    const assertAuthorized = () => this.#assertAuthorized(context.client);
    await assertAuthorized();
    try {
      const markerKey = `${id}/${index}`;
      return await handler.applyAction(action, facts, { ...context, client, markerKey, assertAuthorized });
    } catch (error) {
      const cause = formatPermanentError(error);
      if (!cause || !needsWorkflows || (await client.hasPermission("workflows"))) throw error;
      throw new UserError(appendWorkflowsRemedy(cause));
    }
  }

  /** A chained action waits, is held or is skipped together with the preceding action. */
  async #propagateOutcome(step: ProposalStep, previousOutcome: Outcome | undefined): Promise<void> {
    const markdown = messages.formatUnmetDependency(step.action);
    if (!previousOutcome) this.#waitReasons.set(step.index, this.#waitReasons.get(step.index - 1) ?? markdown);
    else if (previousOutcome.again) await this.#recordOutcome(step, { status: "held", markdown, again: step.action });
    else await this.#recordOutcome(step, { status: OUTCOME_STATUS.skipped, markdown });
  }

  /**
   * A permanent error fails only `step`, and the other actions continue. A transient error is rethrown until the last
   * attempt; each retry first checks whether the write succeeded.
   */
  async #catchStepFailure(step: ProposalStep, operation: () => Promise<void>): Promise<void> {
    try {
      await operation();
    } catch (error) {
      const permanentCause = formatPermanentError(error);
      if (error instanceof RetryLaterError || (!permanentCause && !this.#isLastAttempt)) throw error;
      const { id, runId } = this.#proposal;
      this.#dependencies.log.warn({ err: error, run: runId, proposal: id }, "An action failed");
      const markdown = messages.formatActionFailure(step.action, permanentCause ?? messages.RETRIES_EXHAUSTED);
      await this.#recordOutcome(step, { status: "failed", markdown });
    }
  }

  async #recordOutcome(step: ProposalStep, outcome: Outcome): Promise<void> {
    await this.#lease.renew();
    this.#proposal = await recordOutcome(this.#dependencies, this.#proposal, step, outcome);
  }

  async #finishPass(): Promise<void> {
    const { runs, jobs, proposals } = this.#dependencies;
    const { id, runId, outcomes } = this.#proposal;
    const isWaiting = this.#waitReasons.size > 0;
    // A held action is normally reported in the next proposal, but there is none while this proposal waits.
    const incompleteCount = Object.values(outcomes).filter(
      ({ status }) => status === OUTCOME_STATUS.skipped || status === "failed" || (isWaiting && status === "held"),
    ).length;
    if (incompleteCount > 0) {
      const key = `${id}/outcomes/${incompleteCount}`;
      const markdown = messages.formatIncompleteProposal(this.#proposal);
      await runs.appendToJournal(runId, { type: "notice", kind: "result", key, markdown }, key);
    }
    if (!isWaiting) {
      await endProposal(this.#dependencies, id, { status: "applied", reason: "" });
      return;
    }
    for (const markdown of new Set(this.#waitReasons.values())) {
      await runs.appendToJournal(runId, { type: "status", markdown }, `${id}/${markdown}`);
    }
    await runs.refreshViews(runId);
    await proposals.update(id, () => ({ recheckAt: Date.now() + this.#recheckDelayMs }));
    await jobs.enqueueTask(APPLY_TASK, id, { delayMs: this.#recheckDelayMs });
  }

  /** Reloads `#proposal` from the store. */
  async #isStillApproved(): Promise<boolean> {
    const proposal = await this.#dependencies.proposals.get(this.#proposal.id);
    this.#proposal = proposal ?? this.#proposal;
    this.#approval = proposal?.approval ?? this.#approval;
    return proposal?.status === "approved";
  }

  async #readApproverRole(client: RepoClient): Promise<Role> {
    const requestedAt = Date.now();
    const role = await readRole(client, this.#approval.by, this.#approval.accountId);
    // Set only after success, so that a failed request does not extend the validity of the previous result.
    this.#roleReadAt = requestedAt;
    return role;
  }

  /** Ends the proposal if GitHub shows that its approval was withdrawn. Does nothing if the last read is recent. */
  async #checkWithdrawals(client: RepoClient): Promise<void> {
    if (Date.now() - this.#withdrawalsReadAt <= MAX_FACT_AGE_MS) return;
    await endProposalIfWithdrawn(this.#dependencies, client, this.#proposal, this.#approval);
    this.#withdrawalsReadAt = Date.now();
    await this.#isStillApproved();
  }

  /** Runs immediately before each write. If it throws, the next pass reads all facts again and evaluates them. */
  async #assertAuthorized(client: RepoClient): Promise<void> {
    await this.#checkWithdrawals(client);
    if (Date.now() - this.#roleReadAt > MAX_FACT_AGE_MS && (await this.#readApproverRole(client)) !== "write") {
      throw new RetryLaterError(messages.APPROVAL_INVALID, 0);
    }
    const [isApproved] = await Promise.all([
      this.#isStillApproved(),
      this.#lease.renew(),
      throwIfPaused(this.#dependencies.redis),
    ]);
    if (!isApproved) throw new RetryLaterError(messages.APPROVAL_INVALID, 0);
  }
}

/** Returns the cause to report if retrying cannot fix `error`, otherwise undefined. */
function formatPermanentError(error: unknown): SafeMarkdown | undefined {
  if (isPermanentGitHubError(error)) return formatGitHubRejection(error.message);
  return error instanceof UserError ? error.message : undefined;
}
