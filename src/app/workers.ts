import { createApplyTask } from "../approvals/apply.ts";
import { createRetentionTask } from "../approvals/maintenance.ts";
import { gateReconcilerTask } from "../approvals/reconciler.ts";
import { backlogReconcilerTask, syncBacklogTask } from "../backlog/sync/tasks.ts";
import { deliveryRecoveryTask, type WebhookDispatcher } from "../channels/github/delivery-recovery.ts";
import { createEventTasks } from "../channels/github/intake.ts";
import { repositorySyncTask } from "../channels/github/listeners/installation.ts";
import { replyTasks } from "../channels/github/replies.ts";
import { threadViewTask } from "../channels/github/thread-view.ts";
import { sandboxReaperTask } from "../coding/sandbox-reaper.ts";
import { COMMANDS } from "../commands/table.ts";
import { parseWithdrawal } from "../commands/withdrawal.ts";
import type { Env } from "../config/env.ts";
import { Executor } from "../engine/executor.ts";
import { runReconcilerTask } from "../engine/reconciler.ts";
import { RUN_ID_PREFIX } from "../engine/record.ts";
import type { Workflow } from "../engine/workflow.ts";
import { isShortId } from "../lib/ids.ts";
import { DAY_MS } from "../lib/time.ts";
import type { Task } from "../queue/job-queue.ts";
import { startWorkers } from "../queue/workers.ts";
import { followUpWorkflow } from "../workflows/release/follow-up.ts";
import { sweepProgressTask } from "../workflows/sweep/progress.ts";
import { scheduledSweepTask } from "../workflows/sweep/schedule.ts";
import { orphanReconcilerTask } from "../workflows/triage/reopen.ts";
import { suggestWorkflow } from "../workflows/triage/suggest.ts";
import { LISTENERS } from "./probot.ts";
import type { AppServices } from "./services.ts";

type WorkerServices = AppServices & { webhooks: WebhookDispatcher };

/** The fraction of a worker's slots that one repository may occupy by default. */
const MAX_SLOT_FRACTION = 0.75;

/** The workflows that only webhook events start. Each other workflow is declared by its command. */
const EVENT_WORKFLOWS = [followUpWorkflow, suggestWorkflow];

export const WORKFLOWS: Workflow<unknown, WorkerServices>[] = [
  ...COMMANDS.flatMap(({ workflows = [] }) => workflows),
  ...EVENT_WORKFLOWS,
];

const listTasks = (env: Env): Task<WorkerServices>[] => [
  ...createEventTasks<WorkerServices>(LISTENERS),
  ...replyTasks,
  createApplyTask(parseWithdrawal),
  backlogReconcilerTask,
  deliveryRecoveryTask,
  gateReconcilerTask,
  orphanReconcilerTask,
  syncBacklogTask,
  sandboxReaperTask,
  repositorySyncTask,
  createRetentionTask(env.CLAW_RETENTION_DAYS * DAY_MS),
  runReconcilerTask,
  scheduledSweepTask,
  sweepProgressTask,
  threadViewTask,
];

/** Starts a worker per queue. The returned function requeues unfinished runs and waits for the other active jobs. */
export async function startAppWorkers(
  services: WorkerServices,
  env: Env,
  extraTasks: Task<WorkerServices>[],
  instrumentTask: (task: Task<WorkerServices>) => Task<WorkerServices>,
): Promise<() => Promise<void>> {
  const { CLAW_TRIAGE_CONCURRENCY: triage, CLAW_CODING_CONCURRENCY: coding } = env;
  const getRepoLimit = (concurrency: number) =>
    env.CLAW_RUNS_PER_REPOSITORY ?? Math.max(1, Math.floor(concurrency * MAX_SLOT_FRACTION));
  const executor = new Executor<WorkerServices>(services, WORKFLOWS, {
    triage: getRepoLimit(triage),
    coding: getRepoLimit(coding),
  });
  await executor.subscribeToInterrupts(services.store.connect());
  const tasks = [...executor.tasks, ...listTasks(env), ...extraTasks].map(instrumentTask);
  const stopWorkers = await startWorkers<WorkerServices>(services.store, services, tasks, {
    concurrency: { triage, coding, events: 32, gate: 16, comments: 16, telegram: 8, chores: 8 },
    leaseMs: services.leaseMs,
    findRunId: async (id) => (isShortId(RUN_ID_PREFIX, id) ? id : (await services.proposals.get(id))?.runId),
  });
  return async () => {
    const workersStopped = stopWorkers();
    executor.shutDown();
    await workersStopped;
  };
}
