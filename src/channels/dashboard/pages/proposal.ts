import { html } from "hono/html";
import type { Redis } from "ioredis";
import { formatActionList, formatOutcomes, formatProposalStatus } from "../../../approvals/messages.ts";
import { isOpen, type Proposal } from "../../../approvals/proposal.ts";
import type { ProposalStore } from "../../../approvals/proposal-store.ts";
import { joinMarkdown } from "../../../lib/safe-markdown.ts";
import * as messages from "../messages.ts";
import { readMirroredItems } from "../mirrored-items.ts";
import type { OutcomeCounter } from "../outcome-counter.ts";
import { renderClosePair } from "../views/close-pairs.ts";
import {
  buildRepoUrl,
  type Html,
  renderBadge,
  renderLocationLink,
  renderMetadata,
  renderRelativeTime,
  renderSection,
  sanitizeText,
} from "../views/components.ts";
import { renderDiff } from "../views/diff.ts";
import type { Page } from "../views/layout.ts";
import { renderMarkdown } from "../views/markdown.ts";
import { formatTimeToExpiry, getStatusLabel } from "../views/rows.ts";

const REFRESH_INTERVAL_MS = 2000;

export interface ProposalPageDependencies {
  redis: Redis;
  proposals: ProposalStore;
  outcomes: OutcomeCounter;
  githubUrl: string;
}

interface ProposalView {
  /** Whether the page may show the items' bodies, which the proposal's comment does not contain. */
  hasBodies: boolean;
  history?: Html;
}

/** Anyone with the signed URL can open this page, so it omits the decision, the outcomes, the run and private text. */
export const buildPublicProposalPage = (
  dependencies: ProposalPageDependencies,
  proposal: Proposal,
  isPrivate: boolean,
) => buildPage(dependencies, proposal, { hasBodies: !isPrivate });

/** The operator's page adds the decision, the outcomes and a link to the run. */
export async function buildProposalPage(dependencies: ProposalPageDependencies, id: string): Promise<Page | undefined> {
  const proposal = await dependencies.proposals.get(id);
  if (!proposal) return undefined;
  const statusText = joinMarkdown([formatProposalStatus(proposal), formatOutcomes(proposal)]);
  const history = html`<div class="card markdown">
    ${proposal.status !== "pending" && renderMarkdown(statusText, buildRepoUrl(dependencies.githubUrl, proposal.repoName))}
    <p><a href="/runs/${proposal.runId}">See the run that made this proposal →</a></p>
  </div>`;
  return { ...(await buildPage(dependencies, proposal, { hasBodies: true, history })), section: "Proposals" };
}

async function buildPage(
  { redis, outcomes, githubUrl }: ProposalPageDependencies,
  proposal: Proposal,
  { hasBodies, history }: ProposalView,
): Promise<Page> {
  const { id, title, status, actions, evidence, diff, spent: usage, createdAt } = proposal;
  const repoUrl = buildRepoUrl(githubUrl, proposal.repoName);
  const renderCard = (text: string) => html`<div class="card">${renderMarkdown(text, repoUrl)}</div>`;

  const closes = actions.filter((action) => action.kind === "close");
  const otherActions = actions.filter((action) => action.kind !== "close");
  const numbers = closes.flatMap(({ item, survivor: canonicalItem }) =>
    [item, canonicalItem ?? item].map(({ number }) => number),
  );
  const items = await readMirroredItems(redis, proposal.repoId, hasBodies ? numbers : []);
  const isSelectable = status === "pending" && closes.length > 1;
  const actionCards = html`${otherActions.length > 0 && renderCard(formatActionList({ actions: otherActions }))}
    ${closes.map((close) => renderClosePair(close, { repoUrl, items, isSelectable }))}`;

  const statusLabel = getStatusLabel(proposal, await outcomes.getReopenedCounts());
  const body = html`<div id="head" data-live>
      <h1>${sanitizeText(title)}</h1>
      ${renderMetadata(renderBadge(statusLabel), renderLocationLink(githubUrl, proposal), html`<code>${id}</code>`, renderRelativeTime(createdAt), formatTimeToExpiry(proposal), usage)}
      ${statusLabel === "nothing done" && html`<p class="banner">${messages.NOTHING_DONE}</p>`}
      ${history}
    </div>
    <div id="approval" data-live>${status === "pending" && renderApprovalHint(githubUrl, proposal)}</div>
    ${renderSection("Actions", actionCards, isSelectable && messages.SELECTION_HINT)}
    ${evidence && renderSection("Evidence", renderCard(evidence))}
    ${diff && renderSection("Diff", renderDiff(diff))}`;
  return {
    title,
    body,
    hasApprovalScript: isSelectable,
    refreshMs: isOpen(proposal) ? REFRESH_INTERVAL_MS : undefined,
  };
}

function renderApprovalHint(githubUrl: string, proposal: Proposal): Html {
  const location = proposal.thread
    ? html`on ${renderLocationLink(githubUrl, proposal)}`
    : "in the repository, or presses Approve in Telegram";
  return html`<p class="banner">To approve, a maintainer comments <code class="select-all" data-proposal-id="${proposal.id}">/claw approve ${proposal.id}</code> ${location}.</p>`;
}
