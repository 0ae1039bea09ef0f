import { html } from "hono/html";
import { formatCount } from "../../../lib/format.ts";
import { type ClusterItem, findItem, getKindName } from "../../../workflows/triage/cluster/cluster.ts";
import type { Judgment } from "../../../workflows/triage/judging/answer.ts";
import type { JudgedCluster } from "../../../workflows/triage/judging/judge.ts";
import { type Html, renderBadge, renderMetadata, sanitizeText } from "./components.ts";

/** Renders the judged items side by side. Canonical items come first, and the first is sticky on a wide screen. */
export function renderCluster({ cluster, judgments }: JudgedCluster, repoUrl: string): Html {
  const findJudgment = ({ number }: ClusterItem) => judgments.find((judgment) => judgment.number === number);
  // A judgment's target need not be in `cluster.subjects`.
  const targets = judgments.flatMap(({ target }) => target ?? []);
  const evidence = judgments.flatMap((judgment) => judgment.evidence);
  const cards = [...new Set([...targets, ...cluster.subjects])]
    .flatMap((number) => findItem(cluster, number) ?? [])
    .map((item) => {
      const quotes = new Set(evidence.filter((citation) => citation.item === item.number).map(({ quote }) => quote));
      return renderItemCard(item, findJudgment(item), [...quotes], repoUrl);
    });
  return html`<div class="cluster" tabindex="0">${cards}</div>`;
}

function renderItemCard(item: ClusterItem, judgment: Judgment | undefined, quotes: string[], repoUrl: string): Html {
  const { number, title, body, author, createdAt, state, labels, comments } = item;
  return html`<article class="card">
    <header>
      <a href="${repoUrl}/issues/${number}">#${number}</a>
      <span>${renderBadge(judgment?.verdict.replace("_", " ") ?? state.toLowerCase())}${judgment?.target && ` → #${judgment.target}`}</span>
    </header>
    <h3>${highlightQuotes(sanitizeText(title), quotes)}</h3>
    ${renderMetadata(getKindName(item), author, createdAt.slice(0, 10), formatCount(comments.length, "comment"), ...labels.map(sanitizeText))}
    ${judgment?.reason && html`<p class="reason">${sanitizeText(judgment.reason)}</p>`}
    <div class="body">${highlightQuotes(sanitizeText(body), quotes)}</div>
  </article>`;
}

/** Wraps the first occurrence of each quote in `<mark>`. Skips a quote that is absent or overlaps an earlier one. */
function highlightQuotes(text: string, quotes: string[]): Html {
  const matches = quotes
    .map((quote) => ({ quote, start: text.indexOf(quote) }))
    .sort((left, right) => left.start - right.start);
  const fragments: Html[] = [];
  let offset = 0;
  for (const { quote, start } of matches) {
    if (start < offset) continue;
    fragments.push(html`${text.slice(offset, start)}<mark>${quote}</mark>`);
    offset = start + quote.length;
  }
  return html`${fragments}${text.slice(offset)}`;
}
