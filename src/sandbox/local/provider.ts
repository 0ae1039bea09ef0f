import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { rootCertificates } from "node:tls";
import { OperatorError, UserError } from "../../lib/user-error.ts";
import { type Sandbox, type SandboxInfo, type SandboxProvider, SandboxTerminatedError } from "../sandbox.ts";
import { diagnoseBubblewrapFailure, getHostInfo } from "./diagnostics.ts";
import { HostMounts, SANDBOX_NODE_PATH } from "./host-mounts.ts";
import { DEFAULT_LIMITS, type ResourceLimits } from "./resource-monitor.ts";
import { LocalSandbox, type LocalSandboxContext } from "./sandbox.ts";
import { SandboxStorage } from "./storage.ts";

export interface LocalOptions extends Partial<ResourceLimits> {
  /** The directory for sandboxes and snapshots. Several processes may share it. */
  directory: string;
  /** Paths to mask even if they are inside a mounted system directory. */
  hidden?: readonly string[];
  /** Host directories to mount read-only. Each directory and its `bin` are added to PATH. */
  toolchains?: readonly string[];
  /** The operator's mirrors, as `host` or `host:port`. Only these may have private addresses. */
  privateHosts?: readonly string[];
  /** A PEM file of additional CA certificates. */
  caFile?: string;
  /** Variables for every command, such as a mirror's URL. Repository code can read them. */
  env?: Readonly<Record<string, string>>;
}

/** Extracts only the certificates, because a PEM file may also contain a private key. */
function readCaBundle(file: string): string {
  if (!existsSync(file)) throw new OperatorError(`The certificate file ${file} does not exist.`);
  const extraCertificates =
    readFileSync(file, "utf8").match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return `${[...rootCertificates, ...extraCertificates].join("\n")}\n`;
}

/** Sandboxes on this machine, made with bubblewrap. */
export class LocalSandboxProvider implements SandboxProvider {
  readonly kind = "local";
  readonly #context: LocalSandboxContext;
  #isAvailable = false;

  constructor({ directory, hidden = [], toolchains = [], privateHosts = [], caFile, env, ...limits }: LocalOptions) {
    const { memoryBytes = DEFAULT_LIMITS.memoryBytes, diskBytes = DEFAULT_LIMITS.diskBytes } = limits;
    const hostMounts = new HostMounts(toolchains, [...hidden, directory]);
    this.#context = {
      storage: new SandboxStorage(resolve(directory), hostMounts),
      env: { PATH: hostMounts.searchPath, ...env },
      privateHosts,
      limits: { memoryBytes, diskBytes },
      caBundle: caFile ? readCaBundle(caFile) : undefined,
    };
  }

  get env(): Readonly<Record<string, string>> {
    return this.#context.env;
  }

  async checkAvailability(): Promise<void> {
    const host = getHostInfo();
    const probe =
      host.platform === "linux"
        ? await this.#context.storage.runScript(`/usr/bin/setsid ${SANDBOX_NODE_PATH} -v`)
        : undefined;
    this.#isAvailable = probe?.exitCode === 0;
    if (!this.#isAvailable) throw new UserError(diagnoseBubblewrapFailure(host, probe?.stderr ?? ""));
  }

  async create(owner: string): Promise<Sandbox> {
    if (!this.#isAvailable) await this.checkAvailability();
    return new LocalSandbox(await this.#context.storage.create(owner), this.#context);
  }

  async restore(owner: string, key: string): Promise<Sandbox | undefined> {
    if (!this.#context.storage.hasSnapshot(key)) return undefined;
    const sandbox = await this.create(owner);
    if (await this.#context.storage.restoreSnapshot(sandbox.id, key)) return sandbox;
    await sandbox.destroy();
    return undefined;
  }

  async connect(id: string): Promise<Sandbox> {
    if (!this.#context.storage.has(id)) throw new SandboxTerminatedError(id);
    return new LocalSandbox(id, this.#context);
  }

  list(): Promise<SandboxInfo[]> {
    return this.#context.storage.list();
  }

  pruneSnapshots(): Promise<void> {
    return this.#context.storage.pruneSnapshots();
  }
}
