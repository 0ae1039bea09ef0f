import type { ProposalStore } from "../approvals/proposal-store.ts";
import type { PairStore } from "../backlog/pair-store.ts";
import { isActive } from "../engine/record.ts";
import { type Item, readItems } from "../github/items.ts";
import { isSameLogin } from "../github/repo.ts";
import { hasMinimumRole } from "../github/roles.ts";
import { UserError } from "../lib/user-error.ts";
import { isClosedByClaw, reopenWorkflow, startReopenRun } from "../workflows/triage/reopen.ts";
import { findFirstItemNumber, splitFirstLine } from "./arguments.ts";
import { type Command, type CommandContext, isSameOrigin, requireThread, type StartDependencies } from "./command.ts";
import * as messages from "./messages.ts";

type Dependencies = StartDependencies<typeof reopenWorkflow> & { pairs: PairStore; proposals: ProposalStore };

export const distinctCommand: Command<Dependencies> = {
  name: "distinct",
  usage: "[#N]",
  summary: "Mark this item and another as not duplicates. A reporter can use it to contest a close",
  role: "read",
  workflows: [reopenWorkflow],
  async handle(context) {
    const { args, role, origin, services, client } = context;
    const { pairs, proposals } = services;
    const repoId = client.repo.id;
    const { number, author } = requireThread(context);
    const isTrusted = hasMinimumRole(role, "triage");
    if (!isTrusted && !isSameLogin(origin.actor, author)) throw new UserError(messages.DISTINCT_NOT_ALLOWED);
    // A reporter is asked for an explanation, so an item reference inside one is not an argument.
    const isExplanation = !isTrusted && splitFirstLine(args).length > 1;
    const requestedNumber = isExplanation ? undefined : findFirstItemNumber(args, client.repo.fullName);
    if (requestedNumber === number) throw new UserError(messages.formatSameItem(number));
    const items = await readItems(client, requestedNumber ? [number, requestedNumber] : [number]);
    if (requestedNumber && !items.has(requestedNumber))
      throw new UserError(messages.formatItemMissing(requestedNumber));

    const canonicalByClosedItem = await pairs.listClosedItems(repoId);
    const proposedNumbers = await listProposedCanonicalItems(proposals, repoId, number);
    const pairedNumbers = [...new Set([proposedNumbers, canonicalByClosedItem.get(number) ?? []].flat())];
    // A reporter can mark only a pair that Claw has proposed or closed.
    const distinctNumbers =
      requestedNumber && isTrusted
        ? [requestedNumber]
        : pairedNumbers.filter((paired) => paired === (requestedNumber ?? paired));
    for (const other of distinctNumbers) await pairs.markDistinct(repoId, [number, other]);

    for (const item of items.values()) {
      if (!isClosedByClaw(item, client)) continue;
      const canonical = canonicalByClosedItem.get(item.number);
      const isContested = canonical ? await pairs.isDistinct(repoId, [item.number, canonical]) : !requestedNumber;
      if (isContested) return contestClose(context, item, canonical);
    }
    if (distinctNumbers.length === 0) {
      throw new UserError(isTrusted ? messages.OTHER_ITEM_REQUIRED : messages.PAIR_NOT_PROPOSED);
    }
    const cancelsClose = proposedNumbers.some((proposed) => distinctNumbers.includes(proposed));
    return messages.formatMarkedDistinct(number, distinctNumbers, cancelsClose);
  },
};

/** Returns the canonical items of the open proposals that would close item `number` as a duplicate. */
async function listProposedCanonicalItems(proposals: ProposalStore, repoId: number, number: number): Promise<number[]> {
  return (await proposals.listOpen(repoId))
    .flatMap(({ actions }) => actions)
    .filter((action) => action.kind === "close")
    .filter(({ item }) => item.number === number)
    .flatMap(({ survivor: canonical }) => canonical?.number ?? []);
}

/** Starts a reopen run. Returns no reply on the thread of `item`, where the proposal is posted. */
async function contestClose(context: CommandContext<Dependencies>, item: Item, distinctFrom: number | undefined) {
  const { services, client, origin, thread } = context;
  const { id } = await startReopenRun(services, client, { item, distinctFrom, origin });
  const run = await services.runs.get(id);
  const isNewRun = !run || (isActive(run) && isSameOrigin(run.origin, origin));
  if (!isNewRun) return messages.formatReopenAlreadyProposed(item.number);
  return item.number === thread?.number ? undefined : messages.formatReopenProposed(item.number);
}
