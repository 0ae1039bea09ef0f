// A draft is text that the sender may not intend as a task, such as a plain message, a transcript or a forward.
// The bot echoes it and acts on it only after the sender confirms.
import type { Redis } from "ioredis";
import type { Logger } from "pino";
import { z } from "zod";
import type { ModelClient } from "../../agent/model-client.ts";
import type { Role } from "../../github/roles.ts";
import { UserError } from "../../lib/user-error.ts";
import type { JobQueue } from "../../queue/job-queue.ts";
import { Mailbox } from "../../queue/mailbox.ts";
import type { BotApi } from "./api.ts";
import { type ButtonAction, createButton } from "./buttons.ts";
import * as messages from "./messages.ts";
import type { Outbox, ReplyTarget } from "./outbox.ts";
import { type ChatReply, chatEventSchema, replyWithResult, sendChatReply } from "./replies.ts";
import { type RepoSelectionDependencies, resolveCurrentRepoId } from "./repo-selection.ts";
import { commandRequestSchema, type Sender } from "./sender.ts";
import { recordingSchema } from "./update.ts";

const DRAFT_TTL_SECONDS = 24 * 3600;
/** A draft must be displayed untruncated, since the sender confirms all of it. */
const MAX_DRAFT_LENGTH = 15_000;

export interface DraftDependencies {
  redis: Redis;
  outbox: Outbox;
}

/** The draft is the argument of `command` if that is set, or else steers `runId`, or else is a new task or question. */
const draftTargetSchema = commandRequestSchema
  .omit({ text: true })
  .extend({ event: chatEventSchema, repoName: z.string(), command: z.string().optional() });
type DraftTarget = z.infer<typeof draftTargetSchema>;

const draftSchema = draftTargetSchema.extend({ words: z.string(), lastPartId: z.number().optional() });
type Draft = z.infer<typeof draftSchema>;

const buildDraftKey = (chatId: number, messageId: number | string) => `telegram-draft:${chatId}:${messageId}`;

async function findDraft(redis: Redis, key: string): Promise<Draft | undefined> {
  const json = await redis.get(key);
  return json === null ? undefined : draftSchema.parse(JSON.parse(json));
}

async function requireDraft(redis: Redis, key: string): Promise<Draft> {
  const draft = await findDraft(redis, key);
  if (!draft) throw new UserError(messages.DRAFT_EXPIRED);
  return draft;
}

export async function resolveDraftTarget(
  dependencies: RepoSelectionDependencies,
  sender: Sender,
  replyTarget: ReplyTarget | undefined,
  requiredRole: Role,
): Promise<DraftTarget> {
  const repoId = replyTarget?.repoId ?? (await resolveCurrentRepoId(dependencies, sender));
  const { repo } = await sender.openRepo(repoId, requiredRole);
  return { repoId: repo.id, runId: replyTarget?.runId, event: sender.event, repoName: repo.fullName };
}

/** Stores the draft and returns the reply that asks for confirmation. */
export async function createDraft(redis: Redis, target: DraftTarget, text: string): Promise<ChatReply> {
  if (!text) throw new UserError(messages.DRAFT_EMPTY);
  if (text.length > MAX_DRAFT_LENGTH) throw new UserError(messages.DRAFT_TOO_LONG);
  const { chatId, messageId = 0 } = target.event;
  const key = buildDraftKey(chatId, messageId);
  // NX: a retried transcription can return different text, and the first version may already be displayed.
  await redis.set(key, JSON.stringify({ ...target, words: text } satisfies Draft), "EX", DRAFT_TTL_SECONDS, "NX");
  return renderPendingDraft(await requireDraft(redis, key));
}

function renderPendingDraft(draft: Draft): ChatReply {
  const { messageId = 0 } = draft.event;
  const submitButtons =
    draft.command || draft.runId
      ? [createButton("▶️ Send", "start", messageId)]
      : [createButton("🔧 Fix", "start", messageId), createButton("💬 Ask", "ask", messageId)];
  const buttons = [[...submitButtons, createButton("Cancel", "drop", messageId)]];
  return { markdown: messages.formatDraft(draft, "pending"), buttons };
}

/** Appends `part` once, and updates the echo. A draft that becomes too long is deleted, and later parts are ignored. */
export async function appendToDraft(
  { redis, outbox }: DraftDependencies,
  chatId: number,
  draftId: number,
  part: { messageId: number; text: string },
): Promise<void> {
  const key = buildDraftKey(chatId, draftId);
  const draft = await findDraft(redis, key);
  if (!draft) return;
  const words = draft.lastPartId === part.messageId ? draft.words : draft.words + part.text;
  if (words.length > MAX_DRAFT_LENGTH) {
    await sendChatReply(outbox, draft.event, { markdown: messages.DRAFT_TOO_LONG });
    await redis.del(key);
    return;
  }
  const extendedDraft = { ...draft, words, lastPartId: part.messageId };
  await redis.set(key, JSON.stringify(extendedDraft), "EX", DRAFT_TTL_SECONDS);
  await sendChatReply(outbox, draft.event, renderPendingDraft(extendedDraft));
}

function buildCommandText({ command, runId, words }: Draft, action: ButtonAction): string {
  if (command) return `${command} ${words}`;
  // The newline keeps a task such as "CI" from being parsed as the command `fix ci`.
  return `${runId ? "steer" : action === "ask" ? "ask" : "fix"}\n${words}`;
}

/** Submits or discards the draft and then deletes it, so that only the first callback query has an effect. */
export async function finalizeDraft(
  { redis, outbox }: DraftDependencies,
  sender: Sender,
  messageId: string,
  action: ButtonAction,
): Promise<ChatReply | undefined> {
  const key = buildDraftKey(sender.event.chatId, messageId);
  const draft = await requireDraft(redis, key);
  if (draft.event.userId !== sender.event.userId) throw new UserError(messages.DRAFT_NOT_OWNED);
  const status = action === "drop" ? "cancelled" : "submitted";
  const text = buildCommandText(draft, action);
  const reply = status === "submitted" ? await sender.dispatchCommand({ ...draft, text }) : undefined;
  await sendChatReply(outbox, draft.event, { markdown: messages.formatDraft(draft, status) });
  await redis.del(key);
  return reply;
}

/** Separate from the inbox, so that a `/stop` never waits for a transcription. */
export const recordingMailbox = new Mailbox(
  { name: "telegram-voice", queue: "telegram" },
  draftTargetSchema.extend({ recording: recordingSchema }),
);

export interface TranscriptionDependencies extends DraftDependencies {
  bot: BotApi;
  models: ModelClient;
  jobs: JobQueue;
  log: Logger;
}

export const recordingTasks = recordingMailbox.createTasks<TranscriptionDependencies>(
  ({ redis, outbox, bot, models }, { recording, ...target }) =>
    replyWithResult(outbox, target.event, async () => {
      const { name, bytes } = await bot.downloadFile(recording);
      return createDraft(redis, target, await models.transcribeAudio(bytes, name));
    }),
  ({ outbox }, { event }) => sendChatReply(outbox, event, { markdown: messages.TRANSCRIPTION_FAILED }),
);
