import type { Redis } from "ioredis";
import { z } from "zod";
import { formatCount, formatDuration } from "../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { DAY_MS } from "../lib/time.ts";
import { escapeText } from "../markdown/sanitize.ts";

const DAILY_USAGE_TTL_MS = 100 * DAY_MS;

const counterSchema = z.coerce.number().default(0);
const usageTotalsSchema = z.object({
  steps: counterSchema,
  tokens: counterSchema,
  ms: counterSchema,
  dollars: counterSchema,
  /** The part of `tokens` that `dollars` omits, because the model has no price. */
  unpricedTokens: counterSchema,
  /** The parts of `tokens` and `dollars` that runs of the coding queue used. */
  codingTokens: counterSchema,
  codingDollars: counterSchema,
});

/** `steps` counts model calls. `ms` counts only the time during which a worker executes the run. */
export type UsageTotals = z.infer<typeof usageTotalsSchema>;

/** Formats `timestamp` as a UTC date, such as `2027-01-31`. */
export const formatUtcDay = (timestamp: number): string => new Date(timestamp).toISOString().slice(0, 10);

export function formatUsage({ steps, tokens, ms, dollars, unpricedTokens }: UsageTotals): SafeMarkdown {
  const cost = dollars > 0 && markdown`$${escapeText(dollars.toFixed(dollars < 0.1 ? 4 : 2))}`;
  const unpricedNote = dollars > 0 && unpricedTokens > 0 && markdown`${formatCount(unpricedTokens, "token")} unpriced`;
  return joinMarkdown(
    [formatCount(steps, "model call"), formatCount(tokens, "token"), formatDuration(ms), cost, unpricedNote],
    ", ",
  );
}

/** Usage counters for each run, and for each repository and UTC day. */
export class UsageStore {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async add(run: { id: string; repoId: number }, usage: Partial<UsageTotals>): Promise<void> {
    const dailyKey = this.#getDailyKey(run.repoId, formatUtcDay(Date.now()));
    const transaction = this.#redis.multi();
    for (const [counter, increment] of Object.entries(usage)) {
      transaction.hincrbyfloat(this.getRunKey(run.id), counter, increment).hincrbyfloat(dailyKey, counter, increment);
    }
    await transaction.pexpire(dailyKey, DAILY_USAGE_TTL_MS).exec();
  }

  async getRunUsage(runId: string): Promise<UsageTotals> {
    return usageTotalsSchema.parse(await this.#redis.hgetall(this.getRunKey(runId)));
  }

  async getDailyUsage(repoId: number, day = formatUtcDay(Date.now())): Promise<UsageTotals> {
    return usageTotalsSchema.parse(await this.#redis.hgetall(this.#getDailyKey(repoId, day)));
  }

  getRunKey(runId: string): string {
    return `run:${runId}:spent`;
  }

  #getDailyKey(repoId: number, day: string): string {
    return `spent:${repoId}:${day}`;
  }
}
