import { z } from "zod";
import { AgentWorkspace } from "../../coding/agent-workspace.ts";
import { listSetupHosts, runProjectCommand } from "../../coding/checkout.ts";
import type { CodingContext } from "../../coding/context.ts";
import type { ChangeSet } from "../../git/change-set.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import { redactSecrets } from "../../lib/secrets.ts";
import { SandboxFileError } from "../../sandbox/sandbox.ts";
import { type ComplianceTool, selectComplianceTools } from "./compliance-tools.ts";
import * as messages from "./messages.ts";

const SBOM_PATH = "/tmp/claw-sbom.json";
const MAX_SBOM_BYTES = 16 * 1024 * 1024;

/** Parses to the `components` of a CycloneDX document or the `packages` of an SPDX document. */
const sbomSchema = z.union([
  z.object({ bomFormat: z.string(), components: z.array(z.unknown()).default([]) }).transform((bom) => bom.components),
  z.object({ spdxVersion: z.string(), packages: z.array(z.unknown()).default([]) }).transform((bom) => bom.packages),
]);

const CHECK_RUNNERS = { audit: auditDependencies, sbom: generateSbom };

/**
 * Runs the checks that `settings.compliance` enables on `change`, and returns one note per tool. A failure does not
 * block the proposal, because most advisories concern dependencies that the change did not touch.
 */
export async function checkCompliance(context: CodingContext, key: string, change: ChangeSet): Promise<SafeMarkdown[]> {
  const { run, mirror } = context;
  const enabledChecks = (["audit", "sbom"] as const).filter((check) => run.settings.compliance[check]);
  if (enabledChecks.length === 0) return [];

  await run.reportStatus(messages.RUNNING_COMPLIANCE);
  const paths = new Set(await mirror.listFiles(change.tree));
  const agentWorkspace = new AgentWorkspace(context, { name: `${key}/compliance`, initialChange: change });
  const notes: SafeMarkdown[] = [];
  for (const check of enabledChecks) {
    const setting = run.settings.compliance[check];
    const tools =
      typeof setting === "string" ? [{ name: setting, script: setting }] : selectComplianceTools(check, paths);
    if (tools.length === 0) notes.push(messages.formatNoComplianceTool(check));
    for (const tool of tools) {
      notes.push(messages.formatComplianceResult(check, tool.name, await CHECK_RUNNERS[check](agentWorkspace, tool)));
    }
  }
  await agentWorkspace.close();
  return notes;
}

/** Runs `script` with the network access of the setup command. Returns a failure report, or undefined on success. */
async function runToolScript(agentWorkspace: AgentWorkspace, script: string): Promise<SafeMarkdown | undefined> {
  const { context } = agentWorkspace;
  const result = await runProjectCommand(context, await agentWorkspace.open(), script, listSetupHosts(context));
  return result.exitCode === 0 && !result.timedOut ? undefined : messages.formatToolFailure(result);
}

async function auditDependencies(agentWorkspace: AgentWorkspace, { script }: ComplianceTool): Promise<SafeMarkdown> {
  return (await runToolScript(agentWorkspace, script)) ?? messages.TOOL_PASSED;
}

async function generateSbom(agentWorkspace: AgentWorkspace, { name, script }: ComplianceTool): Promise<SafeMarkdown> {
  const { run } = agentWorkspace.context;
  const { sandbox } = await agentWorkspace.open();
  const failureReport = await runToolScript(agentWorkspace, `(\n${script}\n) > ${SBOM_PATH}`);
  if (failureReport) return failureReport;
  try {
    const json = (await sandbox.readFile(SBOM_PATH, { maxBytes: MAX_SBOM_BYTES })).toString();
    const components = sbomSchema.parse(JSON.parse(json));
    await run.saveArtifact(`${agentWorkspace.name}/sbom (${name})`, redactSecrets(json));
    return messages.formatSbomStored(components.length, run.id);
  } catch (error) {
    if (error instanceof SandboxFileError) return messages.SBOM_TOO_LARGE;
    if (error instanceof SyntaxError || error instanceof z.ZodError) return messages.SBOM_INVALID;
    throw error;
  }
}
