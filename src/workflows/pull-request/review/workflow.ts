import type { Redis } from "ioredis";
import { z } from "zod";
import type { AnswerValidator } from "../../../agent/conversation.ts";
import { wrapUntrustedText } from "../../../agent/prompts.ts";
import { AgentWorkspace } from "../../../coding/agent-workspace.ts";
import type { CodingDependencies } from "../../../coding/context.ts";
import { splitDiff } from "../../../coding/review/diff-parts.ts";
import {
  computeLineAnchor,
  type Finding,
  type FindingFingerprint,
  findingFingerprintSchema,
  findingSchema,
  isSameFinding,
  sortBySeverity,
} from "../../../coding/review/findings.ts";
import type { Workflow } from "../../../engine/workflow.ts";
import { computeDiff, type FileDiff } from "../../../git/diff.ts";
import { hasStatus } from "../../../github/errors.ts";
import { postReview } from "../../../github/reviews.ts";
import { redactSecrets } from "../../../lib/secrets.ts";
import { DAY_MS } from "../../../lib/time.ts";
import {
  buildPullRequestPrompt,
  loadTarget,
  type PullRequestInput,
  type PullRequestTarget,
  pullRequestInputSchema,
} from "../target.ts";
import * as messages from "./messages.ts";

const FINGERPRINT_TTL_MS = 365 * DAY_MS;
const MAX_FINDINGS_PER_PART = 15;

const REVIEW_PROMPT = "Review the pull request below.";
const PREVIOUS_FINDINGS_PROMPT =
  "Earlier reviews of this pull request raised the findings below. Each is still open, or a person has dismissed it. Do not raise them again, in any wording.";

const verdictSchema = z.object({
  summary: z.string().describe("Two or three sentences: what this diff does, and where its risk lies."),
  findings: z.array(findingSchema).max(MAX_FINDINGS_PER_PART),
});

type Verdict = z.infer<typeof verdictSchema>;

/** Posts a comment-only review of a pull request. It runs none of the code, and neither approves nor blocks. */
export const reviewWorkflow: Workflow<PullRequestInput, CodingDependencies> = {
  name: "review",
  queue: "coding",
  input: pullRequestInputSchema,
  async run(run, input, services) {
    const target = await loadTarget(services, run, input);
    const files = await computeDiff(target.context.mirror, target.forkPoint, target.pull.head);
    const { parts, skippedFiles } = splitDiff(files);
    if (skippedFiles.length > 0) await run.saveArtifact("files not read", messages.formatSkippedFiles(skippedFiles));

    const store = createFingerprintStore(services.redis, run.record.repoId, target.number);
    const previousFindings = await run.step("earlier", z.array(findingFingerprintSchema), store.list);
    const { summaries, findings: allFindings } = await reviewParts(target, parts, previousFindings);
    const { findings, fingerprints } = await selectNewFindings(target, allFindings, previousFindings);
    const duplicateCount = allFindings.length - findings.length;
    const report = {
      commit: target.pull.head,
      summaries,
      findings,
      duplicateCount,
      fileCount: files.length,
      skippedFiles,
    };

    await run.step("post", z.unknown(), async () => {
      await postReport(target, report, files);
      await store.add(fingerprints);
    });
    return messages.formatReviewHeadline(report);
  },
};

/** Reviews each of `parts` in a separate conversation. */
async function reviewParts(target: PullRequestTarget, parts: string[], previousFindings: FindingFingerprint[]) {
  const { context, forkPoint, pull } = target;
  const { run, mirror } = context;
  const agentWorkspace = new AgentWorkspace(context, { name: "review", skipSetup: true });
  const previousTitles = previousFindings.map(({ path, title }) => `${path}: ${title}`).join("\n");
  const sections = previousTitles
    ? [PREVIOUS_FINDINGS_PROMPT, wrapUntrustedText("earlier findings", previousTitles)]
    : [];
  const taskPrompt = await buildPullRequestPrompt(target, { task: REVIEW_PROMPT, sections });

  const paths = new Set([...(await mirror.listFiles(forkPoint)), ...(await mirror.listFiles(pull.head))]);
  const hasValidPath = ({ path }: Finding) => paths.has(path);
  // The last attempt is always accepted, so that an invalid path loses one finding instead of the whole review.
  const validatePaths: AnswerValidator<Verdict> = ({ findings }, { isLastAttempt }) =>
    isLastAttempt
      ? []
      : findings.filter((finding) => !hasValidPath(finding)).map(({ path }) => `There is no file ${path}.`);

  const role = { name: "pull-reviewer", output: verdictSchema };
  const verdicts: Verdict[] = [];
  for (const [index, part] of parts.entries()) {
    const partNumber = index + 1;
    await run.reportStatus(messages.formatReadingDiff(partNumber, parts.length));
    const reviewer = agentWorkspace.createReader(role, run.createAgentHost(`review-${partNumber}`));
    const message = `${taskPrompt}\n\n# The diff, part ${partNumber} of ${parts.length}\n\n${wrapUntrustedText("diff", part)}`;
    verdicts.push(await reviewer.ask("review", message, validatePaths));
  }
  return {
    summaries: verdicts.map(({ summary }) => summary),
    findings: verdicts.flatMap(({ findings }) => findings).filter(hasValidPath),
  };
}

/** Returns the findings that are not in `previousFindings`, most severe first, with their fingerprints. */
async function selectNewFindings(
  { context, pull }: PullRequestTarget,
  allFindings: Finding[],
  previousFindings: FindingFingerprint[],
) {
  const findings: Finding[] = [];
  const fingerprints: FindingFingerprint[] = [];
  for (const finding of sortBySeverity(allFindings)) {
    const anchor = await computeLineAnchor(context.mirror, pull.head, finding);
    const fingerprint = { path: finding.path, title: redactSecrets(finding.title), anchor };
    if (previousFindings.some((previous) => isSameFinding(fingerprint, previous))) continue;
    findings.push(finding);
    fingerprints.push(fingerprint);
  }
  return { findings, fingerprints };
}

async function postReport(
  { context: { run }, number }: PullRequestTarget,
  report: messages.ReviewReport,
  files: FileDiff[],
): Promise<void> {
  const key = `${run.id}/review`;
  try {
    await postReview(run.client, number, { key, ...messages.composeReview(report, files) });
  } catch (error) {
    if (!hasStatus(error, 422)) throw error;
    // GitHub's diff can differ from git's: it omits large files and tracks the moving base. Retry with no inline comments.
    await postReview(run.client, number, { key, ...messages.composeReview(report, []) });
  }
}

/** Fingerprints are stored in Redis instead of being read from GitHub, because deleting a comment dismisses a finding. */
function createFingerprintStore(redis: Redis, repoId: number, number: number) {
  const key = `findings:${repoId}:${number}`;
  return {
    list: async () => (await redis.smembers(key)).map((json) => findingFingerprintSchema.parse(JSON.parse(json))),
    async add(fingerprints: FindingFingerprint[]) {
      if (fingerprints.length === 0) return;
      await redis.sadd(key, ...fingerprints.map((fingerprint) => JSON.stringify(fingerprint)));
      await redis.pexpire(key, FINGERPRINT_TTL_MS);
    },
  };
}
