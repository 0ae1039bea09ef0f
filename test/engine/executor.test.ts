import { pino } from "pino";
import { expect, it, vi } from "vitest";
import { z } from "zod";
import { Executor } from "../../src/engine/executor.ts";
import { runReconcilerTask } from "../../src/engine/reconciler.ts";
import { Run } from "../../src/engine/run.ts";
import { RunStore } from "../../src/engine/run-store.ts";
import { startStore } from "../support/store.ts";

const WORKFLOW = { name: "example", queue: "triage" as const, input: z.unknown() };

/** Returns a `RunStore` whose jobs are recorded in `enqueuedIds` instead of being run. */
async function startRunStore() {
  const { redis } = await startStore();
  const enqueuedIds: string[] = [];
  const runs = new RunStore(redis, { enqueueTask: async (_, id) => void enqueuedIds.push(id) } as any, []);
  const startRun = ({ repoId = 1, source = "command", version = 1 } = {}) =>
    runs.start(
      { repo: { id: repoId, fullName: "acme/widgets" } } as any,
      { ...WORKFLOW, version },
      { source, input: {}, title: source, origin: { actor: "maintainer", channel: "telegram", at: 0 } },
    );
  const dependencies = { redis, runs, prices: {}, log: pino({ level: "silent" }), leaseMs: 30_000 } as any;
  return { runs, enqueuedIds, startRun, dependencies };
}

it("enqueues a repository's polling run, regardless of how many runs started after it", async () => {
  const { runs, enqueuedIds, startRun } = await startRunStore();
  const pollingRuns = [await startRun({ repoId: 1 }), await startRun({ repoId: 2 })];
  for (const { id } of pollingRuns) {
    await runs.update(id, () => ({ state: "waiting", wait: { key: "checks", on: "event", lookAgainAt: 1 } }));
  }
  await Promise.all(Array.from({ length: 150 }, (_, index) => startRun({ source: `command ${index}` })));

  enqueuedIds.length = 0;
  await runs.enqueuePollingRuns(1);
  expect(enqueuedIds).toEqual([pollingRuns[0].id]);
});

it("skips a waiting run until it receives a signal", async () => {
  const { runs, startRun, enqueuedIds, dependencies } = await startRunStore();
  const { id } = await startRun();
  await runs.update(id, () => ({ state: "waiting", wait: { key: "answer/1", on: "answer" } }));
  await runReconcilerTask.run(dependencies, "", { isLast: true });
  await runs.reconcileDue(async () => expect.unreachable("The run is not snoozed."));

  await runs.sendSignal(id, "answer/1", "yes");
  enqueuedIds.length = 0;
  await runReconcilerTask.run(dependencies, "", { isLast: true });
  expect(enqueuedIds).toEqual([id]);
});

it("stops a run whose wait has timed out, and names the command that resumes it", async () => {
  const { runs, startRun, dependencies } = await startRunStore();
  const { id } = await startRun();
  await runs.update(id, () => ({ state: "waiting", wait: { key: "answer/1", on: "answer", until: 1 } }));
  await runReconcilerTask.run(dependencies, "", { isLast: true });
  expect(await runs.get(id)).toMatchObject({
    state: "stopped",
    summary: expect.stringContaining(`/claw resume ${id}`),
  });
});

it("fails a run that a newer version of its workflow started, without calling the workflow", async () => {
  const { runs, startRun, dependencies } = await startRunStore();
  const { id } = await startRun({ version: 2 });
  const workflow = { ...WORKFLOW, run: vi.fn() };
  const [runTask] = new Executor(dependencies, [workflow], { triage: 1, coding: 1 }).tasks;
  await runTask.run(dependencies, id, { isLast: false });

  expect(await runs.get(id)).toMatchObject({ state: "failed", summary: expect.stringContaining("of version 2") });
  expect(workflow.run).not.toHaveBeenCalled();
});

it("repeats a step when its version changes, and otherwise returns the stored result", async () => {
  const { startRun, dependencies } = await startRunStore();
  const execution = { record: await startRun(), lease: { renew() {} }, signal: new AbortController().signal };
  const run = new Run(dependencies, execution as any, undefined, {} as any);

  expect(await run.step("count", z.number(), async () => 1)).toBe(1);
  expect(await run.step({ name: "count", version: 1 }, z.number(), async () => 2)).toBe(1);
  expect(await run.step({ name: "count", version: 2 }, z.string(), async () => "three")).toBe("three");
  expect(await run.step({ name: "count", version: 2 }, z.string(), async () => "four")).toBe("three");
});
