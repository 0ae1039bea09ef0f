import type { Redis } from "ioredis";
import { z } from "zod";
import { computeSha256 } from "../lib/ids.ts";
import { OperatorError } from "../lib/user-error.ts";
import { defineLuaScript } from "../storage/lua.ts";

const PAGE_SIZE = 1000;
const KEYS = { entries: "ledger", head: "ledger-head" };

const ledgerEventSchema = z.object({
  /** The new status of the proposal, or the outcome status of one of its actions. */
  event: z.string(),
  repo: z.string(),
  repoId: z.number(),
  runId: z.string(),
  proposalId: z.string(),
  digest: z.string(),
  by: z.string().optional(),
  channel: z.string().optional(),
  /** The action's kind, if the entry records the outcome of an action. */
  action: z.string().optional(),
  text: z.string(),
});

export type LedgerEvent = z.infer<typeof ledgerEventSchema>;

const ledgerEntrySchema = ledgerEventSchema.extend({ at: z.string(), previous: z.string() });
export type LedgerEntry = z.infer<typeof ledgerEntrySchema>;

const getIdempotencySetKey = (proposalId: string) => `ledger-keys:${proposalId}`;

const parseEntry = (line: string): LedgerEntry => ledgerEntrySchema.parse(JSON.parse(line));

// Returns nil if the event is in the ledger. Returns the current head if the line's `previous` hash is stale.
const appendAtHead = defineLuaScript(
  z.string().nullable(),
  `if redis.call("SISMEMBER", KEYS[3], ARGV[4]) == 1 then return false end
  local head = redis.call("GET", KEYS[2]) or ""
  if head ~= ARGV[2] then return head end
  redis.call("RPUSH", KEYS[1], ARGV[1])
  redis.call("SET", KEYS[2], ARGV[3])
  redis.call("SADD", KEYS[3], ARGV[4])
  return false`,
);

/**
 * The audit log of approvals and outcomes: append-only JSON lines. Each line contains the SHA-256 of the previous
 * line, so that a modified or removed line is detectable.
 */
export class Ledger {
  readonly #redis: Redis;
  #cachedHead = "";
  #appendQueue: Promise<unknown> = Promise.resolve();

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** Appends `event`, at most once per `key` and proposal. */
  append(key: string, event: LedgerEvent): Promise<void> {
    // Appends are serialized, so that only another process can change the head between two attempts.
    const appended = this.#appendQueue.then(() => this.#appendLine(key, event));
    this.#appendQueue = appended.catch(() => {});
    return appended;
  }

  /** Yields the lines from index `offset`, oldest first. */
  async *readLines(offset = 0): AsyncGenerator<string> {
    for (let start = offset; ; start += PAGE_SIZE) {
      const page = await this.#redis.lrange(KEYS.entries, start, start + PAGE_SIZE - 1);
      yield* page;
      if (page.length < PAGE_SIZE) return;
    }
  }

  async *readEntries(offset: number): AsyncGenerator<LedgerEntry> {
    for await (const line of this.readLines(offset)) yield parseEntry(line);
  }

  /** Newest first. */
  async listRecent(limit: number, offset = 0): Promise<LedgerEntry[]> {
    const lines = await this.#redis.lrange(KEYS.entries, -(offset + limit), -(offset + 1));
    return lines.reverse().map(parseEntry);
  }

  /** Verifies the hash chain. Comparing with the stored head also detects a modified last line and truncation. */
  async verify(): Promise<ChainSummary> {
    return verifyChain(this.readLines(), (await this.#redis.get(KEYS.head)) ?? undefined);
  }

  /** Deletes the deduplication keys of a proposal that is being deleted. Its entries remain. */
  async deleteIdempotencyKeys(proposalId: string): Promise<void> {
    await this.#redis.del(getIdempotencySetKey(proposalId));
  }

  async #appendLine(key: string, event: LedgerEvent): Promise<void> {
    const keys = [KEYS.entries, KEYS.head, getIdempotencySetKey(event.proposalId)];
    for (;;) {
      const previous = this.#cachedHead;
      const line = JSON.stringify({ at: new Date().toISOString(), ...event, previous });
      const head = await appendAtHead(this.#redis, keys, [line, previous, computeSha256(line), key]);
      this.#cachedHead = head ?? computeSha256(line);
      if (head === null) return;
    }
  }
}

interface ChainSummary {
  entries: number;
  /** The hash of the last line. */
  head: string;
}

/** Throws an `OperatorError` that names the first invalid entry. If `expectedHash` is set, some line must have it. */
export async function verifyChain(lines: AsyncIterable<string>, expectedHash?: string): Promise<ChainSummary> {
  const chain = { entries: 0, head: "" };
  let hasExpectedHash = expectedHash === undefined;
  for await (const rawLine of lines) {
    const line = rawLine.trim();
    if (line === "") continue;
    chain.entries++;
    if (!line.endsWith(`"previous":"${chain.head}"}`)) {
      throw new OperatorError(`The ledger is broken: entry ${chain.entries} does not follow from the one before it.`);
    }
    chain.head = computeSha256(line);
    hasExpectedHash ||= chain.head === expectedHash;
  }
  if (!hasExpectedHash) throw new OperatorError("The ledger is broken: its last entries have been changed or removed.");
  return chain;
}
