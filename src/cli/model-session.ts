// What `claw sweep --model` and `claw backtest --model` share: the user's model, with no App, Redis or budget.
import type { BudgetMeter } from "../agent/host.ts";
import type { ModelClient } from "../agent/model-client.ts";
import { createModels } from "../app/services.ts";
import { type Prices, readModelEnv } from "../config/env.ts";
import { readVariables } from "../config/env-file.ts";
import { computeCost } from "../engine/budget.ts";
import type { UsageTotals } from "../engine/usage-store.ts";
import { ItemCache, type SweepContext } from "../workflows/sweep/pipeline/context.ts";
import { createMemoryBackend, VerdictStore } from "../workflows/sweep/pipeline/verdict-store.ts";
import { type SavedBacklog, savedDetailsSchema } from "../workflows/triage/source/saved-backlog.ts";
import type { TriageSource } from "../workflows/triage/source/source.ts";
import { loadBacklog } from "./backlog-source.ts";

export async function loadSavedBacklog(source: string): Promise<SavedBacklog> {
  const details: SavedBacklog["details"] = new Map();
  const backlog = await loadBacklog(source, ({ number }, savedValue) =>
    details.set(number, savedDetailsSchema.parse(savedValue)),
  );
  return { ...backlog, details };
}

export class ModelSession {
  readonly models: ModelClient;
  readonly prices: Prices;
  readonly #startedAt = Date.now();
  readonly #totals = { steps: 0, tokens: 0, dollars: 0, unpricedTokens: 0, codingTokens: 0, codingDollars: 0 };
  readonly #meter: BudgetMeter = {
    check: async () => Number.POSITIVE_INFINITY,
    record: async (usage) => {
      const tokens = usage.inputTokens + usage.outputTokens;
      this.#totals.steps++;
      this.#totals.tokens += tokens;
      if (!this.prices[usage.model]) this.#totals.unpricedTokens += tokens;
      this.#totals.dollars += computeCost(usage, this.prices);
    },
  };

  /** Throws an `OperatorError` if the model's variables are missing or invalid. */
  constructor() {
    const env = readModelEnv(readVariables());
    this.models = createModels(env);
    this.prices = env.CLAW_PRICES;
  }

  get usage(): UsageTotals {
    return { ...this.#totals, ms: Date.now() - this.#startedAt };
  }

  createContext(source: TriageSource): SweepContext {
    return {
      models: this.models,
      source,
      codeTools: [],
      host: {
        id: "cli",
        signal: new AbortController().signal,
        meter: this.#meter,
        readSteering: async () => [],
        logActivity: async () => {},
      },
      verdicts: new VerdictStore(createMemoryBackend()),
      cache: new ItemCache(source),
      step: (_key, _schema, operation) => operation(),
      reportProgress: async () => {},
    };
  }
}
