import type { Redis } from "ioredis";
import { RetryLaterError } from "../lib/retry-later.ts";
import { markdown } from "../lib/safe-markdown.ts";

const PAUSED_KEY = "paused";
const RECHECK_INTERVAL_MS = 2000;

export const isPaused = async (redis: Redis): Promise<boolean> => (await redis.exists(PAUSED_KEY)) === 1;

export async function setPaused(redis: Redis, shouldPause: boolean): Promise<void> {
  await (shouldPause ? redis.set(PAUSED_KEY, Date.now()) : redis.del(PAUSED_KEY));
}

export async function throwIfPaused(redis: Redis): Promise<void> {
  if (await isPaused(redis)) throw new RetryLaterError(markdown`The operator has paused Claw.`, RECHECK_INTERVAL_MS);
}
