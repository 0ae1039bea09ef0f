import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import type { ChangeSet } from "../../git/change-set.ts";
import { computeSha256 } from "../../lib/ids.ts";
import { quoteShellWord } from "../../lib/shell.ts";
import { type Sandbox, SandboxFileError } from "../../sandbox/sandbox.ts";
import { WORK_TREE } from "../../sandbox/workspace/scripts.ts";
import type { Workspace } from "../../sandbox/workspace/workspace.ts";
import { buildProjectRunOptions, buildProjectScript, type Checkout, openCheckout } from "../checkout.ts";
import type { CodingContext } from "../context.ts";
import { readProject } from "../project/project.ts";
import { buildCommandReport, buildTestReport, type CommandReport, commandReportSchema, isFailing } from "./report.ts";
import { formatStageCommand, type SplitStage } from "./split-stages.ts";
import type { ReportParser } from "./test-report-parsers.ts";
import { findTestRunner, REPORT_VARIABLE } from "./test-runners.ts";

/** A stage, and the earlier stages whose output it may read. */
export interface PlannedStage extends SplitStage {
  prerequisites: readonly SplitStage[];
}

/**
 * Runs stages in a sandbox, once for each tree in a run. Trees with the same `installKey` reuse the sandbox; any other
 * tree gets a new one. Methods operate on the context's base when `change` is undefined.
 */
export class StageRunner implements AsyncDisposable {
  readonly context: CodingContext;
  #checkout: (Checkout & { installKey: string }) | undefined;
  /** The tree in the sandbox, and the commands that have run on it since the last reset. */
  #loaded: { tree: string; commands: Set<string>; lastKind?: SplitStage["kind"] } | undefined;

  constructor(context: CodingContext) {
    this.context = context;
  }

  /** Returns the key under which the run stores the result of `operation` on `change`. `resume` discards results. */
  async getResultKey(change: ChangeSet | undefined, operation: unknown): Promise<string> {
    const { run, base } = this.context;
    const { installKey } = await readProject(this.context, change);
    const tree = change?.pack ? change.tree : null;
    const inputs = [base.commit, tree, operation, installKey, run.settings, run.record.resumes];
    return `check/${computeSha256(JSON.stringify(inputs))}`;
  }

  /** Installs the dependencies of `change` if needed. Returns the setup report if that failed. */
  async findSetupFailure(change: ChangeSet): Promise<CommandReport | null> {
    const key = await this.getResultKey(change, "setup");
    return this.context.run.step(key, commandReportSchema.nullable(), async () => {
      const { setup } = await this.#ensureCheckout(change);
      return setup && isFailing(setup) ? setup : null;
    });
  }

  /** Resets the files to exactly `change`, plus the output of its setup, for the caller to modify. */
  async loadChange(change?: ChangeSet): Promise<Workspace> {
    const { workspace } = await this.#loadTree(change, { needsReset: true });
    this.#loaded = undefined;
    return workspace;
  }

