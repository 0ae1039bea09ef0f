import { expect, it } from "vitest";
import { Lease } from "../../src/storage/leases.ts";
import { startStore } from "../support/store.ts";

it("acquires all semaphores or none, and dequeues waiters by rank", async () => {
  const { redis } = await startStore();
  const createLease = (id: string, rank: number) => new Lease(redis, 60_000, { id, rank });
  const [holder, unrelated] = [createLease("holder", 0), createLease("unrelated", 0)];
  const [lateWaiter, earlyWaiter] = [createLease("late", 9), createLease("early", 1)];
  expect(await holder.acquire([{ name: "a" }])).toBe(true);
  expect(await lateWaiter.acquire([{ name: "b" }, { name: "a" }])).toBe(false);
  expect(await earlyWaiter.acquire([{ name: "a" }])).toBe(false);
  expect(await unrelated.acquire([{ name: "b" }])).toBe(true);
  expect([await lateWaiter.release(), await earlyWaiter.release(), await unrelated.release()]).toEqual([[], [], []]);
  expect(await holder.release()).toEqual(["early"]);
});

it("aborts a holder that was frozen past its TTL once another has acquired the lock", async () => {
  const { redis } = await startStore();
  const [frozen, successor] = ["frozen", "successor"].map((id) => new Lease(redis, 30, { id, rank: 0 }));
  await frozen.acquire([{ name: "a" }]);
  // Blocks the event loop, and with it the heartbeat.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60);
  expect(await successor.acquire([{ name: "a" }])).toBe(true);
  await expect(frozen.renew()).rejects.toThrow("Another worker");
  expect(frozen.signal.aborted).toBe(true);
  await Promise.all([frozen.release(), successor.release()]);
});
