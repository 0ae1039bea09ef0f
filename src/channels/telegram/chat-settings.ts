import type { Redis } from "ioredis";
import type { Env } from "../../config/env.ts";
import { isSameLogin, type Repo } from "../../github/repo.ts";

const ALL_REPOS = "*";
/** Maps the id of each group that became a supergroup to its new id. */
const MIGRATIONS_KEY = "telegram-migrations";

/** A direct chat's id equals its user's id, which is positive. */
export const isGroupChat = (chatId: number): boolean => chatId < 0;

/** Per-chat settings: the operator's group allowlist, the selected repository and muting. */
export class ChatSettings {
  readonly #redis: Redis;
  readonly #groupAllowlist: Env["TELEGRAM_GROUPS"];

  constructor(redis: Redis, groupAllowlist: Env["TELEGRAM_GROUPS"]) {
    this.#redis = redis;
    this.#groupAllowlist = groupAllowlist;
  }

  /** The ids of the groups that may see all content of `repo`, including private notices. */
  async listTrustedGroups(repo: Repo): Promise<number[]> {
    const entries = this.#groupAllowlist.filter(({ name }) => name === ALL_REPOS || isSameLogin(name, repo.fullName));
    return [...new Set(await Promise.all(entries.map(({ id }) => this.resolveChatId(id))))];
  }

  async isTrustedGroup(chatId: number, repo: Repo): Promise<boolean> {
    return isGroupChat(chatId) && (await this.listTrustedGroups(repo)).includes(await this.resolveChatId(chatId));
  }

  /** Returns the current id of `chatId`, which differs if the group has become a supergroup. */
  async resolveChatId(chatId: number): Promise<number> {
    return isGroupChat(chatId) ? Number((await this.#redis.hget(MIGRATIONS_KEY, String(chatId))) ?? chatId) : chatId;
  }

  /** Records that a group has become a supergroup, which inherits its trust, selected repositories and muting. */
  async migrateGroup(oldChatId: number, newChatId: number): Promise<void> {
    await this.#redis
      .multi()
      .copy(`telegram-repo:${oldChatId}`, `telegram-repo:${newChatId}`)
      .copy(`telegram-muted:${oldChatId}`, `telegram-muted:${newChatId}`)
      .hset(MIGRATIONS_KEY, oldChatId, newChatId)
      .exec();
  }

  /** Whether content of `repo` may be sent to `chatId`. It does not check any user's access. */
  async canShowRepo(chatId: number, repo: Repo): Promise<boolean> {
    return !isGroupChat(chatId) || !repo.private || this.isTrustedGroup(chatId, repo);
  }

  /** The selection is per user, so that one member of a group cannot redirect another's task. */
  async getSelectedRepoId(chatId: number, userId: number): Promise<number | undefined> {
    return Number(await this.#redis.hget(`telegram-repo:${chatId}`, String(userId))) || undefined;
  }

  async selectRepo(chatId: number, userId: number, repo: Repo): Promise<void> {
    await this.#redis.hset(`telegram-repo:${chatId}`, userId, repo.id);
  }

  /** With `repo`, overrides the chat's default for it. Without, sets the default and clears every override. */
  async setMuted(chatId: number, isMuted: boolean, repo?: Repo): Promise<void> {
    const transaction = this.#redis.multi();
    if (!repo) transaction.del(`telegram-muted:${chatId}`);
    await transaction.hset(`telegram-muted:${chatId}`, repo?.id ?? ALL_REPOS, String(isMuted)).exec();
  }

  async isMuted(chatId: number, repo: Repo): Promise<boolean> {
    const [override, defaultValue] = await this.#redis.hmget(`telegram-muted:${chatId}`, String(repo.id), ALL_REPOS);
    return (override ?? defaultValue) === "true";
  }
}
