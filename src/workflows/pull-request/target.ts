import { z } from "zod";
import { isFromDefaultBranch } from "../../approvals/actions/push.ts";
import { type CodingContext, type CodingDependencies, createDefaultBranchContext } from "../../coding/context.ts";
import { retrieveLessons } from "../../coding/lessons/retrieval.ts";
import { codingRequestSchema } from "../../coding/request.ts";
import { buildRepositoryPrompt, buildRequestPrompt } from "../../coding/task-prompt.ts";
import type { Run } from "../../engine/run.ts";
import { pullRequestSchema, readPullRequest } from "../../github/pull-requests.ts";
import { UserError } from "../../lib/user-error.ts";
import * as messages from "./messages.ts";

/** The number of commits of the head and of the base that `git log` shows in the sandbox. */
const HISTORY_DEPTH = 30;

export const pullRequestInputSchema = z.object({ number: z.number(), request: codingRequestSchema });

/** The input of a run on a pull request. */
export type PullRequestInput = z.infer<typeof pullRequestInputSchema>;

const snapshotSchema = z.object({
  pull: pullRequestSchema,
  /** The tip of the base branch. */
  baseTip: z.string(),
  /** The merge base of the head and `baseTip`, where the pull request's diff starts. */
  forkPoint: z.string(),
});

/** A pull request as it was when the run started. Every proposal of the run is bound to that head. */
export interface PullRequestTarget extends PullRequestInput, z.infer<typeof snapshotSchema> {
  /** Its base commit is the pull request's head. */
  context: CodingContext;
  /** The default-branch commit that repository instructions are read from. */
  trustedCommit: string;
}

export async function loadTarget(
  services: CodingDependencies,
  run: Run,
  { number, request }: PullRequestInput,
): Promise<PullRequestTarget> {
  const { context } = await createDefaultBranchContext(services, run, "default-branch");
  const { mirror, base } = context;
  const snapshot = await run.step("pull", snapshotSchema, async () => {
    const pull = await readPullRequest(run.client, number);
    if (pull?.state !== "OPEN") throw new UserError(messages.formatNotOpen(number));
    await mirror.fetchCommit(pull.head);
    const baseTip = pull.baseBranch === pull.defaultBranch ? base.commit : await mirror.fetchBranch(pull.baseBranch);
    await mirror.fetchCommit(baseTip);
    const forkPoint = await mirror.findMergeBase(pull.head, baseTip);
    if (!forkPoint) throw new UserError(messages.formatUnrelatedHistory(number, pull.baseBranch));
    return { pull, baseTip, forkPoint };
  });
  const { pull, baseTip, forkPoint } = snapshot;
  // The run can resume on a worker whose git mirror has neither commit.
  for (const commit of [pull.head, baseTip]) await mirror.fetchCommit(commit);
  const extraCommits = [...new Set([forkPoint, baseTip])];
  return {
    ...snapshot,
    number,
    request,
    context: { ...context, base: { commit: pull.head, isDefaultBranch: false, extraCommits, depth: HISTORY_DEPTH } },
    trustedCommit: base.commit,
  };
}

/** Like `loadTarget`, but fails before any model call if the head is a branch that Claw never pushes to. */
export async function loadPushableTarget(
  services: CodingDependencies,
  run: Run,
  input: PullRequestInput,
): Promise<PullRequestTarget> {
  const target = await loadTarget(services, run, input);
  const { number, pull } = target;
  if (isFromDefaultBranch(pull)) throw new UserError(messages.formatHeadIsDefaultBranch(number, pull.branch));
  return target;
}

export interface TaskPromptOptions {
  /** The command's instructions. The maintainer's text is appended to them. */
  task: string;
  /** Additional prompt sections, such as logs or review threads. */
  sections?: string[];
}

/** Builds an agent's first message. */
export async function buildPullRequestPrompt(
  target: PullRequestTarget,
  { task, sections = [] }: TaskPromptOptions,
): Promise<string> {
  const { context, request, forkPoint, baseTip, trustedCommit } = target;
  const { origin, title } = context.run.record;
  return [
    buildRequestPrompt({ ...request, text: `${task}\n\n${request.text}`.trim() }, origin.actor),
    `The pull request's own changes start from commit ${forkPoint}. Its base branch is now at ${baseTip}.`,
    ...sections,
    await buildRepositoryPrompt(context, trustedCommit),
    ...(await retrieveLessons(context, [title, request.text, ...sections].join("\n\n"))),
  ].join("\n\n");
}
