import type { Settings } from "../config/settings.ts";
import type { ChangeSet } from "../git/change-set.ts";
import { MINUTE_MS } from "../lib/time.ts";
import { UserError } from "../lib/user-error.ts";
import { PACKAGE_REGISTRIES, type RunOptions, type RunResult, type Sandbox } from "../sandbox/sandbox.ts";
import { WORK_TREE } from "../sandbox/workspace/scripts.ts";
import { Workspace } from "../sandbox/workspace/workspace.ts";
import type { CodingContext } from "./context.ts";
import { resolveTrustedCommit } from "./conventions.ts";
import * as messages from "./messages.ts";
import { buildProjectScript, installEnvironment, KEEP_PACKAGE_CACHES_SCRIPT } from "./project/install.ts";
import { listLockfileHosts } from "./project/lockfile-hosts.ts";
import { detectRevision, openEnvironmentStore, openProjectFiles, type Project } from "./project/project.ts";
import { fetchSubmodules } from "./submodules.ts";
import { buildCommandReport, type CommandReport, isFailing } from "./verification/report.ts";

export { buildProjectScript };

const MAX_OUTPUT_BYTES = 8 * 1024 * 1024;

export interface Checkout {
  workspace: Workspace;
  /** Undefined if there is nothing to install or the sandbox was restored from a snapshot. */
  setup?: CommandReport;
  /** Checks out another commit in the same sandbox and keeps the installation. The result replaces `workspace`. */
  switchCommit(commit: string): Promise<Workspace>;
  /** Destroys the sandbox before the run's execution ends. */
  close(): Promise<void>;
}

/** Setup failed on the unmodified default branch. */
export class SetupError extends UserError {
  readonly report: CommandReport;

  constructor(report: CommandReport) {
    super(messages.formatSetupFailure(report));
    this.report = report;
  }
}

/**
 * Creates a sandbox with the base commit, or `change` applied to it, and installs the environment of `project`. A
 * snapshot with the same `installKey` replaces the installation, whichever commit it was taken on. The sandbox is
 * destroyed when the run's execution ends. Snapshots are saved only here, directly after setup on the unmodified
 * default branch, so no file from an agent or a pull request reaches another sandbox.
 */
export async function openCheckout(
  context: CodingContext,
  project: Project | undefined,
  change?: ChangeSet,
): Promise<Checkout> {
  const { run, mirror, base } = context;
  const { sandboxes } = context.services;
  const restoredSandbox = project?.installKey ? await sandboxes.restore(run.id, project.installKey) : undefined;
  const needsInstall = project?.installKey && !restoredSandbox;
  const packageCache = needsInstall ? await restorePackageCache(context) : undefined;
  const sandbox = restoredSandbox ?? packageCache?.sandbox ?? (await sandboxes.create(run.id));
  let destroyPromise: Promise<void> | undefined;
  const close = () => (destroyPromise ??= sandbox.destroy());
  run.defer(close);
  const { extraCommits, depth } = base;
  const switchCommit = async (commit: string, change?: ChangeSet, isNewSandbox = false) => {
    const submodules = project ? await fetchSubmodules({ ...context, base: { ...base, commit } }) : [];
    const options = { commit, extraCommits, depth, change, includeHistory: !!project, submodules, isNewSandbox };
    return Workspace.checkout(sandbox, mirror, options);
  };
  const workspace = await switchCommit(base.commit, change, !restoredSandbox && !packageCache);
  if (!needsInstall) return { workspace, switchCommit, close };

  await run.reportStatus(messages.INSTALLING_DEPENDENCIES);
  const result = await installEnvironment(workspace, project, {
    ...buildProjectRunOptions(context),
    hosts: [...listSetupHosts(context), ...(await listPinnedHosts(context))],
    logActivity: (text) => run.logActivity(text),
  });
  for (const warning of result.warnings) await run.logActivity("A toolchain was not installed", warning);
  const stdout = [...result.warnings, result.stdout].join("\n");
  const setup = buildCommandReport(project.setup ?? "true", { ...result, stdout });
  if (base.isDefaultBranch && !change?.pack) {
    if (isFailing(setup)) throw new SetupError(setup);
    await sandbox.saveSnapshot(project.installKey);
    // An environment on trial may have an agent's setup command, which must not write to the shared caches.
    if (!context.environment) {
      await openEnvironmentStore(context).savePackageCache(project.installKey, packageCache?.createdAt);
    }
  }
  return { workspace, setup, switchCommit, close };
}

/** Creates a sandbox that has only the package caches of the repository's latest snapshot. */
async function restorePackageCache(
  context: CodingContext,
): Promise<{ sandbox: Sandbox; createdAt: number } | undefined> {
  const cache = await openEnvironmentStore(context).getPackageCache();
  const sandbox = cache && (await context.services.sandboxes.restore(context.run.id, cache.installKey));
  if (!sandbox) return undefined;
  if ((await sandbox.run(KEEP_PACKAGE_CACHES_SCRIPT)).exitCode === 0) return { sandbox, createdAt: cache.createdAt };
  await sandbox.destroy();
  return undefined;
}

/** Lists the hosts that the lockfiles of both the base and the default branch pin packages on. */
async function listPinnedHosts(context: CodingContext): Promise<string[]> {
  const { mirror, base } = context;
  const { files } = await detectRevision(context, base.commit);
  const hosts = (await listLockfileHosts(files)).filter((host) => !PACKAGE_REGISTRIES.includes(host));
  if (base.isDefaultBranch || hosts.length === 0) return hosts;
  const trustedHosts = await listLockfileHosts(await openProjectFiles(mirror, await resolveTrustedCommit(context)));
  return hosts.filter((host) => trustedHosts.includes(host));
}

/** Runs a project command in a single sandbox call. */
export async function runProjectCommand(
  context: CodingContext,
  workspace: Workspace,
  command: string,
  hosts?: string[],
): Promise<RunResult> {
  await context.run.logActivity(`$ ${command}`);
  return workspace.sandbox.run(buildProjectScript(command), {
    ...buildProjectRunOptions(context),
    ...(hosts && { hosts }),
  });
}

/** The part of a `CodingContext` that determines how project commands run. */
interface CommandContext {
  run: { settings: Settings; signal: AbortSignal };
}

export const listSetupHosts = ({ run }: CommandContext): string[] => [...PACKAGE_REGISTRIES, ...run.settings.network];

export const buildProjectRunOptions = ({ run }: CommandContext): RunOptions => ({
  cwd: WORK_TREE,
  hosts: run.settings.network,
  signal: run.signal,
  timeoutMs: run.settings.command_minutes * MINUTE_MS,
  maxOutputBytes: MAX_OUTPUT_BYTES,
});
