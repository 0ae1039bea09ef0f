import { z } from "zod";
import type { Invocation } from "../../../commands/command.ts";
import { acceptsFreeText, type CommandResult, dispatchCommand } from "../../../commands/dispatch.ts";
import { COMMANDS, type CommandDependencies } from "../../../commands/table.ts";
import type { RepoClient } from "../../../github/client.ts";
import { readSettingsIfValid } from "../../../github/contents.ts";
import { hasMinimumRole, readRole } from "../../../github/roles.ts";
import { findUserCommand } from "../../../markdown/find-command.ts";
import type { MailboxDependencies } from "../../../queue/mailbox.ts";
import {
  type EventContext,
  getItemNumber,
  isHuman,
  itemPayloadSchema,
  type Listener,
  userPayloadSchema,
} from "../listener.ts";
import * as messages from "../messages.ts";
import { sendReply } from "../replies.ts";
import { consumeReplyQuota } from "../reply-quota.ts";

const commentSchema = z.object({
  id: z.number(),
  body: z.string(),
  created_at: z.string(),
  user: userPayloadSchema.nullable(),
});
const commentEventSchema = z.object({ issue: itemPayloadSchema, comment: commentSchema });

const reviewEventSchema = z.object({
  pull_request: itemPayloadSchema,
  review: z.object({
    id: z.number(),
    body: z.string().nullable(),
    submitted_at: z.string(),
    user: userPayloadSchema.nullable(),
  }),
});

const reviewCommentEventSchema = z.object({
  pull_request: itemPayloadSchema,
  comment: commentSchema.extend({
    path: z.string(),
    start_line: z.number().nullish(),
    line: z.number().nullish(),
    original_line: z.number().nullish(),
    side: z.string().nullish(),
  }),
});

/** A comment, a review or an inline review comment. */
interface Post {
  kind: "comment" | "review" | "review-comment";
  id: number;
  body: string;
  createdAt: string;
  user: z.infer<typeof userPayloadSchema> | null;
  item: z.infer<typeof itemPayloadSchema>;
  /** The file and line of an inline comment, as a sentence. */
  location?: string;
}

/** The REST API has no reactions for a review. */
const REACTION_ROUTES = {
  comment: "POST /repos/{owner}/{repo}/issues/comments/{comment_id}/reactions",
  "review-comment": "POST /repos/{owner}/{repo}/pulls/comments/{comment_id}/reactions",
} as const;

const labelEventSchema = z.object({
  issue: itemPayloadSchema.optional(),
  pull_request: itemPayloadSchema.optional(),
  label: z.object({ name: z.string() }),
  sender: userPayloadSchema,
});

const isPossibleCommand = ({ user, body }: Pick<Post, "user" | "body">) =>
  !!user && isHuman(user) && /claw/i.test(body);

const postFieldsSchema = z.object({ body: z.string(), user: userPayloadSchema }).optional();
const anyPostEventSchema = z.object({ comment: postFieldsSchema, review: postFieldsSchema });

/** A fast check with false positives but no false negatives. */
export function isPossibleApproval(payload: unknown): boolean {
  const { data: event } = anyPostEventSchema.safeParse(payload);
  const post = event?.comment ?? event?.review;
  return !!post && /approve/i.test(post.body) && isPossibleCommand(post);
}

async function runPostCommand(post: Post, context: EventContext<CommandDependencies>): Promise<void> {
  const { kind, id, user, item, location } = post;
  const { dependencies, client, source } = context;
  if (!user) return;
  const isAuthorTrusted = async () => hasMinimumRole(await readRole(client, user.login, user.id), "triage");
  const command = await findUserCommand(post.body, isAuthorTrusted);
  if (command === undefined) return;
  let reactionRequest: Promise<unknown> | undefined;
  const addReaction = () => {
    if (kind === "review") return;
    reactionRequest = client
      .request(REACTION_ROUTES[kind], { ...client.repoParams, comment_id: id, content: "eyes" })
      .catch((error: unknown) => dependencies.log.debug({ err: error }, "Failed to add a reaction"));
  };
  // `commentId` orders the command among the thread's comments. Reviews and their comments have unrelated ids.
  const commentId = kind === "comment" ? id : undefined;
  const invocation: Invocation = {
    source,
    text: location && acceptsFreeText(command) ? `${command}\n\n${location}` : command,
    origin: { actor: user.login, channel: "comment", commentId, at: Date.parse(post.createdAt) },
    accountId: user.id,
    thread: toCommandThread(item, kind !== "comment" || !!item.pull_request),
  };
  const result = await dispatchCommand(dependencies, client, invocation, addReaction);
  await postCommandReply(context, item.number, user.login, result);
  await reactionRequest;
}

