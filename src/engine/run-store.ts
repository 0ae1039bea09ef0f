import type { Redis } from "ioredis";
import { z } from "zod";
import type { RepoClient } from "../github/client.ts";
import { readSettings } from "../github/contents.ts";
import type { Thread } from "../github/repo.ts";
import { createShortId } from "../lib/ids.ts";
import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import { redactSecrets } from "../lib/secrets.ts";
import type { EnqueueOptions, JobQueue, TaskRef } from "../queue/job-queue.ts";
import { hasWaiters } from "../storage/leases.ts";
import { type Reconcile, RecordStore } from "../storage/record-store.ts";
import { Journal, type JournalEntry } from "./journal.ts";
import * as messages from "./messages.ts";
import {
  INITIAL_WORKFLOW_VERSION,
  isActive,
  type Origin,
  RUN_ID_PREFIX,
  type RunRecord,
  runSchema,
  type WorkflowRef,
} from "./record.ts";
import { defineStateKey, RunStateStore } from "./state-store.ts";
import { UsageStore } from "./usage-store.ts";

/** The pub/sub channel on which workers receive the id of a run to abort. */
export const INTERRUPT_CHANNEL = "claw:interrupt";

/** Progress entries within this delay are coalesced into one update of each view. */
export const PROGRESS_DELAY_MS = 3000;

const ENDED_INDEX = "ended";

const STEERING_KEY = defineStateKey("steering", z.string());

export interface RunRequest<Input> {
  /** The idempotency key from which the run id is derived, such as the id of the command's comment. */
  source: string;
  input: Input;
  title: string;
  origin: Origin;
  /** Defaults to the repository's `inbox` issue, except for a run started from Telegram, which reports only there. */
  thread?: Thread | undefined;
  items?: number[];
  background?: boolean;
  quiet?: boolean;
  parentId?: string;
}

export const getRunTask = (queue: RunRecord["queue"]): TaskRef => ({ name: "run", queue });

/** Returns the name of the semaphore that limits a repository's concurrent runs in one queue. */
export const getSlotName = ({ queue, repoId }: RunRecord): string => `${queue}:${repoId}`;

const getItemIndex = (repoId: number, number: number) => `item:${repoId}:${number}`;

function listIndexes({ repoId, thread, items, parentId }: RunRecord): string[] {
  const numbers = new Set(thread ? [thread.number, ...items] : items);
  const parentIndexes = parentId ? [`parent:${parentId}`] : [];
  return [
    "all",
    "active",
    `repo:${repoId}`,
    ...parentIndexes,
    ...[...numbers].map((number) => getItemIndex(repoId, number)),
  ];
}

/** Creates, queries and controls runs. It does not execute them, so it works in a process without workers. */
export class RunStore {
  readonly usage: UsageStore;
  readonly #redis: Redis;
  readonly #jobs: JobQueue;
  readonly #viewTasks: TaskRef[];
  readonly #records: RecordStore<RunRecord>;

  /** `viewTasks` render journals. Each is enqueued with a run's id when that run changes. */
  constructor(redis: Redis, jobs: JobQueue, viewTasks: TaskRef[]) {
    this.usage = new UsageStore(redis);
    this.#redis = redis;
    this.#jobs = jobs;
    this.#viewTasks = viewTasks;
    this.#records = new RecordStore(redis, "run", runSchema);
  }

