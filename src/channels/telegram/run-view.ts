import { z } from "zod";
import type { StoredJournalEntry } from "../../engine/journal.ts";
import type { RunRecord } from "../../engine/record.ts";
import type { RunStore } from "../../engine/run-store.ts";
import { defineStateKey } from "../../engine/state-store.ts";
import type { GitHub } from "../../github/github.ts";
import { UserError } from "../../lib/user-error.ts";
import type { JobQueue, Task } from "../../queue/job-queue.ts";
import { addApprovalCard, approvalCardTask } from "./approval-cards.ts";
import { renderNotice, renderRunCard } from "./cards.ts";
import type { Outbox } from "./outbox.ts";
import { type RecipientDependencies, RunRecipients } from "./recipients.ts";
import { TELEGRAM_VIEW } from "./task-names.ts";

/** The id of the last journal entry that was published. */
const CURSOR_KEY = defineStateKey("telegram/cursor", z.string());

interface RunViewDependencies extends RecipientDependencies {
  github: GitHub;
  runs: RunStore;
  jobs: JobQueue;
  outbox: Outbox;
}

/** Publishes a run's new journal entries to its chats. It only writes to the outbox, so it never waits for Telegram. */
export const telegramViewTask: Task<RunViewDependencies> = {
  ...TELEGRAM_VIEW,
  async run(dependencies, runId) {
    const { runs, jobs } = dependencies;
    const state = runs.getStateStore(runId);
    const newEntries = await runs.getJournal(runId).read(await state.get(CURSOR_KEY));
    const lastEntry = newEntries.at(-1);
    const run = await runs.get(runId);
    if (!run || !lastEntry) return;
    try {
      await publishEntries(dependencies, run, newEntries);
    } catch (error) {
      // A UserError means that the repository is no longer served, so no recipient's access can be checked.
      if (!(error instanceof UserError)) throw error;
    }
    const proposalIds = new Set(newEntries.flatMap((entry) => (entry.type === "proposal" ? [entry.proposalId] : [])));
    for (const proposalId of proposalIds) await jobs.enqueueTask(approvalCardTask, proposalId);
    await state.set(CURSOR_KEY, lastEntry.id);
  },
};

async function publishEntries(
  dependencies: RunViewDependencies,
  run: RunRecord,
  entries: StoredJournalEntry[],
): Promise<void> {
  const { github, runs, outbox } = dependencies;
  const client = await github.getClient(run.repoId);
  const recipients = new RunRecipients(dependencies, client, run);
  const subscribers = run.background ? [] : await recipients.listSubscribers();
  const getForumTopicId = (chatId: number) => (chatId === run.origin.chatId ? run.origin.forumTopicId : undefined);
  if (subscribers.length > 0) {
    const card = renderRunCard(run, await runs.getJournal(run.id).read(), client.url);
    for (const chatId of subscribers)
      await outbox.upsertPost(chatId, run.id, { ...card, forumTopicId: getForumTopicId(chatId) });
  }
  for (const notice of entries.filter((entry) => entry.type === "notice")) {
    const { kind, key, proposalId } = notice;
    for (const chatId of await recipients.listForNotice(kind)) {
      const forumTopicId = getForumTopicId(chatId);
      if (proposalId) {
        const location = { chatId, forumTopicId, key: proposalId, silent: run.quiet };
        await addApprovalCard(dependencies, { id: proposalId, runId: run.id }, location);
      } else {
        await outbox.upsertPost(chatId, `${run.id}/${key}`, { ...renderNotice(run, notice, client.url), forumTopicId });
      }
    }
  }
}
