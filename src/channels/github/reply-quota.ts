import type { Redis } from "ioredis";
import { HOUR_MS } from "../../lib/time.ts";
import { RateLimiter } from "../../storage/rate-limiter.ts";

/** Comments and edits per hour. They count against GitHub's write limit for the whole installation. */
const HOURLY_REPLY_LIMITS = { perUserAndThread: 2, perUser: 5, perRepo: 20 };

/**
 * Consumes one reply to an unauthorized user, so that outsiders cannot make Claw spam a repository. Resolves to false
 * if the quota is exhausted. Pass `threadNumber` if the reply is a new comment and not an edit.
 */
export async function consumeReplyQuota(
  redis: Redis,
  repoId: number,
  login: string,
  threadNumber?: number,
): Promise<boolean> {
  const { perUserAndThread, perUser, perRepo } = HOURLY_REPLY_LIMITS;
  const tryAcquire = async (scope: string, limit: number) =>
    (await new RateLimiter(redis, `ration/${repoId}/${scope}`).tryAcquire([{ ms: HOUR_MS, limit }])) === 0;
  // The narrowest scope is checked first, so that one user cannot exhaust the repository's quota.
  if (threadNumber !== undefined && !(await tryAcquire(`${login}/${threadNumber}`, perUserAndThread))) return false;
  return (await tryAcquire(login, perUser)) && tryAcquire("*", perRepo);
}
