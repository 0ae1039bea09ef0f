import { readLinkedRole, type TelegramLinkStore } from "../../commands/telegram-link-store.ts";
import type { Notice } from "../../engine/journal.ts";
import type { RunRecord } from "../../engine/record.ts";
import type { RepoClient } from "../../github/client.ts";
import { type ChatSettings, isGroupChat } from "./chat-settings.ts";

export interface RecipientDependencies {
  chats: ChatSettings;
  links: TelegramLinkStore;
}

/** The chat ids to notify about a run. GitHub roles are read lazily, and at most once per instance. */
export class RunRecipients {
  readonly #dependencies: RecipientDependencies;
  readonly #client: RepoClient;
  readonly #run: RunRecord;
  #maintainerChats: Promise<number[]> | undefined;
  #canNotifyOrigin: Promise<boolean> | undefined;

  constructor(dependencies: RecipientDependencies, client: RepoClient, run: RunRecord) {
    this.#dependencies = dependencies;
    this.#client = client;
    this.#run = run;
  }

  /** The chat that started the run, or the maintainers' chats if the run has neither a chat nor a thread. */
  async listSubscribers(): Promise<number[]> {
    const { origin, thread } = this.#run;
    if (origin.chatId === undefined) return thread ? [] : this.#listUnmutedChats();
    this.#canNotifyOrigin ??= canNotifyChat(this.#dependencies, this.#client, origin.chatId);
    return (await this.#canNotifyOrigin) ? [await this.#dependencies.chats.resolveChatId(origin.chatId)] : [];
  }

  async listForNotice(kind: Notice["kind"]): Promise<number[]> {
    if (kind === "private") return this.#listMaintainerChats();
    if (this.#run.quiet && (kind === "result" || kind === "failure")) return [];
    const approverChats = kind === "proposal" ? await this.#listUnmutedChats() : [];
    return [...new Set([...(await this.listSubscribers()), ...approverChats])];
  }

  #listMaintainerChats(): Promise<number[]> {
    this.#maintainerChats ??= this.#fetchMaintainerChats();
    return this.#maintainerChats;
  }

  async #listUnmutedChats(): Promise<number[]> {
    const chatIds = await this.#listMaintainerChats();
    const { chats } = this.#dependencies;
    const mutedFlags = await Promise.all(chatIds.map((chatId) => chats.isMuted(chatId, this.#client.repo)));
    return chatIds.filter((_, index) => !mutedFlags[index]);
  }

  /** The trusted groups, and the direct chats of linked users with write access. */
  async #fetchMaintainerChats(): Promise<number[]> {
    const { chats, links } = this.#dependencies;
    const chatIds = await chats.listTrustedGroups(this.#client.repo);
    for (const link of await links.list()) {
      if ((await readLinkedRole(this.#client, link)) === "write") chatIds.push(link.userId);
    }
    return chatIds;
  }
}

/** Checked before each notification, because a link can be removed and repository access can be revoked. */
export async function canNotifyChat(
  { chats, links }: RecipientDependencies,
  client: RepoClient,
  chatId: number,
): Promise<boolean> {
  if (isGroupChat(chatId)) return chats.canShowRepo(chatId, client.repo);
  const link = await links.get(chatId);
  return link !== undefined && (!client.repo.private || (await readLinkedRole(client, link)) !== "none");
}
