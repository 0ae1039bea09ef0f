import { z } from "zod";
import { formatGitHubRejection } from "../../approvals/actions/messages.ts";
import { isPermanentGitHubError } from "../../github/errors.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import { UserError } from "../../lib/user-error.ts";
import type { Button } from "./buttons.ts";
import { renderTextParts } from "./cards.ts";
import type { Outbox } from "./outbox.ts";

export const chatEventSchema = z.object({
  chatId: z.number(),
  forumTopicId: z.number().optional(),
  userId: z.number(),
  /** The idempotency key of the message or callback query. */
  source: z.string(),
  at: z.number(),
  /** The message that the bot replies to. */
  messageId: z.number().optional(),
});

/** An incoming message or callback query. */
export type ChatEvent = z.infer<typeof chatEventSchema>;

export interface ChatReply {
  markdown: SafeMarkdown;
  buttons?: Button[][];
  repoUrl?: string;
}

export function sendChatReply(
  outbox: Outbox,
  event: ChatEvent,
  { markdown, buttons, repoUrl }: ChatReply,
): Promise<void> {
  const parts = renderTextParts(markdown, repoUrl, buttons);
  return outbox.upsertPost(event.chatId, event.source, {
    parts,
    replyTo: event.messageId,
    forumTopicId: event.forumTopicId,
  });
}

/** Returns the message of a permanent error, whose retries would only block the chat. Rethrows any other error. */
export function describeRejection(error: unknown): SafeMarkdown {
  if (isPermanentGitHubError(error)) return formatGitHubRejection(error.message);
  if (error instanceof UserError) return error.message;
  throw error;
}

/** Sends the reply that `handleEvent` returns, or the message of the permanent error that it throws. */
export async function replyWithResult(
  outbox: Outbox,
  event: ChatEvent,
  handleEvent: () => Promise<ChatReply | undefined>,
): Promise<void> {
  const reply = await handleEvent().catch((error: unknown) => ({ markdown: describeRejection(error) }));
  if (reply) await sendChatReply(outbox, event, reply);
}
