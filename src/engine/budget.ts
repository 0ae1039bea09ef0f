import type { BudgetMeter, TokenUsage } from "../agent/host.ts";
import type { Prices } from "../config/env.ts";
import type { Settings } from "../config/settings.ts";
import { formatCount } from "../lib/format.ts";
import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import { MINUTE_MS } from "../lib/time.ts";
import { UserError } from "../lib/user-error.ts";
import * as messages from "./messages.ts";
import type { RunRecord } from "./record.ts";
import type { UsageStore, UsageTotals } from "./usage-store.ts";

type BudgetLimits = Settings["budget"]["run"];

/** The run's or the repository's budget allows no further model call. */
export class BudgetExceededError extends UserError {}

/** Returns a description of the first of `limits`, scaled by `multiplier`, that `usage` has reached. */
export function findReachedLimit(usage: UsageTotals, limits: BudgetLimits, multiplier = 1): SafeMarkdown | undefined {
  if (usage.steps >= limits.steps * multiplier) return formatCount(limits.steps, "model call");
  if (usage.tokens >= limits.tokens * multiplier) return formatCount(limits.tokens, "token");
  if (usage.ms >= limits.minutes * MINUTE_MS * multiplier) return formatCount(limits.minutes, "minute");
  return undefined;
}

/** Returns the cost in dollars, or 0 if `prices` (in dollars per million tokens) has no entry for the model. */
export function computeCost(usage: TokenUsage, prices: Prices): number {
  const { model, inputTokens, cachedTokens, cacheWriteTokens = 0, outputTokens } = usage;
  const price = prices[model];
  if (!price) return 0;
  const uncachedTokens = inputTokens - cachedTokens - cacheWriteTokens;
  const inputCost = uncachedTokens * price.input + cachedTokens * price.cached + cacheWriteTokens * price.cacheWrite;
  return (inputCost + outputTokens * price.output) / 1e6;
}

/** Enforces the run's and the repository's budgets during one execution. The totals persist in `UsageStore`. */
export class Budget implements BudgetMeter {
  readonly #usageStore: UsageStore;
  readonly #run: RunRecord;
  readonly #limits: Settings["budget"];
  readonly #prices: Prices;
  #lastFlushAt = Date.now();
  #isTimerPaused = false;

  constructor(usageStore: UsageStore, run: RunRecord, limits: Settings["budget"], prices: Prices) {
    this.#usageStore = usageStore;
    this.#run = run;
    this.#limits = limits;
    this.#prices = prices;
  }

  async check(): Promise<number> {
    const { run: runLimits, day: dailyLimits } = this.#limits;
    const [runUsage, dailyUsage] = await Promise.all([
      this.flushUsage(),
      this.#usageStore.getDailyUsage(this.#run.repoId),
    ]);
    const dailyLimit = findReachedLimit(dailyUsage, dailyLimits);
    if (dailyLimit) throw new BudgetExceededError(messages.formatDailyBudgetExceeded(dailyLimit));
    // Each `/claw resume` grants `runLimits` once more.
    const multiplier = 1 + this.#run.resumes;
    const runLimit = findReachedLimit(runUsage, runLimits, multiplier);
    if (runLimit) throw new BudgetExceededError(messages.formatRunBudgetExceeded(runLimit));
    return Math.min(runLimits.tokens * multiplier - runUsage.tokens, dailyLimits.tokens - dailyUsage.tokens);
  }

  async record(usage: TokenUsage): Promise<void> {
    const tokens = usage.inputTokens + usage.outputTokens;
    const dollars = computeCost(usage, this.#prices);
    await this.#usageStore.add(this.#run, {
      steps: 1,
      tokens,
      dollars,
      ...(!this.#prices[usage.model] && { unpricedTokens: tokens }),
      ...(this.#run.queue === "coding" && { codingTokens: tokens, codingDollars: dollars }),
    });
  }

  /** Runs `operation` without charging its duration to the budget. */
  async runUnmetered(operation: () => Promise<void>): Promise<void> {
    await this.flushUsage();
    this.#isTimerPaused = true;
    try {
      await operation();
    } finally {
      this.#isTimerPaused = false;
      this.#lastFlushAt = Date.now();
    }
  }

  /** Charges the time elapsed since the previous flush, and returns the run's totals. */
  async flushUsage(): Promise<UsageTotals> {
    const now = Date.now();
    const elapsedMs = this.#isTimerPaused ? 0 : now - this.#lastFlushAt;
    this.#lastFlushAt = now;
    await this.#usageStore.add(this.#run, { ms: elapsedMs });
    return this.#usageStore.getRunUsage(this.#run.id);
  }
}
