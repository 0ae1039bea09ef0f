import { z } from "zod";
import { readCodingRequest } from "../../coding/request.ts";
import { isActive } from "../../engine/record.ts";
import type { Run } from "../../engine/run.ts";
import type { RunStore } from "../../engine/run-store.ts";
import { readRole } from "../../github/roles.ts";
import { safeMarkdownSchema } from "../../lib/safe-markdown.ts";
import { UserError } from "../../lib/user-error.ts";
import { fixWorkflow } from "../fix/workflow.ts";
import type { Assessment } from "./assess.ts";
import type { TriageInput } from "./input.ts";
import * as messages from "./messages.ts";
import { planFixes } from "./policy/fixes.ts";

const startedFixSchema = z.object({ runId: z.string().optional(), note: safeMarkdownSchema });
type StartedFix = z.infer<typeof startedFixSchema>;

/** Starts a fix run for each eligible canonical issue. Each run needs its own approval. */
export async function startFixes(
  dependencies: { runs: RunStore },
  run: Run,
  input: TriageInput,
  assessment: Assessment,
) {
  const { cluster, decisions, restrictions } = assessment;
  const requested = input.job?.canonical ?? (input.around ? [input.around] : []);
  const plan = planFixes(
    cluster,
    decisions,
    restrictions,
    cluster.subjects.length === 1 ? cluster.subjects : requested,
  );
  // If the job spec forbids comments or labels on its items, the fix run reports in the triage's thread.
  const reportsOnIssue = restrictions.canComment && restrictions.canLabel;
  const started: StartedFix[] = [];
  for (const [index, number] of plan.numbers.entries()) {
    const branch = index === 0 ? input.job?.target_branch : undefined;
    const tryStartFix = () =>
      startFix(dependencies, run, input, { number, branch, reportsOnIssue }).catch((error: unknown) => {
        if (!(error instanceof UserError)) throw error;
        return { note: messages.formatFixNotStarted(number, error.message) };
      });
    started.push(await run.step(`fix/${number}`, startedFixSchema, tryStartFix));
  }
  return {
    runIds: started.flatMap(({ runId }) => runId ?? []),
    notes: [...started.map(({ note }) => note), ...plan.notes],
  };
}

async function startFix(
  { runs }: { runs: RunStore },
  { id, client, record }: Run,
  { job }: TriageInput,
  { number, branch, reportsOnIssue }: { number: number; branch: string | undefined; reportsOnIssue: boolean },
): Promise<StartedFix> {
  const { origin } = record;
  if (origin.channel !== "cli" && (await readRole(client, origin.actor)) !== "write") {
    throw new UserError(messages.FIX_NEEDS_WRITE_ACCESS);
  }
  const itemRuns = await runs.list({ repoId: client.repo.id, number });
  const activeFix = itemRuns.find((run) => run.workflow === fixWorkflow.name && isActive(run) && run.parentId !== id);
  if (activeFix) throw new UserError(messages.formatFixAlreadyRunning(activeFix.id));

  const guidance = job ? [job.body, job.notes, ...job.maintainer_calibration].filter(Boolean).join("\n\n") : "";
  const request = await readCodingRequest(client, origin, number, guidance);
  const fix = await runs.start(client, fixWorkflow, {
    source: `${id}/fix/${number}`,
    input: { ...request, branch },
    title: `Fix for #${number}: ${request.item?.pin.title}`,
    origin,
    thread: reportsOnIssue ? { number, isPull: false } : record.thread,
    items: [number],
    parentId: id,
  });
  return {
    runId: fix.id,
    note: messages.formatFixStarted(fix.id, number),
  };
}
