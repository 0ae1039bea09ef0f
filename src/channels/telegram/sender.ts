import { z } from "zod";
import type { Proposal } from "../../approvals/proposal.ts";
import { acceptsFreeText, dispatchCommand } from "../../commands/dispatch.ts";
import type { CommandDependencies } from "../../commands/table.ts";
import { readLinkedRole, type TelegramLink, type TelegramLinkStore } from "../../commands/telegram-link-store.ts";
import { filterViewableProposals, type Viewer } from "../../commands/visibility.ts";
import type { RepoClient } from "../../github/client.ts";
import type { GitHub } from "../../github/github.ts";
import { readItems } from "../../github/items.ts";
import type { Repo } from "../../github/repo.ts";
import { hasMinimumRole, type Role } from "../../github/roles.ts";
import { UserError } from "../../lib/user-error.ts";
import type { ChatSettings } from "./chat-settings.ts";
import * as messages from "./messages.ts";
import type { ChatEvent, ChatReply } from "./replies.ts";

export const commandRequestSchema = z.object({
  repoId: z.number(),
  /** The text that would follow `/claw` in a comment. */
  text: z.string(),
  number: z.number().optional(),
  runId: z.string().optional(),
});

export type CommandRequest = z.infer<typeof commandRequestSchema>;

export type SenderDependencies = CommandDependencies & {
  github: GitHub;
  links: TelegramLinkStore;
  chats: ChatSettings;
};

/** The linked user who sent a message or callback query. Chat handlers access repositories only through this class. */
export class Sender {
  readonly event: ChatEvent;
  readonly link: TelegramLink;
  readonly #dependencies: SenderDependencies;

  /** Resolves to undefined if the user is not linked to a GitHub account. */
  static async fromEvent(dependencies: SenderDependencies, event: ChatEvent): Promise<Sender | undefined> {
    const link = await dependencies.links.get(event.userId);
    return link && new Sender(dependencies, event, link);
  }

  private constructor(dependencies: SenderDependencies, event: ChatEvent, link: TelegramLink) {
    this.#dependencies = dependencies;
    this.event = event;
    this.link = link;
  }

  async canReadRepo(repo: Repo): Promise<boolean> {
    const { chats, github } = this.#dependencies;
    if (!(await chats.canShowRepo(this.event.chatId, repo))) return false;
    return !repo.private || (await readLinkedRole(await github.getClient(repo.id), this.link)) !== "none";
  }

  /** Checks read access, and `requiredRole` if given. Commands omit it, because the dispatcher checks their role. */
  async openRepo(repoId: number, requiredRole?: Role): Promise<RepoClient> {
    const { github } = this.#dependencies;
    const repo = await github.getRepo(repoId);
    if (!repo || !(await this.canReadRepo(repo))) throw new UserError(messages.REPO_UNAVAILABLE);
    const client = await github.getClient(repoId);
    if (requiredRole && !hasMinimumRole(await readLinkedRole(client, this.link), requiredRole)) {
      throw new UserError(messages.formatRoleRequired(requiredRole));
    }
    return client;
  }

  /** Returns the subset of `proposals`, all in the repository of `client`, that may be shown in this chat. */
  async filterViewableProposals(client: RepoClient, proposals: Proposal[]): Promise<Proposal[]> {
    return filterViewableProposals(this.#dependencies.runs, await this.getViewer(client), proposals);
  }

  async getViewer(client: RepoClient): Promise<Viewer> {
    const role = await readLinkedRole(client, this.link);
    return { origin: this.event, role, isTrustedGroup: await this.#isTrustedGroup(client) };
  }

  #isTrustedGroup({ repo }: RepoClient): Promise<boolean> {
    return this.#dependencies.chats.isTrustedGroup(this.event.chatId, repo);
  }

  /** Runs a command from the shared table and returns its reply, if any. Throws a `UserError` if it is rejected. */
  async dispatchCommand({ repoId, text, number, runId }: CommandRequest): Promise<ChatReply | undefined> {
    const { chatId, forumTopicId, source, at } = this.event;
    const client = await this.openRepo(repoId);
    const thread = number === undefined ? undefined : await readThread(client, number);
    const { login: actor, accountId } = this.link;
    const origin = { actor, channel: "telegram" as const, chatId, forumTopicId, at };
    const invocation = {
      source,
      text,
      origin,
      accountId,
      thread,
      runId,
      isPrivate: acceptsFreeText(text),
      isTrustedGroup: await this.#isTrustedGroup(client),
    };
    const { isRejected, reply } = await dispatchCommand(this.#dependencies, client, invocation);
    if (reply === undefined) return undefined;
    if (isRejected) throw new UserError(reply);
    return { markdown: reply, repoUrl: client.url };
  }
}

async function readThread(client: RepoClient, number: number) {
  const item = (await readItems(client, [number])).get(number);
  if (!item) throw new UserError(messages.formatItemNotFound(number));
  return { number, isPull: item.isPull, author: item.author, labels: item.labels };
}
