import type { Redis } from "ioredis";
import { computeSha256 } from "../lib/ids.ts";
import { RetryLaterError } from "../lib/retry-later.ts";
import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import { DAY_MS } from "../lib/time.ts";
import { truncateMarkdown } from "../markdown/truncate.ts";
import { ignoreNotFound } from "./errors.ts";
import * as messages from "./messages.ts";
import type { RestClient } from "./transport.ts";

/** GitHub's limit is 65,536 characters. The remainder is reserved for the marker. */
export const MAX_BODY_LENGTH = 65_000;
const COMMENT_ID_TTL_SECONDS = 120 * 24 * 3600;
/** Stored with a timestamp in place of the comment id while the create request has no response. */
const SENDING_PREFIX = "sending:";
/** GitHub's server-side request timeout. */
const MAX_REQUEST_DURATION_MS = 10_000;
const LOCK_RETRY_DELAY_MS = 1000;
const MAX_CLOCK_SKEW_MS = DAY_MS;

/** Returns the hidden suffix that identifies a post, so that Claw can detect whether a failed request took effect. */
export const createMarker = (key: string): string => `<!-- claw:${computeSha256(key).slice(0, 16)} -->`;

export const appendMarker = (markdown: SafeMarkdown, key: string): string =>
  `${truncateMarkdown(markdown, MAX_BODY_LENGTH)}\n\n${createMarker(key)}`;

/** Claw's comments in one repository. Each comment has an idempotency key, and one key never creates two comments. */
export class CommentClient {
  readonly #client: RestClient;
  readonly #redis: Redis;

  constructor(client: RestClient, redis: Redis) {
    this.#client = client;
    this.#redis = redis;
  }

  /** Returns the id of the comment with `key`, whether this call or an earlier one posted it. */
  async post(number: number, key: string, markdown: SafeMarkdown): Promise<number> {
    const postedId = await this.#getStoredId(key);
    if (postedId) return postedId;
    // A worker that lost its job may still have a request in flight, whose comment `find` cannot see yet.
    await using _lock = await this.#acquireLock(key);
    return (await this.find(number, key)) ?? (await this.#createComment(number, key, markdown));
  }

  /** Posts or edits the comment with `key`. A comment that a user has deleted is not posted again. */
  async upsert(number: number, key: string, markdown: SafeMarkdown): Promise<void> {
    const id = await this.find(number, key);
    if (id === undefined) {
      await this.post(number, key, markdown);
      return;
    }
    const params = { ...this.#client.repoParams, comment_id: id, body: appendMarker(markdown, key) };
    await ignoreNotFound(this.#client.request("PATCH /repos/{owner}/{repo}/issues/comments/{comment_id}", params));
  }

  /** Returns the id of the comment with `key`, or undefined if it has not been posted. */
  async find(number: number, key: string): Promise<number | undefined> {
    const stored = await this.#redis.get(this.#getRedisKey(key));
    if (stored === null) return undefined;
    if (!stored.startsWith(SENDING_PREFIX)) return Number(stored);
    const sentAt = Number(stored.slice(SENDING_PREFIX.length));
    const comments = await this.#client.paginate("GET /repos/{owner}/{repo}/issues/{issue_number}/comments", {
      ...this.#client.repoParams,
      issue_number: number,
      since: new Date(sentAt - MAX_CLOCK_SKEW_MS).toISOString(),
      per_page: 100,
    });
    const comment = comments.find(({ user, body }) => this.#matchesKey(user?.login, body, key));
    return comment && this.#storeId(key, Number(comment.id));
  }

  /** Whether the comment with `key` is among `item.comments`. It reads neither GitHub nor Redis. */
  isPostedOn(item: { comments: { author: string; body: string }[] } | undefined, key: string): boolean {
    return item?.comments.some(({ author, body }) => this.#matchesKey(author, body, key)) ?? false;
  }

  async isOwnComment(id: number): Promise<boolean> {
    return (await this.#redis.exists(this.#getRedisKey(`id/${id}`))) === 1;
  }

  #matchesKey(author: string | undefined, body: string | undefined, key: string): boolean {
    return author === this.#client.login && body !== undefined && body.endsWith(createMarker(key));
  }

  async #acquireLock(key: string): Promise<AsyncDisposable> {
    const lockKey = this.#getRedisKey(`turn/${key}`);
    const expiresAt = Date.now() + MAX_REQUEST_DURATION_MS;
    if (!(await this.#redis.set(lockKey, "", "PX", MAX_REQUEST_DURATION_MS, "NX"))) {
      throw new RetryLaterError(messages.WAITING_FOR_COMMENT, LOCK_RETRY_DELAY_MS);
    }
    return {
      [Symbol.asyncDispose]: async () => {
        // After `expiresAt` the lock may belong to another worker.
        if (Date.now() < expiresAt) await this.#redis.del(lockKey);
      },
    };
  }

  async #createComment(number: number, key: string, markdown: SafeMarkdown): Promise<number> {
    await this.#redis.set(this.#getRedisKey(key), `${SENDING_PREFIX}${Date.now()}`, "EX", COMMENT_ID_TTL_SECONDS, "NX");
    // If this worker was suspended during `find`, another worker may have posted the comment since.
    const postedId = await this.#getStoredId(key);
    if (postedId) return postedId;
    const { data } = await this.#client.request("POST /repos/{owner}/{repo}/issues/{issue_number}/comments", {
      ...this.#client.repoParams,
      issue_number: number,
      body: appendMarker(markdown, key),
    });
    return this.#storeId(key, Number(data.id));
  }

  async #getStoredId(key: string): Promise<number | undefined> {
    return Number(await this.#redis.get(this.#getRedisKey(key))) || undefined;
  }

  async #storeId(key: string, id: number): Promise<number> {
    await Promise.all(
      [`id/${id}`, key].map((name) => this.#redis.set(this.#getRedisKey(name), id, "EX", COMMENT_ID_TTL_SECONDS)),
    );
    return id;
  }

  #getRedisKey(name: string): string {
    return `comment:${this.#client.repo.id}:${name}`;
  }
}
