import { SETTINGS_PATH } from "../../config/settings.ts";
import type { ChangeSet } from "../../git/change-set.ts";
import type { GitMirror } from "../../git/mirror.ts";
import { computeSha256 } from "../../lib/ids.ts";
import type { CodingContext } from "../context.ts";
import { readEnvironment } from "./candidates.ts";
import {
  type Environment,
  formatCommands,
  isSameEnvironment,
  overrideCommands,
  type ProjectCommands,
} from "./environment.ts";
import { ProjectFiles } from "./files.ts";
import {
  extractInstallInputs,
  isBuildCommand,
  isManifest,
  isPackageJson,
  listReferencedNames,
  parsePackageJson,
} from "./manifests.ts";
import { EnvironmentStore } from "./store.ts";

export interface Project extends Environment {
  commands: ProjectCommands;
  /**
   * The snapshot cache key. It is equal for two trees of a repository whose setup installs the same dependencies, and
   * empty if there is nothing to install.
   */
  installKey: string;
}

interface Detection {
  files: ProjectFiles;
  environment: Environment;
  /** Changes whenever a repair of `environment` may have become outdated. */
  inputKey: string;
}

export async function readTextFile(mirror: GitMirror, revision: string, path: string): Promise<string | undefined> {
  const bytes = await mirror.readFile(revision, path);
  return bytes && new TextDecoder().decode(bytes);
}

export async function openProjectFiles(mirror: GitMirror, revision: string): Promise<ProjectFiles> {
  return new ProjectFiles(await mirror.listFiles(revision), (path) => readTextFile(mirror, revision, path));
}

export const openEnvironmentStore = ({ services, run }: CodingContext): EnvironmentStore =>
  new EnvironmentStore(services.redis, run.record.repoId);

/** Every checkout reads the project, and detection starts one git process per manifest and workflow. */
const detectionCache = new WeakMap<CodingContext["run"], Map<string, Detection>>();

/** Returns what the files of `revision` and the run's settings say, without any repair. */
export async function detectRevision({ run, mirror }: CodingContext, revision: string): Promise<Detection> {
  const detections = detectionCache.getOrInsert(run, new Map());
  const cached = detections.get(revision);
  if (cached) return cached;
  const files = await openProjectFiles(mirror, revision);
  const environment = await readEnvironment(files, run.settings);
  const inputs = [environment, run.settings.network, await listInstallInputs(files, environment.setup)];
  const detection = { files, environment, inputKey: computeSha256(JSON.stringify(inputs)) };
  detections.set(revision, detection);
  return detection;
}

/** Returns the environment of `change`, or of the context's base if it is omitted. A repair of the base applies to both. */
export async function readProject(context: CodingContext, change?: ChangeSet): Promise<Project> {
  const revision = change?.pack ? change.tree : context.base.commit;
  const detection = await detectRevision(context, revision);
  const environment = (await findRepairedEnvironment(context)) ?? detection.environment;
  return {
    ...environment,
    commands: formatCommands(environment),
    installKey: await computeInstallKey(context, revision, detection.files, environment),
  };
}

async function findRepairedEnvironment(context: CodingContext): Promise<Environment | undefined> {
  if (context.environment) return overrideCommands(context.environment, context.run.settings, SETTINGS_PATH);
  const { environment, inputKey } = await detectRevision(context, context.base.commit);
  const confirmed = await openEnvironmentStore(context).getEnvironment(inputKey);
  return confirmed && !isSameEnvironment(confirmed, environment) ? confirmed : undefined;
}

/** Hashes all inputs that determine the result of setup. */
async function computeInstallKey(
  { run, mirror, base }: CodingContext,
  revision: string,
  files: ProjectFiles,
  { setup, toolchains }: Environment,
): Promise<string> {
  // Every sandbox has some version of Node.
  if (!setup && Object.entries(toolchains).every((entry) => entry.join() === "node,*")) return "";
  const hashInputs = (...inputs: unknown[]) =>
    computeSha256(JSON.stringify([run.record.repoId, setup, toolchains, run.settings.network, ...inputs]));
  if (isBuildCommand(run.settings.setup)) return hashInputs(await mirror.resolveTree(revision));
  // Without a manifest the inputs of `setup` are unknown, so the key is specific to the base commit.
  return hashInputs([...files.paths].some(isManifest) ? "" : base.commit, await listInstallInputs(files, setup));
}

async function listInstallInputs(files: ProjectFiles, setup: string | undefined): Promise<unknown[]> {
  const referencedNames = listReferencedNames(setup);
  const inputs: unknown[] = [];
  for (const path of [...files.paths].filter((path) => isManifest(path) || referencedNames.has(path))) {
    const text = await files.readText(path);
    inputs.push(path, isPackageJson(path) ? extractInstallInputs(parsePackageJson(text)) : computeSha256(text));
  }
  return inputs;
}
