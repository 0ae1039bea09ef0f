// What Claw has achieved and what it has cost, over all repositories.

import { html } from "hono/html";
import type { Redis } from "ioredis";
import { LRUCache } from "lru-cache";
import { BacklogMirrorStore } from "../../../backlog/sync/mirror-store.ts";
import type { Prices } from "../../../config/env.ts";
import type { RunStore } from "../../../engine/run-store.ts";
import type { UsageTotals } from "../../../engine/usage-store.ts";
import type { GitHub } from "../../../github/github.ts";
import { formatCount } from "../../../lib/format.ts";
import { sumValues } from "../../../lib/numbers.ts";
import { MINUTE_MS } from "../../../lib/time.ts";
import * as messages from "../messages.ts";
import type { OutcomeCounter } from "../outcome-counter.ts";
import { CHART_CAPTION, formatCompact, listChartDays, renderBarChart } from "../views/chart.ts";
import { type Html, renderSection } from "../views/components.ts";
import type { Page } from "../views/layout.ts";

const formatDollars = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD", maximumFractionDigits: 4 })
  .format;

export interface StatisticsDependencies {
  redis: Redis;
  github: GitHub;
  runs: RunStore;
  outcomes: OutcomeCounter;
  prices: Prices;
}

/** Counting reads a whole backlog mirror, so the counts are cached by the mirror's epoch. */
const openCountCache = new LRUCache<string, number[]>({ max: 2000, ttl: 10 * MINUTE_MS });

/** Returns the number of open items at the end of each of `days`. A reopened item counts as never closed. */
async function countOpenItems(redis: Redis, repoId: number, days: string[]): Promise<number[]> {
  const store = new BacklogMirrorStore(redis, repoId);
  const cacheKey = `${await store.getEpoch()}/${days[0]}`;
  const cachedCounts = openCountCache.get(cacheKey);
  if (cachedCounts) return cachedCounts;
  let counts = days.map(() => 0);
  for await (const { items } of store.readChangesAfter(0)) {
    const periods = items.map(({ state, createdAt, closedAt }) => ({
      start: createdAt.slice(0, 10),
      end: state === "open" ? undefined : (closedAt ?? createdAt).slice(0, 10),
    }));
    counts = days.map(
      (day, index) =>
        (counts[index] ?? 0) + periods.filter(({ start, end }) => start <= day && !(end && end <= day)).length,
    );
  }
  openCountCache.set(cacheKey, counts);
  return counts;
}

/** Returns the usage of all repositories for each of `days`. */
async function readDailyUsage({ github, runs }: StatisticsDependencies, days: string[]): Promise<UsageTotals[][]> {
  const repos = await github.listRepos();
  return Promise.all(days.map((day) => Promise.all(repos.map(({ id }) => runs.usage.getDailyUsage(id, day)))));
}

const sumCounter = (usages: UsageTotals[], counter: keyof UsageTotals) =>
  sumValues(usages.map((usage) => usage[counter]));

const hasPrices = ({ prices }: StatisticsDependencies) => Object.keys(prices).length > 0;

function renderUnpricedNote(usages: UsageTotals[]): Html | false {
  const tokenCount = sumCounter(usages, "unpricedTokens");
  return (
    tokenCount > 0 && html`<p class="banner">${messages.formatUnpricedUsage(formatCount(tokenCount, "token"))}</p>`
  );
}

/** Charts dollars if CLAW_PRICES is set, and tokens otherwise. */
export async function renderUsageChart(dependencies: StatisticsDependencies, days: string[]): Promise<Html> {
  const dailyUsage = await readDailyUsage(dependencies, days);
  const unit = hasPrices(dependencies) ? "dollars" : "tokens";
  const series = [{ name: unit, values: dailyUsage.map((usages) => sumCounter(usages, unit)) }];
  const chart = renderBarChart(days, series, unit === "dollars" ? formatDollars : formatCompact);
  return renderSection(
    "Model usage",
    html`${chart}${unit === "dollars" && renderUnpricedNote(dailyUsage.flat())}`,
    CHART_CAPTION,
  );
}

async function renderCostTable(
  dependencies: StatisticsDependencies,
  days: string[],
  { closeCount, mergeCount }: { closeCount: number; mergeCount: number },
): Promise<Html> {
  const usages = (await readDailyUsage(dependencies, days)).flat();
  const isPriced = hasPrices(dependencies);
  const totalCost = sumCounter(usages, isPriced ? "dollars" : "tokens");
  const codingCost = sumCounter(usages, isPriced ? "codingDollars" : "codingTokens");
  const formatCost = (cost: number) => (isPriced ? formatDollars(cost) : `${formatCompact(cost)} tokens`);
  const renderRow = (label: string, cost: number, resultCount: number) =>
    html`<tr><th scope="row">${label}</th><td>${resultCount}</td><td>${formatCost(cost)}</td><td>${resultCount > 0 ? formatCost(cost / resultCount) : "–"}</td></tr>`;
  return renderSection(
    "Cost",
    html`<div class="card"><table class="figures">
      <thead><tr><th>Result</th><th>Count</th><th>Model usage</th><th>Each</th></tr></thead>
      <tbody>${renderRow("Closes", totalCost - codingCost, closeCount)}${renderRow("Merged fixes", codingCost, mergeCount)}</tbody>
    </table></div>${isPriced && renderUnpricedNote(usages)}`,
    CHART_CAPTION,
  );
}

export async function buildStatisticsPage(dependencies: StatisticsDependencies): Promise<Page> {
  const { redis, github, outcomes } = dependencies;
  const days = listChartDays();
  const openCounts: number[][] = [];
  for (const { id } of await github.listRepos()) openCounts.push(await countOpenItems(redis, id, days));
  const backlogSizes = days.map((_, index) => sumValues(openCounts.map((counts) => counts[index] ?? 0)));
  const backlogSeries = [{ name: "open", values: backlogSizes, headline: backlogSizes.at(-1) }];

  const dailyCounts = await Promise.all(days.map((day) => outcomes.getDailyCounts(day)));
  const closeCounts = dailyCounts.map(({ closed, reopened }) => closed - reopened);
  const closeSeries = [
    { name: "closed", values: closeCounts },
    { name: "undone", values: dailyCounts.map(({ reopened }) => reopened) },
  ];
  const resultCounts = {
    closeCount: sumValues(closeCounts),
    mergeCount: sumValues(dailyCounts.map(({ merged }) => merged)),
  };
  return {
    title: "Statistics",
    section: "Statistics",
    body: html`<h1>Statistics</h1>
      ${renderSection("Backlog size", renderBarChart(days, backlogSeries, formatCompact), CHART_CAPTION)}
      ${renderSection("Closed by Claw", renderBarChart(days, closeSeries, formatCompact), CHART_CAPTION)}
      ${await renderCostTable(dependencies, days, resultCounts)}`,
  };
}
