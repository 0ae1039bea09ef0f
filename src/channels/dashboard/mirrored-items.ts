import type { Redis } from "ioredis";
import type { BacklogItem } from "../../backlog/item.ts";
import { BacklogMirrorStore } from "../../backlog/sync/mirror-store.ts";
import type { RunRecord } from "../../engine/record.ts";

/** Returns the items among `numbers` that the backlog mirror has. A page never waits for GitHub. */
export async function readMirroredItems(
  redis: Redis,
  repoId: number,
  numbers: number[],
): Promise<Map<number, BacklogItem>> {
  const items = await new BacklogMirrorStore(redis, repoId).getItems([...new Set(numbers)]);
  return new Map(items.map((item) => [item.number, item]));
}

export type TitledRun = RunRecord & { itemTitle: string | undefined };

/** Adds the title of the issue or pull request that each run reports on. */
export async function addItemTitles(redis: Redis, runs: RunRecord[]): Promise<TitledRun[]> {
  const entries = [...Map.groupBy(runs, ({ repoId }) => repoId)].map(async ([repoId, repoRuns]) => {
    const numbers = repoRuns.flatMap(({ thread }) => thread?.number ?? []);
    return [repoId, await readMirroredItems(redis, repoId, numbers)] as const;
  });
  const itemsByRepo = new Map(await Promise.all(entries));
  return runs.map((run) => ({
    ...run,
    itemTitle: run.thread && itemsByRepo.get(run.repoId)?.get(run.thread.number)?.title,
  }));
}
