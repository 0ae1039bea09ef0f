import { z } from "zod";
import type { CloseAction } from "../../approvals/actions/schemas.ts";
import { proposeWithoutRevision } from "../../approvals/propose.ts";
import { type CodingDependencies, createDefaultBranchContext } from "../../coding/context.ts";
import type { Workflow } from "../../engine/workflow.ts";
import { type ItemSnapshot, readItems } from "../../github/items.ts";
import { formatExclusionNotice } from "../triage/messages.ts";
import { type IssueRequest, investigateIssue, issueRequestSchema } from "./investigate.ts";
import * as messages from "./messages.ts";
import type { MeasuredReport } from "./report.ts";

/** Returns the close that `report` proves, if there is one. */
export function buildProvedClose(
  item: ItemSnapshot,
  { verdict, commitFacts }: MeasuredReport,
): CloseAction | undefined {
  if (verdict.type !== "fixed" || !commitFacts) return undefined;
  const { oldCommit, newCommit, candidateCount } = verdict.boundary;
  return {
    kind: "close",
    item,
    reason: "fixed",
    commit: candidateCount === 1 ? newCommit : `${oldCommit}..${newCommit}`,
    rationale: messages.formatProvedRationale(verdict.boundary, commitFacts),
    comment: messages.formatProvedComment(verdict.boundary, commitFacts),
  };
}

/** `/claw verify`: reproduces an issue, and proposes to close it if a commit has fixed it. */
export const verifyWorkflow: Workflow<IssueRequest, CodingDependencies> = {
  name: "verify",
  queue: "coding",
  input: issueRequestSchema,
  async run(run, request, services) {
    const { context } = await createDefaultBranchContext(services, run, "base");
    const issue = request.item.pin;
    const report = await investigateIssue(context, request);
    if (report.type === "sensitive") {
      await run.postNotice("excluded", formatExclusionNotice(run.client.url, [issue.number]), "private");
      return messages.NOT_VERIFIED;
    }
    if (report.type === "no-reproduction") {
      await run.postNotice("result", messages.formatNoReproduction(report.summary));
      return messages.COULD_NOT_RUN;
    }
    const evidence = messages.formatReport(report);
    const close = buildProvedClose(issue, report);
    const isOpen = async () => (await readItems(run.client, [issue.number])).get(issue.number)?.state === "OPEN";
    if (!close || !(await run.step("is-open", z.boolean(), isOpen))) {
      await run.postNotice("result", evidence);
      return messages.formatHeadline(report);
    }
    const draft = { title: `Issue #${issue.number} is already fixed`, actions: [close], evidence };
    return (await proposeWithoutRevision(services, run, "close", draft)).summary;
  },
};
