// The sync state machine, as pure functions of the previous progress and GitHub's response.
import { z } from "zod";
import { type Cursors, ITEM_KINDS, type Page, type SyncBatch } from "./fetch-batch.ts";

const MAX_BATCH_SIZE = 50;
/** The fraction of the hourly GraphQL points that the background sync leaves unused. */
const RESERVED_POINTS_FRACTION = 0.4;
const RETRY_DELAY_MS = { min: 100, max: 30_000 };

const itemKindSchema = z.enum(ITEM_KINDS);

export const syncProgressSchema = z.object({
  /** Whether the initial sync has completed. */
  isInitialized: z.boolean().default(false),
  /** When the initial sync started. */
  startedAt: z.number().default(Date.now),
  /** The item count that GitHub reports. */
  total: z.number().default(0),
  /** The number of counted items that GitHub does not list, such as hidden spam. Set after a full scan completes. */
  unlisted: z.number().optional(),
  /** The most recent `updatedAt` seen for each kind. */
  latest: z.record(itemKindSchema, z.number()).optional(),
  /** The full scan in progress. When it ends, items not seen `since` that tick are refetched to detect deletions. */
  fullScan: z.object({ since: z.number(), cursors: z.partialRecord(itemKindSchema, z.string()) }).optional(),
  /** The number of items to fetch per request. */
  batch: z.number().default(MAX_BATCH_SIZE),
  /** The background sync is paused until this time, because only the reserved points remain. */
  pausedUntil: z.number().default(0),
});

export type SyncProgress = z.infer<typeof syncProgressSchema>;

export interface ItemCounts {
  knownCount: number;
  staleCount: number;
}

const getTotalCount = ({ newest }: SyncBatch) => newest.issues.total + newest.pullRequests.total;
const getLatestUpdate = ({ versions }: Page) => versions[0]?.updatedAt ?? 0;

function getNextCursors(pages: SyncBatch["older"]): Cursors {
  return Object.fromEntries(
    ITEM_KINDS.flatMap((kind) => (pages[kind]?.nextCursor ? [[kind, pages[kind].nextCursor]] : [])),
  );
}

function needsFullScan(
  { latest, unlisted }: SyncProgress,
  batch: SyncBatch,
  { knownCount, staleCount }: ItemCounts,
): boolean {
  if (!latest) return true;
  const hasMissedUpdates = ITEM_KINDS.some((kind) => {
    const { versions, nextCursor } = batch.newest[kind];
    return nextCursor !== undefined && versions.every(({ updatedAt }) => updatedAt > latest[kind]);
  });
  // If its webhook is lost, a deletion or transfer is detectable only from the item count.
  return (
    hasMissedUpdates || (staleCount === 0 && unlisted !== undefined && getTotalCount(batch) - knownCount !== unlisted)
  );
}

/** Returns the progress after a fetch that started at `tick`. A full scan with no cursors is complete. */
export function advanceProgress(
  previous: SyncProgress,
  batch: SyncBatch,
  counts: ItemCounts,
  tick: number,
): SyncProgress {
  const { newest, older, rateLimit } = batch;
  const fullScan = needsFullScan(previous, batch, counts)
    ? { since: tick, cursors: getNextCursors(newest) }
    : previous.fullScan && { ...previous.fullScan, cursors: getNextCursors(older) };
  return {
    ...previous,
    total: getTotalCount(batch),
    unlisted: fullScan ? undefined : previous.unlisted,
    latest: { issues: getLatestUpdate(newest.issues), pullRequests: getLatestUpdate(newest.pullRequests) },
    fullScan,
    batch: Math.min(MAX_BATCH_SIZE, Math.ceil(previous.batch * 1.1)),
    pausedUntil: rateLimit && rateLimit.remaining < rateLimit.limit * RESERVED_POINTS_FRACTION ? rateLimit.resetAt : 0,
  };
}

/**
 * Returns how long a query waits for an initial sync that has fetched `fraction` of the items: half of the estimated
 * remaining time, so that retries converge on its end. A stalled sync is polled at 2% of the elapsed time.
 */
export function computeRetryDelayMs(elapsedMs: number, fraction: number): number {
  const remainingMs = fraction > 0.5 ? (elapsedMs * (1 - fraction)) / fraction : elapsedMs;
  return Math.round(Math.min(Math.max(remainingMs / 2, elapsedMs / 50, RETRY_DELAY_MS.min), RETRY_DELAY_MS.max));
}

/** Returns the progress for a mirror with no full scan in progress and no stale items. */
export const finalizeProgress = (progress: SyncProgress, { knownCount }: ItemCounts): SyncProgress => ({
  ...progress,
  isInitialized: true,
  unlisted: progress.unlisted ?? progress.total - knownCount,
});
