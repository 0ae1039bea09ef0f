import {
  FileNotFoundError,
  InvalidArgumentError,
  NotEnoughSpaceError,
  type Sandbox as Remote,
  SandboxNotFoundError,
} from "e2b";
import { UserError } from "../../lib/user-error.ts";
import { createFileTooLargeError, createMissingFileError, createUnusableFileError } from "../errors.ts";
import { createInvocation, resolveSandboxPath } from "../invocation.ts";
import {
  type Command,
  DEFAULT_READ_BYTES,
  MAX_WRITE_BYTES,
  type RunOptions,
  type RunResult,
  type Sandbox,
  SandboxTerminatedError,
  type ShellOptions,
} from "../sandbox.ts";
import { retryOnRateLimit, SANDBOX_TTL_MS } from "./api.ts";
import type { Firewall } from "./firewall.ts";
import { runProcess, uploadFile } from "./process.ts";
import type { SnapshotStore } from "./snapshots.ts";
import { attachTerminal } from "./terminal.ts";

function createFileErrorHandler(path: string): (error: unknown) => never {
  return (error) => {
    if (error instanceof FileNotFoundError) throw createMissingFileError(path);
    const isUnusable = error instanceof InvalidArgumentError || error instanceof NotEnoughSpaceError;
    throw isUnusable ? createUnusableFileError(path, error.message) : error;
  };
}

/** A virtual machine on E2B. Its TTL is renewed until `destroy` is called or this process exits. */
export class E2bSandbox implements Sandbox {
  readonly id: string;
  readonly #remote: Remote;
  readonly #firewall: Firewall;
  readonly #snapshots: SnapshotStore;
  readonly #renewalTimer: NodeJS.Timeout;

  constructor(remote: Remote, firewall: Firewall, snapshots: SnapshotStore) {
    this.id = remote.sandboxId;
    this.#remote = remote;
    this.#firewall = firewall;
    this.#snapshots = snapshots;
    // At this interval, several consecutive renewals can fail before the sandbox expires.
    const renewTtl = () => void this.#detectTermination(remote.setTimeout(SANDBOX_TTL_MS)).catch(() => {});
    this.#renewalTimer = setInterval(renewTtl, SANDBOX_TTL_MS / 5).unref();
  }

  async run(command: Command, options: RunOptions = {}): Promise<RunResult> {
    const { hosts = [], service, signal } = options;
    const env = { ...(service && { CLAW_SERVICE_URL: service.replace(/\/$/, "") }), ...options.env };
    const invocation = createInvocation(command, { ...options, env });
    const allowedHosts = service ? [...hosts, new URL(service).hostname] : hosts;
    signal?.throwIfAborted();
    try {
      return await this.#detectTermination(
        this.#firewall.withAllowedHosts(allowedHosts, () => runProcess(this.#remote, invocation, options)),
      );
    } catch (error) {
      signal?.throwIfAborted();
      throw error;
    }
  }

  readFile(path: string, { maxBytes = DEFAULT_READ_BYTES } = {}): Promise<Buffer> {
    const readStream = async () => {
      const chunks: Uint8Array[] = [];
      let byteCount = 0;
      for await (const chunk of await this.#remote.files.read(resolveSandboxPath(path), { format: "stream" })) {
        byteCount += chunk.length;
        if (byteCount > maxBytes) throw createFileTooLargeError(path, maxBytes);
        chunks.push(chunk);
      }
      return Buffer.concat(chunks);
    };
    return this.#detectTermination(retryOnRateLimit(readStream).catch(createFileErrorHandler(path)));
  }

  async writeFile(path: string, content: string | Uint8Array): Promise<void> {
    if (Buffer.byteLength(content) > MAX_WRITE_BYTES) throw createFileTooLargeError(path, MAX_WRITE_BYTES);
    await this.#detectTermination(
      uploadFile(this.#remote, resolveSandboxPath(path), content).catch(createFileErrorHandler(path)),
    );
  }

  saveSnapshot(key: string): Promise<void> {
    return this.#detectTermination(this.#snapshots.save(this.#remote, key));
  }

  openShell({ cwd, hosts = [], signal }: ShellOptions = {}): Promise<number> {
    const attachShell = () => attachTerminal(this.#remote, resolveSandboxPath(cwd), signal);
    return this.#detectTermination(this.#firewall.withAllowedHosts(hosts, attachShell)).finally(() =>
      signal?.throwIfAborted(),
    );
  }

  async destroy(): Promise<void> {
    clearInterval(this.#renewalTimer);
    await retryOnRateLimit(() => this.#remote.kill());
  }

  /** The SDK reports a terminated sandbox with many errors, including timeouts, so each failure checks `isRunning`. */
  async #detectTermination<T>(operation: Promise<T>): Promise<T> {
    try {
      return await operation;
    } catch (error) {
      if (error instanceof UserError) throw error;
      if (!(error instanceof SandboxNotFoundError) && (await this.#remote.isRunning().catch(() => true))) throw error;
      clearInterval(this.#renewalTimer);
      throw new SandboxTerminatedError(this.id, { cause: error });
    }
  }
}
