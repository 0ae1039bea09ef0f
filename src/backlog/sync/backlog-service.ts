import type { Redis } from "ioredis";
import type { Logger } from "pino";
import type { RepoClient } from "../../github/client.ts";
import { RetryLaterError } from "../../lib/retry-later.ts";
import { type BacklogItem, compareByCreation, type DistinctPair } from "../item.ts";
import * as messages from "../messages.ts";
import { PairStore } from "../pair-store.ts";
import type { Candidate } from "../search/candidates.ts";
import type { LabelSuggestion } from "../search/labels/suggestions.ts";
import type { Match } from "../search/ranker.ts";
import { IndexUpdater } from "./index-updater.ts";
import { BacklogMirrorStore } from "./mirror-store.ts";
import { computeRetryDelayMs, type SyncProgress } from "./progress.ts";
import { SearchThread } from "./search-thread.ts";
import { SnapshotStore } from "./snapshot-store.ts";
import { runSyncStep } from "./sync-step.ts";

/** A backlog of up to this many items is synced inline by its first query. */
const MAX_SMALL_BACKLOG_SIZE = 500;
/** The maximum number of sync requests per query. The background task does the remainder. */
const MAX_SYNC_STEPS = { small: 15, large: 3 };
/** Refreshes that are scheduled within this interval share one request. */
const DEBOUNCE_MS = 60_000;

/** Enqueues the background task that calls `syncNextBatch` for `repoId`. */
type EnqueueSync = (repoId: number, options?: { delayMs: number }) => Promise<void>;

interface BacklogServiceOptions {
  redis: Redis;
  log: Logger;
  snapshotDirectory: string;
  enqueueSync: EnqueueSync;
}

const getSyncedFraction = async (store: BacklogMirrorStore, { total }: SyncProgress): Promise<number> =>
  Math.min(1, (await store.countItems()) / Math.max(1, total));

function getMaxSyncSteps({ isInitialized, total }: SyncProgress): number {
  if (total <= MAX_SMALL_BACKLOG_SIZE) return MAX_SYNC_STEPS.small;
  return isInitialized ? MAX_SYNC_STEPS.large : 0;
}

/**
 * Mirrors and searches the backlog of each repository. Every query first syncs the mirror with GitHub. If a large
 * backlog has not finished its initial sync, the query throws `RetryLaterError` and the sync continues in the
 * background.
 */
export class BacklogService {
  readonly #redis: Redis;
  readonly #enqueueSync: EnqueueSync;
  readonly #pairs: PairStore;
  readonly #snapshots: SnapshotStore;
  readonly #searchThread: SearchThread;
  readonly #indexUpdater: IndexUpdater;

  constructor({ redis, log, snapshotDirectory, enqueueSync }: BacklogServiceOptions) {
    this.#redis = redis;
    this.#enqueueSync = enqueueSync;
    this.#pairs = new PairStore(redis);
    this.#snapshots = new SnapshotStore(snapshotDirectory);
    this.#searchThread = new SearchThread(snapshotDirectory);
    this.#indexUpdater = new IndexUpdater(this.#searchThread, log);
  }

  async searchItems(client: RepoClient, text: string, limit?: number): Promise<Match[]> {
    await this.#prepareQuery(client);
    return this.#searchThread.call("searchItems", client.repo.id, text, limit);
  }

  async findSimilarItems(client: RepoClient, number: number, limit?: number): Promise<Match[]> {
    const distinct = await this.#prepareQuery(client, number);
    return this.#searchThread.call("findSimilarItems", client.repo.id, number, { limit, distinct });
  }

