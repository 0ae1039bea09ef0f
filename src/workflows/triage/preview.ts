// Plain-text previews of a job spec for the CLI. They make no model call.
import { loadPrompt } from "../../agent/prompts.ts";
import { formatItemRefs } from "../../lib/format.ts";
import { type Cluster, excludeItems, listSubjects } from "./cluster/cluster.ts";
import { createJobSpecInput, resolveRestrictions } from "./input.ts";
import type { Restrictions } from "./job-spec/restrictions.ts";
import { type JobSpec, listJobSpecItems } from "./job-spec/schema.ts";
import { listSensitiveItems } from "./judging/context.ts";
import { TRIAGER_ROLE } from "./judging/judge.ts";
import {
  buildTaskPrompt,
  formatAssignmentSection,
  formatJobSpecSections,
  splitIntoBatches,
} from "./judging/task-prompt.ts";
import { getProtectionReason } from "./policy/eligibility.ts";

const SENSITIVE_JOB_MESSAGE = "The job is security-sensitive, so no model sees it and nothing is proposed.";

/** Renders the prompt without the items' text, which would require GitHub. */
export function renderJobSpecPrompt(job: JobSpec): string {
  if (job.security_sensitive) return SENSITIVE_JOB_MESSAGE;
  return [
    loadPrompt(TRIAGER_ROLE),
    ...formatJobSpecSections(job),
    ...formatAssignmentSection(listJobSpecItems(job)),
  ].join("\n\n");
}

function formatPermissions(job: JobSpec, restrictions: Restrictions): string[] {
  const permissions = {
    "closes on approval": restrictions.canCloseNow,
    "closes when a fix merges": restrictions.canCloseAfterMerge,
    "closes of low-signal pull requests": restrictions.canCloseLowSignal,
    "a coding job": restrictions.canFix,
  };
  const granted = Object.entries(permissions).flatMap(([name, isGranted]) => (isGranted ? [name] : []));
  return [
    `Job ${job.cluster_id} for ${job.repo}, in ${job.mode} mode`,
    `Reads: ${formatItemRefs(listJobSpecItems(job)) || "nothing"}`,
    `Candidates: ${formatItemRefs(job.candidates) || "none"}`,
    `May propose: ${(job.mode !== "plan" && granted.join(", ")) || "nothing"}`,
  ];
}

/** With `live`, the preview includes each item's status and the complete prompt. */
export function previewJobSpec(job: JobSpec, live?: { cluster: Cluster; contextTokens: number }): string {
  const restrictions = resolveRestrictions(createJobSpecInput(job), listJobSpecItems(job));
  const permissions = formatPermissions(job, restrictions).join("\n");
  if (!live || job.security_sensitive) return `${permissions}\n\n${renderJobSpecPrompt(job)}`;

  const { contextTokens } = live;
  const excluded = listSensitiveItems(live.cluster, job.security_override_refs);
  const cluster = excludeItems(live.cluster, excluded);
  const statusLines = listSubjects(live.cluster).map((item) => {
    if (excluded.includes(item.number)) return `#${item.number} is excluded as security-sensitive.`;
    if (item.state !== "OPEN") return `#${item.number} is already ${item.state.toLowerCase()}.`;
    const protectionReason = getProtectionReason(item, cluster, restrictions);
    return `#${item.number} ${protectionReason ? `stays open: ${protectionReason}` : "is open, and its verdict decides"}.`;
  });
  const missing = cluster.missing.map((number) => `#${number} does not exist.`);
  const tasks = splitIntoBatches(cluster, contextTokens).map((batch) =>
    buildTaskPrompt({ cluster, batch, job, earlierJudgments: [], previousJudgments: [], contextTokens }),
  );
  return [
    permissions,
    [...statusLines, ...missing].join("\n"),
    ...(tasks.length > 0 ? [loadPrompt(TRIAGER_ROLE)] : []),
    ...tasks,
  ].join("\n\n");
}
