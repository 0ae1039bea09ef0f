import { requireProposal } from "../approvals/decisions.ts";
import { PROPOSAL_ID_PREFIX } from "../approvals/proposal.ts";
import type { ProposalStore } from "../approvals/proposal-store.ts";
import { RUN_ID_PREFIX, type RunRecord } from "../engine/record.ts";
import type { RunStore } from "../engine/run-store.ts";
import { isSimilarToShortId } from "../lib/ids.ts";
import { UserError } from "../lib/user-error.ts";
import { splitFirstLine } from "./arguments.ts";
import type { CommandContext } from "./command.ts";
import * as messages from "./messages.ts";
import { canViewRun } from "./visibility.ts";

export interface RunLookupDependencies {
  runs: RunStore;
  proposals: ProposalStore;
}

/**
 * Returns the runs that a command targets, newest first. In order of precedence: the run or proposal id at the start of
 * `args`, the run that the command replies to, the thread's runs, or the sender's runs. `rest` is `args` without the id.
 */
export async function resolveTargetRuns(
  context: CommandContext<RunLookupDependencies>,
): Promise<{ runs: RunRecord[]; rest: string }> {
  const { args, services, client, thread, origin } = context;
  const repoId = client.repo.id;
  const [firstWord = ""] = splitFirstLine(args);
  // A mistyped id is an error. Ignoring it would apply the command to all of the thread's runs.
  const proposal = isSimilarToShortId(PROPOSAL_ID_PREFIX, firstWord)
    ? await requireProposal(services, repoId, firstWord)
    : undefined;
  const explicitRunId = isSimilarToShortId(RUN_ID_PREFIX, firstWord) ? firstWord : proposal?.runId;
  const rest = (explicitRunId ? args.trimStart().replace(/^\S+/, "") : args).trim();
  const runId = explicitRunId ?? context.runId;
  if (runId === undefined) {
    const runs = await services.runs.list({ repoId, number: thread?.number });
    return {
      runs: thread ? runs : runs.filter((run) => run.origin.actor === origin.actor && canViewRun(context, run)),
      rest,
    };
  }
  const run = await services.runs.get(runId);
  if (run?.repoId !== repoId) throw new UserError(messages.formatRunMissing(runId));
  return { runs: [run], rest };
}

export function requireSingleRun(runs: RunRecord[], commandName: string): RunRecord {
  const [run] = runs;
  if (!run) throw new UserError(messages.formatNoTargetRun(commandName));
  if (runs.length > 1) throw new UserError(messages.formatAmbiguousRun(commandName, runs));
  return run;
}
