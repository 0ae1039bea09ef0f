import { z } from "zod";
import { AgentWorkspace } from "../../coding/agent-workspace.ts";
import { type CodingDependencies, createDefaultBranchContext } from "../../coding/context.ts";
import { sortBySeverity } from "../../coding/review/findings.ts";
import { buildTaskPrompt } from "../../coding/task-prompt.ts";
import type { Workflow } from "../../engine/workflow.ts";
import { isPrivateRepo } from "../../github/contents.ts";
import { joinMarkdown } from "../../lib/safe-markdown.ts";
import { findingSchema } from "./findings.ts";
import * as messages from "./messages.ts";
import { STAGE_LABELS } from "./stages.ts";

const AUDIT_PROMPT = "Audit the design and security of this codebase.";

// There is no summary field, because free text could leak a security finding.
const auditSchema = z.object({ findings: z.array(findingSchema.omit({ preexisting: true })) });

type Findings = z.infer<typeof auditSchema>["findings"];

/** Runs the whole-codebase reviewer on the default branch. */
export const auditWorkflow: Workflow<{ focus: string }, CodingDependencies> = {
  name: "audit",
  queue: "coding",
  input: z.object({ focus: z.string() }),
  async run(run, { focus }, services) {
    const { context } = await createDefaultBranchContext(services, run, "base");
    const audit = await run.step("findings", auditSchema, async () => {
      await run.setStageLabel(STAGE_LABELS.auditing);
      await run.reportStatus(messages.READING_CODE);
      const agentWorkspace = new AgentWorkspace(context, { name: "audit", skipSetup: true });
      const task = await buildTaskPrompt(context, { text: `${AUDIT_PROMPT}\n\n${focus}`.trim() });
      return agentWorkspace.createReader({ name: "auditor", output: auditSchema }).ask("audit", task);
    });

    const { commit } = context.base;
    const findings = sortBySeverity(audit.findings);
    const isPublic = !(await isPrivateRepo(run.client));
    const { disclosed, withheld } = isPublic ? partitionFindings(findings) : { disclosed: findings, withheld: [] };
    if (findings.length > 0) await run.saveArtifact("audit", messages.formatFindingList(findings));
    if (withheld.length > 0) {
      const notice = joinMarkdown([messages.formatAuditHeading(commit, true), messages.formatAuditFindings(withheld)]);
      await run.postNotice("withheld", notice, "private");
    }

    const report = joinMarkdown([
      messages.formatAuditHeading(commit),
      isPublic && messages.formatWithholdingNotice(run.id),
      messages.formatAuditFindings(disclosed),
    ]);
    await run.saveArtifact("explanation", report);
    await run.postNotice("report", report);
    return messages.AUDIT_DONE;
  },
};

/** Withholds every finding in a file that has a security finding, because it may describe the same vulnerability. */
function partitionFindings(findings: Findings): { disclosed: Findings; withheld: Findings } {
  const vulnerablePaths = new Set(findings.filter(({ security }) => security).map(({ path }) => path));
  return {
    disclosed: findings.filter(({ path }) => !vulnerablePaths.has(path)),
    withheld: findings.filter(({ path }) => vulnerablePaths.has(path)),
  };
}
