import type { Logger } from "pino";
import { PROPOSAL_ID_PREFIX } from "../../approvals/proposal.ts";
import type { ProposalStore } from "../../approvals/proposal-store.ts";
import { splitFirstLine } from "../../commands/arguments.ts";
import { acceptsFreeText } from "../../commands/dispatch.ts";
import { parseListArguments } from "../../commands/list-arguments.ts";
import { splitCommand } from "../../commands/parser.ts";
import { COMMANDS } from "../../commands/table.ts";
import type { RunStore } from "../../engine/run-store.ts";
import { isSameLogin } from "../../github/repo.ts";
import { isShortId } from "../../lib/ids.ts";
import { UserError } from "../../lib/user-error.ts";
import type { JobQueue } from "../../queue/job-queue.ts";
import { replyToUnlinkedUser } from "./account-linking.ts";
import type { BotApi } from "./api.ts";
import { readExcludedItems } from "./approval-cards.ts";
import { arrangeInRows, createButton } from "./buttons.ts";
import { CHAT_COMMANDS } from "./chat-commands.ts";
import { isGroupChat } from "./chat-settings.ts";
import { type ParsedMessage, parseMessage } from "./command-parser.ts";
import { createDraft, type DraftDependencies, recordingMailbox, resolveDraftTarget } from "./drafts.ts";
import * as messages from "./messages.ts";
import type { ReplyTarget } from "./outbox.ts";
import { continuePaste, isPossiblePasteStart, recordPastePart } from "./pastes.ts";
import { type ChatEvent, type ChatReply, replyWithResult } from "./replies.ts";
import { type RepoSelectionDependencies, resolveCurrentRepoId } from "./repo-selection.ts";
import { Sender, type SenderDependencies } from "./sender.ts";
import { createStopPicker } from "./stop-picker.ts";
import { getForumTopicId, isForwardedOrViaBot, type Message, restoreMarkdown } from "./update.ts";

const MAX_SHOW_BUTTON_COUNT = 10;
/** The commands whose first argument is a proposal id. */
const PROPOSAL_COMMANDS = ["approve", "reject", "undo", "explain"];

export type MessageDependencies = SenderDependencies &
  DraftDependencies & { bot: BotApi; log: Logger; jobs: JobQueue; proposals: ProposalStore; runs: RunStore };

export const createMessageEvent = (message: Message): ChatEvent => ({
  chatId: message.chat.id,
  forumTopicId: getForumTopicId(message),
  userId: message.from.id,
  source: `telegram/${message.chat.id}/${message.message_id}/${message.date}`,
  at: message.date * 1000,
  messageId: message.message_id,
});

export async function handleMessage(dependencies: MessageDependencies, message: Message): Promise<void> {
  const { chat, migrate_to_chat_id: newChatId, migrate_from_chat_id: oldChatId } = message;
  if (newChatId ?? oldChatId) return dependencies.chats.migrateGroup(oldChatId ?? chat.id, newChatId ?? chat.id);
  if (await continuePaste(dependencies, message)) return;
  const parsed = await parseIfAddressedToBot(dependencies.bot, message);
  if (!parsed) return;
  const event = createMessageEvent(message);
  const sender = await Sender.fromEvent(dependencies, event);
  if (!sender) return replyToUnlinkedUser(dependencies, event, parsed);
  await replyWithResult(dependencies.outbox, event, async () => {
    const reply = await routeMessage(dependencies, sender, message, parsed);
    if (!reply) await addReaction(dependencies, message);
    return reply;
  });
}

/** Acknowledges a message that gets no reply. Best effort: a failure is not retried. */
async function addReaction({ bot, log }: { bot: BotApi; log: Logger }, { chat, message_id }: Message): Promise<void> {
  await bot
    .setMessageReaction(chat.id, message_id, [{ type: "emoji", emoji: "👌" }])
    .catch((error: unknown) => log.info({ err: error }, "Failed to add a reaction to a message"));
}

/** A bot that is a group administrator receives every message of the group, including those meant for people. */
async function parseIfAddressedToBot(bot: BotApi, message: Message): Promise<ParsedMessage | undefined> {
  const text = restoreMarkdown(message);
  const [mention = "", username = ""] = /^@(\w+)[,:]?\s*/.exec(text) ?? [];
  const isMentioned = mention !== "" && isSameLogin(username, await bot.getUsername());
  const parsed = parseMessage(isMentioned ? text.slice(mention.length) : text, COMMANDS);
  if (parsed.botUsername) return isSameLogin(parsed.botUsername, await bot.getUsername()) ? parsed : undefined;
  if (!isGroupChat(message.chat.id) || isMentioned || message.reply_to_message?.from?.id === bot.id) return parsed;
  const isKnownCommand = [...COMMANDS, ...CHAT_COMMANDS].some(({ name }) => name === parsed.name);
  return isKnownCommand && !isForwardedOrViaBot(message) ? parsed : undefined;
}

