import type { Redis } from "ioredis";
import type { Logger } from "pino";
import { forEachRepository } from "../../backlog/sync/tasks.ts";
import type { RunStore } from "../../engine/run-store.ts";
import { readSettings } from "../../github/contents.ts";
import type { GitHub } from "../../github/github.ts";
import { DAY_MS, HOUR_MS } from "../../lib/time.ts";
import type { Task } from "../../queue/job-queue.ts";
import { createSweepRequest, sweepWorkflow } from "./workflow.ts";

const PERIOD_MS = { daily: DAY_MS, weekly: 7 * DAY_MS, monthly: 30 * DAY_MS };

/** Starts the sweeps that `sweep.schedule` configures: the first within an hour, then one per period. */
export const scheduledSweepTask: Task<{ github: GitHub; log: Logger; redis: Redis; runs: RunStore }> = {
  name: "scheduled-sweeps",
  queue: "chores",
  intervalMs: HOUR_MS,
  run: (dependencies) =>
    forEachRepository(dependencies, async (client) => {
      const { schedule, low_signal } = (await readSettings(client)).sweep;
      if (!schedule) return;
      const period = `${schedule}/${Math.floor(Date.now() / PERIOD_MS[schedule])}`;
      // Run deduplication by `source` is not enough, because the run may be deleted before the period ends.
      const lastPeriodKey = `last-sweep:${client.repo.id}`;
      if ((await dependencies.redis.get(lastPeriodKey)) === period) return;
      for (const isLowSignal of low_signal ? [false, true] : [false]) {
        await dependencies.runs.start(client, sweepWorkflow, {
          ...createSweepRequest({ isLowSignal }),
          source: `schedule/${period}/${isLowSignal}`,
          origin: { actor: client.login, channel: "automatic", at: Date.now() },
          background: true,
        });
      }
      await dependencies.redis.set(lastPeriodKey, period, "PX", PERIOD_MS[schedule]);
    }),
};
