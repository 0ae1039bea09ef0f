import { randomUUID } from "node:crypto";
import { type ChangeSet, SEGMENT_SEPARATOR, splitPackSegments } from "../../git/change-set.ts";
import { importChange } from "../../git/changes.ts";
import { TOO_MANY_BYTES, TOO_MANY_FILES } from "../../git/messages.ts";
import type { GitMirror } from "../../git/mirror.ts";
import { MAX_PACK_BYTES } from "../../git/packs.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import { catchUserError, UserError } from "../../lib/user-error.ts";
import { buildBashCommand } from "../invocation.ts";
import * as messages from "../messages.ts";
import { type Command, DEFAULT_OUTPUT_BYTES, type RunOptions, type RunResult, type Sandbox } from "../sandbox.ts";
import { type CheckoutOptions, installCommit, runScript } from "./install.ts";
import {
  ADD_PACK_SCRIPT,
  buildRunAndCaptureScript,
  CAPTURE_SCRIPT,
  CLEAR_SHADOW_GIT_SCRIPT,
  COMMIT_SCRIPT,
  DELTA_PACK_SCRIPT,
  EXCLUDE_SETUP_OUTPUT_SCRIPT,
  PACK_SCRIPT,
  READ_TREE_SCRIPT,
  RESET_SCRIPT,
  WORK_TREE,
} from "./scripts.ts";

const LIMIT_MESSAGES = new Map([
  ["too-many-files", messages.formatChangeOverLimit(TOO_MANY_FILES)],
  ["too-many-bytes", messages.formatChangeOverLimit(TOO_MANY_BYTES)],
]);

const TREE_REPORT = /^([0-9a-f]{40})(?::(.+))?$/;
const INLINE_PACK_BYTES = 256 * 1024;
/** A delta larger than this fraction of its first segment is replaced by a new full pack. */
const MAX_DELTA_RATIO = 0.25;

interface CheckpointedResult {
  result: RunResult;
  /** The same object as before if nothing changed. If `captureError` is set, the last change that was captured. */
  change: ChangeSet;
  captureError?: SafeMarkdown;
}

/** A checkout at `WORK_TREE` in a sandbox. Its changes are untrusted until `importChange` has validated them. */
export class Workspace {
  readonly sandbox: Sandbox;
  readonly #mirror: GitMirror;
  readonly #checkout: CheckoutOptions;
  readonly #emptyChange: ChangeSet;
  /** The trees whose objects are in the sandbox. */
  readonly #installedTrees = new Set<string>();
  #change: ChangeSet;
  /** The last large change whose pack has one segment. Later packs are deltas against it. */
  #deltaBase: ChangeSet | undefined;

  /** The sandbox may be new, or restored from a snapshot of another commit's workspace. */
  static async checkout(
    sandbox: Sandbox,
    mirror: GitMirror,
    checkout: CheckoutOptions & { change?: ChangeSet },
  ): Promise<Workspace> {
    await installCommit(sandbox, mirror, checkout);
    const emptyChange = { base: checkout.commit, tree: await mirror.resolveTree(checkout.commit), pack: "" };
    const workspace = new Workspace(sandbox, mirror, checkout, emptyChange);
    await workspace.reset(checkout.change);
    return workspace;
  }

  private constructor(sandbox: Sandbox, mirror: GitMirror, checkout: CheckoutOptions, emptyChange: ChangeSet) {
    this.sandbox = sandbox;
    this.#mirror = mirror;
    this.#checkout = checkout;
    this.#emptyChange = emptyChange;
    this.#change = emptyChange;
  }

  /** Resets the files to `change`, by default to the commit. Other files are deleted unless `runSetup` created them. */
  reset(change: ChangeSet = this.#emptyChange): Promise<void> {
    return this.#loadChange(RESET_SCRIPT, change);
  }

