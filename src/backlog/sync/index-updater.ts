import type { Logger } from "pino";
import { DAY_MS } from "../../lib/time.ts";
import type { BacklogMirrorStore } from "./mirror-store.ts";
import type { SearchThread } from "./search-thread.ts";
import type { MirrorPosition } from "./snapshot-store.ts";

/** A snapshot is saved after this many changes, which bounds the indexing after a restart. */
const MAX_UNSAVED_CHANGES = 500;
/** An index in use is saved again at this interval, so that its snapshot is never pruned as idle. */
const MAX_SNAPSHOT_AGE_MS = 7 * DAY_MS;

interface IndexState extends MirrorPosition {
  unsavedChangeCount: number;
  /** When the snapshot was last loaded or saved. Undefined if the index has none. */
  snapshotTime?: number;
}

const isSnapshotDue = ({ unsavedChangeCount, snapshotTime = Date.now() }: IndexState): boolean =>
  unsavedChangeCount > MAX_UNSAVED_CHANGES || Date.now() - snapshotTime > MAX_SNAPSHOT_AGE_MS;

/** Applies mirror changes incrementally to this process's search indexes, and keeps their snapshots recent. */
export class IndexUpdater {
  readonly #searchThread: SearchThread;
  readonly #log: Logger;
  readonly #states = new Map<number, Promise<IndexState | undefined>>();

  constructor(searchThread: SearchThread, log: Logger) {
    this.#searchThread = searchThread;
    this.#log = log;
  }

  /** Updates are serialized per repository. After a failure, the next update reopens the index. */
  async update(repoId: number, store: BacklogMirrorStore): Promise<void> {
    const update = Promise.resolve(this.#states.get(repoId)).then((previous) =>
      this.#applyChanges(repoId, store, previous),
    );
    const state = update.catch(() => undefined);
    this.#states.set(repoId, state);
    await update;
  }

  /** Waits for an update in progress, which could otherwise save a snapshot afterwards. */
  async drop(repoId: number): Promise<void> {
    await this.#states.get(repoId);
    if (this.#states.delete(repoId)) await this.#searchThread.call("dropIndex", repoId);
  }

  async #applyChanges(repoId: number, store: BacklogMirrorStore, previous?: IndexState): Promise<IndexState> {
    const epoch = await store.open();
    const canResume = previous?.epoch === epoch && (await this.#searchThread.call("hasIndex", repoId));
    const state = canResume ? previous : await this.#openIndex(repoId, { epoch, tick: await store.incrementClock() });
    for await (const { items, removed, tick } of store.readChangesAfter(state.tick)) {
      await this.#searchThread.call("updateIndex", repoId, items, removed);
      state.tick = tick;
      state.unsavedChangeCount += items.length + removed.length;
    }
    if (!isSnapshotDue(state) || !(await store.getProgress()).isInitialized) return state;
    const position = { epoch, tick: state.tick };
    await this.#searchThread
      .call("saveIndex", repoId, position)
      .catch((error: unknown) => this.#log.warn({ err: error, repoId }, "Cannot save the search index snapshot"));
    return { ...position, unsavedChangeCount: 0, snapshotTime: Date.now() };
  }

  /** Loads the snapshot if it is consistent with the mirror at `current`. Otherwise creates an empty index. */
  async #openIndex(repoId: number, current: MirrorPosition): Promise<IndexState> {
    const position = await this.#searchThread
      .call("loadIndex", repoId, current)
      .catch((error: unknown) => this.#log.warn({ err: error, repoId }, "Cannot load the search index snapshot"));
    if (position) return { ...position, unsavedChangeCount: 0, snapshotTime: Date.now() };
    await this.#searchThread.call("createIndex", repoId);
    return { epoch: current.epoch, tick: 0, unsavedChangeCount: 0 };
  }
}
