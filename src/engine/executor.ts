import type { Redis } from "ioredis";
import type { Logger } from "pino";
import { readSettings } from "../github/contents.ts";
import type { GitHub } from "../github/github.ts";
import { NEEDS_HUMAN_LABEL } from "../github/labels.ts";
import { RetryLaterError } from "../lib/retry-later.ts";
import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import { runInSpan } from "../lib/tracing.ts";
import { UserError } from "../lib/user-error.ts";
import { escapeText } from "../markdown/sanitize.ts";
import type { Task } from "../queue/job-queue.ts";
import { Lease } from "../storage/leases.ts";
import * as messages from "./messages.ts";
import { INITIAL_WORKFLOW_VERSION, isActive, type RunRecord, runSchema } from "./record.ts";
import { type Execution, getItemLocks, Run, type RunDependencies, RunSuspendedError } from "./run.ts";
import { getRunTask, getSlotName, INTERRUPT_CHANNEL } from "./run-store.ts";
import type { Workflow } from "./workflow.ts";

/** Added to `createdAt` in a lock's wait queue, to order background runs after all interactive runs. */
const BACKGROUND_RANK_OFFSET = 1e14;
const SHUTDOWN_RETRY_DELAY_MS = 500;

export interface ExecutorDependencies extends RunDependencies {
  github: GitHub;
  log: Logger;
  /** How long a lease remains valid after its worker crashes or freezes. */
  leaseMs: number;
}

/** Executes runs in this process: acquires their leases, calls their workflows and stores each execution's outcome. */
export class Executor<Dependencies extends ExecutorDependencies> {
  readonly #dependencies: Dependencies;
  readonly #workflows: Workflow<unknown, Dependencies>[];
  readonly #maxRunsPerRepo: Record<RunRecord["queue"], number>;
  /** The abort controller of each execution in progress, by run id. */
  readonly #controllers = new Map<string, AbortController>();
  readonly #shutdown = new AbortController();

  /** `maxRunsPerRepo` prevents one repository from occupying every worker slot of a queue. */
  constructor(
    dependencies: Dependencies,
    workflows: Workflow<unknown, Dependencies>[],
    maxRunsPerRepo: Record<RunRecord["queue"], number>,
  ) {
    this.#dependencies = dependencies;
    this.#workflows = workflows;
    this.#maxRunsPerRepo = maxRunsPerRepo;
  }

  get tasks(): Task<Dependencies>[] {
    return runSchema.shape.queue.options.map((queue) => ({
      ...getRunTask(queue),
      run: (_, runId, { isLast }) => this.#processRun(runId, isLast),
    }));
  }

  async subscribeToInterrupts(subscriber: Redis): Promise<void> {
    const interruptRun = (runId: string) =>
      this.#controllers.get(runId)?.abort(new RunSuspendedError(messages.STOPPED));
    subscriber.on("message", (_, runId: string) => interruptRun(runId));
    // Pub/sub drops the messages published while the connection was down, so recheck each run after a reconnect.
    subscriber.on("ready", async () => {
      for (const runId of this.#controllers.keys()) {
        const run = await this.#dependencies.runs.get(runId).catch(() => undefined);
        if (run && !isActive(run)) interruptRun(runId);
      }
    });
    await subscriber.subscribe(INTERRUPT_CHANNEL);
  }

