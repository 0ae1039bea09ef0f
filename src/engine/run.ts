import type { Redis } from "ioredis";
import type { Logger } from "pino";
import { z } from "zod";
import type { AgentHost, BudgetMeter } from "../agent/host.ts";
import type { Prices } from "../config/env.ts";
import type { Settings } from "../config/settings.ts";
import type { RepoClient } from "../github/client.ts";
import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import { redactSecrets } from "../lib/secrets.ts";
import { DAY_MS } from "../lib/time.ts";
import { truncateMiddle } from "../markdown/truncate.ts";
import type { Lease, Semaphore } from "../storage/leases.ts";
import { throwIfPaused } from "../storage/pause.ts";
import { Budget } from "./budget.ts";
import type { Notice } from "./journal.ts";
import * as messages from "./messages.ts";
import type { RunRecord, Wait } from "./record.ts";
import type { RunStore } from "./run-store.ts";
import { defineStateKey, type RunStateStore, type StateEntry, type StateKey } from "./state-store.ts";
import type { UsageTotals } from "./usage-store.ts";

const MAX_DETAIL_LENGTH = 4000;
/** A stage that ends within this delay causes no label write. */
const LABEL_DELAY_MS = 1000;

/** Ends the current execution. The run continues when `wait` is satisfied or, without `wait`, when it is next enqueued. */
export class RunSuspendedError extends Error {
  override readonly name = "RunSuspendedError";
  override readonly message: SafeMarkdown;
  readonly wait: Wait | undefined;

  constructor(summary: SafeMarkdown, wait?: Wait) {
    super(summary);
    this.message = summary;
    this.wait = wait;
  }
}

/**
 * Identifies a step within a run. A plain name is version 1. Increment `version` when the step's schema no longer
 * accepts stored results: a run that completed an earlier version then repeats the step instead of failing to parse it.
 */
export type StepKey = string | { name: string; version: number };

function formatStepKey(key: StepKey): string {
  if (typeof key === "string") return key;
  return key.version === 1 ? key.name : `${key.name}@${key.version}`;
}

const getTranscriptKey = (agentName: string) => defineStateKey(`transcript/${agentName}`, z.unknown());

export const getItemLocks = (repoId: number, items: number[]): Semaphore[] =>
  items.map((number) => ({ name: `item:${repoId}:${number}` }));

export interface RunDependencies {
  redis: Redis;
  runs: RunStore;
  prices: Prices;
}

/** One attempt by one worker to advance a run. */
export interface Execution {
  record: RunRecord;
  lease: Lease;
  signal: AbortSignal;
  log: Logger;
}

/** The API through which a workflow accesses its run during one execution. */
export class Run implements AsyncDisposable {
  readonly id: string;
  /** A snapshot from the start of this execution. */
  readonly record: RunRecord;
  readonly client: RepoClient;
  readonly settings: Settings;
  /** Aborts when the run is stopped, the worker shuts down or the lease is lost. */
  readonly signal: AbortSignal;
  readonly log: Logger;
  readonly meter: BudgetMeter;
  readonly #redis: Redis;
  readonly #runs: RunStore;
  readonly #lease: Lease;
  readonly #state: RunStateStore;
  readonly #budget: Budget;
  readonly #resources = new AsyncDisposableStack();

  constructor(
    { redis, runs, prices }: RunDependencies,
    { record, lease, signal, log }: Execution,
    client: RepoClient,
    settings: Settings,
  ) {
    this.id = record.id;
    this.record = record;
    this.client = client;
    this.settings = settings;
    this.signal = signal;
    this.log = log;
    this.#redis = redis;
    this.#runs = runs;
    this.#lease = lease;
    this.#state = runs.getStateStore(record.id);
    this.#budget = new Budget(runs.usage, record, settings.budget, prices);
    this.meter = {
      check: () => this.#throwIfInterrupted().then(() => this.#budget.check()),
      record: (usage) => this.#budget.record(usage),
    };
  }

  /**
   * Returns the stored result for `key`, or calls `operation` and stores its result as JSON. `operation` must be
   * idempotent, because it runs again if the execution ends before the result is stored.
   */
  async step<T>(key: StepKey, schema: z.ZodType<T>, operation: () => Promise<T>): Promise<T> {
    const stateKey = defineStateKey(formatStepKey(key), schema);
    const stored = await this.#state.find(stateKey);
    if (stored) return stored.value;
    await this.#throwIfInterrupted();
    const result = await operation();
    await this.save(stateKey, result);
    return result;
  }

  /** Stores a mutable value, such as a checkpoint. */
  async save<T>(key: StateKey<T>, value: NoInfer<T>): Promise<void> {
    await this.#lease.renew();
    await this.#state.set(key, value);
  }

  load<T>(key: StateKey<T>): Promise<T | undefined> {
    return this.#state.get(key);
  }

  /** Adds a progress line. Lines are deduplicated by their text, so a replay adds none. */
  reportStatus(markdown: SafeMarkdown): Promise<void> {
    return this.#runs.appendToJournal(this.id, { type: "status", markdown }, `status/${markdown}`);
  }

