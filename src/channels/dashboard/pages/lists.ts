import { html } from "hono/html";
import type { Redis } from "ioredis";
import type { ProposalStore } from "../../../approvals/proposal-store.ts";
import { runStateSchema } from "../../../engine/record.ts";
import type { RunStore } from "../../../engine/run-store.ts";
import { createTextMatcher, type ListFilter, matchesFields } from "../filter.ts";
import * as messages from "../messages.ts";
import { addItemTitles, type TitledRun } from "../mirrored-items.ts";
import { LIST_REFRESH_INTERVAL_MS, type Page } from "../views/layout.ts";
import { getPageRange, renderFilterForm, renderPaginatedRows } from "../views/list.ts";
import { renderProposalRow, renderRunRow } from "../views/rows.ts";

const SCAN_BATCH_SIZE = 250;

export interface RunListDependencies {
  redis: Redis;
  runs: RunStore;
  workflowNames: string[];
  githubUrl: string;
}

export async function buildProposalListPage(
  { proposals, githubUrl }: { proposals: ProposalStore; githubUrl: string },
  filter: ListFilter,
): Promise<Page> {
  const { offset, limit } = getPageRange(filter);
  const list = renderPaginatedRows(
    (await proposals.listNewestOpen(offset + limit)).slice(offset),
    filter,
    (proposal) => renderProposalRow(githubUrl, proposal),
    messages.NO_OPEN_PROPOSALS,
  );
  return {
    title: "Open proposals",
    section: "Proposals",
    refreshMs: LIST_REFRESH_INTERVAL_MS,
    body: html`<h1>Open proposals</h1><div id="list" data-live>${list}</div>`,
  };
}

/** Scans the runs, newest first, until the requested page is full. */
async function findRuns({ redis, runs }: RunListDependencies, filter: ListFilter): Promise<TitledRun[]> {
  const { offset, limit } = getPageRange(filter);
  const matchesQuery = createTextMatcher(filter.q);
  const matches: TitledRun[] = [];
  for (let scanOffset = 0; matches.length < offset + limit; scanOffset += SCAN_BATCH_SIZE) {
    const batch = await runs.list({}, { offset: scanOffset, limit: SCAN_BATCH_SIZE });
    if (batch.length === 0) break;
    const candidates = batch.filter(({ state, workflow, createdAt }) =>
      matchesFields(filter, { state, kind: workflow, timestamp: createdAt }),
    );
    for (const run of await addItemTitles(redis, candidates)) {
      const references = [run.thread?.number ?? [], run.items].flat().map((number) => `#${number}`);
      if (matchesQuery(run.id, run.repoName, run.title, run.itemTitle, run.origin.actor, ...references))
        matches.push(run);
    }
  }
  return matches.slice(offset, offset + limit);
}

export async function buildRunListPage(dependencies: RunListDependencies, filter: ListFilter): Promise<Page> {
  const { workflowNames, githubUrl } = dependencies;
  const runs = await findRuns(dependencies, filter);
  return {
    title: "Runs",
    section: "Runs",
    refreshMs: LIST_REFRESH_INTERVAL_MS,
    body: html`<h1>Runs</h1>
      ${renderFilterForm(filter, { states: runStateSchema.options, kinds: workflowNames.toSorted() })}
      <div id="list" data-live>${renderPaginatedRows(runs, filter, (run) => renderRunRow(githubUrl, run), messages.NO_RUNS)}</div>`,
  };
}
