import { z } from "zod";
import { type ProposeDependencies, proposeActions } from "../../approvals/propose.ts";
import { getChildDoneKey } from "../../engine/child-runs.ts";
import type { Run } from "../../engine/run.ts";
import type { RunStore } from "../../engine/run-store.ts";
import type { Workflow } from "../../engine/workflow.ts";
import { joinMarkdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { DAY_MS } from "../../lib/time.ts";
import { buildCloseActions, buildConsolidateActions } from "./actions.ts";
import { type AssessDependencies, type Assessment, assessCluster } from "./assess.ts";
import { type TriageInput, triageInputSchema } from "./input.ts";
import type { Judgment } from "./judging/answer.ts";
import * as messages from "./messages.ts";
import { formatDecisions } from "./report.ts";
import { startFixes } from "./start-fixes.ts";

type TriageDependencies = AssessDependencies & ProposeDependencies & { runs: RunStore };

const FIX_TIMEOUT_MS = 30 * DAY_MS;

/** The title names no item or job, because any of them may turn out to be security-sensitive. */
export const createTriageRequest = (input: TriageInput) => ({ input, title: "Triage", items: input.numbers });

/** Judges a cluster and proposes closes. A revision request or a finished fix starts another round. */
export const triageWorkflow: Workflow<TriageInput, TriageDependencies> = {
  name: "triage",
  queue: "triage",
  input: triageInputSchema,

  async run(run, input, dependencies) {
    if (input.job?.security_sensitive) {
      await run.postNotice("set-aside", messages.formatExclusionNotice(run.client.url, input.numbers), "private");
      return messages.formatNothingToClose([]);
    }
    let previousJudgments: Judgment[] = [];
    let excludedNumbers: number[] = [];
    let isAfterFixes = false;
    for (let round = 1; ; round++) {
      const assessment = await assessCluster(dependencies, run, input, { round, previousJudgments, excludedNumbers });
      const fixes = isAfterFixes ? { runIds: [], notes: [] } : await startFixes(dependencies, run, input, assessment);
      const report = joinMarkdown([formatDecisions(assessment.cluster, assessment.decisions), ...fixes.notes]);
      await run.saveArtifact(`explanation ${round}`, report || messages.formatNothingToClose([]));
      const { summary, isRevised } = await publishAssessment(
        dependencies,
        run,
        { ...assessment, report, round },
        input,
      );

      excludedNumbers = assessment.excludedNumbers;
      previousJudgments = isRevised ? assessment.decisions.map(({ judgment }) => judgment) : [];
      if (isRevised) continue;
      if (fixes.runIds.length === 0 || !assessment.decisions.some(({ isAwaitingFix }) => isAwaitingFix)) return summary;
      await waitForFixes(run, fixes.runIds);
      isAfterFixes = true;
    }
  },
};

/** Proposes the closes, or posts a report if there are none or the mode is `plan`. */
async function publishAssessment(
  dependencies: ProposeDependencies,
  run: Run,
  { decisions, report, round }: Assessment & { report: SafeMarkdown; round: number },
  { mode }: TriageInput,
): Promise<{ summary: SafeMarkdown; isRevised: boolean }> {
  const closes = buildCloseActions(decisions);
  if (closes.length === 0 || mode === "plan") {
    const summary = mode === "plan" ? messages.formatPlanSummary(decisions) : messages.formatNothingToClose(decisions);
    const isSilent = run.record.background && closes.length === 0 && round === 1;
    if (report && !isSilent) await run.postNotice(`report/${round}`, messages.formatReportNotice(summary, report));
    return { summary, isRevised: false };
  }
  const consolidations = buildConsolidateActions(decisions);
  const { summary, outcome } = await proposeActions(dependencies, run, `closes/${round}`, {
    title: messages.formatProposalTitle(decisions),
    actions: [...closes, ...consolidations],
    evidence: messages.formatProposalEvidence(consolidations, report),
  });
  return { summary, isRevised: outcome === "revised" };
}

/** Waits for the fix runs. Once a pull request exists, the next round can propose closes for when it merges. */
async function waitForFixes(run: Run, runIds: string[]): Promise<void> {
  for (const id of runIds) {
    const wait = { key: getChildDoneKey(id), on: "event" as const, until: Date.now() + FIX_TIMEOUT_MS };
    await run.waitForSignal(wait, z.boolean(), messages.WAITING_FOR_FIX);
  }
}
