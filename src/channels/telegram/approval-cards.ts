// Tracks each proposal's approval cards and the items excluded on them. Both are run state, and expire with the run.
import { z } from "zod";
import type { PageLinks } from "../../approvals/page-links.ts";
import type { Proposal } from "../../approvals/proposal.ts";
import type { ProposalStore } from "../../approvals/proposal-store.ts";
import type { RunStore } from "../../engine/run-store.ts";
import { defineStateKey } from "../../engine/state-store.ts";
import type { GitHub } from "../../github/github.ts";
import type { JobQueue, Task } from "../../queue/job-queue.ts";
import { renderApprovalCard } from "./cards.ts";
import type { Outbox } from "./outbox.ts";
import { canNotifyChat, type RecipientDependencies } from "./recipients.ts";

type ProposalRef = Pick<Proposal, "id" | "runId">;

/** `key` is the outbox key. A card requested with a Show button has its own, so a chat can hold several. */
const cardLocationSchema = z.object({
  chatId: z.number(),
  forumTopicId: z.number().optional(),
  key: z.string(),
  silent: z.boolean().optional(),
});

const getCardListKey = (proposalId: string) => defineStateKey(`telegram/cards/${proposalId}`, cardLocationSchema);

const getExclusionKey = (proposalId: string, chatId: number) =>
  defineStateKey(`telegram/left-out/${proposalId}/${chatId}`, z.array(z.number()));

export async function readExcludedItems(runs: RunStore, { id, runId }: ProposalRef, chatId: number): Promise<number[]> {
  return (await runs.getStateStore(runId).get(getExclusionKey(id, chatId))) ?? [];
}

export async function writeExcludedItems(
  { runs, jobs }: { runs: RunStore; jobs: JobQueue },
  { id, runId }: ProposalRef,
  chatId: number,
  itemNumbers: number[],
): Promise<void> {
  await runs.getStateStore(runId).set(getExclusionKey(id, chatId), itemNumbers);
  await jobs.enqueueTask(approvalCardTask, id);
}

export async function addApprovalCard(
  { runs, jobs }: { runs: RunStore; jobs: JobQueue },
  { id, runId }: ProposalRef,
  location: z.infer<typeof cardLocationSchema>,
): Promise<void> {
  const listKey = getCardListKey(id);
  const once = `${listKey.name}/${location.chatId}/${location.key}`;
  await runs.getStateStore(runId).push(listKey, [location], { once });
  await jobs.enqueueTask(approvalCardTask, id);
}

export interface ApprovalCardDependencies extends RecipientDependencies {
  github: GitHub;
  proposals: ProposalStore;
  runs: RunStore;
  outbox: Outbox;
  pageLinks: PageLinks | undefined;
}

/** Updates every card of a proposal to its current status, whichever channel changed it. */
export const approvalCardTask: Task<ApprovalCardDependencies> = {
  name: "telegram-approval",
  queue: "telegram",
  async run(dependencies, proposalId) {
    const { github, proposals, runs, outbox, pageLinks } = dependencies;
    const proposal = await proposals.get(proposalId);
    if (!proposal || !(await github.getRepo(proposal.repoId))) return;
    const client = await github.getClient(proposal.repoId);
    const locations = await runs.getStateStore(proposal.runId).list(getCardListKey(proposalId));
    for (const { chatId: storedChatId, key, ...postOptions } of locations) {
      const chatId = await dependencies.chats.resolveChatId(storedChatId);
      if (!(await canNotifyChat(dependencies, client, chatId))) continue;
      const excludedItems = await readExcludedItems(runs, proposal, chatId);
      const card = renderApprovalCard(proposal, excludedItems, client.url, pageLinks?.createUrl(proposal));
      await outbox.upsertPost(chatId, key, { ...card, ...postOptions });
    }
  },
};