  /** Shows `label` on the thread until the next call or the end of the run. */
  async setStageLabel(label: `claw:${string}`): Promise<void> {
    const updatedRun = await this.#runs.update(this.id, (run) =>
      run.state === "running" && run.label !== label ? { label } : undefined,
    );
    if (updatedRun) await this.#runs.refreshViews(this.id, { delayMs: LABEL_DELAY_MS });
  }

  /** Posts `markdown` as a new comment or message, at most once for each `key`. */
  postNotice(key: string, markdown: SafeMarkdown, kind: Notice["kind"] = "result"): Promise<void> {
    return this.#runs.appendToJournal(this.id, { type: "notice", kind, key, markdown }, `notice/${key}`);
  }

  /** Stores `text` for `claw runs show` and the dashboard, at most once for each `name`. */
  saveArtifact(name: string, text: string): Promise<void> {
    return this.#runs.appendToJournal(this.id, { type: "artifact", name, text }, `artifact/${name}`);
  }

  logActivity(text: string, detail?: string): Promise<void> {
    return this.#runs.appendToJournal(this.id, {
      type: "activity",
      text: redactSecrets(text),
      detail: detail && truncateMiddle(redactSecrets(detail), MAX_DETAIL_LENGTH),
    });
  }

  /**
   * Returns the value that `RunStore.sendSignal` stored under `wait.key`. Until there is one, the run is suspended and
   * holds no worker or lock.
   */
  async waitForSignal<T>(wait: Wait, schema: z.ZodType<T>, summary: SafeMarkdown): Promise<T> {
    const signal = await this.#state.find(defineStateKey(wait.key, schema));
    if (!signal) throw new RunSuspendedError(summary, wait);
    return signal.value;
  }

  /** Posts `question`, and suspends the run until a maintainer replies with `/claw steer`. */
  async askQuestion(key: string, question: SafeMarkdown): Promise<void> {
    await this.postNotice(key, messages.formatQuestion(question), "question");
    const wait: Wait = { key: `answer/${key}`, on: "answer", until: this.#getWaitDeadline() };
    await this.waitForSignal(wait, z.string(), messages.WAITING_FOR_ANSWER);
  }

  /** Suspends the run until `poll` returns a value. It polls again after a relevant webhook or after `intervalMs`. */
  pollUntil<T>(
    { key, intervalMs, summary }: { key: string; intervalMs: number; summary: SafeMarkdown },
    schema: z.ZodType<T>,
    poll: () => Promise<T | undefined>,
  ): Promise<T> {
    return this.step(key, schema, async () => {
      const result = await poll();
      if (result !== undefined) return result;
      const deadlineKey = `${key}/until/${this.record.resumes}`;
      const until = await this.step(deadlineKey, z.number(), async () => this.#getWaitDeadline());
      throw new RunSuspendedError(summary, { key, on: "event", until, lookAgainAt: Date.now() + intervalMs });
    });
  }

  /** Adds `items` to the run's locks, and suspends the run while another run holds one of them. */
  async lockItems(items: number[]): Promise<void> {
    const updatedRun = await this.#runs.update(this.id, (run) =>
      items.every((item) => run.items.includes(item)) ? undefined : { items: [...new Set([...run.items, ...items])] },
    );
    if (updatedRun && !(await this.#lease.acquire(getItemLocks(updatedRun.repoId, items)))) {
      throw new RunSuspendedError(messages.WAITING_FOR_ITEM_LOCKS);
    }
  }

  listSteeringMessages(): Promise<string[]> {
    return this.#runs.listSteeringMessages(this.id);
  }

  getUsage(): Promise<UsageTotals> {
    return this.#budget.flushUsage();
  }

  /** Runs `operation`, such as a wait for the operator, without charging its duration to the budget. */
  runUnmetered(operation: () => Promise<void>): Promise<void> {
    return this.#budget.runUnmetered(operation);
  }

  /** Returns the host for one agent's conversation. Each `agentName` has its own transcript. */
  createAgentHost(agentName: string): AgentHost {
    return {
      id: `${this.id}/${agentName}`,
      signal: this.signal,
      meter: this.meter,
      transcript: {
        read: () => this.#state.list(getTranscriptKey(agentName)),
        append: (...entries) => this.appendTranscript(agentName, entries),
      },
      readSteering: () => this.listSteeringMessages(),
      logActivity: (text, detail) => this.logActivity(text, detail),
    };
  }

  /** Appends `entries` to the agent's transcript, and stores `stateEntry` in the same atomic write. */
  async appendTranscript(agentName: string, entries: unknown[], stateEntry?: StateEntry): Promise<void> {
    await this.#lease.renew();
    await this.#state.push(getTranscriptKey(agentName), entries, { stateEntry });
  }

  /** Registers `cleanup` to run when this execution ends. A failure is logged and does not affect the run. */
  defer(cleanup: () => Promise<void>): void {
    this.#resources.defer(() =>
      cleanup().catch((error: unknown) => this.log.warn({ err: error }, "Run cleanup failed")),
    );
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#resources.disposeAsync();
    await this.#budget.flushUsage();
  }

  #getWaitDeadline(): number {
    return Date.now() + this.settings.approval_days * DAY_MS;
  }

  async #throwIfInterrupted(): Promise<void> {
    this.signal.throwIfAborted();
    await throwIfPaused(this.#redis);
  }
}
