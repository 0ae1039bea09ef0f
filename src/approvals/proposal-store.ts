import type { Redis } from "ioredis";
import { DAY_MS } from "../lib/time.ts";
import { type Reconcile, RecordStore } from "../storage/record-store.ts";
import { type DeclinedCloses, getCloseKey, listDeclinedCloseKeys } from "./declined-closes.ts";
import {
  isOpen,
  type Proposal,
  type ProposalRecord,
  type ProposalState,
  parseProposal,
  proposalRecordSchema,
} from "./proposal.ts";

const UNFINALIZED_INDEX = "unsettled";
/** Longer than any approval stays valid. */
const HANDLED_WITHDRAWAL_TTL_MS = 200 * DAY_MS;
const NO_LIMIT = { limit: Number.MAX_SAFE_INTEGER };

const getUnfinalizedIndex = (repoId: number) => `${UNFINALIZED_INDEX}:${repoId}`;
const getRunIndex = (runId: string) => `run:${runId}`;
const getThreadIndex = (repoId: number, number: number) => `thread:${repoId}:${number}`;

function listIndexes({ runId, repoId, thread }: ProposalRecord): string[] {
  const threadIndexes = thread ? [getThreadIndex(repoId, thread.number)] : [];
  return [UNFINALIZED_INDEX, getUnfinalizedIndex(repoId), getRunIndex(runId), ...threadIndexes];
}

/** Stores proposals. Lists are ordered newest first. Only the approval gate writes to this store. */
export class ProposalStore {
  readonly #redis: Redis;
  readonly #records: RecordStore<ProposalRecord>;

  constructor(redis: Redis) {
    this.#redis = redis;
    this.#records = new RecordStore(redis, "proposal", proposalRecordSchema);
  }

  async get(id: string): Promise<Proposal | undefined> {
    const record = await this.#records.get(id.toLowerCase());
    return record && parseProposal(record);
  }

  async listByRun(runId: string): Promise<Proposal[]> {
    return (await this.#records.list(getRunIndex(runId), NO_LIMIT)).map(parseProposal);
  }

  async listByThread(repoId: number, number: number): Promise<Proposal[]> {
    return (await this.#records.list(getThreadIndex(repoId, number))).map(parseProposal);
  }

  /** Returns the proposals that are pending, or approved but not yet fully applied. */
  async listOpen(repoId?: number): Promise<Proposal[]> {
    const index = repoId === undefined ? UNFINALIZED_INDEX : getUnfinalizedIndex(repoId);
    return (await this.#records.list(index, NO_LIMIT)).filter(isOpen).map(parseProposal);
  }

  /** Returns the first `limit` open proposals that match `predicate`. It reads in pages, since diffs can be large. */
  async listNewestOpen(limit: number, predicate: (proposal: Proposal) => boolean = () => true): Promise<Proposal[]> {
    const ids = (await this.listUnfinalizedIds()).reverse();
    const matches: Proposal[] = [];
    while (ids.length > 0 && matches.length < limit) {
      const records = await this.#records.getMany(ids.splice(0, limit));
      matches.push(...records.filter(isOpen).map(parseProposal).filter(predicate));
    }
    return matches.slice(0, limit);
  }

  /** Oldest first. */
  listUnfinalizedIds(): Promise<string[]> {
    return this.#records.listIds(UNFINALIZED_INDEX);
  }

  reconcileDue(reconcile: Reconcile<Proposal>): Promise<void> {
    return this.#records.reconcileDue(UNFINALIZED_INDEX, (record) => reconcile(parseProposal(record)));
  }

  async markDueByRun(runId: string): Promise<void> {
    for (const id of await this.#records.listIds(getRunIndex(runId), Infinity)) await this.#records.markDue(id);
  }

  /** Does nothing if a proposal with `record.id` exists. */
  async create(record: ProposalRecord): Promise<void> {
    await this.#records.create(record.id, record, listIndexes(record));
  }

  /** Atomically merges the result of `getChanges`, which must be pure. If that is undefined, so is the result. */
  async update(
    id: string,
    getChanges: (proposal: Proposal) => Partial<ProposalState> | undefined,
  ): Promise<Proposal | undefined> {
    const updated = await this.#records.update(id, (record) => {
      const changes = getChanges(parseProposal(record));
      return changes && { ...record, ...changes };
    });
    return updated && parseProposal(updated);
  }

  /** Records that the final status has been published, so that the reconciler no longer reads the proposal. */
  async markFinalized({ id, repoId }: ProposalRecord): Promise<void> {
    const indexes = [UNFINALIZED_INDEX, getUnfinalizedIndex(repoId)];
    await Promise.all(indexes.map((index) => this.#records.removeFromIndex(index, id)));
  }

  /** Idempotent. The record is permanent: it outlives `proposal`. */
  async recordDeclinedCloses(proposal: Proposal): Promise<void> {
    const keys = listDeclinedCloseKeys(proposal);
    if (keys.length > 0) await this.#redis.sadd(`declined-closes:${proposal.repoId}`, keys);
  }

  async readDeclinedCloses(repoId: number): Promise<DeclinedCloses> {
    const keys = new Set(await this.#redis.smembers(`declined-closes:${repoId}`));
    return { has: (number, canonicalNumber) => keys.has(getCloseKey(number, canonicalNumber)) };
  }

  async markWithdrawalHandled(source: string): Promise<void> {
    await this.#redis.set(`handled-withdrawal:${source}`, "", "PX", HANDLED_WITHDRAWAL_TTL_MS);
  }

  async isWithdrawalHandled(source: string): Promise<boolean> {
    return (await this.#redis.exists(`handled-withdrawal:${source}`)) === 1;
  }

  delete(record: ProposalRecord): Promise<void> {
    return this.#records.delete(record.id, listIndexes(record));
  }
}
