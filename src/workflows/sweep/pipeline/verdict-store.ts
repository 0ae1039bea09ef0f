// Model results, stored with hashes of the content that they were based on, so that a later sweep can reuse them.
import type { Redis } from "ioredis";
import { z } from "zod";
import { computeSha256 } from "../../../lib/ids.ts";
import { DAY_MS } from "../../../lib/time.ts";
import { judgmentSchema } from "../../triage/judging/answer.ts";

/** Renewed by every write. */
const TTL_MS = 365 * DAY_MS;

/** Maps an item number to its content hash. */
const hashesSchema = z.record(z.string(), z.string());

export const judgedRecordSchema = z.object({
  /** The content hashes of the subject and of each item that it was compared with. */
  hashes: hashesSchema,
  /** The subject's judgment first, then any on items that the model found with tools. */
  judgments: z.array(judgmentSchema),
});

const recordSchemas = z.object({
  screened: z.object({
    /** The content hashes of the subject and of each candidate that was screened. */
    hashes: hashesSchema,
    /** The highest item number in the backlog at the time. */
    highestNumber: z.number(),
    matches: z.array(z.number()),
  }),
  judged: judgedRecordSchema,
});

export type VerdictRecords = z.infer<typeof recordSchemas>;

export const hashContent = (...parts: unknown[]): string => computeSha256(JSON.stringify(parts)).slice(0, 12);

interface VerdictBackend {
  get(fields: string[]): Promise<(string | null | undefined)[]>;
  set(field: string, json: string): Promise<void>;
}

export function createRedisBackend(redis: Redis, repoId: number): VerdictBackend {
  const key = `verdicts:${repoId}`;
  return {
    get: async (fields) => (fields.length > 0 ? redis.hmget(key, ...fields) : []),
    set: async (field, json) => void (await redis.multi().hset(key, field, json).pexpire(key, TTL_MS).exec()),
  };
}

export function createMemoryBackend(): VerdictBackend {
  const values = new Map<string, string>();
  return {
    get: async (fields) => fields.map((field) => values.get(field)),
    set: async (field, json) => void values.set(field, json),
  };
}

/** Holds the latest record of each type for each item. It is a cache: a record in another format counts as missing. */
export class VerdictStore {
  readonly #backend: VerdictBackend;

  constructor(backend: VerdictBackend) {
    this.#backend = backend;
  }

  async get<Type extends keyof VerdictRecords>(
    type: Type,
    numbers: number[],
  ): Promise<Map<number, VerdictRecords[Type]>> {
    const values = await this.#backend.get(numbers.map((number) => `${type}/${number}`));
    const records = new Map<number, VerdictRecords[Type]>();
    for (const [index, number] of numbers.entries()) {
      const { data } = recordSchemas.shape[type].safeParse(JSON.parse(values[index] ?? "null"));
      if (data) records.set(number, data as VerdictRecords[Type]);
    }
    return records;
  }

  set<Type extends keyof VerdictRecords>(type: Type, number: number, record: VerdictRecords[Type]): Promise<void> {
    return this.#backend.set(`${type}/${number}`, JSON.stringify(record));
  }
}
