import { type Item, readItems } from "../../github/items.ts";
import { hasHoldLabel } from "../../github/labels.ts";
import { type ActionHandler, APPLY_VERDICT, completeAction } from "./handler.ts";
import * as messages from "./messages.ts";
import type { ConsolidateAction } from "./schemas.ts";

interface ConsolidateFacts {
  canonicalItem: Item | undefined;
  /** The notes of the items that Claw has closed, or will close when the canonical item merges. */
  applicableNotes: ConsolidateAction["notes"];
  /** Whether the close of one of the source items needs another approval, which also holds the comment. */
  hasHeldClose: boolean;
  /** Whether the comment exists on GitHub. A store restored from a backup may have no record of it. */
  isPosted: boolean;
}

const getCommentKey = (proposalId: string, number: number) => `${proposalId}/carry/${number}`;

/** Posts one comment on the canonical item with the details that only its closed duplicates contain. */
export const consolidateHandler: ActionHandler<ConsolidateAction, ConsolidateFacts> = {
  writeCount: 1,
  formatAction: messages.formatConsolidateAction,
  listItemNumbers: ({ number }) => [number],

  async readFacts(actions, { client, proposal }) {
    const numbers = actions.flatMap(({ number, notes }) => [number, ...notes.map(({ from }) => from)]);
    const items = await readItems(client, numbers);
    const closes = proposal.actions.flatMap((action, index) =>
      action.kind === "close" ? [{ number: action.item.number, outcome: proposal.outcomes[index] }] : [],
    );
    const isClosePending = (number: number) => closes.some((close) => close.number === number && !close.outcome);
    const isCloseHeld = (number: number) => closes.some((close) => close.number === number && close.outcome?.again);
    const isClosedByApp = (item: Item | undefined) => item?.state === "CLOSED" && item.stateChangedBy === client.login;
    return actions.map(({ number, notes }) => ({
      canonicalItem: items.get(number),
      applicableNotes: notes.filter(({ from }) => isClosePending(from) || isClosedByApp(items.get(from))),
      hasHeldClose: notes.some(({ from }) => isCloseHeld(from)),
      isPosted: client.comments.isPostedOn(items.get(number), getCommentKey(proposal.id, number)),
    }));
  },

  evaluateAction(action, { canonicalItem, applicableNotes, hasHeldClose, isPosted }) {
    const { number, notes } = action;
    if (isPosted) return completeAction({ markdown: messages.formatConsolidated(number, notes) });
    if (hasHeldClose)
      return { type: "hold", markdown: messages.formatConsolidationHeld(number), updatedAction: action };
    const canComment =
      canonicalItem && canonicalItem.state !== "CLOSED" && !canonicalItem.locked && !hasHoldLabel(canonicalItem.labels);
    if (canComment && applicableNotes.length > 0) return APPLY_VERDICT;
    return completeAction({ markdown: messages.formatConsolidationUnneeded(number) });
  },

  async applyAction({ number }, { applicableNotes }, { client, proposal }) {
    const comment = messages.formatConsolidationComment(applicableNotes);
    await client.comments.post(number, getCommentKey(proposal.id, number), comment);
    return { markdown: messages.formatConsolidated(number, applicableNotes) };
  },
};
