// Shared page components. The `html` tag escapes every interpolated value except another `html` result.
import { html } from "hono/html";
import type { Thread } from "../../../github/repo.ts";
import { formatDuration } from "../../../lib/format.ts";
import { stripInvisible } from "../../../markdown/invisible.ts";

export type Html = ReturnType<typeof html>;

const BADGE_STYLES = {
  success: ["ok", "done", "applied", "approved", "passed", "failed as expected", "canonical"],
  danger: ["failed", "failing", "rejected", "timed-out", "failure", "private"],
  warning: [
    "pending",
    "nothing done",
    "partly applied",
    "undone",
    "partly undone",
    "waiting",
    "held",
    "set aside",
    "question",
    "needs human",
    "proposal",
  ],
  info: ["running", "duplicate", "superseded", "fixed"],
};

/** Removes the invisible and bidirectional characters with which untrusted text could hide or reorder adjacent text. */
export const sanitizeText = stripInvisible;

export function renderBadge(label: string): Html {
  const [style] = Object.entries(BADGE_STYLES).find(([, labels]) => labels.includes(label)) ?? [];
  return html`<span class="badge ${style}">${label}</span>`;
}

export const formatUtc = (timestamp: number): string =>
  new Date(timestamp).toISOString().slice(0, 19).replace("T", " ");

export const renderTime = (timestamp: number, label: string): Html =>
  html`<time datetime="${new Date(timestamp).toISOString()}" title="${formatUtc(timestamp)} UTC">${label}</time>`;

export function renderRelativeTime(timestamp: number): Html {
  const ageMs = Date.now() - timestamp;
  return renderTime(timestamp, ageMs < 60_000 ? "just now" : `${formatDuration(ageMs).split(" ", 2).join(" ")} ago`);
}

export const buildRepoUrl = (githubUrl: string, repoName: string): string => `${githubUrl}/${repoName}`;

export function renderLocationLink(
  githubUrl: string,
  { repoName, thread }: { repoName: string; thread?: Thread },
): Html {
  const url = buildRepoUrl(githubUrl, repoName);
  return thread
    ? html`<a href="${url}/issues/${thread.number}">${repoName}#${thread.number}</a>`
    : html`<a href="${url}">${repoName}</a>`;
}

/** Renders the non-empty `fields` on one line, separated by dots. */
export const renderMetadata = (...fields: (Html | string | false | undefined)[]): Html =>
  html`<p class="metadata">${fields.filter(Boolean).map((field) => html`<span>${field}</span>`)}</p>`;

export const renderSection = (heading: string, body: Html | Html[], aside?: Html | string | false): Html =>
  html`<section><header><h2>${heading}</h2><span class="muted">${aside}</span></header>${body}</section>`;

export const renderRows = (rows: Html[], emptyText: string): Html =>
  rows.length > 0 ? html`<ul class="card rows">${rows}</ul>` : html`<p class="card empty">${emptyText}</p>`;
