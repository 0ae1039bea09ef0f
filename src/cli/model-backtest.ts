import { formatUsage } from "../engine/usage-store.ts";
import { formatCount } from "../lib/format.ts";
import { backtestModel, type ReplayedIssue } from "../workflows/sweep/pipeline/backtest.ts";
import { loadSavedBacklog, ModelSession } from "./model-session.ts";
import { createProgressBar, formatPercent, formatTable, printJson } from "./output.ts";

const DEFAULT_SAMPLE_SIZE = 100;

/** Returns null if `issues` is empty. */
const computeRate = (issues: ReplayedIssue[], predicate: (issue: ReplayedIssue) => boolean): number | null =>
  issues.length > 0 ? issues.filter(predicate).length / issues.length : null;

/** `claw backtest --model`: measures the user's model against a sample of a backlog's history. */
export async function printModelBacktest(
  source: string,
  { sample = DEFAULT_SAMPLE_SIZE, json }: { sample?: number; json?: boolean },
): Promise<void> {
  const session = new ModelSession();
  const backlog = await loadSavedBacklog(source);
  const bar = createProgressBar("Replaying");
  const issues = await backtestModel(
    backlog,
    sample,
    (triageSource) => session.createContext(triageSource),
    async (fraction) => bar.update(fraction),
  ).finally(() => bar.stop());

  const duplicates = issues.filter(({ isKnownDuplicate }) => isKnownDuplicate);
  const others = issues.filter(({ isKnownDuplicate }) => !isKnownDuplicate);
  const rates = {
    searchRecall: computeRate(duplicates, ({ isFound }) => isFound.search),
    screenRecall: computeRate(duplicates, ({ isFound }) => isFound.screen),
    recall: computeRate(duplicates, ({ isFound }) => isFound.judge),
    otherMatchRate: computeRate(others, ({ original }) => original !== null),
  };
  const { usage } = session;
  const issueCount = Math.max(1, issues.length);
  const costPerIssue = { tokens: Math.round(usage.tokens / issueCount), dollars: usage.dollars / issueCount };
  if (json) return printJson({ ...rates, costPerIssue, usage, issues });

  const formatRate = (rate: number | null) => (rate === null ? "no sample" : formatPercent(rate));
  const price = costPerIssue.dollars > 0 ? `, $${costPerIssue.dollars.toFixed(4)}` : "";
  const rows = [
    ["Known duplicates whose original the search found", formatRate(rates.searchRecall)],
    ["…and the screen matched", formatRate(rates.screenRecall)],
    ["…and the judge confirmed (recall)", formatRate(rates.recall)],
    ["Other issues judged to be duplicates", formatRate(rates.otherMatchRate)],
    ["Cost per issue", `${formatCount(costPerIssue.tokens, "token")}${price}`],
  ];
  const unmarkedPairs = others.flatMap(({ number, original }) => (original ? [`#${number} of #${original}`] : []));
  const sections = [
    `Replayed ${formatCount(duplicates.length, "known duplicate")} and ${formatCount(others.length, "other issue")}. Used ${formatUsage(usage)}.`,
    formatTable(["Figure", "Result"], rows),
    ...(unmarkedPairs.length > 0
      ? [`These are mistakes, or duplicates that nobody marked: ${unmarkedPairs.join(", ")}.`]
      : []),
  ];
  console.log(sections.join("\n\n"));
}
