import { z } from "zod";
import { wrapUntrustedText } from "../../agent/prompts.ts";
import { type ProposalDraft, proposeWithoutRevision } from "../../approvals/propose.ts";
import { AgentWorkspace } from "../../coding/agent-workspace.ts";
import { type CodingContext, type CodingDependencies, createDefaultBranchContext } from "../../coding/context.ts";
import { ImplementationLoop } from "../../coding/implementation-loop.ts";
import { createAgentImplementer, implementerAnswerSchema, type VerifiedWork } from "../../coding/implementer.ts";
import { draftNewPullRequest } from "../../coding/new-pull-request.ts";
import { proposeUntilFinal } from "../../coding/propose-change.ts";
import { buildRepositoryPrompt } from "../../coding/task-prompt.ts";
import { isActive } from "../../engine/record.ts";
import type { Workflow } from "../../engine/workflow.ts";
import { readRecentTags, readTag, type Tag } from "../../github/releases.ts";
import { redactSecrets } from "../../lib/secrets.ts";
import { UserError } from "../../lib/user-error.ts";
import { sanitizeModelMarkdown } from "../../markdown/sanitize.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";
import * as messages from "./messages.ts";
import { reportActionsRuns, waitForMerge } from "./polling.ts";
import { isVersion, resolveReleaseName } from "./version.ts";

const MAX_LENGTH = { commitMessage: 500, commitLog: 80_000, releaseNotes: 30_000 };
const MAX_LISTED_COMMITS = 400;
const MAX_COMPARED_TAGS = 10;

const releaseInputSchema = z.object({ version: z.string() });

const releasePlanSchema = z.object({ version: z.string(), tag: z.string(), prerelease: z.boolean(), task: z.string() });

const releaserAnswerSchema = implementerAnswerSchema.extend({
  notes: z.string().describe("The release notes in Markdown: this version's changelog entry, without its heading."),
});

/** Takes two approvals: one for the pull request that bumps the version and, after its merge, one for the release. */
export const releaseWorkflow: Workflow<z.infer<typeof releaseInputSchema>, CodingDependencies> = {
  name: "release",
  queue: "coding",
  input: releaseInputSchema,
  async run(run, { version }, services) {
    const { context, branch } = await createDefaultBranchContext(services, run, "base");
    const { tag, prerelease, task } = await run.step("plan", releasePlanSchema, () => planRelease(context, version));
    const loop = new ImplementationLoop(new AgentWorkspace(context, { name: "release" }), {
      implementer: createAgentImplementer("releaser"),
      task,
      output: releaserAnswerSchema,
    });

    const { work, decision } = await proposeUntilFinal(loop, {
      initialOutcome: await loop.runUntilVerified(),
      draftProposal: (verifiedWork) => draftVersionBump(context, branch, tag, verifiedWork),
    });
    const pullNumber = decision?.results[0]?.number;
    if (decision && pullNumber === undefined) return decision.summary;
    // An empty change means that the branch already has the version and the changelog, so its tip is released.
    let commit = context.base.commit;
    if (pullNumber !== undefined) {
      const mergeCommit = await waitForMerge(run, pullNumber);
      if (!mergeCommit) return messages.formatClosedUnmerged(pullNumber);
      commit = mergeCommit;
    }

    const notes = sanitizeModelMarkdown(work.answer.notes, MAX_LENGTH.releaseNotes);
    const { results, summary } = await proposeWithoutRevision(services, run, "publish", {
      title: `Release ${tag}`,
      evidence: notes,
      actions: [{ kind: "release", tag, commit, prerelease, notes }],
    });
    if (results[0]?.status === "done") await reportActionsRuns(run, { name: tag, commit });
    return summary;
  },
};

async function planRelease(
  context: CodingContext,
  requestedVersion: string,
): Promise<z.infer<typeof releasePlanSchema>> {
  const { run, mirror, base } = context;
  await mirror.fetchCommit(base.commit);
  const previousTag = await findPreviousTag(context);
  const { version, tag, prerelease } = resolveReleaseName(requestedVersion, previousTag);
  if (await readTag(run.client, tag)) throw new UserError(messages.formatTagExists(tag));
  await assertNoConcurrentRelease(context, version);

  const commits = await mirror.listCommits(base.commit, { since: previousTag?.commit, limit: MAX_LISTED_COMMITS });
  const logEntries = commits.map(
    ({ sha, author, message }) =>
      `${sha.slice(0, 10)} ${author.name}\n${truncateMiddle(message.trim(), MAX_LENGTH.commitMessage)}`,
  );
  const today = new Date().toISOString().slice(0, 10);
  const sections = [
    `# Release\n\nVersion: ${version}\nTag: ${tag}\nDate: ${today}\nPrevious tag: ${previousTag?.name ?? "none"}`,
    `# Commits since then, newest first${commits.length === MAX_LISTED_COMMITS ? `, cut off at ${MAX_LISTED_COMMITS}` : ""}`,
    wrapUntrustedText("commits", truncateMiddle(redactSecrets(logEntries.join("\n\n")), MAX_LENGTH.commitLog)),
    await buildRepositoryPrompt(context, base.commit),
  ];
  return { version, tag, prerelease, task: sections.join("\n\n") };
}

/** Returns the version tag with the smallest commit distance from the branch. The newest tag could be a backport. */
async function findPreviousTag({ run, mirror, base }: CodingContext): Promise<Tag | undefined> {
  const versionTags = (await readRecentTags(run.client)).filter(({ name }) => isVersion(name));
  let nearest: { tag: Tag; distance: number } | undefined;
  for (const tag of versionTags.slice(0, MAX_COMPARED_TAGS)) {
    await mirror.fetchCommit(tag.commit);
    const distance = Number(await mirror.runGitText(["rev-list", "--count", `${tag.commit}...${base.commit}`]));
    if (!nearest || distance < nearest.distance) nearest = { tag, distance };
  }
  return nearest?.tag;
}

/** Throws if another active run releases `version`, which would open a second pull request. */
async function assertNoConcurrentRelease({ run, services }: CodingContext, version: string): Promise<void> {
  const firstRun = (await services.runs.listUnfinalized())
    .filter((other) => other.repoId === run.record.repoId && other.workflow === releaseWorkflow.name && isActive(other))
    .find(({ input }) => resolveReleaseName(releaseInputSchema.parse(input).version, undefined).version === version);
  if (firstRun && firstRun.id !== run.id) throw new UserError(messages.formatReleaseInProgress(firstRun.id, version));
}

async function draftVersionBump(
  context: CodingContext,
  baseBranch: string,
  tag: string,
  work: VerifiedWork,
): Promise<ProposalDraft> {
  const draft = await draftNewPullRequest(context, work, {
    title: `Release ${tag}`,
    branch: `claw/release-${context.run.id}`,
    baseBranch,
    notes: [messages.formatReleaseFollowsMerge(tag)],
  });
  return { ...draft, title: `Prepare the release of ${tag}` };
}
