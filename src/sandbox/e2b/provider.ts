import { randomUUID } from "node:crypto";
import {
  ALL_TRAFFIC,
  AuthenticationError,
  type ConnectionOpts,
  Sandbox as Remote,
  SandboxNotFoundError,
  Template,
} from "e2b";
import { UserError } from "../../lib/user-error.ts";
import * as messages from "../messages.ts";
import { type Sandbox, type SandboxInfo, type SandboxProvider, SandboxTerminatedError } from "../sandbox.ts";
import { fetchAllPages, hasStatus, retryOnRateLimit, SANDBOX_TTL_MS } from "./api.ts";
import { Firewall } from "./firewall.ts";
import { E2bSandbox } from "./sandbox.ts";
import { SnapshotStore } from "./snapshots.ts";
import { CLAW_TEMPLATE, ensureTemplate } from "./template.ts";

export interface E2bOptions {
  apiKey: string;
  /** Distinguishes this deployment's sandboxes and snapshots from others in the same account. */
  deployment: string;
  /** A custom template. By default Claw builds `CLAW_TEMPLATE` on first use. */
  template?: string;
  /** For a self-hosted E2B. */
  apiUrl?: string;
  sandboxUrl?: string;
}

const createMissingTemplateError = (name: string) => new UserError(messages.formatMissingTemplate(name));

function rethrowAuthenticationError(error: unknown): never {
  throw error instanceof AuthenticationError ? new UserError(messages.E2B_KEY_REJECTED) : error;
}

/** Sandboxes in E2B's cloud. */
export class E2bSandboxProvider implements SandboxProvider {
  readonly kind = "e2b";
  readonly #connection: ConnectionOpts;
  readonly #deployment: string;
  readonly #template: string;
  readonly #snapshots: SnapshotStore;
  #templateBuild: Promise<void> | undefined;

  constructor({ deployment, template = CLAW_TEMPLATE, ...connection }: E2bOptions) {
    this.#connection = connection;
    this.#deployment = deployment;
    this.#template = template;
    this.#snapshots = new SnapshotStore(connection, deployment, template);
  }

  async checkAvailability(): Promise<void> {
    const hasTemplate = await retryOnRateLimit(() => Template.exists(this.#template, this.#connection))
      .catch(rethrowAuthenticationError)
      .catch((error) => {
        throw error instanceof UserError
          ? error
          : new UserError(messages.formatE2bUnreachable(error), { cause: error });
      });
    if (!hasTemplate && this.#template !== CLAW_TEMPLATE) throw createMissingTemplateError(this.#template);
  }

  async create(owner: string): Promise<Sandbox> {
    let sandbox = await this.#startSandbox(owner, this.#template);
    if (!sandbox && this.#template === CLAW_TEMPLATE) {
      this.#templateBuild ??= ensureTemplate(this.#connection).finally(() => {
        this.#templateBuild = undefined;
      });
      await this.#templateBuild;
      sandbox = await this.#startSandbox(owner, this.#template);
    }
    if (!sandbox) throw createMissingTemplateError(this.#template);
    return sandbox;
  }

  async restore(owner: string, key: string): Promise<Sandbox | undefined> {
    const snapshot = await this.#snapshots.find(key).catch(rethrowAuthenticationError);
    return snapshot ? this.#startSandbox(owner, snapshot) : undefined;
  }

  async connect(id: string): Promise<Sandbox> {
    try {
      const remote = await retryOnRateLimit(() =>
        Remote.connect(id, { ...this.#connection, timeoutMs: SANDBOX_TTL_MS }),
      );
      return new E2bSandbox(remote, new Firewall(remote, { isDenyAll: false }), this.#snapshots);
    } catch (error) {
      if (error instanceof SandboxNotFoundError) throw new SandboxTerminatedError(id, { cause: error });
      return rethrowAuthenticationError(error);
    }
  }

  async list(): Promise<SandboxInfo[]> {
    const query = { metadata: { clawDeployment: this.#deployment } };
    const sandboxes = await fetchAllPages(Remote.list({ ...this.#connection, query })).catch(
      rethrowAuthenticationError,
    );
    return sandboxes.map(({ sandboxId, metadata }) => ({ id: sandboxId, owner: metadata.clawOwner ?? "" }));
  }

  pruneSnapshots(): Promise<void> {
    return this.#snapshots.prune();
  }

  /** Returns `undefined` if E2B has no template or snapshot named `template`. */
  async #startSandbox(owner: string, template: string): Promise<Sandbox | undefined> {
    const options = {
      ...this.#connection,
      timeoutMs: SANDBOX_TTL_MS,
      metadata: { clawDeployment: this.#deployment, clawOwner: owner },
      // By default a sandbox can reach the internet, and the internet can reach its ports.
      network: { denyOut: [ALL_TRAFFIC], allowPublicTraffic: false },
    };
    try {
      // The SDK repeats a request after a gateway error, when E2B may already have created the sandbox. E2B also
      // replays a rejection for the same key, so each attempt after a rate limit has a new one.
      const remote = await retryOnRateLimit(() =>
        Remote.create(template, { ...options, idempotencyKey: randomUUID() }),
      );
      return new E2bSandbox(remote, new Firewall(remote, { isDenyAll: true }), this.#snapshots);
    } catch (error) {
      return hasStatus(error, 404) ? undefined : rethrowAuthenticationError(error);
    }
  }
}