  /** Requeues every run in progress, so that another worker continues it from its last completed step. */
  shutDown(): void {
    this.#shutdown.abort(new RetryLaterError(messages.WAITING_FOR_WORKER, SHUTDOWN_RETRY_DELAY_MS));
    for (const controller of this.#controllers.values()) controller.abort(this.#shutdown.signal.reason);
  }

  async #processRun(id: string, isLastAttempt: boolean): Promise<void> {
    const { runs, redis, leaseMs } = this.#dependencies;
    const record = await runs.get(id);
    if (!record || !isActive(record)) return;
    const { wait, repoId, repoName, workflow, queue, items, background, createdAt } = record;
    const isWaitingForSignal = wait && wait.lookAgainAt === undefined;
    if (isWaitingForSignal && !(await runs.getStateStore(id).has(wait.key))) return;

    const lease = new Lease(redis, leaseMs, { id, rank: createdAt + (background ? BACKGROUND_RANK_OFFSET : 0) });
    const controller = new AbortController();
    try {
      const slot = { name: getSlotName(record), capacity: this.#maxRunsPerRepo[queue] };
      if (!(await lease.acquire([{ name: `run:${id}` }, ...getItemLocks(repoId, items), slot]))) return;
      this.#controllers.set(id, controller);
      this.#shutdown.signal.throwIfAborted();
      const runningRecord = await runs.update(id, (run) =>
        isActive(run) ? { state: "running", summary: messages.RUNNING, wait: undefined } : undefined,
      );
      if (!runningRecord) return;
      const execution: Execution = {
        record: runningRecord,
        lease,
        signal: AbortSignal.any([controller.signal, lease.signal]),
        log: this.#dependencies.log.child({ run: id, repo: repoName, workflow }),
      };
      await runInSpan(`run ${workflow}`, { "claw.run.id": id, "claw.repo": repoName }, () =>
        this.#executeRun(execution, isLastAttempt),
      );
    } finally {
      if (this.#controllers.get(id) === controller) this.#controllers.delete(id);
      await this.#releaseLease(lease);
    }
  }

  /** Releases `lease` and enqueues the next waiters. A waiter whose run has ended is replaced by the one after it. */
  async #releaseLease(lease: Lease): Promise<void> {
    const { runs } = this.#dependencies;
    const waiters = await Promise.all((await lease.release()).map((id) => runs.get(id)));
    const activeWaiters = waiters.filter((run) => run !== undefined).filter(isActive);
    for (const run of activeWaiters) await runs.enqueue(run);
    if (activeWaiters.length < waiters.length) await this.#releaseLease(lease);
  }

  async #executeRun(execution: Execution, isLastAttempt: boolean): Promise<void> {
    const { signal, log } = execution;
    log.info("Run execution started");
    try {
      const summary = await this.#callWorkflow(execution);
      await this.#storeOutcome(execution, { state: "done", summary, label: undefined });
    } catch (caughtError) {
      const error = signal.aborted ? signal.reason : caughtError;
      if (error instanceof RunSuspendedError) {
        const { wait, message } = error;
        return this.#storeOutcome(execution, { state: wait ? "waiting" : "queued", summary: message, wait });
      }
      if (error instanceof UserError) return this.#failRun(execution, error.message);
      if (isLastAttempt && !(error instanceof RetryLaterError)) {
        log.error({ err: error }, "Run failed on its last attempt");
        return this.#failRun(execution, messages.RETRIES_EXHAUSTED);
      }
      const summary = error instanceof RetryLaterError ? escapeText(error.message) : messages.RETRYING;
      await this.#storeOutcome(execution, { state: "queued", summary });
      // Rethrowing makes BullMQ retry the job.
      throw error;
    }
  }

  async #callWorkflow(execution: Execution): Promise<SafeMarkdown> {
    const { record } = execution;
    const workflow = this.#workflows.find(({ name }) => name === record.workflow);
    if (!workflow || record.workflowVersion > (workflow.version ?? INITIAL_WORKFLOW_VERSION)) {
      throw new UserError(messages.formatUnsupportedWorkflow(record));
    }
    const client = await this.#dependencies.github.getClient(record.repoId);
    await using run = new Run(this.#dependencies, execution, client, await readSettings(client));
    return await workflow.run(run, workflow.input.parse(record.input), this.#dependencies);
  }

  async #failRun(execution: Execution, reason: SafeMarkdown): Promise<void> {
    const { runs } = this.#dependencies;
    const { id, resumes } = execution.record;
    // A run that fails before its first model call, for example on a mistyped number, only needs a corrected command.
    const label = (await runs.usage.getRunUsage(id)).steps > 0 ? NEEDS_HUMAN_LABEL : undefined;
    const key = `failure/${resumes}`;
    const markdown = messages.formatRunFailed(id, reason);
    await runs.appendToJournal(id, { type: "notice", kind: "failure", key, markdown }, key);
    await this.#storeOutcome(execution, { state: "failed", summary: reason, label });
  }

  /** Applies `outcome` unless the run was stopped or resumed since this execution set its state to `running`. */
  async #storeOutcome({ record, lease, log }: Execution, outcome: Partial<RunRecord>): Promise<void> {
    await lease.renew();
    log.info({ state: outcome.state }, "Run execution ended");
    await this.#dependencies.runs.update(record.id, ({ state, resumes }) =>
      state === "running" && resumes === record.resumes ? outcome : undefined,
    );
  }
}
