import { z } from "zod";
import type { ProposalStore } from "../../approvals/proposal-store.ts";
import type { WorkflowRef } from "../../engine/record.ts";
import type { Run } from "../../engine/run.ts";
import type { RunRequest, RunStore } from "../../engine/run-store.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import * as messages from "./messages.ts";
import { getReportedKey, haveAllReported, loadChildResults, QUEUED_RUNS_KEY } from "./progress.ts";
import type { ChildRunResult } from "./report.ts";

interface ChildRunPlan<Input> {
  workflow: WorkflowRef<Input>;
  requests: Pick<RunRequest<Input>, "title" | "input" | "items">[];
  summary: SafeMarkdown;
  isPaged: boolean;
}

/** Starts a quiet run for each request, and suspends `run` until each of them has proposed or ended. */
export async function awaitChildRuns<Input>(
  dependencies: { runs: RunStore; proposals: ProposalStore },
  run: Run,
  { workflow, requests, summary, isPaged }: ChildRunPlan<Input>,
): Promise<ChildRunResult[]> {
  const { runs } = dependencies;
  const { origin, thread, resumes } = run.record;
  const { ids } = await run.step(QUEUED_RUNS_KEY.name, QUEUED_RUNS_KEY.schema, async () => {
    const ids: string[] = [];
    for (const [index, request] of requests.entries()) {
      run.signal.throwIfAborted();
      const options = { source: `${run.id}/${index}`, origin, thread, background: true, quiet: true, parentId: run.id };
      ids.push((await runs.start(run.client, workflow, { ...request, ...options })).id);
    }
    return { lead: summary, ids, isPaged };
  });
  if (resumes > 0) {
    await run.step(`resume/${resumes}`, z.unknown(), async () => {
      for (const id of ids) await runs.resume(id, messages.RESUMED_WITH_SWEEP);
    });
  }
  if (!haveAllReported(await loadChildResults(dependencies, ids))) {
    const wait = { key: getReportedKey(run.record), on: "event" } as const;
    await run.waitForSignal(wait, z.unknown(), messages.formatWaitingStatus(summary));
  }
  return loadChildResults(dependencies, ids);
}
