// The search form and the pagination of the list pages.
import { html } from "hono/html";
import { buildListUrl, type ListFilter } from "../filter.ts";
import * as messages from "../messages.ts";
import { type Html, renderRows } from "./components.ts";

const PAGE_SIZE = 50;

/** `limit` includes one extra record, by which `renderPaginatedRows` detects a next page. */
export const getPageRange = ({ page }: ListFilter) => ({ offset: (page - 1) * PAGE_SIZE, limit: PAGE_SIZE + 1 });

export function renderPaginatedRows<T>(
  records: T[],
  filter: ListFilter,
  renderRow: (record: T) => Html,
  emptyText: string,
): Html {
  if (records.length === 0 && filter.page > 1) {
    return html`<p class="card empty">${messages.PAGE_OUT_OF_RANGE} <a href="${buildListUrl(filter, 1)}">Go to the first page</a></p>`;
  }
  const { page, ...criteria } = filter;
  return html`${renderRows(records.slice(0, PAGE_SIZE).map(renderRow), Object.values(criteria).some(Boolean) ? messages.NO_MATCHES : emptyText)}
    <nav class="pager">
      ${page > 1 && html`<a rel="prev" href="${buildListUrl(filter, page - 1)}">← Newer</a>`}
      ${records.length > PAGE_SIZE && html`<a rel="next" href="${buildListUrl(filter, page + 1)}">Older →</a>`}
    </nav>`;
}

function renderSelect(label: string, name: "state" | "kind", values: readonly string[], filter: ListFilter): Html {
  const options = [...new Set([...values, filter[name]])]
    .filter(Boolean)
    .map((value) => html`<option ${value === filter[name] && "selected"}>${value}</option>`);
  return html`<label>${label}<select name="${name}"><option value="">Any</option>${options}</select></label>`;
}

export const renderFilterForm = (filter: ListFilter, choices: Record<"states" | "kinds", readonly string[]>): Html =>
  html`<form class="filters" role="search">
    <label class="query">Search<input type="search" name="q" value="${filter.q}" placeholder="Repository, #number, title or user"></label>
    ${renderSelect("State", "state", choices.states, filter)}
    ${renderSelect("Kind", "kind", choices.kinds, filter)}
    <label>From<input type="date" name="from" value="${filter.from}"></label>
    <label>To<input type="date" name="to" value="${filter.to}"></label>
    <button>Filter</button>
  </form>`;
