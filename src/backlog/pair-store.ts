import type { Redis } from "ioredis";
import type { DistinctPair } from "./item.ts";

const serializePair = ([a, b]: DistinctPair) => `${Math.min(a, b)}-${Math.max(a, b)}`;

/** Decisions about pairs of items. Unlike the backlog mirror they cannot be rebuilt, so they never expire. */
export class PairStore {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async markDistinct(repoId: number, pair: DistinctPair): Promise<void> {
    await this.#redis.sadd(`distinct:${repoId}`, serializePair(pair));
  }

  async unmarkDistinct(repoId: number, pair: DistinctPair): Promise<void> {
    await this.#redis.srem(`distinct:${repoId}`, serializePair(pair));
  }

  async isDistinct(repoId: number, pair: DistinctPair): Promise<boolean> {
    return (await this.#redis.sismember(`distinct:${repoId}`, serializePair(pair))) === 1;
  }

  async listDistinctPairs(repoId: number): Promise<DistinctPair[]> {
    const pairs = await this.#redis.smembers(`distinct:${repoId}`);
    return pairs.map((pair) => [Number.parseInt(pair, 10), Number(pair.slice(pair.indexOf("-") + 1))]);
  }

  /** Records that Claw closed `item` in favour of `canonical`. */
  async markClosed(repoId: number, item: number, canonical: number): Promise<void> {
    await this.#redis.hset(`closed-for:${repoId}`, item, canonical);
  }

  async markReopened(repoId: number, item: number): Promise<void> {
    await this.#redis.hdel(`closed-for:${repoId}`, String(item));
  }

  /** Maps each item that Claw has closed to its canonical item. */
  async listClosedItems(repoId: number): Promise<Map<number, number>> {
    const stored = await this.#redis.hgetall(`closed-for:${repoId}`);
    return new Map(Object.entries(stored).map(([item, canonical]) => [Number(item), Number(canonical)]));
  }
}
