import { randomUUID } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { chmod, chown, mkdir, readdir, rename, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ignoreErrorCodes } from "../../lib/file-errors.ts";
import { computeSha256 } from "../../lib/ids.ts";
import { OutputCollector } from "../output.ts";
import { HOME, MAX_SNAPSHOT_AGE_MS, MAX_SNAPSHOTS, type RunResult, type SandboxInfo } from "../sandbox.ts";
import { BubblewrapProcess } from "./bubblewrap.ts";
import type { HostMounts } from "./host-mounts.ts";
import { IDENTITY_FILES, UNPRIVILEGED_UID } from "./user.ts";

const SANDBOX_ID = /^[\da-f-]{36}_([\w-]*)$/;

/** Sets the mode explicitly, so that the sandbox's user can read the file regardless of Claw's umask. */
async function writeWorldReadableFile(path: string, text: string): Promise<void> {
  await writeFile(path, text);
  await chmod(path, 0o644);
}

/**
 * The directories of sandboxes and snapshots, shared by Claw's processes on one machine. The host only creates and
 * renames them. Anything that traverses their contents runs in bubblewrap, where a symlink cannot reach host files.
 */
export class SandboxStorage {
  readonly directory: string;
  readonly #sandboxesDirectory: string;
  readonly #snapshotsDirectory: string;
  readonly #trashDirectory: string;
  readonly #hostMounts: HostMounts;
  #shouldDropPrivileges: Promise<boolean> | undefined;
  /** Serializes deletions, since concurrent ones would contend for the same files. */
  #deletionQueue: Promise<unknown> = Promise.resolve();

  constructor(directory: string, hostMounts: HostMounts) {
    this.directory = directory;
    this.#sandboxesDirectory = join(directory, "boxes");
    this.#snapshotsDirectory = join(directory, "snapshots");
    this.#trashDirectory = join(directory, "trash");
    this.#hostMounts = hostMounts;
  }

  /** Whether commands run as `UNPRIVILEGED_UID`. A root that is itself in a user namespace may be unable to map it. */
  shouldDropPrivileges(): Promise<boolean> {
    this.#shouldDropPrivileges ??=
      process.getuid?.() === 0
        ? this.#runScript("true", [], true).then(({ exitCode }) => exitCode === 0)
        : Promise.resolve(false);
    return this.#shouldDropPrivileges;
  }

