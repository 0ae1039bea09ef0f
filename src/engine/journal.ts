import type { Redis } from "ioredis";
import { z } from "zod";
import { safeMarkdownSchema } from "../lib/safe-markdown.ts";
import { defineLuaScript } from "../storage/lua.ts";
import { runStateSchema } from "./record.ts";

const noticeSchema = z.object({
  type: z.literal("notice"),
  /** A private notice goes only to private channels, never to GitHub. */
  kind: z.enum(["proposal", "question", "result", "failure", "private"]),
  key: z.string(),
  markdown: safeMarkdownSchema,
  proposalId: z.string().optional(),
});

/** An entry that must notify users, so each view posts it as a new message. */
export type Notice = z.infer<typeof noticeSchema>;

/** Returns the idempotency key of the GitHub comment that shows a notice. */
export const getNoticeCommentKey = (runId: string, noticeKey: string): string => `${runId}/notice/${noticeKey}`;

const entrySchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("state"), state: runStateSchema, markdown: safeMarkdownSchema }),
  z.object({ type: z.literal("status"), markdown: safeMarkdownSchema }),
  z.object({ type: z.literal("activity"), text: z.string(), detail: z.string().optional() }),
  z.object({ type: z.literal("artifact"), name: z.string(), text: z.string() }),
  z.object({ type: z.literal("proposal"), proposalId: z.string(), status: z.string(), markdown: safeMarkdownSchema }),
  noticeSchema,
]);

export type JournalEntry = z.infer<typeof entrySchema>;

/** An entry with its stream id, which `Journal.read` accepts as a cursor, and its time in epoch milliseconds. */
export type StoredJournalEntry = JournalEntry & { id: string; at: number };

/** KEYS: stream, set of idempotency keys. ARGV: entry, idempotency key or "". */
const appendEntryOnce = defineLuaScript(
  z.number(),
  `if ARGV[2] ~= "" and redis.call("SADD", KEYS[2], ARGV[2]) == 0 then return 0 end
  redis.call("XADD", KEYS[1], "*", "entry", ARGV[1])
  return 1`,
);

/** The append-only event log of one run. */
export class Journal {
  readonly #redis: Redis;
  readonly redisKeys: [stream: string, idempotencyKeys: string];

  constructor(redis: Redis, runId: string) {
    this.#redis = redis;
    this.redisKeys = [`run:${runId}:journal`, `run:${runId}:journal-keys`];
  }

  /** Appends `entry` unless one with the same `idempotencyKey` exists, and returns whether it was appended. */
  async append(entry: JournalEntry, idempotencyKey = ""): Promise<boolean> {
    return (await appendEntryOnce(this.#redis, this.redisKeys, [JSON.stringify(entry), idempotencyKey])) === 1;
  }

  async read(afterId?: string): Promise<StoredJournalEntry[]> {
    const streamEntries = await this.#redis.xrange(this.redisKeys[0], afterId ? `(${afterId}` : "-", "+");
    return streamEntries.map(([id, [, json = ""]]) => ({
      ...entrySchema.parse(JSON.parse(json)),
      id,
      at: Number.parseInt(id, 10),
    }));
  }
}
