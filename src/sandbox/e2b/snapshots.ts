import { type ConnectionOpts, Sandbox as Remote } from "e2b";
import { MAX_SNAPSHOT_AGE_MS, MAX_SNAPSHOTS } from "../sandbox.ts";
import { fetchAllPages, retryOnRateLimit } from "./api.ts";
import { computeShortDigest } from "./template.ts";

interface Snapshot {
  id: string;
  key: string;
  savedAt: number;
}

const isFresh = ({ savedAt }: Snapshot): boolean => Date.now() - savedAt < MAX_SNAPSHOT_AGE_MS;

/** E2B snapshots have no metadata, so each name encodes the deployment, the key and the creation time. */
export class SnapshotStore {
  readonly #connection: ConnectionOpts;
  readonly #prefix: string;
  readonly #template: string;

  constructor(connection: ConnectionOpts, deployment: string, template: string) {
    this.#connection = connection;
    this.#prefix = `claw-${computeShortDigest(deployment, 8)}`;
    this.#template = template;
  }

  async find(key: string): Promise<string | undefined> {
    const keyDigest = this.#computeKeyDigest(key);
    return (await this.#listNewestFirst()).find((snapshot) => snapshot.key === keyDigest && isFresh(snapshot))?.id;
  }

  async save(remote: Remote, key: string): Promise<void> {
    const name = `${this.#prefix}-${this.#computeKeyDigest(key)}-${Date.now().toString(36)}`;
    await retryOnRateLimit(() => remote.createSnapshot({ name }));
    await this.prune();
  }

  async prune(): Promise<void> {
    const retainedKeys = new Set<string>();
    for (const snapshot of await this.#listNewestFirst()) {
      if (isFresh(snapshot) && !retainedKeys.has(snapshot.key) && retainedKeys.size < MAX_SNAPSHOTS)
        retainedKeys.add(snapshot.key);
      // E2B cannot delete a snapshot while a sandbox runs from it. The next `prune` retries.
      else await Remote.deleteSnapshot(snapshot.id, this.#connection).catch(() => false);
    }
  }

  #computeKeyDigest(key: string): string {
    return computeShortDigest([this.#template, key], 32);
  }

  async #listNewestFirst(): Promise<Snapshot[]> {
    const pattern = new RegExp(`(?:^|/)${this.#prefix}-(\\w+)-(\\w+)(?::|$)`);
    return (await fetchAllPages(Remote.listSnapshots(this.#connection)))
      .flatMap(({ snapshotId, names }) => {
        const [, key, time] = [snapshotId, ...names].map((name) => pattern.exec(name)).find(Boolean) ?? [];
        return key && time ? [{ id: snapshotId, key, savedAt: Number.parseInt(time, 36) }] : [];
      })
      .sort((a, b) => b.savedAt - a.savedAt);
  }
}
