import { html } from "hono/html";
import { actionSchema, OUTCOME_STATUS } from "../../../approvals/actions/schemas.ts";
import type { Ledger, LedgerEntry } from "../../../approvals/ledger.ts";
import { type Proposal, proposalRecordSchema } from "../../../approvals/proposal.ts";
import type { ProposalStore } from "../../../approvals/proposal-store.ts";
import { truncateMarkdown } from "../../../markdown/truncate.ts";
import { createTextMatcher, type ListFilter, matchesFields } from "../filter.ts";
import * as messages from "../messages.ts";
import {
  buildRepoUrl,
  formatUtc,
  type Html,
  renderBadge,
  renderLocationLink,
  renderMetadata,
  renderTime,
  sanitizeText,
} from "../views/components.ts";
import type { Page } from "../views/layout.ts";
import { getPageRange, renderFilterForm, renderPaginatedRows } from "../views/list.ts";
import { renderMarkdown } from "../views/markdown.ts";

const MAX_ENTRY_LENGTH = 800;

const FILTER_CHOICES = {
  states: [
    "proposed",
    ...proposalRecordSchema.shape.status.options.filter((status) => status !== "pending"),
    ...Object.values(OUTCOME_STATUS),
  ],
  kinds: actionSchema.options.map(({ shape }) => shape.kind.value),
};

/** Whether `text` is Claw's Markdown. In other entries it is a decision source or a user's unescaped reason. */
const isMarkdownEntry = ({ event, action }: LedgerEntry) => event === "proposed" || action !== undefined;

/** Returns the requested page of matching entries, newest first. */
async function findEntries(ledger: Ledger, filter: ListFilter): Promise<LedgerEntry[]> {
  const { offset, limit } = getPageRange(filter);
  const { page: _page, ...criteria } = filter;
  if (!Object.values(criteria).some(Boolean)) return ledger.listRecent(limit, offset);

  const matchesQuery = createTextMatcher(filter.q);
  // A decision names no item, so it matches if the text of its proposal does.
  const matchingProposalIds = new Set<string>();
  const matches: LedgerEntry[] = [];
  for await (const entry of ledger.readEntries(0)) {
    const { event, action, repo, proposalId, runId, by, text, at } = entry;
    const isTextMatch = matchesQuery(repo, proposalId, runId, by, text);
    if (isTextMatch && event === "proposed") matchingProposalIds.add(proposalId);
    const isMatch = isTextMatch || (!action && matchingProposalIds.has(proposalId));
    if (isMatch && matchesFields(filter, { state: event, kind: action, timestamp: Date.parse(at) }))
      matches.push(entry);
  }
  return matches.reverse().slice(offset, offset + limit);
}

export async function buildLedgerPage(
  { ledger, proposals, githubUrl }: { ledger: Ledger; proposals: ProposalStore; githubUrl: string },
  filter: ListFilter,
): Promise<Page> {
  const entries = await findEntries(ledger, filter);
  const ids = [...new Set(entries.map(({ proposalId }) => proposalId))];
  const proposalsById = new Map(await Promise.all(ids.map(async (id) => [id, await proposals.get(id)] as const)));
  const renderRow = (entry: LedgerEntry) => renderLedgerRow(githubUrl, entry, proposalsById.get(entry.proposalId));
  return {
    title: "Ledger",
    section: "Ledger",
    body: html`<h1>Ledger</h1>
      <p class="muted">Every proposal, decision and outcome. <code>claw ledger verify</code> checks that no entry was modified.</p>
      ${renderFilterForm(filter, FILTER_CHOICES)}
      ${renderPaginatedRows(entries, filter, renderRow, messages.EMPTY_LEDGER)}`,
  };
}

function renderDecision({ event, by, channel, text }: LedgerEntry): Html {
  const actor = by && ` by ${by} (${channel})`;
  const suffix = text && event !== "approved" ? `: ${sanitizeText(text)}` : ".";
  return html`<div>The proposal was ${event}${actor}${suffix}</div>`;
}

/** `proposal` is undefined after retention has deleted it. */
function renderLedgerRow(githubUrl: string, entry: LedgerEntry, proposal: Proposal | undefined): Html {
  const { event, repo, proposalId, by, channel, text } = entry;
  const timestamp = Date.parse(entry.at);
  const actor = entry.action && by && `${by} (${channel})`;
  const description = isMarkdownEntry(entry)
    ? renderMarkdown(truncateMarkdown(text, MAX_ENTRY_LENGTH), buildRepoUrl(githubUrl, repo))
    : renderDecision(entry);
  const proposalLink = proposal
    ? html`<a href="/proposals/${proposalId}">${sanitizeText(proposal.title)}</a>`
    : html`<code>${proposalId}</code>`;
  return html`<li>
    ${description}
    ${renderMetadata(renderBadge(event), renderTime(timestamp, `${formatUtc(timestamp)} UTC`), renderLocationLink(githubUrl, proposal ?? { repoName: repo }), proposalLink, actor)}
  </li>`;
}
