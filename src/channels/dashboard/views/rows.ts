import { html } from "hono/html";
import { getExpiryTime, listProposalSteps, type Proposal } from "../../../approvals/proposal.ts";
import { isActive } from "../../../engine/record.ts";
import { formatCount, formatDuration } from "../../../lib/format.ts";
import { HOUR_MS } from "../../../lib/time.ts";
import type { TitledRun } from "../mirrored-items.ts";
import {
  type Html,
  renderBadge,
  renderLocationLink,
  renderMetadata,
  renderRelativeTime,
  sanitizeText,
} from "./components.ts";

export function formatTimeToExpiry(proposal: Proposal): string | undefined {
  if (proposal.status !== "pending") return undefined;
  const remainingMs = getExpiryTime(proposal) - Date.now();
  return remainingMs < HOUR_MS
    ? "expires within the hour"
    : `expires in ${formatDuration(Math.round(remainingMs / HOUR_MS) * HOUR_MS)}`;
}

/** The stored status `applied` only means that the gate has finished, so this distinguishes the results. */
export function getStatusLabel(proposal: Proposal, reopenedCounts: ReadonlyMap<string, number>): string {
  if (proposal.status !== "applied") return proposal.status;
  const doneActions = listProposalSteps(proposal).flatMap(({ action, outcome }) =>
    outcome?.status === "done" ? action : [],
  );
  const reopenedCount = reopenedCounts.get(proposal.id);
  if (reopenedCount)
    return reopenedCount < doneActions.filter(({ kind }) => kind === "close").length ? "partly undone" : "undone";
  if (doneActions.length === 0) return "nothing done";
  return doneActions.length < proposal.actions.length ? "partly applied" : "applied";
}

export function renderProposalRow(githubUrl: string, proposal: Proposal, status: string = proposal.status): Html {
  const { id, title, actions, createdAt } = proposal;
  return html`<li>
    <a class="title" href="/proposals/${id}">${sanitizeText(title)}</a>${renderBadge(status)}
    ${renderMetadata(renderLocationLink(githubUrl, proposal), formatCount(actions.length, "action"), renderRelativeTime(createdAt), formatTimeToExpiry(proposal))}
  </li>`;
}

export function renderRunRow(githubUrl: string, run: TitledRun): Html {
  const { id, title, itemTitle, state, origin } = run;
  const fullTitle = itemTitle && !title.includes(itemTitle) ? `${title}: ${itemTitle}` : title;
  return html`<li>
    <a class="title" href="/runs/${id}">${sanitizeText(fullTitle)}</a>${renderBadge(state)}
    ${renderMetadata(renderLocationLink(githubUrl, run), origin.actor, renderRelativeTime(isActive(run) ? run.createdAt : run.updatedAt))}
  </li>`;
}
