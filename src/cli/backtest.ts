import { type BacktestResult, type HitCounts, runBacktest } from "../backlog/search/backtest.ts";
import { formatCount } from "../lib/format.ts";
import { loadBacklog } from "./backlog-source.ts";
import { formatPercent, formatTable, printJson, runWithProgress } from "./output.ts";

/** `claw backtest`: measures the duplicate search against a backlog's known duplicates. */
export async function printBacktest(source: string, options: { json?: boolean }): Promise<void> {
  const { items } = await loadBacklog(source);
  const result = runWithProgress("Replaying", runBacktest(items));
  if (options.json) printJson(result);
  else console.log((result.queries.length > 0 ? formatReport(result) : formatReportWithoutMarks(result)).join("\n\n"));
}

function formatReport({ items, queries, found, thresholds }: BacktestResult): string[] {
  const formatHitCount = (found: number) => `${found} (${formatPercent(found / queries.length)})`;
  const formatCells = ({ at1, at5, at10 }: HitCounts) => [at1, at5, at10].map(formatHitCount);
  return [
    `Replayed ${formatCount(items, "item")}, with ${formatCount(queries.length, "marked duplicate")} of an earlier item.`,
    formatTable(
      ["Duplicates found", "First", "In the top 5", "In the top 10"],
      [
        ["Claw", ...formatCells(found.claw)],
        ["Tuned full-text search (BM25)", ...formatCells(found.bm25)],
      ],
    ),
    formatTable(
      ["Minimum score", "Suggestions made for", "Duplicates found"],
      thresholds.map((row) => [
        formatPercent(row.threshold),
        `${formatPercent(row.spoke)} of items`,
        formatHitCount(row.found),
      ]),
    ),
  ];
}

function formatReportWithoutMarks({ items, thresholds }: BacktestResult): string[] {
  return [
    `Replayed ${formatCount(items, "item")}. None is marked as a duplicate of an earlier one, so there is nothing to find.\n` +
      'To count maintainers\' "Duplicate of #N", save the backlog with `--state all` and the `comments` field.',
    formatTable(
      ["Minimum score", "Suggestions made for"],
      thresholds.map((row) => [formatPercent(row.threshold), `${formatPercent(row.spoke)} of items`]),
    ),
  ];
}
