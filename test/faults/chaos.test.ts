import { expect, it } from "vitest";
import { runChaosTest } from "../../bench/faults/chaos-test.ts";

it("violates no invariant in a short chaos test", { timeout: 240_000 }, async () => {
  const { violations } = await runChaosTest({
    seed: "quick",
    faultCount: 25,
    concurrency: 7,
    killIntervalMs: 1500,
    timeoutMs: 120_000,
  });
  expect(violations).toEqual([]);
});
