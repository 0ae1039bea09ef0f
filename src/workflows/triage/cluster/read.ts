import type { Redis } from "ioredis";
import { compareByCreation } from "../../../backlog/item.ts";
import type { PairStore } from "../../../backlog/pair-store.ts";
import type { RepoClient } from "../../../github/client.ts";
import { readDetailedItems } from "../../../github/items.ts";
import { readMaintainers } from "../../../github/roles.ts";
import { UserError } from "../../../lib/user-error.ts";
import * as messages from "../messages.ts";
import type { Cluster, ClusterItem } from "./cluster.ts";
import { TRIAGE_DETAILS } from "./details.ts";
import { toClusterItem } from "./item.ts";

/** As many as fit in one request. The model can read others with a tool. */
const MAX_LINKED_ITEMS = TRIAGE_DETAILS.itemsPerQuery;

export interface ReadClusterDependencies {
  redis: Redis;
  pairs: PairStore;
}

export async function readClusterItems(client: RepoClient, numbers: number[]): Promise<ClusterItem[]> {
  const items: ClusterItem[] = [];
  for (const { details, ...item } of (await readDetailedItems(client, numbers, TRIAGE_DETAILS)).values()) {
    items.push(await toClusterItem(item, details, client));
  }
  return items.sort(compareByCreation);
}

/** Reads the current state of `numbers` in one request per 25 items, plus one request for the linked items. */
export async function readCluster(
  { redis, pairs }: ReadClusterDependencies,
  client: RepoClient,
  numbers: number[],
  matches: Cluster["matches"] = [],
): Promise<Cluster> {
  const [subjects, maintainers, distinct] = await Promise.all([
    readClusterItems(client, numbers),
    readMaintainers(client, redis),
    pairs.listDistinctPairs(client.repo.id),
  ]);
  if (subjects.length === 0) throw new UserError(messages.formatNoSuchItems(numbers));
  const subjectNumbers = subjects.map(({ number }) => number);
  const matchedNumbers = matches.flatMap(({ candidates }) => candidates).filter((number) => !numbers.includes(number));
  const linked = await readClusterItems(client, [...matchedNumbers, ...selectLinkedNumbers(subjects, numbers)]);
  return {
    subjects: subjectNumbers,
    missing: numbers.filter((number) => !subjectNumbers.includes(number)),
    items: [...subjects, ...linked],
    maintainers,
    matches,
    distinct: distinct
      .filter((pair) => pair.some((number) => subjectNumbers.includes(number)))
      .map((pair) => [...pair]),
    readAt: Date.now(),
  };
}

/** Selects links round-robin by rank, so that one item with many links cannot displace the others. */
function selectLinkedNumbers(subjects: ClusterItem[], known: number[]): number[] {
  const ranked = subjects
    .flatMap(({ links }) => links.filter((link) => !known.includes(link)).map((link, rank) => ({ link, rank })))
    .sort((a, b) => a.rank - b.rank);
  return [...new Set(ranked.map(({ link }) => link))].slice(0, MAX_LINKED_ITEMS);
}
