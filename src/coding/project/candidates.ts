import { SETTINGS_PATH } from "../../config/settings.ts";
import type { GitMirror } from "../../git/mirror.ts";
import { readWorkflowJobs } from "./ci/workflows.ts";
import { detectEnvironment } from "./detect.ts";
import { type Environment, isSameEnvironment, overrideCommands, type ProjectCommands } from "./environment.ts";
import type { ProjectFiles } from "./files.ts";
import { limitToolchainsToYear } from "./toolchain-versions.ts";

/** Returns the environment that the workflows and manifests describe. `settings` take precedence. */
export async function readEnvironment(files: ProjectFiles, settings: ProjectCommands): Promise<Environment> {
  const detected = await detectEnvironment(files, await readWorkflowJobs(files), settings.test);
  return overrideCommands(detected, settings, SETTINGS_PATH);
}

/**
 * Lists the environments to try, in order, after `failed` did not work on `commit`: the manifests' defaults without
 * CI's commands, then those with the toolchains of the commit's date.
 */
export async function listFallbackEnvironments(
  { mirror, commit, files }: { mirror: GitMirror; commit: string; files: ProjectFiles },
  settings: ProjectCommands,
  failed: Environment,
): Promise<Environment[]> {
  const defaults = overrideCommands(await detectEnvironment(files, [], settings.test), settings, SETTINGS_PATH);
  const [{ date = "" } = {}] = await mirror.listCommits(commit, { limit: 1 });
  const toolchains = { ...defaults.toolchains, ...failed.toolchains };
  const candidates = [
    failed,
    { ...defaults, toolchains },
    { ...defaults, toolchains: limitToolchainsToYear(toolchains, new Date(date).getUTCFullYear()) },
  ];
  return candidates
    .filter((candidate, index) => candidates.findIndex((other) => isSameEnvironment(candidate, other)) === index)
    .slice(1);
}
