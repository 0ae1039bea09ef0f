import type { Redis } from "ioredis";
import { z } from "zod";
import { createShortId } from "../../lib/ids.ts";
import { UserError } from "../../lib/user-error.ts";
import { defineLuaScript } from "../../storage/lua.ts";
import * as messages from "./messages.ts";

export const LESSON_ID_PREFIX = "l";

/** Within these limits, all lessons of a repository fit in one comment and in one embeddings request. */
export const LESSON_LIMITS = { maxAccepted: 100, maxSuggested: 20, maxLength: 400 };

const lessonSchema = z.object({
  id: z.string(),
  text: z.string(),
  at: z.number(),
  /** The maintainer who wrote or accepted the lesson. Undefined for a model's suggestion, which no run uses. */
  acceptedBy: z.string().optional(),
});

export type Lesson = z.infer<typeof lessonSchema>;

const acceptWithinLimit = defineLuaScript(
  z.number(),
  `if redis.call("HEXISTS", KEYS[1], ARGV[1]) == 0 and redis.call("HLEN", KEYS[1]) >= tonumber(ARGV[3]) then return 0 end
  redis.call("HSETNX", KEYS[1], ARGV[1], ARGV[2])
  redis.call("HDEL", KEYS[2], ARGV[1])
  return 1`,
);

/** The lessons of one repository. Suggestions have their own hash, so they never evict an accepted lesson. */
export class LessonStore {
  readonly #redis: Redis;
  readonly #repoId: number;
  readonly #acceptedKey: string;
  readonly #suggestedKey: string;

  constructor(redis: Redis, repoId: number) {
    this.#redis = redis;
    this.#repoId = repoId;
    this.#acceptedKey = `lessons:${repoId}:accepted`;
    this.#suggestedKey = `lessons:${repoId}:suggested`;
  }

  listAccepted(): Promise<Lesson[]> {
    return this.#listNewestFirst(this.#acceptedKey);
  }

  listSuggested(): Promise<Lesson[]> {
    return this.#listNewestFirst(this.#suggestedKey);
  }

  async listAll(): Promise<Lesson[]> {
    return [...(await this.listAccepted()), ...(await this.listSuggested())];
  }

  async find(id: string): Promise<Lesson | undefined> {
    return (await this.listAll()).find((lesson) => lesson.id === id.toLowerCase());
  }

  async accept(text: string, acceptedBy: string): Promise<Lesson> {
    const lesson = { ...this.#createLesson(text), acceptedBy };
    const args = [lesson.id, JSON.stringify(lesson), LESSON_LIMITS.maxAccepted];
    if (await acceptWithinLimit(this.#redis, [this.#acceptedKey, this.#suggestedKey], args)) return lesson;
    throw new UserError(messages.formatLessonLimitReached(LESSON_LIMITS.maxAccepted));
  }

  /** Returns undefined if `text` is already accepted. Evicts the oldest suggestions beyond `maxSuggested`. */
  async suggest(text: string): Promise<Lesson | undefined> {
    const lesson = this.#createLesson(text);
    if (await this.#redis.hexists(this.#acceptedKey, lesson.id)) return undefined;
    await this.#redis.hset(this.#suggestedKey, lesson.id, JSON.stringify(lesson));
    const evictedLessons = (await this.listSuggested()).slice(LESSON_LIMITS.maxSuggested);
    for (const { id } of evictedLessons) await this.#redis.hdel(this.#suggestedKey, id);
    return lesson;
  }

  async delete(id: string): Promise<void> {
    await Promise.all([this.#acceptedKey, this.#suggestedKey].map((key) => this.#redis.hdel(key, id)));
  }

  /** The id is a hash of `text`, so an id that a maintainer has seen always refers to the same text. */
  #createLesson(text: string): Lesson {
    return { id: createShortId(LESSON_ID_PREFIX, `${this.#repoId}/${text}`), text, at: Date.now() };
  }

  async #listNewestFirst(key: string): Promise<Lesson[]> {
    const lessons = (await this.#redis.hvals(key)).map((json) => lessonSchema.parse(JSON.parse(json)));
    return lessons.sort((left, right) => right.at - left.at);
  }
}
