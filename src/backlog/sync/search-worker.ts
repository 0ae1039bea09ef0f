// The entry point of the `SearchThread` worker, which owns the search indexes.
import { setImmediate } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { createBirpc } from "birpc";
import { LRUCache } from "lru-cache";
import { DAY_MS } from "../../lib/time.ts";
import { UserError } from "../../lib/user-error.ts";
import type { BacklogItem, DistinctPair } from "../item.ts";
import { findCandidates } from "../search/candidates.ts";
import { BacklogIndex } from "../search/index/backlog-index.ts";
import { selectTrainingIssues } from "../search/labels/classifier.ts";
import { type LabelModel, type LabelSuggestion, suggestLabels, trainLabelModel } from "../search/labels/suggestions.ts";
import { findSimilarItems, type SimilarOptions, searchItems } from "../search/ranker.ts";
import { type MirrorPosition, SnapshotStore } from "./snapshot-store.ts";

/** The time after which a long operation yields to other requests. */
const TIME_SLICE_MS = 10;
/** A label model is trained again at this age, or once the labelled issues have grown by this factor. */
const RETRAINING = { ageMs: DAY_MS, growthFactor: 1.1 };

const indexes = new LRUCache<number, BacklogIndex>({ max: workerData.maxRepositories });
const labelModels = new WeakMap<BacklogIndex, { model: Promise<LabelModel>; issueCount: number; trainedAt: number }>();
const snapshots = new SnapshotStore(workerData.snapshotDirectory);

/** Throws if the index was evicted since its update. The job's next attempt rebuilds it. */
function requireIndex(repoId: number): BacklogIndex {
  const index = indexes.get(repoId);
  if (!index) throw new Error(`Repository ${repoId} has no search index.`);
  return index;
}

async function runInTimeSlices<Result>(repoId: number, steps: Generator<number, Result>): Promise<Result> {
  for (let sliceDeadline = 0; ; ) {
    const step = steps.next();
    if (step.done) return step.value;
    if (performance.now() < sliceDeadline) continue;
    await setImmediate();
    // Throws if the index was dropped, and otherwise refreshes its LRU position.
    requireIndex(repoId);
    sliceDeadline = performance.now() + TIME_SLICE_MS;
  }
}

/** The issue `queryNumber` is not trained on, because its labels are incomplete. */
function getLabelModel(repoId: number, queryNumber: number): Promise<LabelModel> {
  const index = requireIndex(repoId);
  const issues = selectTrainingIssues(index.listEntries().filter(({ item }) => item.number !== queryNumber));
  const cached = labelModels.get(index);
  const isFresh =
    cached &&
    Date.now() - cached.trainedAt < RETRAINING.ageMs &&
    issues.length <= cached.issueCount * RETRAINING.growthFactor;
  if (isFresh) return cached.model;
  const model = runInTimeSlices(repoId, trainLabelModel(issues, index.vocabulary));
  labelModels.set(index, { model, issueCount: issues.length, trainedAt: Date.now() });
  return model;
}

const operations = {
  createIndex: (repoId: number): void => void indexes.set(repoId, new BacklogIndex()),
  dropIndex: (repoId: number): void => void indexes.delete(repoId),
  hasIndex: (repoId: number) => indexes.get(repoId) !== undefined,

  /** Returns the snapshot's position, or undefined if it is missing, of another mirror, or ahead of `current`. */
  async loadIndex(repoId: number, current: MirrorPosition): Promise<MirrorPosition | undefined> {
    const snapshot = await snapshots.load(repoId);
    if (snapshot?.position.epoch !== current.epoch || snapshot.position.tick >= current.tick) return undefined;
    indexes.set(repoId, new BacklogIndex(snapshot.index));
    return snapshot.position;
  },
  saveIndex: (repoId: number, position: MirrorPosition) =>
    snapshots.save(repoId, { position, index: requireIndex(repoId).createSnapshot() }),

  updateIndex(repoId: number, items: BacklogItem[], removed: number[]): void {
    const index = requireIndex(repoId);
    for (const item of items) index.upsert(item);
    for (const number of removed) index.remove(number);
  },

  findSimilarItems: (repoId: number, number: number, options: SimilarOptions) =>
    findSimilarItems(requireIndex(repoId), number, options),
  findCandidates: (repoId: number, number: number, limit: number, distinct: DistinctPair[]) =>
    findCandidates(requireIndex(repoId), number, limit, distinct),
  searchItems: (repoId: number, text: string, limit?: number) => searchItems(requireIndex(repoId), text, limit),
  async suggestLabels(repoId: number, number: number): Promise<LabelSuggestion[]> {
    const index = requireIndex(repoId);
    return suggestLabels(index, await getLabelModel(repoId, number), number);
  },
};

export type SearchOperations = typeof operations;

createBirpc(operations, {
  post: (message) => parentPort?.postMessage(message),
  on: (listener) => void parentPort?.on("message", listener),
  // Structured cloning drops an error's class, so a `UserError` is sent as a plain object.
  resolver:
    (_name, operation) =>
    (...args) =>
      Promise.try(operation, ...args).catch((error: unknown) => {
        throw error instanceof UserError ? { userErrorMessage: error.message } : error;
      }),
});
