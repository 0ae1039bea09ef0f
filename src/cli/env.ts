import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { createSandboxes } from "../app/services.ts";
import { buildProjectRunOptions, buildProjectScript, listSetupHosts } from "../coding/checkout.ts";
import { hasRunTests } from "../coding/environment-repair.ts";
import { listFallbackEnvironments, readEnvironment } from "../coding/project/candidates.ts";
import { type Environment, formatCommands, formatStage, type Stage } from "../coding/project/environment.ts";
import type { ProjectFiles } from "../coding/project/files.ts";
import { installEnvironment } from "../coding/project/install.ts";
import { listLockfileHosts } from "../coding/project/lockfile-hosts.ts";
import { openProjectFiles } from "../coding/project/project.ts";
import { buildCommandReport, buildTestReport, type CommandReport, isFailing } from "../coding/verification/report.ts";
import { readSandboxEnv } from "../config/env.ts";
import { readVariables } from "../config/env-file.ts";
import { SETTINGS_PATH, type Settings } from "../config/settings.ts";
import { assertSingleSettingsFile, parseSettingsFiles, SETTINGS_PATHS } from "../config/settings-files.ts";
import { GitMirror } from "../git/mirror.ts";
import { GitError } from "../git/run-git.ts";
import { OperatorError } from "../lib/user-error.ts";
import type { SandboxProvider } from "../sandbox/sandbox.ts";
import { Workspace } from "../sandbox/workspace/workspace.ts";
import { printJson, printText } from "./output.ts";

const OUTPUT_TAIL_LINES = 30;

interface LocalRepository {
  mirror: GitMirror;
  commit: string;
  files: ProjectFiles;
  run: { settings: Settings; signal: AbortSignal };
}

interface StepResult {
  kind: Stage["kind"] | "setup";
  command: string;
  /** Undefined if the stage did not run. */
  report?: CommandReport;
  unmetRequirement?: string;
}

/** Reads the files from the last commit, and the settings from the work tree so that they can be tried uncommitted. */
async function openRepository(directory: string, mirrorPath: string, signal: AbortSignal): Promise<LocalRepository> {
  const url = pathToFileURL(resolve(directory)).href;
  const mirror = new GitMirror(mirrorPath, { id: 0, url, getToken: async () => "" });
  try {
    await mirror.runGit(["fetch", "-q", "--update-shallow", "--", url, "HEAD:refs/heads/source"]);
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    throw new OperatorError(`${directory} is not the root of a git repository with a commit.\n${error.stderr.trim()}`);
  }
  const commit = await mirror.runGitText(["rev-parse", "refs/heads/source"]);
  const files = await openProjectFiles(mirror, commit);
  return { mirror, commit, files, run: { settings: await readSettings(directory), signal } };
}

async function readSettings(directory: string): Promise<Settings> {
  const names = SETTINGS_PATHS.filter((name) => existsSync(join(directory, name)));
  assertSingleSettingsFile(names);
  const readSettingsFile = async (name: string) => ({ name, text: await readFile(join(directory, name), "utf8") });
  return parseSettingsFiles(await Promise.all(names.map(readSettingsFile)));
}

/** Installs `environment` in a new sandbox and runs its stages. */
async function tryEnvironment(sandboxes: SandboxProvider, repository: LocalRepository, environment: Environment) {
  await using cleanup = new AsyncDisposableStack();
  const sandbox = cleanup.adopt(await sandboxes.create("env"), (sandbox) => sandbox.destroy());
  const workspace = await Workspace.checkout(sandbox, repository.mirror, {
    commit: repository.commit,
    includeHistory: true,
  });
  const options = buildProjectRunOptions(repository);
  const hosts = [...listSetupHosts(repository), ...(await listLockfileHosts(repository.files))];
  const setupResult = await installEnvironment(workspace, environment, {
    ...options,
    hosts,
    logActivity: printProgress,
  });
  const setup = buildCommandReport(environment.setup ?? "true", setupResult);
  const steps: StepResult[] = [{ kind: "setup", command: setup.command, report: setup }];
  for (const stage of environment.stages) {
    const step: StepResult = {
      kind: stage.kind,
      command: formatStage(stage),
      unmetRequirement: stage.unmetRequirement,
    };
    steps.push(step);
    if (isFailing(setup) || stage.unmetRequirement) continue;
    printProgress(`$ ${step.command}`);
    const buildReport = stage.kind === "test" ? buildTestReport : buildCommandReport;
    step.report = buildReport(step.command, await sandbox.run(buildProjectScript(step.command), options));
  }
  const ok = hasRunTests(steps.flatMap(({ kind, report }) => (kind === "test" && report) || []));
  return { environment, steps, ok, warnings: setupResult.warnings };
}

