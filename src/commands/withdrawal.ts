import { PROPOSAL_ID_PREFIX } from "../approvals/proposal.ts";
import type { ProposalStore } from "../approvals/proposal-store.ts";
import type { WithdrawalParser } from "../approvals/withdrawal.ts";
import { RUN_ID_PREFIX } from "../engine/record.ts";
import { isSimilarToShortId } from "../lib/ids.ts";
import { UserError } from "../lib/user-error.ts";
import { splitFirstLine } from "./arguments.ts";
import type { Command } from "./command.ts";
import { parseListArguments } from "./list-arguments.ts";
import { splitCommand } from "./parser.ts";
import { parseRejection } from "./selection.ts";

const WITHDRAWAL_COMMANDS = ["reject", "stop", "undo"] as const;

const isPossibleId = (word: string) =>
  isSimilarToShortId(PROPOSAL_ID_PREFIX, word) || isSimilarToShortId(RUN_ID_PREFIX, word);

/** Unlike the commands' handlers it never throws: an `undo` with invalid arguments still withdraws the approval. */
export const parseWithdrawal: WithdrawalParser = (text) => {
  const { name, args = "" } = splitCommand(text, WITHDRAWAL_COMMANDS) ?? {};
  const command = WITHDRAWAL_COMMANDS.find((candidate) => candidate === name);
  if (!command) return undefined;
  const { ids, reason } =
    command === "reject"
      ? parseRejection(args)
      : { ids: splitFirstLine(parseListArguments({ text, args }).list).filter(isPossibleId), reason: "" };
  return { command, ids: ids.map((id) => id.toLowerCase()), reason };
};

/** Wraps `command` to record each invocation that it has executed or refused, which the gate then ignores. */
export function trackWithdrawals<Dependencies extends { proposals: ProposalStore }>(
  command: Command<Dependencies>,
): Command<Dependencies> {
  return {
    ...command,
    async handle(context) {
      const markHandled = () => context.services.proposals.markWithdrawalHandled(context.source);
      try {
        const reply = await command.handle(context);
        await markHandled();
        return reply;
      } catch (error) {
        if (error instanceof UserError) await markHandled();
        throw error;
      }
    },
  };
}
