import type { DistinctPair } from "../item.ts";

/** Likely duplicates of `canonical`, which is the oldest of `members`. */
export interface Cluster {
  canonical: number;
  members: number[];
  /** The mean probability that a member is a duplicate of `canonical`. */
  score: number;
}

export interface PairScorer {
  isOlder(a: number, b: number): boolean;
  /** The probability that `later` is a duplicate of `earlier`. */
  computeProbability(later: number, earlier: number): number;
}

interface Group {
  canonical: number;
  /** For each non-canonical member, the probability that it is a duplicate of `canonical`. */
  memberProbabilities: Map<number, number>;
}

const listMembers = (group: Group): number[] => [group.canonical, ...group.memberProbabilities.keys()];

/** Merges clusters link by link. Each member must match the canonical item itself, which prevents chaining. */
export class ClusterBuilder {
  readonly #scorer: PairScorer;
  readonly #groups = new Map<number, Group>();
  readonly #distinctItems = new Map<number, number[]>();

  constructor(scorer: PairScorer, distinct: readonly DistinctPair[]) {
    this.#scorer = scorer;
    for (const [a, b] of distinct) {
      this.#distinctItems.getOrInsert(a, []).push(b);
      this.#distinctItems.getOrInsert(b, []).push(a);
    }
  }

  /** The number of items that belong to a cluster. */
  get size(): number {
    return this.#groups.size;
  }

  /**
   * Merges the clusters of `a` and `b` if every new member scores at least `minProbability` against the canonical item,
   * and the result contains no distinct pair.
   */
  linkItems(a: number, b: number, minProbability: number): void {
    const [first, second] = [this.#getGroup(a), this.#getGroup(b)];
    if (first === second) return;
    const [older, newer] = this.#scorer.isOlder(first.canonical, second.canonical) ? [first, second] : [second, first];
    const newMembers = new Map<number, number>();
    for (const member of listMembers(newer)) {
      const distinctItems = this.#distinctItems.get(member) ?? [];
      if (distinctItems.some((other) => other === older.canonical || older.memberProbabilities.has(other))) return;
      const probability = this.#scorer.computeProbability(member, older.canonical);
      if (probability < minProbability) return;
      newMembers.set(member, probability);
    }
    this.#groups.set(older.canonical, older);
    for (const [member, probability] of newMembers) {
      older.memberProbabilities.set(member, probability);
      this.#groups.set(member, older);
    }
  }

  /** Returns the clusters in descending order of score. */
  listClusters(): Cluster[] {
    return [...new Set(this.#groups.values())]
      .map((group) => ({
        canonical: group.canonical,
        members: listMembers(group).sort((a, b) => a - b),
        score:
          [...group.memberProbabilities.values()].reduce((sum, probability) => sum + probability) /
          group.memberProbabilities.size,
      }))
      .sort((a, b) => b.score - a.score || a.canonical - b.canonical);
  }

  #getGroup(number: number): Group {
    return this.#groups.get(number) ?? { canonical: number, memberProbabilities: new Map() };
  }
}
