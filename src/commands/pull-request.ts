import type { CodingDependencies } from "../coding/context.ts";
import { readCodingRequest } from "../coding/request.ts";
import { addLessonLearning } from "../workflows/lessons/learning.ts";
import { addressReviewWorkflow } from "../workflows/pull-request/address-review.ts";
import { fixCiWorkflow } from "../workflows/pull-request/ci/workflow.ts";
import { rebaseWorkflow } from "../workflows/pull-request/rebase.ts";
import { reviewWorkflow } from "../workflows/pull-request/review/workflow.ts";
import { readOpenThreads } from "../workflows/pull-request/review-threads.ts";
import { type Command, type CommandContext, requirePullRequest, startRun } from "./command.ts";
import * as messages from "./messages.ts";

export const reviewCommand: Command<CodingDependencies> = {
  name: "review",
  usage: "[TEXT]",
  summary: "Review this pull request, with inline findings and suggestions",
  role: "triage",
  allowsLabel: true,
  workflows: [reviewWorkflow],
  handle: async (context) => startRun(context, reviewWorkflow, await buildPullRequestRun(context, "Review")),
};

export const fixCiCommand: Command<CodingDependencies> = {
  name: "fix ci",
  summary: "Find out why this pull request's checks fail, and propose a fix",
  role: "write",
  allowsLabel: true,
  workflows: [addLessonLearning(fixCiWorkflow)],
  handle: async (context) => startRun(context, fixCiWorkflow, await buildPullRequestRun(context, "Fix CI on")),
};

export const addressReviewCommand: Command<CodingDependencies> = {
  name: "address review",
  summary: "Answer each unresolved review thread with a change or a reason",
  role: "write",
  allowsLabel: true,
  workflows: [addLessonLearning(addressReviewWorkflow)],
  async handle(context) {
    const threads = await readOpenThreads(context.client, requirePullRequest(context).number, context.origin);
    if (threads.length === 0) return messages.NO_OPEN_REVIEW_THREADS;
    const runRequest = await buildPullRequestRun(context, "Address the review of");
    return startRun(context, addressReviewWorkflow, { ...runRequest, input: { ...runRequest.input, threads } });
  },
};

export const rebaseCommand: Command<CodingDependencies> = {
  name: "rebase",
  usage: "[TEXT]",
  summary: "Rebase this pull request, resolve its conflicts, and propose the push",
  role: "write",
  allowsLabel: true,
  workflows: [addLessonLearning(rebaseWorkflow)],
  handle: async (context) => startRun(context, rebaseWorkflow, await buildPullRequestRun(context, "Rebase")),
};

/** Builds the request for a run on the command's pull request. */
export async function buildPullRequestRun(context: CommandContext, titlePrefix: string) {
  const { number } = requirePullRequest(context);
  const request = await readCodingRequest(context.client, context.origin, number, context.args);
  return {
    input: { number, request },
    title: `${titlePrefix} #${number}: ${request.item?.pin.title}`,
    items: [number],
  };
}
