import type { Logger } from "pino";
import { formatProposalStatus } from "../../approvals/messages.ts";
import type { Proposal } from "../../approvals/proposal.ts";
import type { ProposalStore } from "../../approvals/proposal-store.ts";
import type { RunStore } from "../../engine/run-store.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import { UserError } from "../../lib/user-error.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";
import type { JobQueue } from "../../queue/job-queue.ts";
import type { BotApi } from "./api.ts";
import { addApprovalCard, readExcludedItems, writeExcludedItems } from "./approval-cards.ts";
import { type ButtonAction, type CallbackData, parseCallbackData } from "./buttons.ts";
import { hashSelection, listToggleableItems } from "./cards.ts";
import { type DraftDependencies, finalizeDraft } from "./drafts.ts";
import { renderPlainText } from "./html.ts";
import * as messages from "./messages.ts";
import { type ChatEvent, describeRejection, sendChatReply } from "./replies.ts";
import { selectRepo } from "./repo-selection.ts";
import { Sender, type SenderDependencies } from "./sender.ts";
import { type CallbackQuery, getForumTopicId } from "./update.ts";

const MAX_TOAST_LENGTH = 200;

export type CallbackDependencies = SenderDependencies &
  DraftDependencies & { bot: BotApi; log: Logger; proposals: ProposalStore; runs: RunStore; jobs: JobQueue };

/** Resolves to the toast that the user sees, if there is one. */
type CallbackHandler = (
  dependencies: CallbackDependencies,
  sender: Sender,
  data: CallbackData,
) => Promise<SafeMarkdown | undefined>;

const approveSelection: CallbackHandler = async ({ proposals, runs }, sender, { id, argument: selectionHash }) => {
  const proposal = await requireProposal(proposals, id);
  const excludedItems = await readExcludedItems(runs, proposal, sender.event.chatId);
  if (selectionHash !== hashSelection(excludedItems)) throw new UserError(messages.SELECTION_CHANGED);
  const exceptClause = excludedItems.length > 0 ? ` except ${excludedItems.join(" ")}` : "";
  await sender.dispatchCommand({ repoId: proposal.repoId, text: `approve ${proposal.id}${exceptClause}` });
  return messages.APPROVED;
};

const rejectProposal: CallbackHandler = async ({ proposals }, sender, { id }) => {
  const proposal = await requireProposal(proposals, id);
  await sender.dispatchCommand({ repoId: proposal.repoId, text: `reject ${proposal.id}` });
  return messages.REJECTED;
};

const toggleItem: CallbackHandler = async (dependencies, sender, { action, id, argument }) => {
  const { chatId } = sender.event;
  const proposal = await requireProposal(dependencies.proposals, id);
  await sender.openRepo(proposal.repoId, "write");
  if (proposal.status !== "pending") throw new UserError(formatProposalStatus(proposal));
  const toggledNumber = Number(argument);
  const shouldExclude = action === "omit";
  const previousItems = await readExcludedItems(dependencies.runs, proposal, chatId);
  const excludedItems = listToggleableItems(proposal).filter((number) =>
    number === toggledNumber ? shouldExclude : previousItems.includes(number),
  );
  await writeExcludedItems(dependencies, proposal, chatId, excludedItems);
  return messages.formatItemToggled(toggledNumber, shouldExclude);
};

const showApprovalCard: CallbackHandler = async (dependencies, sender, { id }) => {
  const proposal = await requireProposal(dependencies.proposals, id);
  const viewableProposals = await sender.filterViewableProposals(await sender.openRepo(proposal.repoId), [proposal]);
  if (viewableProposals.length === 0) throw new UserError(messages.BUTTON_EXPIRED);
  const { chatId, forumTopicId, source: key } = sender.event;
  await addApprovalCard(dependencies, proposal, { chatId, forumTopicId, key });
};

const controlRun: CallbackHandler = async ({ runs }, sender, { action, id }) => {
  const run = await runs.get(id);
  if (!run) throw new UserError(messages.BUTTON_EXPIRED);
  return (await sender.dispatchCommand({ repoId: run.repoId, text: action, runId: run.id }))?.markdown;
};

const switchRepo: CallbackHandler = async ({ chats, outbox }, sender, { id }) => {
  const { repo } = await sender.openRepo(Number(id));
  await sendChatReply(outbox, sender.event, await selectRepo(chats, sender.event, repo));
};

const handleDraftButton: CallbackHandler = async (dependencies, sender, { action, id }) =>
  (await finalizeDraft(dependencies, sender, id, action))?.markdown;

const HANDLERS: Record<ButtonAction, CallbackHandler> = {
  approve: approveSelection,
  reject: rejectProposal,
  omit: toggleItem,
  include: toggleItem,
  show: showApprovalCard,
  stop: controlRun,
  resume: controlRun,
  repo: switchRepo,
  start: handleDraftButton,
  ask: handleDraftButton,
  drop: handleDraftButton,
};

export const createCallbackEvent = ({ id, from, message }: CallbackQuery, receivedAt: number): ChatEvent => ({
  chatId: message?.chat.id ?? from.id,
  forumTopicId: getForumTopicId(message),
  userId: from.id,
  source: `telegram/press/${id}`,
  at: receivedAt,
});

/** Any member of a group can press any button, so each query is authorized with that user's GitHub role. */
export async function handleCallbackQuery(
  dependencies: CallbackDependencies,
  query: CallbackQuery,
  receivedAt: number,
): Promise<void> {
  try {
    const sender = await Sender.fromEvent(dependencies, createCallbackEvent(query, receivedAt));
    if (!sender) throw new UserError(messages.LINK_REQUIRED_FOR_BUTTON);
    const data = parseCallbackData(query.data);
    if (!data) throw new UserError(messages.BUTTON_EXPIRED);
    const toast = await HANDLERS[data.action](dependencies, sender, data);
    await answerCallbackQuery(dependencies, query, toast, { isAlert: false });
  } catch (error) {
    await answerCallbackQuery(dependencies, query, describeRejection(error), { isAlert: true });
  }
}

/** Telegram accepts an answer for only a few seconds, so a failure is not retried. */
async function answerCallbackQuery(
  { bot, log }: { bot: BotApi; log: Logger },
  query: CallbackQuery,
  toast: SafeMarkdown | undefined,
  { isAlert }: { isAlert: boolean },
): Promise<void> {
  const text = toast ? truncateMiddle(renderPlainText(toast), MAX_TOAST_LENGTH) : "";
  await bot
    .answerCallbackQuery(query.id, { text, show_alert: isAlert })
    .catch((error: unknown) => log.info({ err: error }, "Failed to answer a callback query"));
}

async function requireProposal(proposals: ProposalStore, id: string): Promise<Proposal> {
  const proposal = await proposals.get(id);
  if (!proposal) throw new UserError(messages.BUTTON_EXPIRED);
  return proposal;
}