  /** Returns the candidates of each of `numbers`, in the same order. */
  async findCandidates(client: RepoClient, numbers: number[], limit: number): Promise<Candidate[][]> {
    const distinct = await this.#prepareQuery(client);
    const lists: Candidate[][] = [];
    // One call per item lets the search thread serve other queries in between.
    for (const number of numbers) {
      lists.push(await this.#searchThread.call("findCandidates", client.repo.id, number, limit, distinct));
    }
    return lists;
  }

  /** Returns the likely labels of issue `number`, learned from the repository's other issues. */
  async suggestLabels(client: RepoClient, number: number): Promise<LabelSuggestion[]> {
    await this.#prepareQuery(client, number);
    return this.#searchThread.call("suggestLabels", client.repo.id, number);
  }

  /** Returns the mirrored items that match `predicate`, oldest first. */
  async listItems(client: RepoClient, predicate: (item: BacklogItem) => boolean = () => true): Promise<BacklogItem[]> {
    await this.#syncMirror(client);
    const matching = new Map<number, BacklogItem>();
    for await (const { items } of this.#getStore(client.repo.id).readChangesAfter(0)) {
      for (const item of items.filter(predicate)) matching.set(item.number, item);
    }
    return [...matching.values()].sort(compareByCreation);
  }

  /** Marks `numbers` as stale and schedules a sync. Any earlier query syncs them first. */
  async scheduleRefresh(repoId: number, numbers: number[] = []): Promise<void> {
    await this.#getStore(repoId).markStale(numbers);
    await this.#enqueueSync(repoId, { delayMs: DEBOUNCE_MS });
  }

  /** Runs one background sync step. Throws `RetryLaterError` while only the reserved GraphQL points remain. */
  async syncNextBatch(client: RepoClient): Promise<{ isCurrent: boolean; fraction: number }> {
    const store = this.#getStore(client.repo.id);
    await store.open();
    const pauseMs = (await store.getProgress()).pausedUntil - Date.now();
    if (pauseMs > 0) throw new RetryLaterError(messages.SYNC_PAUSED, pauseMs);
    const { isCurrent, progress } = await runSyncStep(store, client);
    return { isCurrent, fraction: await getSyncedFraction(store, progress) };
  }

  /** Indexes a large backlog ahead of its next query. A small one is indexed quickly enough on demand. */
  async warmIndex(repoId: number): Promise<void> {
    const store = this.#getStore(repoId);
    if ((await store.getProgress()).total > MAX_SMALL_BACKLOG_SIZE) await this.#indexUpdater.update(repoId, store);
  }

  pruneSnapshots(): Promise<void> {
    return this.#snapshots.prune();
  }

  async removeMirror(repoId: number): Promise<void> {
    await this.#getStore(repoId).remove();
    await this.#indexUpdater.drop(repoId);
    await this.#snapshots.remove(repoId);
  }

  close(): Promise<void> {
    return this.#searchThread.close();
  }

  /** Updates the mirror and its index, refetching `numbers`. Returns the repository's distinct pairs. */
  async #prepareQuery(client: RepoClient, ...numbers: number[]): Promise<DistinctPair[]> {
    const { id } = client.repo;
    await this.#syncMirror(client, numbers);
    await this.#indexUpdater.update(id, this.#getStore(id));
    return this.#pairs.listDistinctPairs(id);
  }

  async #syncMirror(client: RepoClient, numbers: number[] = []): Promise<void> {
    const store = this.#getStore(client.repo.id);
    await store.open();
    await store.markStale(numbers);
    let progress = await store.getProgress();
    for (let stepCount = 0; stepCount < getMaxSyncSteps(progress); stepCount++) {
      const result = await runSyncStep(store, client);
      if (result.isCurrent) return;
      progress = result.progress;
    }
    await this.#enqueueSync(client.repo.id);
    if (progress.isInitialized) return;
    const waitMs = computeRetryDelayMs(Date.now() - progress.startedAt, await getSyncedFraction(store, progress));
    throw new RetryLaterError(messages.INITIAL_SYNC_IN_PROGRESS, waitMs);
  }

  #getStore(repoId: number): BacklogMirrorStore {
    return new BacklogMirrorStore(this.#redis, repoId);
  }
}