  async create(owner: string): Promise<string> {
    // The directory name encodes `owner`, so cleanup also finds a sandbox that a killed process partly created.
    const id = `${randomUUID()}_${Buffer.from(owner).toString("base64url")}`;
    const sandboxDirectory = join(this.#sandboxesDirectory, id);
    await mkdir(this.#sandboxesDirectory, { recursive: true, mode: 0o700 });
    await Promise.all(
      [this.#snapshotsDirectory, this.#trashDirectory, sandboxDirectory].map((directory) =>
        this.#createDirectory(directory),
      ),
    );
    await Promise.all([
      ...["home", "tmp"].map((name) => this.#createDirectory(join(sandboxDirectory, name))),
      ...Object.entries(IDENTITY_FILES).map(([name, text]) =>
        writeWorldReadableFile(join(sandboxDirectory, name), text),
      ),
    ]);
    return id;
  }

  has(id: string): boolean {
    return SANDBOX_ID.test(id) && existsSync(join(this.#sandboxesDirectory, id));
  }

  async list(): Promise<SandboxInfo[]> {
    const ids = (await readdir(this.#sandboxesDirectory).catch(ignoreErrorCodes("ENOENT"))) ?? [];
    return ids.flatMap((id) => {
      const owner = SANDBOX_ID.exec(id)?.[1];
      return owner === undefined ? [] : [{ id, owner: Buffer.from(owner, "base64url").toString() }];
    });
  }

  buildMountArgs(id: string): string[] {
    const sandboxDirectory = join(this.#sandboxesDirectory, id);
    return [
      ...this.#hostMounts.buildArgs(),
      ...Object.keys(IDENTITY_FILES).flatMap((name) => ["--ro-bind", join(sandboxDirectory, name), `/etc/${name}`]),
      ...this.#buildWritableMountArgs(id),
    ];
  }

  #buildWritableMountArgs(id: string): string[] {
    const sandboxDirectory = join(this.#sandboxesDirectory, id);
    return [
      ...["--bind", join(sandboxDirectory, "home"), HOME],
      ...["/tmp", "/var/tmp", "/dev/shm"].flatMap((target) => ["--bind", join(sandboxDirectory, "tmp"), target]),
    ];
  }

  /** Returns the size of the sandbox's writable directories, or 0 if it cannot be measured. */
  async measureDiskBytes(id: string): Promise<number> {
    const script = `du -scxB1 ${HOME} /tmp | tail -n 1`;
    const result = await this.runScript(script, this.#buildWritableMountArgs(id)).catch(() => undefined);
    return Number.parseInt(result?.stdout ?? "", 10) || 0;
  }

  /** Writes `text` to a file and returns the arguments that mount it read-only at `/etc/<name>`. */
  async mountEtcFile(id: string, name: string, text: string): Promise<string[]> {
    const file = join(this.#sandboxesDirectory, id, name);
    if (!existsSync(file)) {
      const temporaryPath = `${file}.${randomUUID()}`;
      await writeWorldReadableFile(temporaryPath, text);
      await rename(temporaryPath, file);
    }
    return ["--ro-bind", file, `/etc/${name}`];
  }

  /** Atomically removes the sandbox for all processes. `emptyTrash` frees its disk space. */
  async moveToTrash(id: string): Promise<void> {
    await this.#movePathToTrash(join(this.#sandboxesDirectory, id));
  }

  /** Also deletes what killed processes left. Anything that cannot be deleted is retried on the next call. */
  emptyTrash(): Promise<unknown> {
    // The chmod handles read-only directories, such as those of Go's module cache.
    const deleteScript =
      "find /trash -mindepth 1 -delete || { chmod -R u+rwx /trash; find /trash -mindepth 1 -delete; }";
    this.#deletionQueue = this.#deletionQueue
      .then(() => this.runScript(deleteScript, ["--bind", this.#trashDirectory, "/trash"]))
      .catch(() => {});
    return this.#deletionQueue;
  }

  async saveSnapshot(id: string, key: string): Promise<void> {
    // The copy is staged in the sandbox's directory, so an incomplete one is deleted with the sandbox.
    const stagingDirectory = join(this.#sandboxesDirectory, id, `snapshot-${randomUUID()}`);
    await this.#createDirectory(stagingDirectory);
    const copyResult = await this.#copyDirectory(join(this.#sandboxesDirectory, id, "home"), stagingDirectory);
    if (copyResult.exitCode !== 0) throw new Error(`Cannot save a snapshot: ${copyResult.stderr}`);
    await utimes(stagingDirectory, new Date(), new Date());
    await this.#movePathToTrash(this.#getSnapshotPath(key));
    await rename(stagingDirectory, this.#getSnapshotPath(key)).catch(ignoreErrorCodes("ENOTEMPTY", "EEXIST"));
    await this.#evictSnapshots();
  }

  async pruneSnapshots(): Promise<void> {
    if (!existsSync(this.#trashDirectory)) return;
    await this.#evictSnapshots();
    await this.emptyTrash();
  }

  async #evictSnapshots(): Promise<void> {
    const newestFirst = (await readdir(this.#snapshotsDirectory))
      .map((name) => join(this.#snapshotsDirectory, name))
      .map((path) => ({ path, savedAt: this.#getSaveTime(path) ?? 0 }))
      .sort((a, b) => b.savedAt - a.savedAt);
    const evicted = newestFirst.filter(({ savedAt }, index) => index >= MAX_SNAPSHOTS || savedAt === 0);
    await Promise.all(evicted.map(({ path }) => this.#movePathToTrash(path)));
  }

  hasSnapshot(key: string): boolean {
    return this.#getSaveTime(this.#getSnapshotPath(key)) !== undefined;
  }

  /** Returns false if the copy may be incomplete, for example because the snapshot was replaced during it. */
  async restoreSnapshot(id: string, key: string): Promise<boolean> {
    const savedAt = this.#getSaveTime(this.#getSnapshotPath(key));
    const copyResult = await this.#copyDirectory(
      this.#getSnapshotPath(key),
      join(this.#sandboxesDirectory, id, "home"),
    );
    return (
      copyResult.exitCode === 0 && savedAt !== undefined && savedAt === this.#getSaveTime(this.#getSnapshotPath(key))
    );
  }

  /** Runs a trusted script in bubblewrap, with the host mounts and `mounts`. */
  async runScript(script: string, mounts: string[] = []): Promise<RunResult> {
    return this.#runScript(script, mounts, await this.shouldDropPrivileges());
  }

  async #runScript(script: string, mounts: string[], shouldDropPrivileges: boolean): Promise<RunResult> {
    const output = new OutputCollector({ maxOutputBytes: 2000 });
    const bwrap = new BubblewrapProcess({ mounts: [...this.#hostMounts.buildArgs(), ...mounts], shouldDropPrivileges });
    const command = { argv: ["sh", "-c", script], cwd: "/", env: { PATH: "/usr/bin:/bin" }, stdio: output };
    return output.toResult((await bwrap.run(command)) ?? 1);
  }

  async #createDirectory(path: string): Promise<void> {
    await mkdir(path, { mode: 0o700 }).catch(ignoreErrorCodes("EEXIST"));
    if (await this.shouldDropPrivileges()) await chown(path, UNPRIVILEGED_UID, UNPRIVILEGED_UID);
  }

  #copyDirectory(from: string, to: string): Promise<RunResult> {
    return this.runScript("cp -a --reflink=auto /from/. /to", ["--ro-bind", from, "/from", "--bind", to, "/to"]);
  }

  #getSnapshotPath(key: string): string {
    return join(this.#snapshotsDirectory, computeSha256(key));
  }

  /** Returns `undefined` if the snapshot is missing or older than `MAX_SNAPSHOT_AGE_MS`. */
  #getSaveTime(path: string): number | undefined {
    const savedAt = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    return Date.now() - savedAt < MAX_SNAPSHOT_AGE_MS ? savedAt : undefined;
  }

  async #movePathToTrash(path: string): Promise<void> {
    await rename(path, join(this.#trashDirectory, randomUUID())).catch(ignoreErrorCodes("ENOENT"));
  }
}
