import { requireProposal } from "../approvals/decisions.ts";
import { formatProposalStatus } from "../approvals/messages.ts";
import { PROPOSAL_ID_PREFIX } from "../approvals/proposal.ts";
import { formatRunHeadline } from "../engine/messages.ts";
import { isActive, type RunRecord } from "../engine/record.ts";
import type { RunStore } from "../engine/run-store.ts";
import { formatUsage } from "../engine/usage-store.ts";
import { isShortId } from "../lib/ids.ts";
import { joinMarkdown, type SafeMarkdown, safeMarkdownSchema } from "../lib/safe-markdown.ts";
import { splitFirstLine } from "./arguments.ts";
import type { Command, CommandContext } from "./command.ts";
import * as messages from "./messages.ts";
import { type RunLookupDependencies, resolveTargetRuns } from "./target-runs.ts";
import { canViewProposal, canViewRun, filterViewableProposals } from "./visibility.ts";

const MAX_LISTED_RUNS = 10;
const MAX_LISTED_PROPOSALS = 100;

/** The name of the artifact in which a workflow stores its explanation as `SafeMarkdown`. Revisions add a suffix. */
const EXPLANATION_ARTIFACT = /^explanation\b/;

export const statusCommand: Command<RunLookupDependencies> = {
  name: "status",
  usage: "[RUN]",
  summary: "Show the runs on this thread and their usage",
  role: "read",
  async handle(context) {
    const runs = await listViewableRuns(context);
    const listedRuns = [...runs.filter(isActive), ...runs.filter((run) => !isActive(run))].slice(0, MAX_LISTED_RUNS);
    const lines = listedRuns.map(async (run) =>
      messages.formatRunLine(run, formatUsage(await context.services.runs.usage.getRunUsage(run.id))),
    );
    return joinMarkdown(await Promise.all(lines), "\n") || messages.NO_RUNS;
  },
};

export const pendingCommand: Command<RunLookupDependencies> = {
  name: "pending",
  summary: "List this repository's open proposals",
  role: "read",
  async handle(context) {
    const { runs, proposals } = context.services;
    const viewableProposals = await filterViewableProposals(
      runs,
      context,
      await proposals.listOpen(context.client.repo.id),
    );
    return messages.formatPendingList(viewableProposals, MAX_LISTED_PROPOSALS);
  },
};

export const explainCommand: Command<RunLookupDependencies> = {
  name: "explain",
  usage: "[ID]",
  summary: "Show the evidence for a proposal, or for the last run on this thread",
  role: "read",
  async handle(context) {
    const { services, client, args } = context;
    const [id = ""] = splitFirstLine(args);
    if (isShortId(PROPOSAL_ID_PREFIX, id)) {
      const proposal = await requireProposal(services, client.repo.id, id);
      const isViewable = await canViewProposal(services.runs, context, proposal);
      return isViewable ? messages.formatProposalExplanation(proposal) : messages.NOTHING_TO_EXPLAIN;
    }
    for (const run of await listViewableRuns(context)) {
      const [proposal] = await services.proposals.listByRun(run.id);
      const explanation = await readExplanation(services.runs, run.id);
      const headline = formatRunHeadline(run);
      if (explanation !== undefined)
        return joinMarkdown([headline, proposal && formatProposalStatus(proposal), explanation]);
      if (proposal) return joinMarkdown([headline, messages.formatProposalExplanation(proposal)]);
    }
    return messages.NOTHING_TO_EXPLAIN;
  },
};

async function listViewableRuns(context: CommandContext<RunLookupDependencies>): Promise<RunRecord[]> {
  return (await resolveTargetRuns(context)).runs.filter((run) => canViewRun(context, run));
}

async function readExplanation(runs: RunStore, runId: string): Promise<SafeMarkdown | undefined> {
  const artifacts = (await runs.getJournal(runId).read()).filter((entry) => entry.type === "artifact");
  const artifact = artifacts.findLast(({ name }) => EXPLANATION_ARTIFACT.test(name));
  return artifact && safeMarkdownSchema.parse(artifact.text);
}
