import { expect, test } from "vitest";
import { computeRetryDelayMs } from "../../../src/backlog/sync/progress.ts";

test.each([500, 3000, 600_000])("a query retries soon after an initial sync of %i ms, and rarely", (durationMs) => {
  let [elapsedMs, retryCount] = [0, 0];
  for (; elapsedMs < durationMs; retryCount++) elapsedMs += computeRetryDelayMs(elapsedMs, elapsedMs / durationMs);
  expect(elapsedMs - durationMs).toBeLessThanOrEqual(Math.max(100, durationMs / 50));
  expect(retryCount).toBeLessThan(40);
});
