import { isSameLogin } from "../github/repo.ts";
import { readAccountId } from "../github/roles.ts";
import { UserError } from "../lib/user-error.ts";
import type { JobQueue } from "../queue/job-queue.ts";
import type { Command } from "./command.ts";
import * as messages from "./messages.ts";
import { TELEGRAM_WELCOME_TASK, type TelegramLinkStore } from "./telegram-link-store.ts";

interface Dependencies {
  /** Undefined if no Telegram bot is configured. */
  links: TelegramLinkStore | undefined;
  jobs: JobQueue;
}

function requireLinkStore({ links }: Dependencies): TelegramLinkStore {
  if (!links) throw new UserError(messages.TELEGRAM_DISABLED);
  return links;
}

export const linkCommand: Command<Dependencies> = {
  name: "link",
  usage: "STATEMENT",
  summary: "Link your Telegram account to your GitHub login. Claw's Telegram bot gives you the line to post",
  role: "triage",
  async handle({ services, client, origin, args }) {
    if (origin.channel !== "comment") throw new UserError(messages.LINK_NEEDS_COMMENT);
    const accountId = await readAccountId(client, origin.actor);
    if (accountId === undefined) throw new UserError(messages.ACCOUNT_ID_UNKNOWN);
    const account = { login: origin.actor, accountId };
    const { userId, login } = await requireLinkStore(services).confirmStatement(account, args, origin.at);
    await services.jobs.enqueueTask(TELEGRAM_WELCOME_TASK, String(userId));
    return messages.formatLinked(userId, login);
  },
};

export const unlinkCommand: Command<Dependencies> = {
  name: "unlink",
  summary: "Unlink your Telegram account",
  role: "read",
  async handle({ services, origin: { actor } }) {
    const links = requireLinkStore(services);
    for (const link of await links.list()) if (isSameLogin(link.login, actor)) await links.remove(link.userId);
    return messages.formatUnlinked(actor);
  },
};
