import { spawnSync } from "node:child_process";
import { addAbortListener } from "node:events";
import { createFileTooLargeError, createMissingFileError, createUnusableFileError } from "../errors.ts";
import { createInvocation, type Invocation, resolveSandboxPath } from "../invocation.ts";
import * as messages from "../messages.ts";
import { OutputCollector } from "../output.ts";
import {
  type Command,
  DEFAULT_READ_BYTES,
  MAX_WRITE_BYTES,
  type RunOptions,
  type RunResult,
  type Sandbox,
  SandboxDiskError,
  SandboxTerminatedError,
  type ShellOptions,
} from "../sandbox.ts";
import { BubblewrapPool, type BubblewrapProcess } from "./bubblewrap.ts";
import type { StdioHandlers } from "./command-line.ts";
import { EgressProxy } from "./egress-proxy.ts";
import { HostAllowlist } from "./host-allowlist.ts";
import { type ResourceLimits, ResourceMonitor } from "./resource-monitor.ts";
import type { SandboxStorage } from "./storage.ts";

/** How often to check whether another process has destroyed the sandbox. */
const WATCH_INTERVAL_MS = 250;

/** What a shell reports for SIGKILL, as after the kernel's OOM killer. */
const OUT_OF_MEMORY_EXIT_CODE = 137;
const MISSING_EXIT_CODE = 44;
const TOO_LARGE_EXIT_CODE = 45;
const REQUIRE_REGULAR_FILE = `[ ! -e "$1" ] || [ -f "$1" ] || { echo "it is not a regular file." >&2; exit 1; }`;
const READ_SCRIPT = `[ -e "$1" ] || exit ${MISSING_EXIT_CODE}; ${REQUIRE_REGULAR_FILE}
  [ "$(stat -Lc %s "$1")" -le "$2" ] || exit ${TOO_LARGE_EXIT_CODE}; exec head -c "$2" "$1"`;
const WRITE_SCRIPT = `${REQUIRE_REGULAR_FILE}; mkdir -p "\${1%/*}/" && exec cat >"$1"`;

const CA_FILE = "ca-bundle.pem";
const CA_VARIABLES = Object.fromEntries(
  [
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "GIT_SSL_CAINFO",
  ].map((name) => [name, `/etc/${CA_FILE}`]),
);

export interface LocalSandboxContext {
  storage: SandboxStorage;
  env: Readonly<Record<string, string>>;
  privateHosts: readonly string[];
  limits: ResourceLimits;
  /** The default and the operator's CA certificates, or `undefined` if the operator added none. */
  caBundle: string | undefined;
}

/** A sandbox backed by a local directory. Each command runs in new namespaces, which end when it exits. */
export class LocalSandbox implements Sandbox {
  readonly id: string;
  readonly #context: LocalSandboxContext;
  readonly #runningProcesses = new Set<BubblewrapProcess>();
  readonly #pool = new BubblewrapPool();
  readonly #monitor: ResourceMonitor;
  /** Polls for destruction by another process. Unset after the sandbox is destroyed. */
  #watchTimer: NodeJS.Timeout | undefined;

  constructor(id: string, context: LocalSandboxContext) {
    this.id = id;
    this.#context = context;
    const monitoredSandbox = {
      directory: context.storage.directory,
      listInitPids: () => [...this.#runningProcesses].flatMap(({ initPid }) => initPid ?? []),
      measureDiskBytes: () => context.storage.measureDiskBytes(id),
    };
    this.#monitor = new ResourceMonitor(monitoredSandbox, context.limits);
  }

  async run(command: Command, options: RunOptions = {}): Promise<RunResult> {
    const invocation = createInvocation(command, options);
    const output = new OutputCollector(options);
    // `setsid` keeps a script's `kill 0` from killing bubblewrap.
    const argv = ["/usr/bin/setsid", "--", ...invocation.argv];
    return output.toResult(
      await this.#runInvocation({ ...invocation, argv }, options, { ...output, stdin: options.stdin }),
    );
  }

  async readFile(path: string, { maxBytes = DEFAULT_READ_BYTES } = {}): Promise<Buffer> {
    const chunks: Buffer[] = [];
    const output = new OutputCollector({});
    const invocation = createInvocation(
      ["sh", "-c", READ_SCRIPT, "read", resolveSandboxPath(path), String(Math.floor(maxBytes))],
      {},
    );
    const exit = await this.#runInvocation(invocation, {}, { ...output, onStdout: (chunk) => chunks.push(chunk) });
    if (exit === MISSING_EXIT_CODE) throw createMissingFileError(path);
    if (exit === TOO_LARGE_EXIT_CODE) throw createFileTooLargeError(path, maxBytes);
    if (exit !== 0) throw createUnusableFileError(path, output.toResult(exit).stderr);
    return Buffer.concat(chunks);
  }

  async writeFile(path: string, content: string | Uint8Array): Promise<void> {
    if (Buffer.byteLength(content) > MAX_WRITE_BYTES) throw createFileTooLargeError(path, MAX_WRITE_BYTES);
    const result = await this.run(["sh", "-c", WRITE_SCRIPT, "write", resolveSandboxPath(path)], { stdin: content });
    if (result.exitCode !== 0) throw createUnusableFileError(path, result.stderr);
  }

  async saveSnapshot(key: string): Promise<void> {
    await this.#context.storage.saveSnapshot(this.id, key).catch((error) => this.#rethrowError(error));
  }

  async openShell(options: ShellOptions = {}): Promise<number> {
    // `script` gives the shell a terminal of its own, with job control.
    const env = { TERM: "xterm-256color", CI: "", SHELL: "/bin/bash", PS1: "sandbox:\\w\\$ " };
    const invocation = createInvocation(["script", "-qe", "/dev/null"], {
      ...options,
      env,
      timeoutMs: Number.POSITIVE_INFINITY,
    });
    // `script` also puts this terminal in raw mode, and cannot restore it if it is killed.
    const runStty = (setting: string) =>
      spawnSync("stty", [setting], { stdio: [0, "pipe", "ignore"], encoding: "utf8" });
    const savedSettings = runStty("-g");
    const exit = await this.#runInvocation(invocation, options).finally(
      () => savedSettings.status === 0 && runStty(savedSettings.stdout.trim()),
    );
    return exit === "timeout" ? 1 : exit;
  }

