import type { Redis } from "ioredis";
import { RetryLaterError } from "../lib/retry-later.ts";
import { throwIfPaused } from "../storage/pause.ts";
import { RateLimiter } from "../storage/rate-limiter.ts";
import * as messages from "./messages.ts";

export interface WriteLimits {
  perMinute: number;
  perHour: number;
}

/** Bulk work may use this fraction of each limit, so that Claw can still reply while it closes hundreds of items. */
const BULK_FRACTION = 0.9;

/** The retries of rejected writes are staggered by this interval. Otherwise each freed permit would wake all of them. */
const RETRY_SPACING_MS = 100;
const MAX_RETRY_OFFSET_MS = 60_000;

// Each window is slightly longer than GitHub's, because a write reaches GitHub after Claw has counted it.
const buildWindows = ({ perMinute, perHour }: WriteLimits) => [
  { ms: 62_000, limit: perMinute },
  { ms: 3_602_000, limit: perHour },
];

/**
 * Keeps the writes of one installation, across all workers, within GitHub's content creation limits. It never sleeps:
 * a write that must wait throws `RetryLaterError`, which frees the worker and makes the retry read the facts again.
 */
export class WriteRateLimiter {
  readonly #redis: Redis;
  readonly #limits: WriteLimits;
  readonly #rateLimiter: RateLimiter;
  #lastRetryAt = 0;

  constructor(redis: Redis, installationId: number, limits: WriteLimits) {
    this.#redis = redis;
    this.#limits = limits;
    this.#rateLimiter = new RateLimiter(redis, String(installationId));
  }

  /** Counts one write that is about to be sent. */
  async acquirePermit(): Promise<void> {
    const windows = buildWindows(this.#limits);
    const [waitMs] = await Promise.all([this.#rateLimiter.tryAcquire(windows), throwIfPaused(this.#redis)]);
    if (waitMs > 0) throw new RetryLaterError(messages.WAITING_FOR_RATE_LIMIT, this.#staggerRetry(waitMs));
  }

  /** Throws `RetryLaterError` unless bulk work can make `writeCount` writes now. It acquires no permit. */
  async requireCapacity(writeCount: number): Promise<void> {
    const reduceLimit = (limit: number) => Math.floor(limit * BULK_FRACTION) - writeCount + 1;
    const { perMinute, perHour } = this.#limits;
    const windows = buildWindows({ perMinute: reduceLimit(perMinute), perHour: reduceLimit(perHour) });
    const [waitMs] = await Promise.all([this.#rateLimiter.getWaitMs(windows), throwIfPaused(this.#redis)]);
    if (waitMs > 0) throw new RetryLaterError(messages.WAITING_FOR_RATE_LIMIT, waitMs);
  }

  /** Blocks the writes of all workers for `waitMs`, after a rate limit response from GitHub. */
  async blockWrites(waitMs: number): Promise<void> {
    await this.#rateLimiter.blockFor(waitMs);
  }

  #staggerRetry(waitMs: number): number {
    const availableAt = Date.now() + waitMs;
    const offsetMs = Math.max(0, this.#lastRetryAt + RETRY_SPACING_MS - availableAt) % MAX_RETRY_OFFSET_MS;
    this.#lastRetryAt = availableAt + offsetMs;
    return waitMs + offsetMs;
  }
}
