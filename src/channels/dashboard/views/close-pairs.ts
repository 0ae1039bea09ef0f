// A proposal's closes, each beside its canonical item. assets/approval.js composes the approval from the checkboxes.
import { html } from "hono/html";
import type { CloseAction } from "../../../approvals/actions/schemas.ts";
import { formatActionList } from "../../../approvals/messages.ts";
import type { BacklogItem } from "../../../backlog/item.ts";
import { type Html, renderMetadata, sanitizeText } from "./components.ts";
import { renderMarkdown } from "./markdown.ts";

const MAX_EXCERPT_LENGTH = 1500;

export interface PairOptions {
  repoUrl: string;
  /** The items whose bodies may be shown. */
  items: ReadonlyMap<number, BacklogItem>;
  isSelectable: boolean;
}

function renderItem(role: string, { number, title }: CloseAction["item"], { repoUrl, items }: PairOptions): Html {
  const item = items.get(number);
  const excerpt =
    item && (item.body.length > MAX_EXCERPT_LENGTH ? `${item.body.slice(0, MAX_EXCERPT_LENGTH)}…` : item.body);
  return html`<article>
    <h3><a href="${repoUrl}/issues/${number}">#${number}</a> ${sanitizeText(title)}</h3>
    ${renderMetadata(role, item?.state, item?.createdAt.slice(0, 10), ...(item?.labels.map(sanitizeText) ?? []))}
    ${excerpt && html`<div class="body" tabindex="0">${sanitizeText(excerpt)}</div>`}
  </article>`;
}

export function renderClosePair(action: CloseAction, options: PairOptions): Html {
  const { item, survivor: canonicalItem } = action;
  const checkbox = html`<input type="checkbox" name="item" value="${item.number}" aria-label="Close #${item.number}" checked>`;
  return html`<div class="card pair">
    <header>${options.isSelectable && checkbox}${renderMarkdown(formatActionList({ actions: [action] }), options.repoUrl)}</header>
    ${renderItem("To close", item, options)}${canonicalItem && renderItem("Canonical item", canonicalItem, options)}
  </div>`;
}
