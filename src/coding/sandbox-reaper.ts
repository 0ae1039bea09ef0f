import type { Logger } from "pino";
import type { RunStore } from "../engine/run-store.ts";
import type { Task } from "../queue/job-queue.ts";
import type { SandboxProvider } from "../sandbox/sandbox.ts";
import { destroyOrphanedSandboxes } from "../sandbox/sandbox.ts";

/** Destroys sandboxes whose worker was killed before its run could destroy them. */
export const sandboxReaperTask: Task<{ sandboxes: SandboxProvider; runs: RunStore; log: Logger }> = {
  name: "reap-sandboxes",
  queue: "chores",
  intervalMs: (leaseMs) => 2 * leaseMs,
  async run({ sandboxes, runs, log }) {
    const reaped = await destroyOrphanedSandboxes(
      sandboxes,
      async (owner) => (await runs.get(owner))?.state === "running",
    );
    if (reaped.length > 0) log.info({ reaped }, "Destroyed orphaned sandboxes");
  },
};
