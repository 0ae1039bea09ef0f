import { z } from "zod";
import type { Run } from "../../../engine/run.ts";
import { defineStateKey, type StateKey } from "../../../engine/state-store.ts";
import { type Cluster, type ClusterItem, clusterItemSchema, excludeItems, findItem } from "../cluster/cluster.ts";
import type { TriageSource } from "../source/source.ts";
import { type Commit, commitSchema } from "./changes.ts";

const lookupsSchema = z.object({
  items: z.array(clusterItemSchema),
  diffs: z.record(z.string(), z.string()),
  commits: z.array(commitSchema),
  /** The numbers that the model's tool calls returned. */
  fetchedNumbers: z.array(z.number()).default([]),
});

type Lookups = z.infer<typeof lookupsSchema>;

type LookupStore = Pick<Run, "load" | "save">;

/** Everything that an answer may cite. */
export interface CitableSources extends Omit<Lookups, "items"> {
  cluster: Cluster;
  /** Security-sensitive items, which are not in `cluster`. */
  excluded: number[];
}

/** The cluster plus everything that the model has fetched with tools, persisted in the run's state. */
export class TriageContext {
  readonly #source: TriageSource;
  readonly #store: LookupStore;
  readonly #key: StateKey<Lookups>;
  readonly #cluster: Cluster;
  readonly #securityOverrides: number[];
  readonly #lookups: Lookups;
  readonly #flaggedNumbers: number[] = [];

  private constructor(
    source: TriageSource,
    store: LookupStore,
    key: StateKey<Lookups>,
    cluster: Cluster,
    securityOverrides: number[],
    lookups: Lookups,
  ) {
    this.#source = source;
    this.#store = store;
    this.#key = key;
    this.#cluster = cluster;
    this.#securityOverrides = securityOverrides;
    this.#lookups = lookups;
  }

  static async open(
    source: TriageSource,
    store: LookupStore,
    round: number,
    cluster: Cluster,
    securityOverrides: number[],
  ): Promise<TriageContext> {
    const key = defineStateKey(`lookups/${round}`, lookupsSchema);
    const lookups = (await store.load(key)) ?? { items: [], diffs: {}, commits: [], fetchedNumbers: [] };
    return new TriageContext(source, store, key, cluster, securityOverrides, lookups);
  }

  get sources(): CitableSources {
    const { items, ...lookups } = this.#lookups;
    const fullCluster = { ...this.#cluster, items: [...this.#cluster.items, ...items] };
    const excluded = [...listSensitiveItems(fullCluster, this.#securityOverrides), ...this.#flaggedNumbers];
    return { cluster: excludeItems(fullCluster, excluded), excluded, ...lookups };
  }

  exclude(numbers: number[]): void {
    this.#flaggedNumbers.push(...numbers);
  }

  /** Returns the items among `numbers` that exist and are not excluded. */
  async fetchItems(numbers: number[]): Promise<ClusterItem[]> {
    const isNew = (number: number) => !findItem(this.#cluster, number) && !findItem(this.#lookups, number);
    const fetched = await this.#source.readItems(numbers.filter(isNew));
    this.#lookups.items.push(...fetched.filter(({ number }) => isNew(number)));
    this.#lookups.fetchedNumbers.push(...numbers);
    await this.#saveLookups();
    const { cluster } = this.sources;
    return numbers.flatMap((number) => findItem(cluster, number) ?? []);
  }

  async fetchDiff(number: number): Promise<string | undefined> {
    const [item] = await this.fetchItems([number]);
    if (!item?.pull) return undefined;
    const diff = this.#lookups.diffs[number] ?? (await this.#source.readDiff(number, item.pull));
    if (diff === undefined) return undefined;
    this.#lookups.diffs[number] = diff;
    await this.#saveLookups();
    return diff;
  }

  async fetchCommit(sha: string): Promise<Commit | undefined> {
    const commit = await this.#source.readCommit(sha);
    if (!commit) return undefined;
    this.#lookups.commits.push(commit);
    await this.#saveLookups();
    return commit;
  }

  #saveLookups(): Promise<void> {
    return this.#store.save(this.#key, this.#lookups);
  }
}

export const listSensitiveItems = ({ items }: Cluster, securityOverrides: number[]): number[] =>
  items
    .filter(({ number, looksSensitive }) => looksSensitive && !securityOverrides.includes(number))
    .map(({ number }) => number);
