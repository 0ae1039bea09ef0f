import type { RepoClient } from "../../github/client.ts";
import { isQueryTooExpensive } from "../../github/errors.ts";
import { fetchSyncBatch } from "./fetch-batch.ts";
import type { BacklogMirrorStore } from "./mirror-store.ts";
import { advanceProgress, finalizeProgress, type SyncProgress } from "./progress.ts";

interface SyncStepResult {
  progress: SyncProgress;
  /** Whether the mirror matches GitHub as of the start of the step. */
  isCurrent: boolean;
}

/**
 * Advances the mirror by one request. The initial sync, catch-up and webhook handling all use this step. Listings and
 * webhooks only mark items as stale, and stored content always comes from a later fetch. Steps can therefore be
 * interrupted, repeated or run concurrently, and webhook order does not matter.
 */
export async function runSyncStep(store: BacklogMirrorStore, client: RepoClient): Promise<SyncStepResult> {
  const previous = await store.getProgress();
  const numbers = await store.listStaleNumbers(previous.batch);
  const startTick = await store.incrementClock();
  const request = { cursors: previous.fullScan?.cursors ?? {}, numbers, isMinimal: previous.batch === 1 };
  const batch = await fetchSyncBatch(client, request).catch((error: unknown) => {
    if (!isQueryTooExpensive(error) || request.isMinimal || numbers.length === 0) throw error;
  });
  if (!batch) {
    await store.saveProgress({ ...previous, batch: Math.ceil(numbers.length / 2) });
    return runSyncStep(store, client);
  }

  await store.saveItems(startTick, batch.fetchedItems);
  // The most recently updated items are marked last, so they are fetched first.
  const versions = [...Object.values(batch.newest), ...Object.values(batch.older)].flatMap((page) => page.versions);
  versions.sort((a, b) => a.updatedAt - b.updatedAt);
  const newlyStaleCount = await store.saveVersions(startTick, versions);
  const counts = await store.getCounts(startTick);
  counts.staleCount += newlyStaleCount;

  let progress = advanceProgress(previous, batch, counts, startTick);
  if (progress.fullScan && Object.keys(progress.fullScan.cursors).length === 0) {
    counts.staleCount += await store.markUnseenSince(progress.fullScan.since);
    progress = { ...progress, fullScan: undefined };
  }
  const isCurrent = !progress.fullScan && counts.staleCount === 0;
  if (isCurrent) progress = finalizeProgress(progress, counts);
  await store.saveProgress(progress);
  return { progress, isCurrent };
}
