import { findSimilarItems, type Match, MIN_DISPLAY_SCORE } from "../backlog/search/ranker.ts";
import { OperatorError } from "../lib/user-error.ts";
import { buildIndexWithProgress, loadBacklog } from "./backlog-source.ts";
import { formatPercent, formatTable, printJson } from "./output.ts";

/** `claw similar`: lists the earlier items that item `number` may duplicate. */
export async function printSimilar(source: string, number: number, options: { json?: boolean }): Promise<void> {
  const { items, distinct } = await loadBacklog(source);
  const itemIndex = items.findIndex((item) => item.number === number);
  if (itemIndex < 0) throw new OperatorError(`There is no #${number} in ${source}.`);
  const candidates = findSimilarItems(buildIndexWithProgress(items.slice(0, itemIndex + 1)), number, { distinct });
  if (options.json) printJson({ number, candidates });
  else console.log(formatReport(number, candidates));
}

function formatReport(number: number, candidates: Match[]): string {
  const [best] = candidates;
  if (!best) return `Nothing was filed before #${number}.`;
  const heading =
    best.score >= MIN_DISPLAY_SCORE
      ? `#${number} may duplicate one of these earlier items:`
      : `Nothing similar was filed before #${number}. The nearest items are:`;
  const rows = candidates.map((match) => [
    `#${match.number}`,
    formatPercent(match.score),
    match.kind,
    match.duplicateOf ? `duplicate of #${match.duplicateOf}` : match.state,
    match.title,
  ]);
  return `${heading}\n\n${formatTable(["Item", "Score", "Kind", "State", "Title"], rows)}`;
}
