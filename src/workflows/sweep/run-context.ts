// Connects the sweep pipeline to a run: its steps, its status comment and the daily budget.
import { z } from "zod";
import type { BudgetMeter } from "../../agent/host.ts";
import { findReachedLimit } from "../../engine/budget.ts";
import { type Run, RunSuspendedError } from "../../engine/run.ts";
import type { RunStore } from "../../engine/run-store.ts";
import { defineStateKey } from "../../engine/state-store.ts";
import { DAY_MS, HOUR_MS } from "../../lib/time.ts";
import { throwIfPaused } from "../../storage/pause.ts";
import { type AssessDependencies, createJudgeContext } from "../triage/assess.ts";
import * as messages from "./messages.ts";
import { ItemCache, type SweepContext } from "./pipeline/context.ts";
import { createRedisBackend, VerdictStore } from "./pipeline/verdict-store.ts";

export type RunContextDependencies = AssessDependencies & { runs: RunStore };

/** The rest of the daily budget remains for other commands. */
const MAX_BUDGET_FRACTION = 0.9;
/** Each progress line edits the status comment, which counts against GitHub's write limit. */
const PROGRESS_LINES_PER_STAGE = 4;
const HAS_WAITED_KEY = defineStateKey("has-waited-for-budget", z.boolean());

/** Ignores `budget.run`, which is sized for one task, and suspends the run while the daily budget is exhausted. */
function createSweepMeter({ runs, redis }: RunContextDependencies, run: Run): BudgetMeter {
  const limits = run.settings.budget.day;
  return {
    record: (usage) => run.meter.record(usage),
    async check() {
      run.signal.throwIfAborted();
      await Promise.all([throwIfPaused(redis), run.getUsage()]);
      const usage = await runs.usage.getDailyUsage(run.record.repoId);
      const limit = findReachedLimit(usage, limits, MAX_BUDGET_FRACTION);
      if (!limit) return limits.tokens - usage.tokens;
      await run.save(HAS_WAITED_KEY, true);
      // Polling every hour also picks up a raised budget.
      const lookAgainAt = Date.now() + Math.min(HOUR_MS, DAY_MS - (Date.now() % DAY_MS));
      throw new RunSuspendedError(messages.formatWaitingForBudget(limit), { key: "budget", on: "event", lookAgainAt });
    },
  };
}

/** `stepPrefix` separates the steps of several passes in one run. */
export async function createSweepContext(
  dependencies: RunContextDependencies,
  run: Run,
  stepPrefix: string,
): Promise<SweepContext> {
  const meter = createSweepMeter(dependencies, run);
  // A poll that finds the budget still exhausted ends here, before it reads the backlog.
  if (await run.load(HAS_WAITED_KEY)) await meter.check();
  const judgeContext = createJudgeContext(dependencies, run);
  return {
    ...judgeContext,
    host: { ...run.createAgentHost("sweep"), meter },
    verdicts: new VerdictStore(createRedisBackend(dependencies.redis, run.record.repoId)),
    cache: new ItemCache(judgeContext.source),
    step: (key, schema, operation) => run.step(`${stepPrefix}/${key}`, schema, operation),
    async reportProgress(stage, fraction) {
      const reportedFraction = Math.floor(fraction * PROGRESS_LINES_PER_STAGE) / PROGRESS_LINES_PER_STAGE;
      if (reportedFraction > 0) await run.reportStatus(messages.formatProgress(stage, reportedFraction));
    },
  };
}
