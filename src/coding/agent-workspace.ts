import { type AgentRole, Conversation } from "../agent/conversation.ts";
import type { AgentHost } from "../agent/host.ts";
import type { Tool } from "../agent/tool.ts";
import { createCodingTools, createReadOnlyTools } from "../agent/tools/index.ts";
import type { SaveCheckpoint } from "../agent/tools/workspace-access.ts";
import { defineStateKey, type StateKey } from "../engine/state-store.ts";
import { type ChangeSet, changeSetSchema } from "../git/change-set.ts";
import { importChange } from "../git/changes.ts";
import { catchUserError, type UserError } from "../lib/user-error.ts";
import type { Workspace } from "../sandbox/workspace/workspace.ts";
import { buildProjectScript, type Checkout, openCheckout } from "./checkout.ts";
import type { CodingContext } from "./context.ts";
import { readProject } from "./project/project.ts";
import { createSteerableHost } from "./steering.ts";
import { pauseForOperator } from "./supervision/pause.ts";
import { createSupervisor } from "./supervision/supervisor.ts";

interface AgentWorkspaceOptions {
  /** Unique within the run. It names the agent's transcript and prefixes its state keys. */
  name: string;
  /** The change to apply until the first checkpoint. */
  initialChange?: ChangeSet;
  /** Skips dependency installation, for example for a read-only role. */
  skipSetup?: boolean;
}

/**
 * An agent's working copy. Its sandbox starts when a tool first needs it and is destroyed when the run's execution
 * ends. The change is checkpointed after every step, so any worker can resume it in a new sandbox.
 */
export class AgentWorkspace {
  readonly context: CodingContext;
  readonly name: string;
  readonly #options: AgentWorkspaceOptions;
  readonly #changeKey: StateKey<ChangeSet>;
  #checkout: Promise<Checkout> | undefined;
  #storedTree: string | undefined;

  constructor(context: CodingContext, options: AgentWorkspaceOptions) {
    this.context = context;
    this.name = options.name;
    this.#options = options;
    this.#changeKey = defineStateKey(`${options.name}/change`, changeSetSchema);
  }

  readonly open = async (): Promise<Workspace> => {
    this.#checkout ??= this.#openCheckout();
    return (await this.#checkout).workspace;
  };

  /** Creates a conversation that can read and search files, but not run or modify them. */
  createReader<Output>(
    role: Omit<AgentRole<Output>, "tools">,
    host = this.context.run.createAgentHost(this.name),
  ): Conversation<Output> {
    return new Conversation(this.context.services.models, host, { ...role, tools: createReadOnlyTools(this.open) });
  }

  /**
   * Creates a conversation that can run commands and edit files. A call's changes are stored atomically with its
   * result, so a call that is repeated after a crash starts from the same files.
   */
  createWriter<Output>(role: Omit<AgentRole<Output>, "tools">, host = this.createHost()): Conversation<Output> {
    let pendingChange: ChangeSet | undefined;
    const tools = this.createTools(async (change) => {
      pendingChange = change;
    });
    const appendWithCheckpoint = async (...entries: unknown[]) => {
      const change = pendingChange?.tree === this.#storedTree ? undefined : pendingChange;
      pendingChange = undefined;
      await this.context.run.appendTranscript(this.name, entries, change && { key: this.#changeKey, value: change });
      this.#storedTree = change?.tree ?? this.#storedTree;
    };
    const transcript = { ...host.transcript, append: appendWithCheckpoint };
    return new Conversation(this.context.services.models, { ...host, transcript }, { ...role, tools });
  }

  createTools(saveCheckpoint: SaveCheckpoint = (change) => this.saveCheckpoint(change)): Tool[] {
    return createCodingTools(this.open, {
      saveCheckpoint,
      supervisor: createSupervisor(this),
      hosts: this.context.run.settings.network,
      buildScript: buildProjectScript,
    });
  }

  /** Creates a host that tracks steering and, between steps, pauses while an operator is attached. */
  createHost(): AgentHost {
    const host = createSteerableHost(this.context.run, this.name);
    return { ...host, readSteering: () => pauseForOperator(this).then(host.readSteering) };
  }

  async saveCheckpoint(change: ChangeSet): Promise<void> {
    if (change.tree === this.#storedTree) return;
    await this.context.run.save(this.#changeKey, change);
    this.#storedTree = change.tree;
  }

  /** Saves a checkpoint and returns it, imported into the mirror. Throws `UserError` if it exceeds the size limits. */
  async captureChange(): Promise<ChangeSet> {
    const limitError = await this.trySaveCheckpoint();
    if (limitError) throw limitError;
    return this.loadCheckpoint();
  }

  /** Saves a checkpoint of the current files. Returns the error if they exceed the size limits. */
  async trySaveCheckpoint(): Promise<UserError | undefined> {
    const checkout = await this.#checkout;
    return checkout && catchUserError(async () => this.saveCheckpoint(await checkout.workspace.captureChange()));
  }

  /** Replaces the checkpoint and the sandbox's files with `change`. */
  async replaceChange(change: ChangeSet): Promise<void> {
    await this.saveCheckpoint(change);
    await (await this.#checkout)?.workspace.reset(change);
  }

  /** Destroys the sandbox before the execution ends. */
  async close(): Promise<void> {
    await (await this.#checkout)?.close();
    this.#checkout = undefined;
  }

  /** Returns the last checkpoint, validated and imported into the mirror. */
  async loadCheckpoint(): Promise<ChangeSet> {
    const { run, mirror, base } = this.context;
    await mirror.fetchCommit(base.commit);
    const stored = (await run.load(this.#changeKey)) ?? this.#options.initialChange;
    if (!stored) return { base: base.commit, tree: await mirror.resolveTree(base.commit), pack: "" };
    await importChange(mirror, stored);
    return stored;
  }

  async #openCheckout(): Promise<Checkout> {
    const change = await this.loadCheckpoint();
    const project = this.#options.skipSetup ? undefined : await readProject(this.context, change);
    return openCheckout(this.context, project, change);
  }
}