type Trial = Awaited<ReturnType<typeof tryEnvironment>>;

/** Returns the first environment whose tests run, or else the first one. */
async function findEnvironment(sandboxes: SandboxProvider, repository: LocalRepository): Promise<Trial> {
  const { settings } = repository.run;
  const first = await tryEnvironment(sandboxes, repository, await readEnvironment(repository.files, settings));
  if (first.ok) return first;
  for (const fallback of await listFallbackEnvironments(repository, settings, first.environment)) {
    const trial = await tryEnvironment(sandboxes, repository, fallback);
    if (trial.ok) return trial;
  }
  return first;
}

function printProgress(text: string): void {
  console.error(text.replace(/\p{Cc}/gu, " "));
}

const formatOutcome = ({ report, unmetRequirement }: StepResult): string =>
  report?.outcome ?? (unmetRequirement ? `needs ${unmetRequirement}` : "not run");

function printTrial({ environment, steps, ok, warnings }: Trial): void {
  const toolchains = Object.entries(environment.toolchains).map((entry) => entry.join(" "));
  printText(`From: ${environment.sources.join(", ") || "no manifest, workflow or setting"}`);
  if (toolchains.length > 0) printText(`Toolchains: ${toolchains.join(", ")}`);
  for (const warning of warnings) printText(warning);
  for (const step of steps) {
    printText(`\n${step.kind} (${formatOutcome(step)}): ${step.command}`);
    const lines = step.report && isFailing(step.report) ? step.report.output.trimEnd().split("\n") : [];
    for (const line of lines.slice(-OUTPUT_TAIL_LINES)) printText(`    ${line}`);
  }
  printText(ok ? "\nThe tests run in the sandbox." : `\nNo tests ran. Set \`setup\` and \`test\` in ${SETTINGS_PATH}.`);
}

/** `claw env`: fails unless the repository's tests run in a sandbox. */
export async function checkEnvironment(directory: string, options: { json?: boolean }): Promise<void> {
  await using cleanup = new AsyncDisposableStack();
  const abortController = new AbortController();
  const abort = () => abortController.abort(new OperatorError("Interrupted."));
  process.once("SIGINT", abort).once("SIGTERM", abort);
  const dataDirectory = await mkdtemp(join(tmpdir(), "claw-env-"));
  cleanup.defer(() => rm(dataDirectory, { recursive: true, force: true }));
  const repository = await openRepository(directory, join(dataDirectory, "mirror.git"), abortController.signal);
  // Uses another App id and directory, because a running Claw would destroy these sandboxes as orphans.
  const sandboxes = await createSandboxes({
    ...readSandboxEnv(readVariables()),
    APP_ID: 0,
    CLAW_DATA_DIR: dataDirectory,
  });
  await sandboxes.checkAvailability();
  cleanup.defer(() => sandboxes.pruneSnapshots());

  const trial = await findEnvironment(sandboxes, repository);
  if (!trial.ok) process.exitCode = 1;
  if (!options.json) return printTrial(trial);
  const { setup = null, format = null, lint = null, test = null } = formatCommands(trial.environment);
  const { toolchains, sources } = trial.environment;
  const steps = trial.steps.map((step) => ({
    kind: step.kind,
    command: step.command,
    outcome: formatOutcome(step),
    output: step.report?.output ?? "",
  }));
  printJson({ setup, format, lint, test, ok: trial.ok, toolchains, sources, warnings: trial.warnings, steps });
}