  async start<Input>(client: RepoClient, workflow: WorkflowRef<Input>, request: RunRequest<Input>): Promise<RunRecord> {
    const { source, input, title, origin, items = [], background = false } = request;
    const now = Date.now();
    const run: RunRecord = {
      id: createShortId(RUN_ID_PREFIX, `${client.repo.id}/${source}`),
      workflow: workflow.name,
      workflowVersion: workflow.version ?? INITIAL_WORKFLOW_VERSION,
      queue: workflow.queue,
      input,
      title,
      repoId: client.repo.id,
      repoName: client.repo.fullName,
      thread: request.thread ?? (origin.channel === "telegram" ? undefined : await findInboxThread(client)),
      origin,
      items,
      background,
      quiet: request.quiet,
      parentId: request.parentId,
      state: "queued",
      summary: messages.QUEUED,
      resumes: 0,
      createdAt: now,
      updatedAt: now,
    };
    const [hasSlotWaiters] = await Promise.all([
      hasWaiters(this.#redis, { name: getSlotName(run) }),
      this.#records.create(run.id, run, listIndexes(run)),
    ]);
    await Promise.all([
      // If the repository's slots are full, this job only joins the wait queue and must not delay other repositories.
      this.enqueue(run, { background: background || hasSlotWaiters }),
      this.appendToJournal(run.id, { type: "state", state: "queued", markdown: run.summary }, "start"),
    ]);
    return run;
  }

  get(id: string): Promise<RunRecord | undefined> {
    return this.#records.get(id.toLowerCase());
  }

  /** Lists the `limit` runs that were finalized most recently. */
  listRecentlyEnded(limit: number): Promise<RunRecord[]> {
    return this.#records.list(ENDED_INDEX, { limit });
  }

  /** Lists runs, newest first. `filter.number` selects the runs whose `thread` or `items` include that number. */
  list(
    filter: { repoId?: number; number?: number | undefined } = {},
    page?: { limit?: number; offset?: number },
  ): Promise<RunRecord[]> {
    const { repoId, number } = filter;
    if (repoId === undefined) return this.#records.list("all", page);
    return this.#records.list(number === undefined ? `repo:${repoId}` : getItemIndex(repoId, number), page);
  }

  /** Lists active runs and ended runs that the reconciler has not finalized yet, oldest first. */
  async listUnfinalized(): Promise<RunRecord[]> {
    return this.#records.getMany(await this.#records.listIds("active"));
  }

  reconcileDue(reconcile: Reconcile<RunRecord>): Promise<void> {
    return this.#records.reconcileDue("active", reconcile);
  }

  /** Calls `callback` at least once for each run that has ended since the previous call. */
  async consumeEndedIds(callback: (id: string) => Promise<void>): Promise<void> {
    for (const id of await this.#records.listIds(ENDED_INDEX, Infinity)) {
      await callback(id);
      await this.#records.removeFromIndex(ENDED_INDEX, id);
    }
  }

  listChildIds(parentId: string): Promise<string[]> {
    return this.#records.listIds(`parent:${parentId}`);
  }

  getJournal(id: string): Journal {
    return new Journal(this.#redis, id);
  }

  getStateStore(id: string): RunStateStore {
    return new RunStateStore(this.#redis, id);
  }

  /** Appends `entry`, at most once for each `idempotencyKey`, and refreshes the views after `delayMs`. */
  async appendToJournal(id: string, entry: JournalEntry, idempotencyKey?: string, delayMs?: number): Promise<void> {
    // Both commands are sent in one write, so the reconciler refreshes the views if this process crashes next.
    const [isNew] = await Promise.all([this.getJournal(id).append(entry, idempotencyKey), this.#records.markDue(id)]);
    if (!isNew || entry.type === "activity" || entry.type === "artifact") return;
    const isProgress = entry.type === "status" || (entry.type === "state" && entry.state === "running");
    await this.refreshViews(id, { delayMs: delayMs ?? (isProgress ? PROGRESS_DELAY_MS : undefined) });
  }

  async refreshViews(id: string, options?: EnqueueOptions): Promise<void> {
    await Promise.all(this.#viewTasks.map((view) => this.#jobs.enqueueTask(view, id, options)));
  }

  /** Atomically applies the result of `getChanges`, unless it is undefined. A new `state` is also journaled. */
  async update(
    id: string,
    getChanges: (run: RunRecord) => Partial<RunRecord> | undefined,
  ): Promise<RunRecord | undefined> {
    let changes: Partial<RunRecord> | undefined;
    const run = await this.#records.update(id, (current) => {
      changes = getChanges(current);
      return changes && { ...current, ...changes, updatedAt: Date.now() };
    });
    if (!run) return undefined;
    for (const number of changes?.items ?? []) await this.#records.addToIndex(getItemIndex(run.repoId, number), id);
    if (changes?.state && !isActive(run)) await this.#records.addToIndex(ENDED_INDEX, id);
    if (changes?.state) await this.appendToJournal(id, { type: "state", state: run.state, markdown: run.summary });
    return run;
  }

  enqueue({ id, queue, background }: RunRecord, options?: EnqueueOptions): Promise<void> {
    return this.#jobs.enqueueTask(getRunTask(queue), id, { background, ...options });
  }

  /** Enqueues the repository's polling runs after an event, and its running runs, which may be about to poll. */
  async enqueuePollingRuns(repoId: number): Promise<void> {
    for (const run of await this.#records.listIntersection("active", `repo:${repoId}`)) {
      if (run.wait?.lookAgainAt !== undefined || run.state === "running") await this.enqueue(run);
    }
  }

  /** Stores `value` for the run's current or future wait on `key`. Later values for the same `key` are ignored. */
  async sendSignal(id: string, key: string, value: unknown): Promise<void> {
    const run = await this.get(id);
    if (!run) return;
    await Promise.all([
      this.getStateStore(id).setOnce(defineStateKey(key, z.unknown()), value),
      this.#records.markDue(id),
    ]);
    await this.enqueue(run);
  }

  /** Adds a maintainer's instruction, once for each `source`. The run's agents receive it at their next step. */
  async steer(id: string, source: string, text: string): Promise<void> {
    await this.getStateStore(id).push(STEERING_KEY, [redactSecrets(text)], { once: `steered/${source}` });
  }

  listSteeringMessages(id: string): Promise<string[]> {
    return this.getStateStore(id).list(STEERING_KEY);
  }

  /** Stops the run and aborts its execution in any worker. Returns undefined if the run had already ended. */
  async stop(id: string, summary: SafeMarkdown): Promise<RunRecord | undefined> {
    const run = await this.update(id, (run) =>
      isActive(run) ? { state: "stopped", summary, wait: undefined, label: undefined } : undefined,
    );
    if (run) await this.#redis.publish(INTERRUPT_CHANNEL, id);
    return run;
  }

  /** Continues a stopped or failed run from its last completed step. */
  async resume(id: string, summary: SafeMarkdown): Promise<RunRecord | undefined> {
    // Index the run before the update in case this process crashes, and after it in case the reconciler has
    // finalized the run in between.
    await this.#records.addToIndex("active", id);
    const run = await this.update(id, ({ state, resumes }) =>
      state === "stopped" || state === "failed"
        ? { state: "queued", summary, resumes: resumes + 1, label: undefined }
        : undefined,
    );
    if (!run) return undefined;
    await this.#records.addToIndex("active", id);
    await this.enqueue(run);
    return run;
  }

  /** Removes an ended run from the `active` index, and restores it if it was resumed concurrently. */
  async finalize(id: string): Promise<void> {
    await this.#records.addToIndex(ENDED_INDEX, id);
    await this.#records.removeFromIndex("active", id);
    const run = await this.get(id);
    if (run && isActive(run)) await this.#records.addToIndex("active", id);
  }

  listIdsCreatedBefore(timestamp: number): Promise<string[]> {
    return this.#records.listIds("all", timestamp);
  }

  async delete(run: RunRecord): Promise<void> {
    const { id } = run;
    await this.#redis.unlink(
      ...this.getJournal(id).redisKeys,
      ...(await this.getStateStore(id).listRedisKeys()),
      this.usage.getRunKey(id),
    );
    await this.#records.delete(id, [...listIndexes(run), ENDED_INDEX]);
  }
}

async function findInboxThread(client: RepoClient): Promise<Thread | undefined> {
  const { inbox } = await readSettings(client);
  return inbox === undefined ? undefined : { number: inbox, isPull: false };
}
