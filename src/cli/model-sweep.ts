import { formatActionList } from "../approvals/messages.ts";
import { formatUsage } from "../engine/usage-store.ts";
import { formatScope, formatSweepSummary } from "../workflows/sweep/messages.ts";
import { buildClosePages, formatOpenItemPages } from "../workflows/sweep/pages.ts";
import type { SweepStage } from "../workflows/sweep/pipeline/context.ts";
import { estimateCost } from "../workflows/sweep/pipeline/estimate.ts";
import { type SweepFilter, sweepBacklog } from "../workflows/sweep/pipeline/sweep.ts";
import type { Decision } from "../workflows/triage/policy/close-policy.ts";
import { createSavedSource } from "../workflows/triage/source/saved-backlog.ts";
import { buildIndexWithProgress } from "./backlog-source.ts";
import { loadSavedBacklog, ModelSession } from "./model-session.ts";
import { createProgressBar, printJson, printText } from "./output.ts";

/** The share of the progress bar that screening takes. */
const SCREENING_FRACTION = 0.8;

function listClusters(decisions: Decision[]): { canonical: number; members: number[] }[] {
  const clusters = new Map<number, number[]>();
  for (const { item, close } of decisions) {
    if (close?.canonical) clusters.getOrInsert(close.canonical.number, [close.canonical.number]).push(item.number);
  }
  return [...clusters].map(([canonical, members]) => ({ canonical, members }));
}

/** `claw sweep --model`: prints the report of `/claw sweep` for a saved backlog. */
export async function printModelSweep(source: string, options: SweepFilter & { json?: boolean }): Promise<void> {
  const session = new ModelSession();
  const backlog = await loadSavedBacklog(source);
  const context = session.createContext(createSavedSource(backlog, buildIndexWithProgress(backlog.items)));
  let bar: ReturnType<typeof createProgressBar> | undefined;
  const reportProgress = async (stage: SweepStage, fraction: number) =>
    bar?.update(
      stage === "screening" ? SCREENING_FRACTION * fraction : SCREENING_FRACTION + (1 - SCREENING_FRACTION) * fraction,
    );
  const result = await sweepBacklog({ ...context, reportProgress }, options, async (scope) => {
    console.error(formatScope(scope, estimateCost(scope.newCount, session.models, session.prices)));
    bar = createProgressBar("Sweeping");
  }).finally(() => bar?.stop());

  const { cluster, decisions, failedNumbers } = result;
  if (options.json) {
    const verdicts = decisions.map(
      ({ judgment: { number, verdict, target, reason, evidence }, keepOpenReason, question }) => ({
        number,
        verdict,
        target,
        reason,
        evidence,
        keepOpenReason,
        question,
      }),
    );
    return printJson({ clusters: listClusters(decisions), verdicts, failed: failedNumbers, usage: session.usage });
  }
  const pages = buildClosePages(decisions).flatMap((page) => [
    `### ${page.title}`,
    formatActionList(page),
    page.evidence,
  ]);
  const summary = formatSweepSummary(result, 0, formatUsage(session.usage));
  printText([...pages, ...formatOpenItemPages(cluster, decisions), summary].join("\n\n"));
}
