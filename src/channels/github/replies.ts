import type { Logger } from "pino";
import { z } from "zod";
import type { GitHub } from "../../github/github.ts";
import { ignoreUnwritableThread } from "../../github/locked-thread.ts";
import { safeMarkdownSchema } from "../../lib/safe-markdown.ts";
import { Mailbox, type MailboxDependencies } from "../../queue/mailbox.ts";

const replySchema = z.object({ repoId: z.number(), number: z.number(), key: z.string(), markdown: safeMarkdownSchema });

const outbox = new Mailbox({ name: "reply", queue: "comments" }, replySchema);

/** Posts a comment that belongs to no run, once for each `reply.key`. A rate limit delays the comment, not the caller. */
export function sendReply(dependencies: MailboxDependencies, reply: z.infer<typeof replySchema>): Promise<void> {
  return outbox.send(dependencies, `${reply.repoId}/${reply.number}`, `${reply.repoId}/${reply.key}`, reply);
}

export const replyTasks = outbox.createTasks<MailboxDependencies & { github: GitHub; log: Logger }>(
  ({ github, log }, { repoId, number, key, markdown }) =>
    ignoreUnwritableThread(log, { repoId, number }, async () => {
      const { comments } = await github.getClient(repoId);
      await comments.post(number, key, markdown);
    }),
);
