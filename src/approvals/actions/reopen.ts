import { type Item, readItems } from "../../github/items.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import { type ActionHandler, APPLY_VERDICT, completeAction, skipAction } from "./handler.ts";
import * as messages from "./messages.ts";
import type { ReopenAction } from "./schemas.ts";

interface ReopenFacts {
  item: Item | undefined;
  appLogin: string;
  isCommentPosted: boolean;
}

const getCommentKey = (proposalId: string, number: number) => `${proposalId}/reopen/${number}`;

/** Reopens an item that Claw closed. It never reopens an item that a user closed. */
export const reopenHandler: ActionHandler<ReopenAction, ReopenFacts> = {
  writeCount: 2,
  formatAction: messages.formatReopenAction,
  listItemNumbers: ({ number }) => [number],

  async readFacts(actions, { client, proposal }) {
    const numbers = actions.map(({ number }) => number);
    const items = await readItems(client, numbers);
    return Promise.all(
      numbers.map(async (number) => ({
        item: items.get(number),
        appLogin: client.login,
        isCommentPosted: (await client.comments.find(number, getCommentKey(proposal.id, number))) !== undefined,
      })),
    );
  },

  evaluateAction({ number }, { item, appLogin, isCommentPosted }) {
    const skipForBlocker = (blocker: SafeMarkdown) => skipAction(messages.formatBlocker(number, blocker));
    if (!item) return skipForBlocker(messages.BLOCKERS.missing);
    const isLastChangedByApp = item.stateChangedBy === appLogin;
    switch (item.state) {
      case "OPEN":
        return isCommentPosted && isLastChangedByApp
          ? completeAction({ markdown: messages.formatReopened(number) })
          : skipForBlocker(messages.BLOCKERS.alreadyOpen);
      case "MERGED":
        return skipForBlocker(messages.BLOCKERS.merged);
      case "CLOSED":
        return isLastChangedByApp ? APPLY_VERDICT : skipForBlocker(messages.BLOCKERS.closedByUser);
    }
  },

  async applyAction({ number, distinctFrom, comment }, { item }, context) {
    const { client, proposal, approver, dependencies, assertAuthorized } = context;
    if (distinctFrom) await dependencies.pairs.markDistinct(client.repo.id, [number, distinctFrom]);
    await client.comments.post(number, getCommentKey(proposal.id, number), messages.appendApprover(comment, approver));
    await assertAuthorized();
    const params = { ...client.repoParams, state: "open" as const };
    await (item?.isPull
      ? client.request("PATCH /repos/{owner}/{repo}/pulls/{pull_number}", { ...params, pull_number: number })
      : client.request("PATCH /repos/{owner}/{repo}/issues/{issue_number}", { ...params, issue_number: number }));
    await dependencies.pairs.markReopened(client.repo.id, number);
    return { markdown: messages.formatReopened(number) };
  },
};
