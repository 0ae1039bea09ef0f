import type { Redis } from "ioredis";
import { parseClosedMessage } from "../../approvals/actions/messages.ts";
import type { Ledger, LedgerEntry } from "../../approvals/ledger.ts";
import { MergeHistory } from "../../approvals/merge-history.ts";
import { formatUtcDay } from "../../engine/usage-store.ts";
import { DAY_MS } from "../../lib/time.ts";

export const OUTCOMES = ["approved", "rejected", "undone", "merged"] as const;
export type Outcome = (typeof OUTCOMES)[number];
export type OutcomeCounts = Record<Outcome, number>;

/** `reopened` counts on the day of the close that was reversed. */
export type DailyCounts = OutcomeCounts & Record<"closed" | "reopened", number>;

const createZeroCounts = (): OutcomeCounts => ({ approved: 0, rejected: 0, undone: 0, merged: 0 });
const createDailyCounts = (): DailyCounts => ({ ...createZeroCounts(), closed: 0, reopened: 0 });

/** Counts proposal outcomes. The ledger is append-only, so each process reads every entry only once. */
export class OutcomeCounter {
  readonly #ledger: Ledger;
  readonly #merges: MergeHistory;
  readonly #totalCounts = createZeroCounts();
  readonly #countsByDay = new Map<string, DailyCounts>();
  readonly #undoProposalIds = new Set<string>();
  /** The closes that are in effect, keyed by repository id and item number. */
  readonly #closes = new Map<string, { proposalId: string; counts: DailyCounts }>();
  readonly #reopenedCounts = new Map<string, number>();
  #entryCount = 0;
  #pendingRefresh: Promise<void> | undefined;

  constructor({ ledger, redis }: { ledger: Ledger; redis: Redis }) {
    this.#ledger = ledger;
    this.#merges = new MergeHistory(redis);
  }

  async getTotalCounts(): Promise<OutcomeCounts> {
    await this.#refreshCounts();
    return { ...this.#totalCounts, merged: await this.#merges.countTotal() };
  }

  /** `day` is a UTC date as `formatUtcDay` returns it. */
  async getDailyCounts(day: string): Promise<DailyCounts> {
    await this.#refreshCounts();
    const merged = await this.#merges.countBetween(Date.parse(day), Date.parse(day) + DAY_MS);
    return { ...createDailyCounts(), ...this.#countsByDay.get(day), merged };
  }

  /** Returns, by proposal id, how many of the proposal's closes Claw has since reversed. */
  async getReopenedCounts(): Promise<ReadonlyMap<string, number>> {
    await this.#refreshCounts();
    return this.#reopenedCounts;
  }

  /** Concurrent callers share one read of the ledger. */
  #refreshCounts(): Promise<void> {
    this.#pendingRefresh ??= this.#countNewEntries().finally(() => {
      this.#pendingRefresh = undefined;
    });
    return this.#pendingRefresh;
  }

  async #countNewEntries(): Promise<void> {
    for await (const entry of this.#ledger.readEntries(this.#entryCount)) {
      this.#entryCount++;
      const counts = this.#countsByDay.getOrInsertComputed(formatUtcDay(Date.parse(entry.at)), createDailyCounts);
      if (entry.event === "done") this.#countAction(entry, counts);
      const outcome = this.#classifyEntry(entry);
      if (!outcome) continue;
      counts[outcome]++;
      this.#totalCounts[outcome]++;
    }
  }

  #countAction({ action, repoId, proposalId, text }: LedgerEntry, counts: DailyCounts): void {
    // The outcome of a close and of a reopen both start with the item's number.
    const itemKey = `${repoId}${/^#\d+/.exec(text)}`;
    const close = this.#closes.get(itemKey);
    if (action === "close" && parseClosedMessage(text)) {
      counts.closed++;
      this.#closes.set(itemKey, { proposalId, counts });
    } else if (action === "reopen" && close) {
      close.counts.reopened++;
      this.#closes.delete(itemKey);
      this.#reopenedCounts.set(close.proposalId, (this.#reopenedCounts.get(close.proposalId) ?? 0) + 1);
    }
  }

  /** An undo proposal counts once, however many items it reopens. */
  #classifyEntry({ event, action, proposalId }: LedgerEntry): Outcome | undefined {
    if (event === "approved" || event === "rejected") return event;
    if (event !== "done" || action !== "reopen" || this.#undoProposalIds.has(proposalId)) return undefined;
    this.#undoProposalIds.add(proposalId);
    return "undone";
  }
}
