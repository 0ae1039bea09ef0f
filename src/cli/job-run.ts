import { randomUUID } from "node:crypto";
import { type AppServices, withServices } from "../app/services.ts";
import { readEnv } from "../config/env.ts";
import { readVariables } from "../config/env-file.ts";
import { readCluster } from "../workflows/triage/cluster/read.ts";
import { createJobSpecInput } from "../workflows/triage/input.ts";
import { requireRunnableJobSpec, requireValidJobSpec } from "../workflows/triage/job-spec/parse.ts";
import type { JobSpec } from "../workflows/triage/job-spec/schema.ts";
import { previewJobSpec, renderJobSpecPrompt } from "../workflows/triage/preview.ts";
import { createTriageRequest, triageWorkflow } from "../workflows/triage/workflow.ts";
import { readJobFile } from "./job.ts";
import { printText } from "./output.ts";

async function loadJobSpec(path: string): Promise<JobSpec> {
  const parsed = await readJobFile(path);
  for (const notice of parsed.notices) console.error(`notice: ${notice}`);
  return requireValidJobSpec(parsed, path);
}

/** `claw job render` */
export async function printJobPrompt(path: string): Promise<void> {
  printText(renderJobSpecPrompt(await loadJobSpec(path)));
}

/** `claw job run` */
export async function runJob(
  path: string,
  { dryRun, offline }: { dryRun?: boolean; offline?: boolean },
): Promise<void> {
  const job = await loadJobSpec(path);
  if (offline) return printText(previewJobSpec(job));
  requireRunnableJobSpec(job, job.repo);
  const executeJob = dryRun ? previewJob : enqueueJob;
  printText(await withServices(readEnv(readVariables()), (services) => executeJob(services, job)));
}

async function previewJob(services: AppServices, job: JobSpec): Promise<string> {
  const cluster = await readCluster(
    services,
    await services.github.getClientByName(job.repo),
    createJobSpecInput(job).numbers,
  );
  return previewJobSpec(job, { cluster, contextTokens: services.models.getContextTokens("triager") });
}

async function enqueueJob({ github, runs }: AppServices, job: JobSpec): Promise<string> {
  const client = await github.getClientByName(job.repo);
  const { id, thread } = await runs.start(client, triageWorkflow, {
    ...createTriageRequest(createJobSpecInput(job)),
    source: `cli/${randomUUID()}`,
    origin: { actor: client.login, channel: "cli", at: Date.now() },
  });
  const reportLocation = thread
    ? `It reports on ${client.url}/issues/${thread.number}.`
    : "The settings name no `inbox` issue, so it reports only to Telegram. Its proposal can be approved by id on any issue.";
  return `Run ${id} is queued for \`claw serve\`. ${reportLocation}\n\`claw runs watch ${id}\` follows it.`;
}
