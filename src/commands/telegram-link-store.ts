import { randomBytes } from "node:crypto";
import type { Redis } from "ioredis";
import { z } from "zod";
import type { Env } from "../config/env.ts";
import type { RepoClient } from "../github/client.ts";
import type { GitHub } from "../github/github.ts";
import { isSameLogin } from "../github/repo.ts";
import { type Role, readAccountId, readRole } from "../github/roles.ts";
import { UserError } from "../lib/user-error.ts";
import type { TaskRef } from "../queue/job-queue.ts";
import { RecordStore } from "../storage/record-store.ts";
import * as messages from "./messages.ts";

/** Notifies a Telegram user that their link is confirmed. The task's id is the Telegram user id. */
export const TELEGRAM_WELCOME_TASK: TaskRef = { name: "telegram-welcome", queue: "telegram" };

export const LINK_STATEMENT_TTL_MINUTES = 15;
const ALL_LINKS_INDEX = "all";
/** A hash from `USER_ID=LOGIN`, as in `TELEGRAM_USERS`, to the id of the account that first had that login. */
const PINNED_ACCOUNTS_KEY = "telegram-pinned-accounts";

const linkSchema = z.object({
  userId: z.number(),
  login: z.string(),
  /** The GitHub account id. A link from `TELEGRAM_USERS` has none until its login has been resolved. */
  accountId: z.number().optional(),
  at: z.number(),
});

export type TelegramLink = z.infer<typeof linkSchema>;

export const readLinkedRole = (client: RepoClient, { login, accountId }: TelegramLink): Promise<Role> =>
  readRole(client, login, accountId);

const getStatementKey = (userId: number, login: string) => `telegram-offer:${userId}:${login.toLowerCase()}`;

/**
 * Maps Telegram users to GitHub users. A Telegram user names a login and receives a statement, and the link is
 * confirmed when that login posts the statement on GitHub. The statement is valid for that one pair of accounts, so a
 * copy is useless. It spells out the permission that it grants, so an attacker cannot present it as a harmless code.
 */
export class TelegramLinkStore {
  readonly #redis: Redis;
  readonly #github: GitHub;
  readonly #records: RecordStore<TelegramLink>;
  readonly #configuredLinks: TelegramLink[];

  constructor(redis: Redis, github: GitHub, configuredUsers: Env["TELEGRAM_USERS"]) {
    this.#redis = redis;
    this.#github = github;
    this.#records = new RecordStore(redis, "telegram-link", linkSchema);
    this.#configuredLinks = configuredUsers.map(({ id, name }) => ({ userId: id, login: name, at: 0 }));
  }

  async get(userId: number): Promise<TelegramLink | undefined> {
    const configuredLink = this.#findConfiguredLink(userId);
    return configuredLink ? this.#pinAccount(configuredLink) : this.#records.get(String(userId));
  }

  async list(): Promise<TelegramLink[]> {
    const storedLinks = await this.#records.getMany(await this.#records.listIds(ALL_LINKS_INDEX));
    const configuredLinks = await Promise.all(this.#configuredLinks.map((link) => this.#pinAccount(link)));
    return [...configuredLinks, ...storedLinks.filter(({ userId }) => !this.#findConfiguredLink(userId))];
  }

  /** Returns the statement that `login` must post to confirm the link. */
  async createStatement(userId: number, login: string): Promise<string> {
    const statement = `I let Telegram user ${userId} act and approve as ${login}: ${randomBytes(6).toString("hex")}`;
    await this.#redis.set(getStatementKey(userId, login), statement, "EX", LINK_STATEMENT_TTL_MINUTES * 60);
    return statement;
  }

  /** Creates the link that `statement` describes. Throws unless the statement was issued for `login`. */
  async confirmStatement(
    { login, accountId }: { login: string; accountId: number },
    statement: string,
    postedAt: number,
  ): Promise<TelegramLink> {
    const userId = Number(/\d+/.exec(statement)?.[0]);
    const existingLink = (await this.list()).find((link) => isSameLogin(link.login, login) || link.userId === userId);
    if (existingLink?.userId === userId && isSameLogin(existingLink.login, login)) return existingLink;
    const expectedStatement = await this.#redis.get(getStatementKey(userId, login));
    // Require the exact text, so that the user who posts it has seen the permission that it grants.
    if (!expectedStatement || !statement.startsWith(expectedStatement)) {
      throw new UserError(messages.formatStatementMismatch(login, LINK_STATEMENT_TTL_MINUTES));
    }
    const link = { userId, login, accountId, at: postedAt };
    if (existingLink || !(await this.#records.create(String(userId), link, [ALL_LINKS_INDEX]))) {
      throw new UserError(messages.ALREADY_LINKED);
    }
    await this.#redis.del(getStatementKey(userId, login));
    return link;
  }

  async remove(userId: number): Promise<void> {
    if (this.#findConfiguredLink(userId)) throw new UserError(messages.LINK_IS_CONFIGURED);
    await this.#records.delete(String(userId), [ALL_LINKS_INDEX]);
  }

  /** Adds `accountId` to a configured link. It is resolved once, so a later owner of the login inherits nothing. */
  async #pinAccount(link: TelegramLink): Promise<TelegramLink> {
    const field = `${link.userId}=${link.login.toLowerCase()}`;
    const pinnedId = await this.#redis.hget(PINNED_ACCOUNTS_KEY, field);
    if (pinnedId) return { ...link, accountId: Number(pinnedId) };
    const [repo] = await this.#github.listRepos();
    const accountId = repo && (await readAccountId(await this.#github.getClient(repo.id), link.login));
    if (accountId === undefined) return link;
    await this.#redis.hsetnx(PINNED_ACCOUNTS_KEY, field, accountId);
    return this.#pinAccount(link);
  }

  #findConfiguredLink(userId: number): TelegramLink | undefined {
    return this.#configuredLinks.find((link) => link.userId === userId);
  }
}
