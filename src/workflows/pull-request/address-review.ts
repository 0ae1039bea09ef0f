import { z } from "zod";
import { loadPrompt } from "../../agent/prompts.ts";
import type { CodingDependencies } from "../../coding/context.ts";
import { implementerAnswerSchema } from "../../coding/implementer.ts";
import type { Run } from "../../engine/run.ts";
import type { Workflow } from "../../engine/workflow.ts";
import { postThreadReplies } from "../../github/reviews.ts";
import { joinMarkdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { sanitizeModelMarkdown } from "../../markdown/sanitize.ts";
import { createAmendLoop, loadAmendableTarget } from "./amend.ts";
import * as messages from "./messages.ts";
import { type PublishedCommit, publishWork } from "./publish.ts";
import {
  buildThreadPrompt,
  getThreadKey,
  type OpenThread,
  openThreadSchema,
  readOpenThreads,
} from "./review-threads.ts";
import { type PullRequestTarget, pullRequestInputSchema } from "./target.ts";

const MAX_THREADS_PER_RUN = 40;
const MAX_REPLY_LENGTH = 3_000;

const responseSchema = z.object({
  changed: z.boolean().describe("Whether your change to the files does what this thread asks."),
  reply: z.string().describe("Markdown, posted in the thread: what you changed, or your reason for changing nothing."),
});

const inputSchema = pullRequestInputSchema.extend({ threads: z.array(openThreadSchema) });

type AddressReviewInput = z.infer<typeof inputSchema>;
type ThreadReply = OpenThread & { hasChange: boolean; reply: SafeMarkdown };

/** Has one required field per thread, so that the model can neither omit nor invent a thread. */
const createAnswerSchema = (threads: OpenThread[]) =>
  implementerAnswerSchema.extend({
    threads: z.object(Object.fromEntries(threads.map((thread) => [getThreadKey(thread), responseSchema]))),
  });

/** Answers each open review thread with a change or an explanation. It never resolves a thread. */
export const addressReviewWorkflow: Workflow<AddressReviewInput, CodingDependencies> = {
  name: "address-review",
  queue: "coding",
  input: inputSchema,
  async run(run, input, services) {
    const openThreads = await run.step("threads", inputSchema.shape.threads, () => filterOpenThreads(run, input));
    if (openThreads.length === 0) return messages.NO_OPEN_THREADS_LEFT;
    const threads = openThreads.slice(0, MAX_THREADS_PER_RUN);
    const target = await loadAmendableTarget(services, run, input);
    const loop = await createAmendLoop(target, {
      task: loadPrompt("pull-request/address-review"),
      sections: threads.map(buildThreadPrompt),
      output: createAnswerSchema(threads),
    });
    const { summary, answer, commit } = await publishWork(target, {
      loop,
      initialOutcome: await loop.runUntilVerified(),
      async preparePublication(work, key) {
        const { explanations, changeReplies } = partitionReplies(threads, work.answer.threads);
        await postReplies(target, `${key}/reasons`, explanations);
        return { notes: changeReplies.length > 0 ? [messages.formatDeferredReplies(changeReplies)] : [] };
      },
    });

    // A reply that reports a change is posted only after the commit is on GitHub.
    const { explanations, changeReplies } = partitionReplies(threads, answer.threads);
    const replies = [...explanations, ...(commit ? changeReplies.map((reply) => appendCommitLink(reply, commit)) : [])];
    await postReplies(target, "replies", replies);
    return joinMarkdown([summary, messages.formatReplyCount(openThreads, replies)]);
  },
};

/** Drops the threads that were answered or resolved while this run was queued. */
async function filterOpenThreads({ client, record }: Run, { number, threads }: AddressReviewInput) {
  const openThreads = await readOpenThreads(client, number, record.origin);
  return threads.filter((thread) => openThreads.some(({ id }) => id === thread.id));
}

/** Splits the non-empty replies into those that report a change and those that explain why there is none. */
function partitionReplies(threads: OpenThread[], responses: Record<string, z.infer<typeof responseSchema>>) {
  const replies = threads.flatMap((thread): ThreadReply[] => {
    const response = responses[getThreadKey(thread)];
    const reply = sanitizeModelMarkdown(response?.reply ?? "", MAX_REPLY_LENGTH);
    return response && reply ? [{ ...thread, hasChange: response.changed, reply }] : [];
  });
  return {
    changeReplies: replies.filter(({ hasChange }) => hasChange),
    explanations: replies.filter(({ hasChange }) => !hasChange),
  };
}

const appendCommitLink = (threadReply: ThreadReply, { sha, replacementNumber }: PublishedCommit): ThreadReply => ({
  ...threadReply,
  reply: messages.formatReplyWithCommit(threadReply.reply, sha, replacementNumber),
});

function postReplies(
  { context: { run }, number }: PullRequestTarget,
  stepKey: string,
  replies: ThreadReply[],
): Promise<unknown> {
  const comments = replies.map(({ id, hasChange, reply }) => ({
    key: `${run.id}/${id}/${hasChange ? "change" : "reason"}`,
    thread: id,
    markdown: reply,
  }));
  return run.step(stepKey, z.unknown(), () => postThreadReplies(run.client, number, comments));
}
