import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import { DAY_MS, MINUTE_MS } from "../lib/time.ts";
import { UserError } from "../lib/user-error.ts";

/** The home directory in every sandbox: the default working directory, and the content of a snapshot. */
export const HOME = "/home/user";

export const DEFAULT_TIMEOUT_MS = 10 * MINUTE_MS;
export const DEFAULT_OUTPUT_BYTES = 1024 * 1024;
export const DEFAULT_READ_BYTES = 64 * 1024 * 1024;
export const MAX_WRITE_BYTES = 2 * 1024 ** 3;

/** The oldest snapshots beyond these limits are deleted. */
export const MAX_SNAPSHOTS = 20;
export const MAX_SNAPSHOT_AGE_MS = 7 * DAY_MS;

/** The hosts that the supported package managers download from, including the targets of their redirects. */
export const PACKAGE_REGISTRIES: readonly string[] = [
  "registry.npmjs.org",
  "registry.yarnpkg.com",
  "repo.yarnpkg.com",
  "pypi.org",
  "files.pythonhosted.org",
  "proxy.golang.org",
  "sum.golang.org",
  // Go's proxy redirects to it for large modules.
  "storage.googleapis.com",
  "crates.io",
  "index.crates.io",
  "static.crates.io",
  "repo.maven.apache.org",
  "repo1.maven.org",
  "plugins.gradle.org",
  "plugins-artifacts.gradle.org",
  "conda.anaconda.org",
];

/** A bash script, or a program and its arguments. */
export type Command = string | readonly string[];

/** Bytes, or a function that opens a stream of them. A retry calls it again, and its error rejects the operation. */
export type InputData = string | Uint8Array | (() => AsyncIterable<Uint8Array>);

export interface RunOptions {
  /** Absolute, or relative to `HOME`. */
  cwd?: string;
  /** Added to a small fixed environment. No variable is inherited from Claw's process. */
  env?: Readonly<Record<string, string>>;
  stdin?: InputData;
  timeoutMs?: number;
  /** Kills the command and its children; `run` then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** The limit for each of stdout and stderr. Longer output keeps its start and end, around a truncation marker. */
  maxOutputBytes?: number;
  /** Receives stdout line by line as it arrives. `RunResult.stdout` is then empty. */
  onLine?: (line: string) => void;
  /** The hosts that the command may reach, as `example.com` or `*.example.com`. Without them it has no network. */
  hosts?: readonly string[];
  /** The URL of one of Claw's HTTP services, which the command can reach at `$CLAW_SERVICE_URL`. */
  service?: string;
}

export type ShellOptions = Pick<RunOptions, "cwd" | "hosts" | "signal">;

export interface RunResult {
  /** 124 after a timeout. */
  exitCode: number;
  timedOut: boolean;
  stdout: string;
  stderr: string;
  truncated: boolean;
}

/** An isolated environment for untrusted code. Files persist until `destroy`; processes end with their command. */
export interface Sandbox {
  readonly id: string;
  /** Resolves even if the exit code is non-zero. Commands may run concurrently. */
  run(command: Command, options?: RunOptions): Promise<RunResult>;
  /** Paths are absolute or relative to `HOME`, and symbolic links resolve inside the sandbox. */
  readFile(path: string, options?: { maxBytes?: number }): Promise<Buffer>;
  /** Creates missing directories. An existing file keeps its mode. */
  writeFile(path: string, content: string | Uint8Array): Promise<void>;
  /** Saves an immutable copy of `HOME` under `key`. */
  saveSnapshot(key: string): Promise<void>;
  /** Attaches this process's terminal to a shell, and resolves with the shell's exit code. */
  openShell(options?: ShellOptions): Promise<number>;
  /** Kills all commands and deletes all files. Idempotent. */
  destroy(): Promise<void>;
}

export interface SandboxInfo {
  id: string;
  owner: string;
}

export interface SandboxProvider {
  readonly kind: "local" | "e2b";
  /** The variables that every command gets, such as the URL of the operator's package mirror. */
  readonly env?: Readonly<Record<string, string>>;
  /** Throws a `UserError` with the cause and the fix if sandboxes cannot run. */
  checkAvailability(): Promise<void>;
  /** `owner` is the id of the run that uses the sandbox. */
  create(owner: string): Promise<Sandbox>;
  /** Creates a sandbox from the snapshot `key`, or returns `undefined` if there is no such snapshot. */
  restore(owner: string, key: string): Promise<Sandbox | undefined>;
  /** Connects to a sandbox that any process created. Throws `SandboxTerminatedError` if it no longer exists. */
  connect(id: string): Promise<Sandbox>;
  /** Lists the sandboxes of this deployment. */
  list(): Promise<SandboxInfo[]>;
  /** Deletes the snapshots beyond `MAX_SNAPSHOT_AGE_MS` or `MAX_SNAPSHOTS`. */
  pruneSnapshots(): Promise<void>;
}

/** The sandbox crashed or was destroyed. The caller can create a new one. */
export class SandboxTerminatedError extends Error {
  override readonly name = "SandboxTerminatedError";

  constructor(id: string, options?: ErrorOptions) {
    super(`Sandbox ${id} no longer exists.`, options);
  }
}

/** A command used too much disk space, so its sandbox was destroyed. */
export class SandboxDiskError extends UserError {}

/** A file in the sandbox cannot be read or written. */
export class SandboxFileError extends UserError {
  readonly reason: "missing" | "too-large" | "unusable";

  constructor(reason: SandboxFileError["reason"], message: SafeMarkdown) {
    super(message);
    this.reason = reason;
  }
}

/** Destroys and returns the sandboxes whose owner is no longer active. */
export async function destroyOrphanedSandboxes(
  provider: SandboxProvider,
  isOwnerActive: (owner: string) => boolean | Promise<boolean>,
): Promise<SandboxInfo[]> {
  const destroyed: SandboxInfo[] = [];
  for (const info of await provider.list()) {
    if (await isOwnerActive(info.owner)) continue;
    try {
      await (await provider.connect(info.id)).destroy();
      destroyed.push(info);
    } catch (error) {
      if (!(error instanceof SandboxTerminatedError)) throw error;
    }
  }
  return destroyed;
}
