import { html } from "hono/html";
import type { StoredJournalEntry } from "../../../engine/journal.ts";
import { QUEUED, RUNNING } from "../../../engine/messages.ts";
import { formatUtcDay } from "../../../engine/usage-store.ts";
import { escapeDeceptiveCharacters } from "../../../markdown/invisible.ts";
import { formatUtc, type Html, renderBadge, renderTime, sanitizeText } from "./components.ts";
import { renderMarkdown } from "./markdown.ts";

/** Summaries that only repeat the state badge. */
const REDUNDANT_SUMMARIES = [QUEUED, RUNNING];

export function renderTimelineEntry(
  entry: StoredJournalEntry,
  previousEntry: StoredJournalEntry | undefined,
  runId: string,
  repoUrl: string,
): Html {
  const isNewDay = previousEntry && formatUtcDay(previousEntry.at) !== formatUtcDay(entry.at);
  return html`<li class="${entry.type}" data-id="${entry.id}">
    ${isNewDay && html`<h3>${formatUtcDay(entry.at)}</h3>`}
    ${renderTime(entry.at, formatUtc(entry.at).slice(11))}<div>${renderEntryContent(entry, runId, repoUrl)}</div>
  </li>`;
}

function renderEntryContent(entry: StoredJournalEntry, runId: string, repoUrl: string): Html {
  switch (entry.type) {
    case "state":
      return html`${renderBadge(entry.state)}${!REDUNDANT_SUMMARIES.includes(entry.markdown) && renderMarkdown(entry.markdown, repoUrl)}`;
    case "activity":
      return entry.detail
        ? html`<details><summary>${sanitizeText(entry.text)}</summary><pre>${escapeDeceptiveCharacters(entry.detail)}</pre></details>`
        : html`${sanitizeText(entry.text)}`;
    case "artifact":
      return html`Stored <a href="/runs/${runId}/${entry.id}">${entry.name}</a>`;
    case "notice":
      return entry.proposalId
        ? html`<a href="/proposals/${entry.proposalId}">Read the proposal</a>`
        : html`${renderBadge(entry.kind)}${renderMarkdown(entry.markdown, repoUrl)}`;
    default:
      return renderMarkdown(entry.markdown, repoUrl);
  }
}