async function routeMessage(
  dependencies: MessageDependencies,
  sender: Sender,
  message: Message,
  parsed: ParsedMessage,
): Promise<ChatReply | undefined> {
  const { chatId, source } = sender.event;
  const { reply_to_message: parentMessage, voice: recording } = message;
  const replyTarget = parentMessage && (await dependencies.outbox.getReplyTarget(chatId, parentMessage.message_id));
  if (recording) {
    // Write access is required up front, because transcription is billed to the operator's API key.
    const target = await resolveDraftTarget(dependencies, sender, replyTarget, "write");
    await recordingMailbox.send(dependencies, String(chatId), source, { ...target, recording });
    return undefined;
  }
  if (message.text === undefined) throw new UserError(messages.UNSUPPORTED_MESSAGE);
  const text = restoreMarkdown(message);
  const requestConfirmation = async (
    draftText: string,
    fields: { number?: number | undefined; command?: string } = {},
  ) => {
    const target = await resolveDraftTarget(dependencies, sender, replyTarget, "triage");
    const reply = await createDraft(dependencies.redis, { ...target, ...fields }, draftText);
    await recordPastePart(dependencies.redis, message, message.message_id);
    return reply;
  };
  if (isForwardedOrViaBot(message)) return requestConfirmation(text);
  const { name, args, number } = parsed;
  if (name === undefined && replyTarget) {
    return isPossiblePasteStart(message)
      ? requestConfirmation(text)
      : sender.dispatchCommand({ ...replyTarget, text: `steer\n${text}` });
  }
  if (name === undefined) {
    if (!args.trim()) throw new UserError(messages.EMPTY_TASK);
    return requestConfirmation(args, { number });
  }
  // The rest of a long paste has yet to arrive, so the command must not start.
  if (isPossiblePasteStart(message) && acceptsFreeText(`${name} ${args}`))
    return requestConfirmation(args, { number, command: name });
  const chatCommand = CHAT_COMMANDS.find(({ name }) => name === parsed.name);
  return chatCommand
    ? chatCommand.handle(dependencies, sender, parsed.args.trim())
    : handleCommand(dependencies, sender, parsed, replyTarget);
}

async function handleCommand(
  dependencies: RepoSelectionDependencies & { proposals: ProposalStore; runs: RunStore },
  sender: Sender,
  parsed: ParsedMessage,
  replyTarget: ReplyTarget | undefined,
): Promise<ChatReply | undefined> {
  const { proposals, runs } = dependencies;
  const { name, number } = parsed;
  const [id = ""] = splitFirstLine(parsed.args.trimStart());
  // A proposal or run id determines the repository, and overrides the sender's selection.
  const record = (await proposals.get(id)) ?? (await runs.get(id));
  const repoId = record?.repoId ?? replyTarget?.repoId ?? (await resolveCurrentRepoId(dependencies, sender));
  if (name === "stop" && !record && !replyTarget && number === undefined) {
    const picker = await createStopPicker(runs, sender, repoId);
    if (picker) return picker;
  }
  const args = record ? parsed.args : addProposalId(parsed, replyTarget);
  const text = await appendExcludedItems(dependencies, sender.event.chatId, `${name} ${args}`);
  const reply = await sender.dispatchCommand({ repoId, text, number, runId: replyTarget?.runId });
  if (name !== "pending" || !reply) return reply;
  const openProposals = await sender.filterViewableProposals(
    await sender.openRepo(repoId),
    await proposals.listOpen(repoId),
  );
  const buttons = openProposals
    .slice(0, MAX_SHOW_BUTTON_COUNT)
    .map((proposal) => createButton(`Show ${proposal.id}`, "show", proposal.id));
  return { ...reply, buttons: arrangeInRows(2, buttons) };
}

/** Returns `args`, prefixed with the id of the proposal whose card the message replies to. */
function addProposalId({ name = "", args, number }: ParsedMessage, replyTarget: ReplyTarget | undefined): string {
  if (!replyTarget?.proposalId || !PROPOSAL_COMMANDS.includes(name)) return args;
  // The parser removed `#15` from `/approve #15`. Restoring it makes the command fail instead of approving every item.
  return [replyTarget.proposalId, number && `#${number}`, args].filter(Boolean).join(" ");
}

/** Adds the items excluded on this chat's cards to a typed approval, so that it matches the Approve button. */
async function appendExcludedItems(
  { proposals, runs }: { proposals: ProposalStore; runs: RunStore },
  chatId: number,
  text: string,
): Promise<string> {
  // Uses the dispatcher's own parser, so that no spelling of an approval bypasses the exclusions.
  const approval = splitCommand(text, ["approve"]);
  if (!approval) return text;
  const { list, remarks } = parseListArguments({ text, args: approval.args });
  const excludedItems: number[] = [];
  for (const id of splitFirstLine(list).filter((token) => isShortId(PROPOSAL_ID_PREFIX, token))) {
    const proposal = await proposals.get(id);
    if (proposal) excludedItems.push(...(await readExcludedItems(runs, proposal, chatId)));
  }
  if (excludedItems.length === 0) return text;
  return `approve ${list} ${/\bexcept\b/i.test(list) ? "" : "except"} ${excludedItems.join(" ")}\n${remarks}`;
}
