import { randomUUID } from "node:crypto";
import { globSync, readFileSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Deserializer, Serializer } from "node:v8";
import { ignoreErrorCodes } from "../../lib/file-errors.ts";
import { computeSha256 } from "../../lib/ids.ts";
import { resolvePackagePath } from "../../lib/package-path.ts";
import { DAY_MS } from "../../lib/time.ts";
import type { IndexSnapshot } from "../search/index/backlog-index.ts";

const MAX_IDLE_MS = 14 * DAY_MS;

/** The last mirror change that was applied to an index. */
export interface MirrorPosition {
  epoch: string;
  tick: number;
}

interface StoredSnapshot {
  position: MirrorPosition;
  index: IndexSnapshot;
}

/** Hashes the indexing code and the dependency versions, so that a change to either invalidates every snapshot. */
function computeCodeHash(): string {
  const paths = globSync("../search/index/*", { cwd: import.meta.dirname }).map((path) =>
    join(import.meta.dirname, path),
  );
  return computeSha256(
    Buffer.concat([...paths.sort(), resolvePackagePath("package.json")].map((path) => readFileSync(path))),
  );
}

/** A directory with one search index snapshot per repository. Processes may share it, and any file may be deleted. */
export class SnapshotStore {
  readonly #directory: string;

  constructor(directory: string) {
    this.#directory = directory;
  }

  /** Returns undefined if there is no snapshot, or other code wrote it. Throws if the file is corrupt. */
  async load(repoId: number): Promise<StoredSnapshot | undefined> {
    const path = this.#getPath(repoId);
    const bytes = await readFile(path).catch(ignoreErrorCodes("ENOENT"));
    if (!bytes) return undefined;
    const deserializer = new Deserializer(bytes);
    deserializer.readHeader();
    if (deserializer.readValue() !== computeCodeHash()) return undefined;
    await utimes(path, new Date(), new Date());
    return deserializer.readValue();
  }

  /** Serializes `snapshot` before the first `await`, and replaces the file atomically. */
  async save(repoId: number, snapshot: StoredSnapshot): Promise<void> {
    const serializer = new Serializer();
    serializer.writeHeader();
    serializer.writeValue(computeCodeHash());
    serializer.writeValue(snapshot);
    await mkdir(this.#directory, { recursive: true, mode: 0o700 });
    const temporaryPath = `${this.#getPath(repoId)}.${randomUUID()}.tmp`;
    try {
      await writeFile(temporaryPath, serializer.releaseBuffer(), { flush: true });
      await rename(temporaryPath, this.#getPath(repoId));
    } finally {
      await rm(temporaryPath, { force: true });
    }
  }

  remove(repoId: number): Promise<void> {
    return rm(this.#getPath(repoId), { force: true });
  }

  /** Deletes the files that were neither loaded nor saved for `MAX_IDLE_MS`, including those of killed processes. */
  async prune(): Promise<void> {
    for (const name of (await readdir(this.#directory).catch(ignoreErrorCodes("ENOENT"))) ?? []) {
      const path = join(this.#directory, name);
      const stats = await stat(path).catch(ignoreErrorCodes("ENOENT"));
      if (stats && Date.now() - stats.mtimeMs > MAX_IDLE_MS) await rm(path, { force: true });
    }
  }

  #getPath(repoId: number): string {
    return join(this.#directory, `${repoId}.index`);
  }
}
