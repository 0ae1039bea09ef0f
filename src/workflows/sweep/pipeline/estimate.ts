import type { ModelClient } from "../../../agent/model-client.ts";
import type { Prices } from "../../../config/env.ts";
import { computeCost } from "../../../engine/budget.ts";
import { TRIAGER_ROLE } from "../../triage/judging/judge.ts";
import { SCREENER_ROLE } from "../../triage/screening/screen.ts";
import { SUBJECTS_PER_JUDGMENT } from "./judging.ts";
import { SUBJECTS_PER_SCREEN } from "./screening.ts";

/** Usage for each new item, assuming that the screen matches a third of them. */
const USAGE_PER_ITEM = [
  { role: SCREENER_ROLE, steps: 1 / SUBJECTS_PER_SCREEN, inputTokens: 3_300, outputTokens: 100 },
  { role: TRIAGER_ROLE, steps: 1 / 3 / SUBJECTS_PER_JUDGMENT, inputTokens: 700, outputTokens: 200 },
];

export interface CostEstimate {
  steps: number;
  tokens: number;
  /** Zero unless `prices` has the models. */
  dollars: number;
}

export function estimateCost(itemCount: number, models: ModelClient, prices: Prices): CostEstimate {
  const estimate = { steps: 0, tokens: 0, dollars: 0 };
  for (const { role, steps, inputTokens, outputTokens } of USAGE_PER_ITEM) {
    const usage = { model: models.resolveModel(role), inputTokens, outputTokens, cachedTokens: 0 };
    estimate.steps += Math.ceil(itemCount * steps);
    estimate.tokens += itemCount * (inputTokens + outputTokens);
    estimate.dollars += itemCount * computeCost(usage, prices);
  }
  return estimate;
}