  /** Commits the change of the last reset in the work tree's `.git`, so that commands see the checkout as CI would. */
  async commitChange(): Promise<void> {
    if (this.#change.pack) await runScript(this.sandbox, COMMIT_SCRIPT, [this.#change.tree]);
  }

  /** Runs a command, by default in the work tree, and takes a checkpoint in the same sandbox call. */
  async run(command: Command, options: RunOptions = {}): Promise<CheckpointedResult> {
    const marker = `checkpoint-${randomUUID()}:`;
    // A small pack is inlined in the report, using at most a quarter of the output limit.
    const inlineBytes = Math.min(INLINE_PACK_BYTES, Math.ceil((options.maxOutputBytes ?? DEFAULT_OUTPUT_BYTES) / 4));
    const argv = typeof command === "string" ? buildBashCommand(command) : command;
    const wrappedArgv = buildBashCommand(buildRunAndCaptureScript(marker, inlineBytes), ...argv);
    const rawResult = await this.sandbox.run(wrappedArgv, { cwd: WORK_TREE, ...options });

    const report = new RegExp(`${marker}([^;]*);`);
    const result = { ...rawResult, stderr: rawResult.stderr.replace(report, "") };
    try {
      // A command that timed out, or killed its shell, leaves no report.
      const change =
        (await this.#parseCaptureReport(report.exec(rawResult.stderr)?.[1] ?? "")) ?? (await this.captureChange());
      return { result, change };
    } catch (error) {
      if (error instanceof UserError) return { result, change: this.#change, captureError: error.message };
      throw error;
    }
  }

  /** Returns the difference from the commit, excluding ignored files. Throws if it exceeds the limits of a change. */
  async captureChange(): Promise<ChangeSet> {
    const command = buildBashCommand(CAPTURE_SCRIPT, String(INLINE_PACK_BYTES));
    const change = await this.#parseCaptureReport((await this.sandbox.run(command)).stdout.trim());
    if (change) return change;

    await this.#rebuildShadowGit();
    const { stdout, stderr } = await this.sandbox.run(command);
    const retriedChange = await this.#parseCaptureReport(stdout.trim());
    if (!retriedChange) throw new UserError(messages.formatCaptureFailed(stderr));
    return retriedChange;
  }

  /**
   * Runs `operation` after a reset. Its edits are reverted; its new files are excluded from changes and survive resets.
   */
  async runSetup<T>(operation: () => Promise<T>): Promise<T> {
    await this.reset(await this.captureChange());
    const changeBeforeSetup = this.#change;
    try {
      return await operation();
    } finally {
      await runScript(this.sandbox, EXCLUDE_SETUP_OUTPUT_SCRIPT, [changeBeforeSetup.tree]);
      this.#change = changeBeforeSetup;
    }
  }

  async #loadChange(script: string, change: ChangeSet): Promise<void> {
    if (change.base !== this.#emptyChange.base) {
      throw new Error(`change.base ${change.base} does not match the workspace commit ${this.#emptyChange.base}.`);
    }
    const segments = splitPackSegments(this.#installedTrees.has(change.tree) ? "" : change.pack);
    const pack = Buffer.from(segments.pop() ?? "", "base64");
    for (const segment of segments) await runScript(this.sandbox, ADD_PACK_SCRIPT, [], Buffer.from(segment, "base64"));
    await runScript(this.sandbox, script, [change.tree, pack.length > 0 ? "pack" : ""], pack);
    this.#installedTrees.add(change.tree);
    this.#change = change;
  }

  /** Returns the change that a `CAPTURE_SCRIPT` report describes, or `undefined` if the capture failed. */
  async #parseCaptureReport(report: string): Promise<ChangeSet | undefined> {
    const limitMessage = LIMIT_MESSAGES.get(report);
    if (limitMessage) throw new UserError(limitMessage);
    const [, tree, inlinePack] = TREE_REPORT.exec(report) ?? [];
    if (!tree) return undefined;
    if (tree === this.#change.tree) return this.#change;

    const pack = tree === this.#emptyChange.tree ? "" : (inlinePack ?? (await this.#readPack(tree)));
    if (pack === undefined) return undefined;
    this.#installedTrees.add(tree);
    this.#change = { ...this.#emptyChange, tree, pack };
    return this.#change;
  }

  async #readPack(tree: string): Promise<string | undefined> {
    const deltaBase = this.#deltaBase;
    if (deltaBase) {
      const maxOutputBytes = deltaBase.pack.length * MAX_DELTA_RATIO;
      const delta = await this.sandbox.run(buildBashCommand(DELTA_PACK_SCRIPT, tree, deltaBase.tree), {
        maxOutputBytes,
      });
      if (delta.exitCode === 0 && !delta.truncated) return `${deltaBase.pack}${SEGMENT_SEPARATOR}${delta.stdout}`;
    }
    const pack = await this.#readFullPack(tree);
    if (pack === undefined) return undefined;
    // An invalid first segment would make later changes invalid, even after the command's files were corrected.
    const change = { ...this.#emptyChange, tree, pack };
    this.#deltaBase = (await catchUserError(() => importChange(this.#mirror, change))) ? undefined : change;
    return pack;
  }

  async #readFullPack(tree: string): Promise<string | undefined> {
    const maxOutputBytes = Math.ceil(MAX_PACK_BYTES / 3) * 4;
    const { exitCode, truncated, stdout } = await this.sandbox.run(buildBashCommand(PACK_SCRIPT, tree), {
      maxOutputBytes,
    });
    if (truncated) throw new UserError(TOO_MANY_BYTES);
    return exitCode === 0 ? stdout : undefined;
  }

  /** Recreates the shadow git directory, which any command can corrupt, without changing the work tree. */
  async #rebuildShadowGit(): Promise<void> {
    await this.sandbox.run(CLEAR_SHADOW_GIT_SCRIPT);
    this.#installedTrees.clear();
    await installCommit(this.sandbox, this.#mirror, this.#checkout);
    await this.#loadChange(READ_TREE_SCRIPT, this.#change);
  }
}
