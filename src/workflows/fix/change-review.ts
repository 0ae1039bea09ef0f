// One round of review of a verified change, by every reviewer of its tier.
import { z } from "zod";
import { wrapUntrustedText } from "../../agent/prompts.ts";
import { AgentWorkspace } from "../../coding/agent-workspace.ts";
import type { CodingContext } from "../../coding/context.ts";
import { describeFiles, readDiff } from "../../coding/diffs.ts";
import type { VerifiedWork } from "../../coding/implementer.ts";
import { type DiffParts, splitDiff } from "../../coding/review/diff-parts.ts";
import { computeLineAnchor, sortBySeverity } from "../../coding/review/findings.ts";
import { escalateTier, tierSchema } from "../../coding/tiers.ts";
import { describeVerification } from "../../coding/verification/messages.ts";
import type { FileDiff } from "../../git/diff.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";
import { findingSchema } from "./findings.ts";
import { findMissingLicenseHeaders } from "./license-headers.ts";
import * as messages from "./messages.ts";
import type { Plan } from "./plan.ts";
import { listSpecialistReviewers, PRIMARY_REVIEWER, type Reviewer } from "./reviewers.ts";
import { formatRequirementId } from "./spec.ts";
import { STAGE_LABELS } from "./stages.ts";

const MAX_SKIPPED_PATHS_LENGTH = 4_000;

const PARTIAL_DIFF_PROMPT =
  "The diff is too long to show at once, so this is one part of it. Each other part has a reviewer of its own, and the checkout contains the whole change.";
const SKIPPED_FILES_PROMPT = "The diffs of these files are not shown. Read any that matter in the checkout.";

const coverageSchema = z.object({
  status: z.enum(["met", "partly met", "not met"]),
  evidence: z.string().describe("One line: the code and the test that meet it, or what is missing."),
});

const findingsSchema = z.object({ findings: z.array(findingSchema) });
type Findings = z.infer<typeof findingsSchema>;

/** Has one required field per requirement, so that the reviewer cannot omit any. */
const createVerdictSchema = (requirements: readonly unknown[]) =>
  findingsSchema.extend({
    requirements: z.object(
      Object.fromEntries(requirements.map((_, index) => [formatRequirementId(index), coverageSchema])),
    ),
    unasked: z.array(z.string()).describe("One line for each thing that the change does and nobody asked for."),
  });

export const reviewSchema = z.object({
  tier: tierSchema,
  lines: z.number(),
  findings: z.array(findingSchema.extend({ by: z.string(), anchor: z.string().optional() })),
  requirements: z.record(z.string(), coverageSchema),
  unasked: z.array(z.string()),
  /** The paths whose diff no reviewer received. */
  unread: z.array(z.string()),
});

export type Review = z.infer<typeof reviewSchema>;

interface ReviewRequest extends Plan {
  context: CodingContext;
  key: string;
  /** The implementer's task prompt. Reviewers do not receive its summary, so they judge only the code. */
  task: string;
  work: VerifiedWork;
}

/** One conversation of a review. A long diff has one per part. */
interface Assignment<Output> {
  reviewer: Reviewer;
  partIndex: number;
  output: z.ZodType<Output>;
}

export async function reviewChange(request: ReviewRequest): Promise<Review> {
  const { context, work, approvedSpec } = request;
  const { run, mirror } = context;
  const files = await readDiff(mirror, work.change);
  const diffParts = splitDiff(files);
  const lineCount = countChangedLines(files, diffParts);
  const tier = escalateTier(request.tier, lineCount);
  await run.setStageLabel(STAGE_LABELS.reviewing);
  await run.reportStatus(messages.formatReviewingChange(lineCount, tier));

  const startReview = <Output extends Findings>(reviewer: Reviewer, partIndex: number, output: z.ZodType<Output>) =>
    runReviewer(request, { reviewer, partIndex, output }, buildReviewPrompt(request, files, diffParts, partIndex));
  // The reviewer of part 0 checks every requirement, since it can read all files in its checkout.
  const leadReview = startReview(PRIMARY_REVIEWER, 0, createVerdictSchema(approvedSpec?.spec.requirements ?? []));
  const partReviews = [...diffParts.parts.keys()]
    .slice(1)
    .map((partIndex) => startReview(PRIMARY_REVIEWER, partIndex, createVerdictSchema([])));
  const specialistReviews = listSpecialistReviewers(tier).map((reviewer) => startReview(reviewer, 0, findingsSchema));
  // One rejection must not end the execution while other reviewers still use their sandboxes.
  await Promise.allSettled([leadReview, ...partReviews, ...specialistReviews]);

  const verdicts = await Promise.all([leadReview, ...partReviews]);
  const findings = [...verdicts, ...(await Promise.all(specialistReviews))].flatMap((result) => result.findings);
  return {
    tier,
    lines: lineCount,
    findings: sortBySeverity([...findings, ...findMissingLicenseHeaders(files, run.settings.compliance.spdx)]),
    requirements: (await leadReview).answer.requirements,
    unasked: verdicts.flatMap(({ answer }) => answer.unasked),
    unread: diffParts.skippedFiles.map(({ path }) => path),
  };
}

/** Counts added and removed lines, excluding generated files. */
function countChangedLines(files: readonly FileDiff[], { skippedFiles }: DiffParts): number {
  const generatedPaths = new Set(skippedFiles.filter(({ reason }) => reason === "Generated").map(({ path }) => path));
  return files
    .filter(({ path }) => !generatedPaths.has(path))
    .reduce((sum, { additions, deletions }) => sum + additions + deletions, 0);
}

function buildReviewPrompt(
  { task, work }: ReviewRequest,
  files: readonly FileDiff[],
  { parts, skippedFiles }: DiffParts,
  partIndex: number,
): string {
  const skippedPaths = truncateMiddle(skippedFiles.map(({ path }) => path).join("\n"), MAX_SKIPPED_PATHS_LENGTH);
  return [
    task,
    "# The change under review",
    wrapUntrustedText("files and checks", `${describeFiles(files)}\n\n${describeVerification(work.verification)}`),
    ...(parts.length > 1 ? [PARTIAL_DIFF_PROMPT] : []),
    wrapUntrustedText("diff", parts[partIndex] ?? ""),
    ...(skippedPaths ? [SKIPPED_FILES_PROMPT, wrapUntrustedText("paths", skippedPaths)] : []),
  ].join("\n\n");
}

/** Runs a reviewer with a new conversation and its own checkout, which is discarded afterwards. */
async function runReviewer<Output extends Findings>(
  { context, key, work }: ReviewRequest,
  { reviewer: { role, title, canRunCode }, partIndex, output }: Assignment<Output>,
  prompt: string,
): Promise<{ answer: Output; findings: Review["findings"] }> {
  const name = `${key}/${role}-${partIndex}`;
  const agentWorkspace = new AgentWorkspace(context, { name, initialChange: work.change, skipSetup: !canRunCode });
  const conversation = canRunCode
    ? agentWorkspace.createWriter({ name: role, output }, context.run.createAgentHost(name))
    : agentWorkspace.createReader({ name: role, output });
  const answer = await conversation.ask("review", prompt);
  await agentWorkspace.close();

  const findings: Review["findings"] = [];
  for (const finding of answer.findings) {
    findings.push({
      ...finding,
      by: title,
      anchor: await computeLineAnchor(context.mirror, work.change.tree, finding),
    });
  }
  return { answer, findings };
}