/** Creates a listener that runs the `/claw` command in a new post. */
function createCommandListener<Payload>(
  name: string,
  payloadSchema: z.ZodType<Payload>,
  toPost: (payload: Payload) => Post,
): Listener<Payload, CommandDependencies> {
  return {
    name,
    payloadSchema,
    shouldHandle: (payload) => isPossibleCommand(toPost(payload)),
    getSource: (payload) => `${toPost(payload).kind}/${toPost(payload).id}`,
    getPartition: (payload) => `thread/${toPost(payload).item.number}`,
    handle: (payload, context) => runPostCommand(toPost(payload), context),
    handleFinalFailure: (payload, { dependencies, client, source }) =>
      sendReply(dependencies, {
        repoId: client.repo.id,
        number: toPost(payload).item.number,
        key: source,
        markdown: messages.COMMAND_FAILED,
      }),
  };
}

export const commentCommandListener = createCommandListener(
  "comment-command",
  commentEventSchema,
  ({ issue, comment }) => ({
    ...comment,
    kind: "comment",
    createdAt: comment.created_at,
    item: issue,
  }),
);

export const reviewCommandListener = createCommandListener(
  "review-command",
  reviewEventSchema,
  ({ pull_request, review }) => ({
    ...review,
    kind: "review",
    body: review.body ?? "",
    createdAt: review.submitted_at,
    item: pull_request,
  }),
);

export const reviewCommentCommandListener = createCommandListener(
  "review-comment-command",
  reviewCommentEventSchema,
  ({ pull_request, comment }) => ({
    ...comment,
    kind: "review-comment",
    createdAt: comment.created_at,
    item: pull_request,
    location: messages.formatCommentLocation({
      path: comment.path,
      startLine: comment.start_line,
      line: comment.line ?? comment.original_line,
      isOldVersion: comment.side === "LEFT",
    }),
  }),
);

/** Runs a label's command with the role of the user who added it. For an issue form, that is the issue's author. */
export const labelCommandListener: Listener<z.infer<typeof labelEventSchema>, CommandDependencies> = {
  name: "label-command",
  payloadSchema: labelEventSchema,
  shouldHandle: ({ sender }) => isHuman(sender),
  getPartition: (event) => `thread/${getItemNumber(event)}`,

  async handle({ issue, pull_request, label, sender }, context) {
    const { dependencies, client, source } = context;
    const item = issue ?? pull_request;
    const text = await findLabelCommand(client, label.name.toLowerCase());
    if (!item || text === undefined) return;
    // In this payload `updated_at` is when the label was added, however late the delivery is.
    const origin = { actor: sender.login, channel: "label" as const, at: Date.parse(item.updated_at) };
    const thread = toCommandThread(item, !issue || !!issue.pull_request);
    const result = await dispatchCommand(dependencies, client, { source, text, origin, thread });
    // A user who only submitted an issue form did not request the command, and gets no error reply.
    if (hasMinimumRole(result.role, "triage")) await postCommandReply(context, item.number, sender.login, result);
  },
};

/** The `labels` setting overrides the built-in `claw:*` labels. `label` must be lowercase. */
async function findLabelCommand(client: RepoClient, label: string): Promise<string | undefined> {
  const builtInCommand = COMMANDS.find(({ name, allowsLabel }) => allowsLabel && label === `claw:${name}`)?.name;
  const commandsByLabel = (await readSettingsIfValid(client))?.labels ?? {};
  return Object.entries(commandsByLabel).find(([name]) => name.toLowerCase() === label)?.[1] ?? builtInCommand;
}

function toCommandThread(item: z.infer<typeof itemPayloadSchema>, isPull: boolean): Invocation["thread"] {
  const labels = item.labels.map(({ name }) => name);
  return { number: item.number, isPull, author: item.user?.login ?? "ghost", labels };
}

async function postCommandReply(
  { dependencies, client, source }: EventContext<MailboxDependencies>,
  number: number,
  actor: string,
  { role, reply }: CommandResult,
): Promise<void> {
  if (reply === undefined) return;
  const repoId = client.repo.id;
  if (!hasMinimumRole(role, "triage") && !(await consumeReplyQuota(dependencies.redis, repoId, actor, number))) return;
  await sendReply(dependencies, { repoId, number, key: source, markdown: reply });
}
