import { html } from "hono/html";
import type { ProposalStore } from "../../../approvals/proposal-store.ts";
import { getVerificationKey } from "../../../coding/verification/verify.ts";
import type { StoredJournalEntry } from "../../../engine/journal.ts";
import { isActive } from "../../../engine/record.ts";
import type { RunStore } from "../../../engine/run-store.ts";
import type { RunStateStore } from "../../../engine/state-store.ts";
import { formatUsage } from "../../../engine/usage-store.ts";
import { formatCount } from "../../../lib/format.ts";
import { escapeDeceptiveCharacters } from "../../../markdown/invisible.ts";
import { getJudgedClusterKey } from "../../../workflows/triage/judging/judge.ts";
import type { OutcomeCounter } from "../outcome-counter.ts";
import { renderCluster } from "../views/cluster.ts";
import {
  buildRepoUrl,
  type Html,
  renderBadge,
  renderLocationLink,
  renderMetadata,
  renderRelativeTime,
  renderRows,
  renderSection,
  sanitizeText,
} from "../views/components.ts";
import { renderDiff } from "../views/diff.ts";
import type { Page } from "../views/layout.ts";
import { renderMarkdown } from "../views/markdown.ts";
import { getStatusLabel, renderProposalRow } from "../views/rows.ts";
import { renderTimelineEntry } from "../views/timeline.ts";
import { renderVerification } from "../views/verification.ts";

const MAX_TIMELINE_ENTRIES = 200;
const REFRESH_INTERVAL_MS = 1500;
const PATCH_SUFFIX = ".patch";
const VERDICTS_PREFIX = "verdicts ";

/** Exclusive bounds, as journal entry ids. A live page sets `after` to the last entry that it has. */
interface JournalRange {
  after: string | undefined;
  before: string | undefined;
}

export async function buildRunPage(
  {
    runs,
    proposals,
    outcomes,
    githubUrl,
  }: { runs: RunStore; proposals: ProposalStore; outcomes: OutcomeCounter; githubUrl: string },
  id: string,
  range: JournalRange,
): Promise<Page | undefined> {
  // The journal is read first, so that the rest of the page is never older than its last entry.
  const journal = await runs.getJournal(id).read();
  const run = await runs.get(id);
  if (!run) return undefined;
  const repoUrl = buildRepoUrl(githubUrl, run.repoName);
  const artifacts = journal.filter((entry) => entry.type === "artifact");
  const [usage, runProposals, cluster, change] = await Promise.all([
    runs.usage.getRunUsage(id),
    proposals.listByRun(id),
    renderLatestCluster(runs.getStateStore(id), artifacts, repoUrl),
    renderLatestChange(runs.getStateStore(id), artifacts, repoUrl),
  ]);
  const { title, state, origin, createdAt, parentId } = run;
  const parentLink = parentId && html`<a href="/runs/${parentId}">part of another run</a>`;
  const reopenedCounts = await outcomes.getReopenedCounts();
  const proposalRows = runProposals.map((proposal) =>
    renderProposalRow(githubUrl, proposal, getStatusLabel(proposal, reopenedCounts)),
  );
  return {
    title,
    section: "Runs",
    // Keeps refreshing until the journal contains the run's final state.
    refreshMs: (isActive(run) || isJournalIncomplete(journal)) && !range.before ? REFRESH_INTERVAL_MS : undefined,
    body: html`<div id="head" data-live>
        <h1>${sanitizeText(title)}</h1>
        ${renderMetadata(renderBadge(state), renderLocationLink(githubUrl, run), html`<code>${id}</code>`, `${origin.actor} (${origin.channel})`, renderRelativeTime(createdAt), formatUsage(usage), parentLink)}
        ${runProposals.length > 0 && renderSection("Proposals", renderRows(proposalRows, ""))}
      </div>
      <div id="cluster" data-live>${cluster}</div>
      <div class="columns">
        <div id="change" data-live>${change}</div>
        ${renderTimeline(journal, range, id, repoUrl)}
      </div>`,
  };
}

function isJournalIncomplete(journal: StoredJournalEntry[]): boolean {
  const lastState = journal.findLast((entry) => entry.type === "state");
  return !lastState || isActive(lastState);
}

function renderTimeline(
  journal: StoredJournalEntry[],
  { after, before }: JournalRange,
  runId: string,
  repoUrl: string,
): Html {
  const findEntryIndex = (id: string | undefined) => journal.findIndex((entry) => entry.id === id);
  const end = findEntryIndex(before) < 0 ? journal.length : findEntryIndex(before);
  const start = after ? findEntryIndex(after) + 1 : Math.max(0, end - MAX_TIMELINE_ENTRIES);
  const earlierLink =
    start > 0 && html`<a href="?before=${journal[start]?.id}">${formatCount(start, "earlier entry")}</a> · `;
  const entries = journal
    .slice(start, end)
    .map((entry, index) => renderTimelineEntry(entry, journal[start + index - 1], runId, repoUrl));
  return renderSection(
    "Timeline",
    html`<ol id="timeline" class="card timeline">${entries}</ol>`,
    html`${earlierLink}Times are UTC`,
  );
}

type Artifact = Extract<StoredJournalEntry, { type: "artifact" }>;

async function renderLatestCluster(
  stateStore: RunStateStore,
  artifacts: Artifact[],
  repoUrl: string,
): Promise<Html | undefined> {
  const round = artifacts.findLast(({ name }) => name.startsWith(VERDICTS_PREFIX))?.name.slice(VERDICTS_PREFIX.length);
  const judgedCluster = round && (await stateStore.get(getJudgedClusterKey(Number(round))));
  if (!judgedCluster || judgedCluster.cluster.subjects.length === 0) return undefined;
  return renderSection("Cluster", renderCluster(judgedCluster, repoUrl), "As of the triage");
}

async function renderLatestChange(
  stateStore: RunStateStore,
  artifacts: Artifact[],
  repoUrl: string,
): Promise<Html | undefined> {
  const patch = artifacts.findLast(({ name }) => name.endsWith(PATCH_SUFFIX));
  if (!patch) return undefined;
  const verifiedChange = await stateStore.get(getVerificationKey(patch.name.slice(0, -PATCH_SUFFIX.length)));
  return html`${verifiedChange && renderSection("Verification", renderVerification(verifiedChange.verification, repoUrl))}${patch.text && renderSection("Diff", renderDiff(patch.text))}`;
}

/** Shows one stored artifact of a run, such as a prompt, a model response or a patch. */
export async function buildArtifactPage(
  { runs, githubUrl }: { runs: RunStore; githubUrl: string },
  id: string,
  entryId: string,
): Promise<Page | undefined> {
  const run = await runs.get(id);
  const entry = run && (await runs.getJournal(run.id).read()).find((entry) => entry.id === entryId);
  if (!run || entry?.type !== "artifact") return undefined;
  const backLink = renderMetadata(html`<a href="/runs/${run.id}">← ${sanitizeText(run.title)}</a>`);
  const body = html`<h1>${entry.name}</h1>${backLink}${renderArtifact(entry, buildRepoUrl(githubUrl, run.repoName))}`;
  return { title: entry.name, section: "Runs", body };
}

function renderArtifact({ name, text }: Artifact, repoUrl: string): Html {
  if (name.endsWith(PATCH_SUFFIX)) return renderDiff(text);
  if (name.startsWith("explanation")) return html`<div class="card">${renderMarkdown(text, repoUrl)}</div>`;
  return html`<pre class="card">${escapeDeceptiveCharacters(text)}</pre>`;
}
