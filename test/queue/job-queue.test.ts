import { expect, it, vi } from "vitest";
import { HOUR_MS } from "../../src/lib/time.ts";
import { countDeadLetters } from "../../src/queue/dead-letters.ts";
import { startQueue } from "./support.ts";

it("does not let a delayed job replace an immediate job or one with a shorter delay", async () => {
  let runCount = 0;
  const task = {
    name: "count",
    queue: "events" as const,
    async run({ jobs }) {
      if (++runCount < 3) await jobs.enqueueTask(task, "a", runCount === 1 ? {} : { delayMs: 10 });
      await jobs.enqueueTask(task, "a", { delayMs: HOUR_MS });
    },
  };
  const { jobs } = await startQueue(task);
  await jobs.enqueueTask(task, "a");
  await expect.poll(() => runCount).toBe(3);
});

it("moves a job with an unknown name or invalid data to the dead-letter list, and runs the next job", async () => {
  const task = { name: "known", queue: "events" as const, run: vi.fn(async (_dependencies, _id: string) => {}) };
  const { jobs, redis } = await startQueue(task);
  await jobs.enqueueTask({ ...task, name: "unknown" }, "a");
  await jobs.enqueueTask(task, { id: "b" } as any);
  await jobs.enqueueTask(task, "c");

  await expect.poll(() => task.run.mock.calls.map(([, id]) => id)).toEqual(["c"]);
  await expect.poll(() => countDeadLetters(redis)).toBe(2);
});
