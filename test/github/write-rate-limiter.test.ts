import { expect, it } from "vitest";
import { WriteRateLimiter } from "../../src/github/write-rate-limiter.ts";
import { startStore } from "../support/store.ts";

it("staggers the retries of rejected writes within a minute after capacity is available", async () => {
  const limiter = new WriteRateLimiter((await startStore()).redis, 1, { perMinute: 10, perHour: 500 });
  const results = await Promise.all(
    Array.from({ length: 1010 }, () => limiter.acquirePermit().catch(({ waitMs }) => waitMs)),
  );
  const retryDelays = results.filter((waitMs) => waitMs !== undefined);

  expect(retryDelays).toHaveLength(1000);
  expect(new Set(retryDelays.map((waitMs) => Math.floor(waitMs / 1000))).size).toBeGreaterThan(30);
  expect(Math.max(...retryDelays)).toBeLessThanOrEqual(122_000);
});
