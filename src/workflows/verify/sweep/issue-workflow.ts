import { type CodingContext, type CodingDependencies, createDefaultBranchContext } from "../../../coding/context.ts";
import { readCodingRequest } from "../../../coding/request.ts";
import type { Workflow } from "../../../engine/workflow.ts";
import { UserError } from "../../../lib/user-error.ts";
import { findItem } from "../../triage/cluster/cluster.ts";
import { type ReadClusterDependencies, readCluster } from "../../triage/cluster/read.ts";
import { getProtectionReason } from "../../triage/policy/eligibility.ts";
import { readCommitFacts } from "../commit-facts.ts";
import { type IssueRequest, investigateIssue, issueRequestSchema } from "../investigate.ts";
import { formatHeadline } from "../messages.ts";
import { buildProvedClose } from "../workflow.ts";
import { candidateSchema, type FixCandidate, type RelatedChange } from "./candidates.ts";
import * as messages from "./messages.ts";
import { type IssueOutcome, OUTCOME_KEY } from "./outcome.ts";
import { judgeFromReading } from "./reading.ts";

export type IssueDependencies = CodingDependencies & ReadClusterDependencies;

async function checkByReading(
  context: CodingContext,
  request: IssueRequest,
  changes: RelatedChange[],
): Promise<IssueOutcome> {
  const { resolution, reason } = await judgeFromReading(context, request, changes);
  if (!resolution) return { type: "open", reason: messages.NO_RESOLUTION_FOUND };
  const { commit, citations } = resolution;
  const item = request.item.pin;
  const facts = await readCommitFacts(context, commit);
  const links = messages.formatCitationLinks(`${context.run.client.url}/blob/${context.base.commit}`, citations);
  const rationale = messages.formatReadingRationale(facts);
  const comment = messages.formatReadingComment(facts, reason, links);
  return {
    type: "close",
    isProved: false,
    commit,
    close: { kind: "close", item, reason: "fixed", commit, rationale, comment },
    evidence: messages.formatReadingEvidence(item.number, reason, links),
  };
}

/** Only an issue without a reproduction is judged from reading. A reproduction that proves nothing is never overruled. */
async function checkIssue(context: CodingContext, { number, changes }: FixCandidate): Promise<IssueOutcome> {
  const { run } = context;
  const request = await run.step("request", issueRequestSchema, async () =>
    issueRequestSchema.parse(await readCodingRequest(run.client, run.record.origin, number, "")),
  );
  const report = await investigateIssue(context, request);
  if (report.type === "sensitive") return report;
  if (report.type === "no-reproduction") return checkByReading(context, request, changes);
  const close = buildProvedClose(request.item.pin, report);
  if (!close || !report.commitFacts) return { type: "open", reason: formatHeadline(report) };
  const evidence = messages.formatProvedEvidence(number, report);
  return { type: "close", isProved: true, commit: report.commitFacts.sha, close, evidence };
}

async function readProtectionReason(dependencies: IssueDependencies, { run }: CodingContext, number: number) {
  const cluster = await readCluster(dependencies, run.client, [number]);
  const item = findItem(cluster, number);
  return item && getProtectionReason(item, cluster, { closableItems: [number], closableMaintainerItems: [] });
}

/** Checks one issue for a sweep, with its own budget. It posts nothing: the sweep reads `OUTCOME_KEY`. */
export const sweepIssueWorkflow: Workflow<FixCandidate, IssueDependencies> = {
  name: "sweep-fixed-issue",
  queue: "coding",
  input: candidateSchema,
  async run(run, candidate, dependencies) {
    await run.step(OUTCOME_KEY.name, OUTCOME_KEY.schema, async (): Promise<IssueOutcome> => {
      try {
        await run.meter.check();
        const { context } = await createDefaultBranchContext(dependencies, run, "base");
        const outcome = await checkIssue(context, candidate);
        if (outcome.type !== "close") return outcome;
        return { ...outcome, protectionReason: await readProtectionReason(dependencies, context, candidate.number) };
      } catch (error) {
        if (error instanceof UserError) return { type: "unchecked", reason: error.message };
        throw error;
      }
    });
    return messages.ISSUE_CHECKED;
  },
};
