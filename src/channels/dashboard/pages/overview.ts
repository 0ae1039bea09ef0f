import { html } from "hono/html";
import type { ProposalStore } from "../../../approvals/proposal-store.ts";
import { isActive, type RunRecord } from "../../../engine/record.ts";
import { sumValues } from "../../../lib/numbers.ts";
import type { JobQueue } from "../../../queue/job-queue.ts";
import { isPaused } from "../../../storage/pause.ts";
import type { ServiceHealth, ServiceName } from "../../../storage/service-health.ts";
import * as messages from "../messages.ts";
import { addItemTitles } from "../mirrored-items.ts";
import { OUTCOMES, type OutcomeCounter } from "../outcome-counter.ts";
import { CHART_CAPTION, formatCompact, listChartDays, renderBarChart } from "../views/chart.ts";
import { type Html, renderRows, renderSection } from "../views/components.ts";
import { type NamedStatus, renderServiceHealth, SERVICE_LABELS } from "../views/health.ts";
import { LIST_REFRESH_INTERVAL_MS, type Page } from "../views/layout.ts";
import { renderProposalRow, renderRunRow } from "../views/rows.ts";
import { renderUsageChart, type StatisticsDependencies } from "./statistics.ts";

const MAX_ROW_COUNT = 8;
/** A resumed run keeps its position in the index of ended runs, so more are read than are shown. */
const ENDED_RUN_COUNT = 50;

export interface OverviewDependencies extends StatisticsDependencies {
  jobs: JobQueue;
  proposals: ProposalStore;
  health: ServiceHealth;
  serviceNames: ServiceName[];
  githubUrl: string;
}

export async function buildOverviewPage(dependencies: OverviewDependencies): Promise<Page> {
  const { jobs, runs, proposals, outcomes, health, serviceNames, githubUrl } = dependencies;
  const days = listChartDays();
  const activeRuns = (await runs.listUnfinalized()).filter((run) => isActive(run) && run.wait?.on !== "proposal");
  const statuses = await Promise.all(
    serviceNames.map(async (service) => ({ service, ...(await health.getStatus(service)) })),
  );
  const [alerts, proposalSection, runSections, outcomeChart, usageChart, queueTable] = await Promise.all([
    renderAlerts(dependencies, statuses, activeRuns),
    renderPendingProposals(proposals, githubUrl),
    renderRunSections(dependencies, activeRuns),
    renderOutcomeChart(outcomes, days),
    renderUsageChart(dependencies, days),
    renderQueueTable(jobs),
  ]);
  return {
    title: "Overview",
    section: "Overview",
    refreshMs: LIST_REFRESH_INTERVAL_MS,
    body: html`<h1 class="visually-hidden">Overview</h1>
      <div id="alerts" data-live>${alerts}</div>
      <div class="columns">
        <div id="activity" data-live>${proposalSection}${runSections}</div>
        <div id="statistics" data-live>${renderServiceHealth(statuses)}${outcomeChart}${usageChart}${queueTable}</div>
      </div>`,
  };
}

/** Reports a pause or a failing service, with the work that waits for it. */
async function renderAlerts(
  { redis, jobs, proposals }: OverviewDependencies,
  statuses: NamedStatus[],
  activeRuns: RunRecord[],
): Promise<Html | undefined> {
  const isAppPaused = await isPaused(redis);
  const failingLabels = statuses
    .filter(({ state }) => state === "failing")
    .map(({ service }) => SERVICE_LABELS[service]);
  if (!isAppPaused && failingLabels.length === 0) return undefined;
  const blockedWork = messages.formatBlockedWork({
    runCount: activeRuns.filter(({ state }) => state !== "waiting").length,
    approvalCount: (await proposals.listOpen()).filter(({ status }) => status === "approved").length,
    jobCount: sumValues((await jobs.getQueueDepths()).map(({ waiting }) => waiting)),
  });
  const pauseNotice = html`Claw is paused. It stores webhooks and does nothing else until you run <code>claw pause --off</code>.`;
  return html`<p class="banner ${failingLabels.length > 0 && "danger"}">
    ${isAppPaused && pauseNotice} ${failingLabels.length > 0 && messages.formatFailingServices(failingLabels)} ${blockedWork}
  </p>`;
}

const renderOverflowLink = (rowCount: number, path: string) =>
  rowCount > MAX_ROW_COUNT && html`<a href="${path}">See all</a>`;

async function renderPendingProposals(proposals: ProposalStore, githubUrl: string): Promise<Html> {
  const pendingProposals = await proposals.listNewestOpen(MAX_ROW_COUNT + 1, ({ status }) => status === "pending");
  const rows = pendingProposals.slice(0, MAX_ROW_COUNT).map((proposal) => renderProposalRow(githubUrl, proposal));
  return renderSection(
    "Waiting for approval",
    renderRows(rows, messages.NO_PENDING_PROPOSALS),
    renderOverflowLink(pendingProposals.length, "/proposals"),
  );
}

async function renderRunSections(
  { redis, runs, githubUrl }: OverviewDependencies,
  activeRuns: RunRecord[],
): Promise<Html> {
  const endedRuns = (await runs.listRecentlyEnded(ENDED_RUN_COUNT))
    .filter((run) => !isActive(run))
    .sort((a, b) => b.updatedAt - a.updatedAt);
  const renderRunList = async (records: RunRecord[], emptyText: string) =>
    renderRows(
      (await addItemTitles(redis, records.slice(0, MAX_ROW_COUNT))).map((run) => renderRunRow(githubUrl, run)),
      emptyText,
    );
  return html`${renderSection("In progress", await renderRunList(activeRuns, messages.NO_ACTIVE_RUNS), renderOverflowLink(activeRuns.length, "/runs"))}
    ${renderSection("Recently ended", await renderRunList(endedRuns, messages.NO_ENDED_RUNS))}`;
}

async function renderOutcomeChart(outcomes: OutcomeCounter, days: string[]): Promise<Html> {
  const dailyCounts = await Promise.all(days.map((day) => outcomes.getDailyCounts(day)));
  const series = OUTCOMES.map((name) => ({ name, values: dailyCounts.map((counts) => counts[name]) }));
  return renderSection("Outcomes", renderBarChart(days, series, formatCompact), CHART_CAPTION);
}

async function renderQueueTable(jobs: JobQueue): Promise<Html> {
  const renderCell = (jobCount: number) => html`<td class="${jobCount === 0 && "muted"}">${jobCount}</td>`;
  const rows = (await jobs.getQueueDepths()).map(
    ({ queue, active, waiting, delayed }) =>
      html`<tr><th scope="row">${queue}</th>${[active, waiting, delayed].map(renderCell)}</tr>`,
  );
  return renderSection(
    "Queues",
    html`<div class="card"><table class="figures">
      <thead><tr><th>Queue</th><th>Running</th><th>Waiting</th><th>Delayed</th></tr></thead>
      <tbody>${rows}</tbody>
    </table></div>`,
  );
}
