import type { z } from "zod";
import type { ClusterItem } from "../../triage/cluster/cluster.ts";
import type { JudgeContext } from "../../triage/judging/judge.ts";
import type { TriageSource } from "../../triage/source/source.ts";
import type { SharedHost } from "../../triage/transient-host.ts";
import type { VerdictStore } from "./verdict-store.ts";

export type SweepStage = "screening" | "judging";

/** What a sweep needs from its environment: a run in the App, or the CLI with a saved backlog. */
export interface SweepContext extends JudgeContext {
  host: SharedHost;
  verdicts: VerdictStore;
  cache: ItemCache;
  /** Returns the stored result for `key`, or calls `operation` and stores its result. */
  step<T>(key: string, schema: z.ZodType<T>, operation: () => Promise<T>): Promise<T>;
  reportProgress(stage: SweepStage, fraction: number): Promise<void>;
}

/** Reads each item from `source` at most once. */
export class ItemCache {
  readonly #source: TriageSource;
  readonly #items = new Map<number, ClusterItem | undefined>();

  constructor(source: TriageSource) {
    this.#source = source;
  }

  /** Returns the items among `numbers` that exist, and the items that they were closed as duplicates of. */
  async read(numbers: number[]): Promise<ClusterItem[]> {
    const visited = new Set<number>();
    for (let pending = numbers; pending.length > 0; ) {
      const unread = pending.filter((number) => !this.#items.has(number));
      const items = await this.#source.readItems(unread);
      for (const number of unread) this.#items.getOrInsert(number, undefined);
      for (const item of items) this.#items.set(item.number, item);
      for (const number of pending) visited.add(number);
      pending = pending
        .flatMap((number) => this.#items.get(number)?.duplicateOf ?? [])
        .filter((number) => !visited.has(number));
    }
    return [...visited].flatMap((number) => this.#items.get(number) ?? []);
  }
}