  async destroy(): Promise<void> {
    await this.#context.storage.moveToTrash(this.id);
    await this.#killProcesses();
    // Deleting a large checkout takes minutes, and nothing depends on it.
    void this.#context.storage.emptyTrash();
  }

  #rethrowError(error: unknown): never {
    throw this.#context.storage.has(this.id) ? error : new SandboxTerminatedError(this.id, { cause: error });
  }

  async #killProcesses(): Promise<void> {
    clearInterval(this.#watchTimer);
    this.#watchTimer = undefined;
    await Promise.all([this.#pool.clear(), ...[...this.#runningProcesses].map((bwrap) => bwrap.kill())]);
  }

  /** Returns the mounts and variables that make a command with network access trust the operator's CAs. */
  async #prepareCertificates(hosts: readonly string[]): Promise<{ mounts: string[]; env: Record<string, string> }> {
    const { storage, caBundle } = this.#context;
    if (!caBundle || hosts.length === 0) return { mounts: [], env: {} };
    const mounts = await storage.mountEtcFile(this.id, CA_FILE, caBundle).catch((error) => this.#rethrowError(error));
    return { mounts, env: CA_VARIABLES };
  }

  /** Returns the result of `command`, unless it violates a limit. Only destroying the sandbox frees its disk space. */
  async #enforceLimits(
    bwrap: BubblewrapProcess,
    command: Promise<number | undefined>,
    stdio?: StdioHandlers,
  ): Promise<number | undefined> {
    const { memoryBytes, diskBytes } = this.#context.limits;
    const violation = await this.#monitor.watchCommand(command).catch((error) => this.#rethrowError(error));
    if (!violation) return command;
    await bwrap.kill();
    if (violation === "memory") {
      stdio?.onStderr(Buffer.from(`\n${messages.formatMemoryLimitExceeded(memoryBytes)}\n`));
      return OUT_OF_MEMORY_EXIT_CODE;
    }
    await this.destroy();
    // The next sandbox needs the space.
    await this.#context.storage.emptyTrash();
    throw new SandboxDiskError(
      violation === "disk" ? messages.formatDiskLimitExceeded(diskBytes) : messages.HOST_DISK_FULL,
    );
  }

  /** Without `stdio`, the command uses this process's terminal. */
  async #runInvocation(
    invocation: Invocation,
    options: RunOptions,
    stdio?: StdioHandlers,
  ): Promise<number | "timeout"> {
    const { storage, privateHosts } = this.#context;
    const { hosts = [], signal } = options;
    const certificates = await this.#prepareCertificates(hosts);
    const shouldDropPrivileges = await storage.shouldDropPrivileges();
    signal?.throwIfAborted();
    if (!storage.has(this.id)) throw new SandboxTerminatedError(this.id);
    this.#watchTimer ??= setInterval(() => storage.has(this.id) || this.#killProcesses(), WATCH_INTERVAL_MS).unref();

    using proxy = new EgressProxy(new HostAllowlist(hosts, privateHosts), options.service);
    const env = { ...certificates.env, ...this.#context.env, ...proxy.env, ...invocation.env };
    const mounts = [...storage.buildMountArgs(this.id), ...certificates.mounts];
    const bwrapOptions = { mounts, shouldDropPrivileges, ports: proxy.ports, hasTerminal: !stdio };
    const bwrap = this.#pool.acquire(bwrapOptions);
    this.#runningProcesses.add(bwrap);
    using cleanup = new DisposableStack();
    cleanup.defer(() => this.#runningProcesses.delete(bwrap));
    if (signal) cleanup.use(addAbortListener(signal, () => void bwrap.kill()));
    let hasTimedOut = false;
    using _timer = setTimeout(() => {
      hasTimedOut = true;
      void bwrap.kill();
    }, invocation.timeoutMs);
    // Spawning blocks the event loop, so the next process is spawned only after this command has started.
    setTimeout(() => this.#watchTimer && this.#pool.prespawn(bwrapOptions)).unref();

    const exitCode = await this.#enforceLimits(bwrap, bwrap.run({ ...invocation, env, stdio }), stdio);
    signal?.throwIfAborted();
    if (!storage.has(this.id)) throw new SandboxTerminatedError(this.id);
    if (exitCode !== undefined) return exitCode;
    if (hasTimedOut) return "timeout";
    throw new SandboxTerminatedError(this.id, { cause: new Error("bubblewrap was killed, or could not start.") });
  }
}