  /** Returns the report of `stage` on `change`, or of setup if that fails. Another `attempt` runs the stage again. */
  async runStage(change: ChangeSet | undefined, stage: PlannedStage, attempt = 1): Promise<CommandReport> {
    const key = await this.getResultKey(change, [stage, attempt]);
    return this.context.run.step(key, commandReportSchema, async () => {
      // A reset would delete the output of the prerequisites, so stages that have any share the files, as in CI.
      // Consecutive test stages share them too, which saves a compiler a full build.
      const followsTests = stage.kind === "test" && this.#loaded?.lastKind === "test" && attempt === 1;
      const needsReset = stage.prerequisites.length === 0 && !followsTests;
      const { workspace, setup } = await this.#loadTree(change, { needsReset });
      if (setup && isFailing(setup)) return setup;
      for (const prerequisite of stage.prerequisites) {
        if (!this.#loaded?.commands.has(formatStageCommand(prerequisite))) await this.#execute(workspace, prerequisite);
      }
      return this.#execute(workspace, stage);
    });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#closeCheckout();
  }

  async #execute({ sandbox }: Workspace, stage: SplitStage): Promise<CommandReport> {
    const displayedCommand = formatStageCommand(stage);
    await this.context.run.logActivity(`$ ${displayedCommand}`);
    const runner = stage.kind === "test" ? findTestRunner(stage.command) : undefined;
    const reportPath = `/tmp/report-${randomUUID()}.xml`;
    const options = buildProjectRunOptions(this.context);
    const env = { ...options.env, ...stage.env, [REPORT_VARIABLE]: reportPath };
    const script = buildProjectScript(buildStageScript(stage, runner?.reportingCommand ?? stage.command));
    const result = await sandbox.run(script, { ...options, env });

    const results = runner?.parseReport && (await readResults(sandbox, reportPath, stage, runner.parseReport));
    const report =
      stage.kind === "test"
        ? { ...buildTestReport(runner?.reportingCommand ?? stage.command, result, results), command: displayedCommand }
        : buildCommandReport(displayedCommand, result);
    this.#loaded &&= { ...this.#loaded, commands: this.#loaded.commands.add(displayedCommand), lastKind: stage.kind };
    return report;
  }

  async #loadTree(change: ChangeSet | undefined, { needsReset }: { needsReset: boolean }): Promise<Checkout> {
    const checkout = await this.#ensureCheckout(change);
    const tree = this.#getTree(change);
    if (this.#loaded?.tree !== tree || (needsReset && this.#loaded.commands.size > 0)) {
      await checkout.workspace.reset(change);
      await checkout.workspace.commitChange();
      this.#loaded = { tree, commands: new Set() };
    }
    return checkout;
  }

  #getTree(change: ChangeSet | undefined): string {
    return change?.pack ? change.tree : this.context.base.commit;
  }

  async #ensureCheckout(change: ChangeSet | undefined): Promise<Checkout> {
    const project = await readProject(this.context, change);
    if (this.#checkout?.installKey === project.installKey) return this.#checkout;
    await this.#closeCheckout();
    this.#checkout = { ...(await openCheckout(this.context, project, change)), installKey: project.installKey };
    await this.#checkout.workspace.commitChange();
    this.#loaded = { tree: this.#getTree(change), commands: new Set() };
    return this.#checkout;
  }

  async #closeCheckout(): Promise<void> {
    await this.#checkout?.close();
    this.#checkout = undefined;
  }
}

/** Runs `command` in the stage's directory, and a part of a package script in the shell of its package manager. */
function buildStageScript({ directory = ".", packageManager }: SplitStage, command: string): string {
  const prelude = `cd ./${quoteShellWord(directory)} || exit; PATH="$PWD/.venv/bin:$PWD/node_modules/.bin:$PATH"`;
  if (!packageManager) return `${prelude}\n${command}`;
  const isModernYarn = `[ -e ${WORK_TREE}/.yarnrc.yml ] || [ -e .yarnrc.yml ] || [ -e ${WORK_TREE}/.pnp.cjs ]`;
  const yarnCall =
    packageManager === "yarn" ? `if ${isModernYarn}; then exec yarn exec ${quoteShellWord(command)}; fi` : "";
  return `${prelude}\n${yarnCall}\nexec sh -c ${quoteShellWord(command)}`;
}

/** Returns undefined if the runner wrote no valid report, as after a crash. */
async function readResults(sandbox: Sandbox, path: string, { directory = "." }: SplitStage, parseReport: ReportParser) {
  let text: string;
  try {
    text = (await sandbox.readFile(path)).toString();
  } catch (error) {
    if (error instanceof SandboxFileError) return undefined;
    throw error;
  }
  try {
    return text ? parseReport(text, posix.join(WORK_TREE, directory)) : undefined;
  } catch {
    return undefined;
  }
}
