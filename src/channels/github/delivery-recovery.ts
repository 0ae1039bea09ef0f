import type { Redis } from "ioredis";
import type { Logger } from "pino";
import { z } from "zod";
import { ignoreNotFound } from "../../github/errors.ts";
import type { GitHub } from "../../github/github.ts";
import { DAY_MS, MINUTE_MS } from "../../lib/time.ts";
import type { Task } from "../../queue/job-queue.ts";
import type { Delivery } from "./intake.ts";

/** Holds a timestamp by GitHub's clock. Earlier deliveries have been recovered, or predate this store. */
const CURSOR_KEY = "catch-up:since";
/** Allows for clock skew, and for deliveries that GitHub lists only after they complete. */
const OVERLAP_MS = 15 * MINUTE_MS;
/** A smaller difference between the two clocks is ignored, because the `Date` header is truncated to seconds. */
const MIN_CLOCK_SKEW_MS = MINUTE_MS;
const GITHUB_RETENTION_MS = 3 * DAY_MS;
/** At 100 deliveries per page. Older deliveries beyond this limit are not recovered. */
const MAX_PAGE_COUNT = 200;

/** Passes verified deliveries to the Probot application. */
export interface WebhookDispatcher {
  hasHandler(event: string, action: string | null): boolean;
  /** Resolves once every handler has stored its event. */
  dispatchDelivery(delivery: Delivery): Promise<void>;
}

export interface RecoveryDependencies {
  redis: Redis;
  github: GitHub;
  log: Logger;
  webhooks: WebhookDispatcher;
  /** Whether deliveries arrive through a relay, which reports success to GitHub even if Claw is down. */
  isRelayed: boolean;
}

const deliverySummarySchema = z.object({
  // Exceeds Number.MAX_SAFE_INTEGER.
  id: z.coerce.string(),
  guid: z.string(),
  delivered_at: z.string().transform(Date.parse),
  status_code: z.number(),
  event: z.string(),
  action: z.string().nullable(),
});

type DeliverySummary = z.infer<typeof deliverySummarySchema>;

const deliveryDetailSchema = z.object({ request: z.object({ payload: z.unknown() }) });

const buildStoredKey = (guid: string) => `catch-up:fetched:${guid}`;

/** Excludes the delivery from recovery. */
export async function markDeliveryStored(redis: Redis, guid: string): Promise<void> {
  await redis.set(buildStoredKey(guid), "", "PX", GITHUB_RETENTION_MS);
}

/** Converts `localTime` to the clock that produced `dateHeader`. This host's clock may be wrong, or be set back later. */
function convertToGitHubTime(localTime: number, dateHeader: string | undefined): number {
  const skewMs = Date.parse(dateHeader ?? "") - Date.now();
  return Math.abs(skewMs) > MIN_CLOCK_SKEW_MS ? localTime + skewMs : localTime;
}

/** Returns the deliveries after `cursor` that have a handler and may not have arrived, oldest first, and the next cursor. */
async function listMissedDeliveries(
  { github, webhooks, isRelayed }: RecoveryDependencies,
  cursor: number,
): Promise<{ deliveries: DeliverySummary[]; nextCursor: number }> {
  const localStartTime = Date.now();
  // Older GitHub Enterprise Server versions ignore the `status` parameter, so `status_code` is checked too.
  const isPossiblyMissed = ({ status_code, event, action }: DeliverySummary) =>
    (isRelayed || status_code < 200 || status_code >= 300) && webhooks.hasHandler(event, action);
  const missedDeliveries: DeliverySummary[] = [];
  let pageCount = 0;
  let nextCursor = cursor;
  for await (const { data, headers } of github.app.paginate.iterator("GET /app/hook/deliveries", {
    status: isRelayed ? undefined : "failure",
    per_page: 100,
  })) {
    const startTime = convertToGitHubTime(localStartTime, headers.date);
    // The initial cursor comes from the local clock, so it is in the future if that clock was ahead.
    const sinceMs = cursor > startTime ? startTime - OVERLAP_MS : Math.max(cursor, startTime - GITHUB_RETENTION_MS);
    nextCursor = Math.max(sinceMs, startTime - OVERLAP_MS);
    const page = z.array(deliverySummarySchema).parse(data);
    // `delivered_at` is truncated to whole seconds.
    const recentDeliveries = page.filter(({ delivered_at }) => delivered_at + 1000 > sinceMs);
    missedDeliveries.push(...recentDeliveries.filter(isPossiblyMissed));
    if (recentDeliveries.length < page.length || ++pageCount === MAX_PAGE_COUNT) break;
  }
  return { deliveries: missedDeliveries.reverse(), nextCursor };
}

/**
 * Fetches failed deliveries from GitHub's delivery log and dispatches them in their original order. Requesting
 * redelivery would lose that order, and would fail for as long as the webhook endpoint is unreachable.
 */
async function replayMissedDeliveries(dependencies: RecoveryDependencies): Promise<void> {
  const { redis, github, log, webhooks } = dependencies;
  await redis.setnx(CURSOR_KEY, Date.now());
  const cursor = Number(await redis.get(CURSOR_KEY));
  const { deliveries, nextCursor } = await listMissedDeliveries(dependencies, cursor);
  const markers = deliveries.length > 0 ? await redis.mget(deliveries.map(({ guid }) => buildStoredKey(guid))) : [];

  for (const { id, guid, event } of deliveries.filter((_, index) => markers[index] === null)) {
    const response = await ignoreNotFound(github.app.request(`GET /app/hook/deliveries/${id}`));
    const payload = response && deliveryDetailSchema.parse(response.data).request.payload;
    if (payload) await webhooks.dispatchDelivery({ id: guid, name: event, payload });
    await markDeliveryStored(redis, guid);
    log.info({ guid, event }, "Recovered a missed delivery");
  }
  if (nextCursor !== cursor) await redis.set(CURSOR_KEY, nextCursor);
}

/** Never rejects, so that a failure blocks no caller. The next call resumes from the same cursor. */
export const recoverMissedDeliveries = (dependencies: RecoveryDependencies): Promise<void> =>
  replayMissedDeliveries(dependencies).catch((error: unknown) =>
    dependencies.log.warn({ err: error }, "Failed to recover missed deliveries"),
  );

/** Runs periodically, because GitHub does not retry a failed delivery. */
export const deliveryRecoveryTask: Task<RecoveryDependencies> = {
  name: "catch-up",
  queue: "chores",
  intervalMs: (leaseMs) => 2 * leaseMs,
  run: recoverMissedDeliveries,
};
