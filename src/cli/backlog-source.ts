import { existsSync } from "node:fs";
import { readBacklog } from "../backlog/file.ts";
import type { BacklogItem, DistinctPair } from "../backlog/item.ts";
import { BacklogIndex } from "../backlog/search/index/backlog-index.ts";
import { runWithProgress } from "./output.ts";

export interface Backlog {
  /** Oldest first. */
  items: BacklogItem[];
  distinct: DistinctPair[];
}

/** A missing `saved/issues.json` is a mistyped path, not a repository. */
const REPOSITORY_PATTERN = /^[a-z\d][\w-]*\/(?!.*\.(?:json|jsonl|ndjson|gz)$)[\w.-]+$/i;

export const isRepository = (source: string): boolean => REPOSITORY_PATTERN.test(source) && !existsSync(source);

/** Loads `source`, a file path or `owner/name`. The App's modules are slow to import, so only a repository loads them. */
export async function loadBacklog(source: string, onItem?: Parameters<typeof readBacklog>[1]): Promise<Backlog> {
  if (isRepository(source)) return (await import("./live-backlog.ts")).loadLiveBacklog(source);
  return { items: await readBacklog(source, onItem), distinct: [] };
}

export function buildIndexWithProgress(items: readonly BacklogItem[]): BacklogIndex {
  function* indexItems(): Generator<number, BacklogIndex> {
    const index = new BacklogIndex();
    for (const [indexedCount, item] of items.entries()) {
      index.upsert(item);
      yield indexedCount / items.length;
    }
    return index;
  }
  return runWithProgress("Indexing", indexItems());
}
