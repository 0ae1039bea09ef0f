import type { RepoClient } from "../../github/client.ts";
import {
  type Comment,
  createItemSnapshot,
  type Item,
  type ItemSnapshot,
  isBot,
  isUnchangedSinceSnapshot,
  listCommentsSinceSnapshot,
  readItems,
  wasStateChangedSinceSnapshot,
} from "../../github/items.ts";
import { hasHoldLabel } from "../../github/labels.ts";
import { readRole } from "../../github/roles.ts";
import { hasSensitiveComment } from "../../github/security.ts";
import { joinMarkdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { flatMapYielding } from "../../lib/yielding.ts";
import { findLeadingCommand } from "../../markdown/find-command.ts";
import {
  type ActionContext,
  type ActionHandler,
  type ActionResult,
  type ActionVerdict,
  APPLY_VERDICT,
  completeAction,
  skipAction,
  type WriteContext,
} from "./handler.ts";
import * as messages from "./messages.ts";
import type { CloseAction, ReopenAction } from "./schemas.ts";

interface CloseFacts {
  item: Item | undefined;
  /** For a chained close, this is the pull request that the preceding action opened. */
  canonicalItem: Item | undefined;
  objections: Comment[];
  isMarkedDistinct: boolean;
  isClosedByThisProposal: boolean;
}

const STATE_REASONS = {
  duplicate: "duplicate",
  superseded: "not_planned",
  fixed: "completed",
  low_signal: "not_planned",
  not_planned: "not_planned",
} as const;

export const closeHandler: ActionHandler<CloseAction, CloseFacts> = {
  writeCount: 2,
  formatAction: messages.formatCloseAction,
  listItemNumbers,
  getAwaitedItem: (action) => (action.whenMerged ? getCanonicalSnapshot(action)?.number : undefined),
  readFacts,
  evaluateAction,
  applyAction,
  createUndoAction: (action) => createReopenAction(action.item.number, getCanonicalSnapshot(action)?.number),
};

/** Returns the action that reverses the close of item `number`. */
export function createReopenAction(number: number, canonicalNumber: number | undefined): ReopenAction {
  return { kind: "reopen", number, distinctFrom: canonicalNumber, comment: messages.UNDO_COMMENT };
}

const getCanonicalSnapshot = ({ survivor: snapshot }: CloseAction) => snapshot;

const getCommentKey = (proposalId: string, { item }: CloseAction) => `${proposalId}/close/${item.number}`;

const createResult = (action: CloseAction): ActionResult => ({ markdown: messages.formatClosed(action) });

/** The comment of a chained close was written before the replacement pull request had a number. */
const buildComment = ({ comment, chained }: CloseAction, canonicalNumber: number | undefined): SafeMarkdown =>
  chained && canonicalNumber ? messages.appendReplacement(comment, canonicalNumber) : comment;

function listItemNumbers(action: CloseAction): number[] {
  return [action.item, getCanonicalSnapshot(action)].flatMap((snapshot) => snapshot?.number ?? []);
}

async function readFacts(actions: CloseAction[], context: ActionContext): Promise<CloseFacts[]> {
  const { client, proposal, dependencies, previousOutcome } = context;
  const replacementNumbers = previousOutcome?.number ? [previousOutcome.number] : [];
  const items = await readItems(client, [...actions.flatMap(listItemNumbers), ...replacementNumbers]);
  return Promise.all(
    actions.map(async (action) => {
      const item = items.get(action.item.number);
      const canonicalNumber = getCanonicalSnapshot(action)?.number ?? previousOutcome?.number;
      const canonicalItem = canonicalNumber ? items.get(canonicalNumber) : undefined;
      const isCommentPosted = client.comments.isPostedOn(item, getCommentKey(proposal.id, action));
      return {
        item,
        canonicalItem,
        objections: item?.state === "OPEN" ? await readObjections(client, item, action.item) : [],
        isMarkedDistinct:
          canonicalItem !== undefined &&
          (await dependencies.pairs.isDistinct(client.repo.id, [action.item.number, canonicalItem.number])),
        isClosedByThisProposal: isCommentPosted && item?.state === "CLOSED" && item.stateChangedBy === client.login,
      };
    }),
  );
}

/** Returns the comments that users without write access have posted on `item` since `snapshot`, except commands. */
async function readObjections(client: RepoClient, item: Item, snapshot: ItemSnapshot): Promise<Comment[]> {
  const comments = await flatMapYielding(listCommentsSinceSnapshot(item, snapshot), (comment) =>
    !isBot(comment.author) && findLeadingCommand(comment.body) === undefined ? [comment] : [],
  );
  const maintainers = new Set<string>();
  for (const author of new Set(comments.map(({ author }) => author))) {
    if ((await readRole(client, author)) === "write") maintainers.add(author);
  }
  return comments.filter(({ author }) => !maintainers.has(author));
}

function hasNewSensitiveComment(item: Item | undefined, snapshot: ItemSnapshot | undefined): boolean {
  return !!item && !!snapshot && hasSensitiveComment(listCommentsSinceSnapshot(item, snapshot));
}

function evaluateAction(action: CloseAction, facts: CloseFacts): ActionVerdict {
  const { item, canonicalItem, objections } = facts;
  const { number } = action.item;
  if (!item) return skipAction(messages.formatBlocker(number, messages.BLOCKERS.missing));
  if (facts.isClosedByThisProposal) return completeAction(createResult(action));
  // GitHub closes an issue automatically when a pull request with a closing keyword for it merges.
  if (action.whenMerged && item.state === "CLOSED" && canonicalItem?.state === "MERGED") {
    return completeAction({ markdown: messages.formatClosedByMerge(number, canonicalItem.number) });
  }
  const itemBlocker = findItemBlocker(item, action.item);
  if (itemBlocker) return skipAction(messages.formatBlocker(number, itemBlocker));

  const canonicalSnapshot = getCanonicalSnapshot(action);
  const canonicalNumber = (canonicalSnapshot ?? canonicalItem)?.number;
  if (canonicalNumber) {
    const blocker = findCanonicalItemBlocker(action, facts);
    if (blocker)
      return skipAction(messages.formatStaysOpen(number, [messages.formatBlocker(canonicalNumber, blocker)]));
    if (action.whenMerged && canonicalItem?.state === "OPEN") {
      return { type: "wait", markdown: messages.formatWaitingForMerge(canonicalNumber) };
    }
  }

  // The reason is vague, and no comment is quoted, because either would draw attention to a vulnerability.
  if (hasNewSensitiveComment(item, action.item) || hasNewSensitiveComment(canonicalItem, canonicalSnapshot)) {
    return skipAction(messages.formatStaysOpen(number, [messages.DISCUSSION_CHANGED]));
  }

  const edits = [...listEdits(item, action.item), ...listEdits(canonicalItem, canonicalSnapshot)];
  // Edits are expected while an approval waits for a merge, so in that case they lead to a new proposal, not a skip.
  if (edits.length > 0 && !action.whenMerged) return skipAction(messages.formatStaysOpen(number, edits));
  if (edits.length === 0 && objections.length === 0) return APPLY_VERDICT;
  return {
    type: "hold",
    markdown: joinMarkdown([...edits, objections.length > 0 && messages.formatObjections(number, objections)]),
    updatedAction: {
      ...action,
      item: createItemSnapshot(item),
      survivor: canonicalItem && createItemSnapshot(canonicalItem),
      whenMerged: undefined,
      comment: buildComment(action, canonicalItem?.number),
    },
  };
}

function findItemBlocker(item: Item, snapshot: ItemSnapshot): SafeMarkdown | undefined {
  if (item.state !== "OPEN") return messages.BLOCKERS.alreadyClosed;
  if (wasStateChangedSinceSnapshot(item, snapshot)) return messages.BLOCKERS.reopened;
  if (hasHoldLabel(item.labels)) return messages.BLOCKERS.onHold;
  return item.assignees.every((login) => snapshot.assignees.includes(login)) ? undefined : messages.BLOCKERS.assigned;
}

function findCanonicalItemBlocker(
  { reason, whenMerged, resolution, isMaintainerDecision, overrulesDistinct, survivor: snapshot }: CloseAction,
  { canonicalItem, isMarkedDistinct }: CloseFacts,
): SafeMarkdown | undefined {
  if (isMarkedDistinct && !overrulesDistinct) return messages.BLOCKERS.distinct;
  if (!canonicalItem) return messages.BLOCKERS.missing;
  if (isMaintainerDecision && !whenMerged && snapshot) {
    return wasStateChangedSinceSnapshot(canonicalItem, snapshot) ? messages.BLOCKERS.changedSinceProposal : undefined;
  }
  if (resolution && snapshot) {
    if (wasStateChangedSinceSnapshot(canonicalItem, snapshot)) return messages.BLOCKERS.resolutionChanged;
  } else if (canonicalItem.state === "CLOSED") return messages.BLOCKERS.closed;
  if (canonicalItem.state === "MERGED") return undefined;
  if (canonicalItem.locked) return messages.BLOCKERS.locked;
  return reason === "fixed" && !whenMerged ? messages.BLOCKERS.notMerged : undefined;
}

function listEdits(item: Item | undefined, snapshot: ItemSnapshot | undefined): SafeMarkdown[] {
  if (!item || !snapshot || isUnchangedSinceSnapshot(item, snapshot)) return [];
  return [messages.formatBlocker(item.number, messages.BLOCKERS.changedSinceProposal)];
}

async function applyAction(
  action: CloseAction,
  { item, canonicalItem }: CloseFacts,
  { client, proposal, approver, dependencies, previousOutcome, assertAuthorized }: WriteContext,
): Promise<ActionResult> {
  const { number } = action.item;
  const canonicalNumber = canonicalItem?.number ?? previousOutcome?.number;
  // The comment is posted first, so that the item stays open if posting fails.
  const comment = messages.appendApprover(buildComment(action, canonicalNumber), approver);
  await client.comments.post(number, getCommentKey(proposal.id, action), comment);
  if (canonicalNumber) await dependencies.pairs.markClosed(client.repo.id, number, canonicalNumber);
  await assertAuthorized();
  if (canonicalNumber && action.overrulesDistinct) {
    await dependencies.pairs.unmarkDistinct(client.repo.id, [number, canonicalNumber]);
  }
  const params = { ...client.repoParams, state: "closed" as const };
  if (item?.isPull) {
    await client.request("PATCH /repos/{owner}/{repo}/pulls/{pull_number}", { ...params, pull_number: number });
  } else {
    await client.request("PATCH /repos/{owner}/{repo}/issues/{issue_number}", {
      ...params,
      issue_number: number,
      state_reason: STATE_REASONS[action.reason],
      ...(action.reason === "duplicate" && canonicalItem && { duplicate_issue_id: canonicalItem.id }),
    });
  }
  return createResult(action);
}
