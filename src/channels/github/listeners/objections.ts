import { z } from "zod";
import type { Ledger } from "../../../approvals/ledger.ts";
import type { PairStore } from "../../../backlog/pair-store.ts";
import { findCommandName } from "../../../commands/dispatch.ts";
import { parseWithdrawal } from "../../../commands/withdrawal.ts";
import type { RunStore } from "../../../engine/run-store.ts";
import { readItems } from "../../../github/items.ts";
import { hasHoldLabel } from "../../../github/labels.ts";
import { isSameLogin } from "../../../github/repo.ts";
import { readRole } from "../../../github/roles.ts";
import { stripQuotedReply } from "../../../markdown/email.ts";
import { findLeadingCommand } from "../../../markdown/find-command.ts";
import { isClosedByClaw, startReopenRun } from "../../../workflows/triage/reopen.ts";
import { isHuman, itemPayloadSchema, type Listener, userPayloadSchema } from "../listener.ts";

const ACKNOWLEDGEMENT_WORDS = new Set(
  `a again agreed ah all apologies bad confirmed cool duplicate fine fixed following follow for good got great i indeed is
  it ll looks lot makes many much my noise now oh ok okay one oops perfect re right same sense so sorry sounds subscribed
  thank thanks that the there this thx understood very will works yep yes you s`.split(/\s+/),
);
const OBJECTION_PATTERN =
  /re-?open|distinct|different|unrelated|separate|mistake|wrong|incorrect|disagree|\bstill\b|(?:\bnot|n['’]t)\b.{0,30}\b(?:same|dup|fixed|resolved|related|closed)/i;

/**
 * An objection can be in any language, so every reply of the reporter counts unless it is a plain acknowledgement.
 * Another user's comment, and a comment with a command, must contain a phrase of objection or a withdrawal command.
 */
export function isObjection(comment: string, { isReporter }: { isReporter: boolean }): boolean {
  const command = findLeadingCommand(comment);
  const commandName = command === undefined ? undefined : findCommandName(command);
  // `distinct` proposes the reopen itself.
  if (commandName === "distinct") return false;
  if (command && parseWithdrawal(command)) return true;
  const text = stripQuotedReply(comment.replace(/\r\n?/g, "\n")).replace(/^>.*/gm, "");
  if (OBJECTION_PATTERN.test(text)) return true;
  const words = text.toLowerCase().match(/\p{L}+|[?？👎]/gu) ?? [];
  return isReporter && !commandName && !words.every((word) => ACKNOWLEDGEMENT_WORDS.has(word));
}

const objectionEventSchema = z.object({
  issue: itemPayloadSchema.extend({ state: z.string() }),
  comment: z.object({ id: z.number(), body: z.string(), created_at: z.string(), user: userPayloadSchema.nullable() }),
});

/** Proposes to reopen an item that Claw closed when someone without write access objects in a comment. */
export const objectionListener: Listener<
  z.infer<typeof objectionEventSchema>,
  { runs: RunStore; pairs: PairStore; ledger: Ledger }
> = {
  name: "close-objection",
  payloadSchema: objectionEventSchema,
  shouldHandle: ({ issue, comment: { user } }) => issue.state === "closed" && !!user && isHuman(user),
  getSource: ({ comment }) => `comment/${comment.id}`,
  getPartition: ({ issue }) => `thread/${issue.number}`,

  async handle({ issue, comment: { id, body, user, created_at } }, { dependencies, client }) {
    if (!user || !isObjection(body, { isReporter: isSameLogin(user.login, issue.user?.login ?? "") })) return;
    const item = (await readItems(client, [issue.number])).get(issue.number);
    if (!item || !isClosedByClaw(item, client) || hasHoldLabel(item.labels)) return;
    if ((await readRole(client, user.login)) === "write") return;
    const distinctFrom = (await dependencies.pairs.listClosedItems(client.repo.id)).get(item.number);
    const origin = { actor: user.login, channel: "comment" as const, commentId: id, at: Date.parse(created_at) };
    await startReopenRun(dependencies, client, { item, distinctFrom, origin });
  },
};
