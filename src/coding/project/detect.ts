import { posix } from "node:path";
import { splitStep } from "./ci/commands.ts";
import { SETUP_STEPS_JOB, type WorkflowJob } from "./ci/workflows.ts";
import { MAKE } from "./ecosystems/compiled.ts";
import { ignoreFailure, type ProjectDefaults } from "./ecosystems/ecosystem.ts";
import { NODE } from "./ecosystems/node.ts";
import { PYTHON } from "./ecosystems/python.ts";
import { type Environment, formatStage, joinCommands, type Stage, stageSchema } from "./environment.ts";
import type { ProjectFiles } from "./files.ts";
import { type ClassifiedJob, classifyJobs, isTestedInCi, type ProjectCi, readProjectCi } from "./project-jobs.ts";
import { BUILD_SYSTEMS, isInside, listProjectRoots, type ProjectRoot } from "./project-roots.ts";
import { resolveToolchains } from "./toolchain-versions.ts";

/** A sandbox has no root user, and Claw installs the package managers itself. */
const RUNNER_ONLY_COMMAND =
  /^(?:sudo|apt(?:-get)?|brew|docker|corepack|rustup|source|\.|set|echo)(?: |$)|playwright install/;
const STAGE_KINDS = stageSchema.shape.kind.options;
const MAX_PROJECT_COUNT = 6;
const MAX_STAGES_PER_KIND = 4;

type DetectedProject = ProjectRoot & ProjectDefaults & { sources: string[] };

const hasTests = ({ stages }: ProjectDefaults) => stages.some(({ kind }) => kind === "test");

/** Keeps the first of the stages that differ only in their variables. */
function deduplicateStages(stages: Stage[]): Stage[] {
  const groups = Map.groupBy(stages, (stage) =>
    JSON.stringify([stage.directory, stage.command, stage.unmetRequirement]),
  );
  return [...groups.values()].flatMap((group) => group.slice(0, 1));
}

/** Returns CI's stages of each kind, or the manifest's if none of those can run. */
function selectStages(ci: ProjectCi, defaultStages: Stage[]): Stage[] {
  // If CI tests without a build, only the build that its installation triggers is needed.
  const isNeeded = ({ kind, command }: Stage) =>
    kind !== "build" || ci.hints.testCommands.length === 0 || command.endsWith(" prepare");
  return STAGE_KINDS.flatMap((kind) => {
    const canRun = ci.stages[kind].some(({ unmetRequirement }) => !unmetRequirement);
    const fallback = canRun ? [] : defaultStages.filter((stage) => stage.kind === kind && isNeeded(stage));
    return deduplicateStages([...fallback, ...ci.stages[kind]]).slice(0, MAX_STAGES_PER_KIND);
  });
}

/** Combines the defaults of the project at `root` with the commands that CI runs for it. */
async function detectProject(files: ProjectFiles, root: ProjectRoot, jobs: ClassifiedJob[]): Promise<DetectedProject> {
  const { ecosystem, directory } = root;
  const ci = readProjectCi(root, jobs);
  const projectFiles = files.getSubdirectory(directory);
  const defaults = await ecosystem.detectDefaults(projectFiles, ci.hints);
  const defaultStages = defaults.stages.map((stage) => ({ ...stage, ...(directory && { directory }) }));
  const stages = selectStages(ci, defaultStages);
  const precompileCommands = stages.flatMap((stage) => {
    const command = ecosystem.buildPrecompileCommand?.(stage);
    return command ? [ignoreFailure(formatStage({ ...stage, command }))] : [];
  });
  const formatInDirectory = (command?: string) => command && formatStage({ command, directory });
  const install = formatInDirectory(joinCommands([defaults.setup, ...ci.toolCommands]));
  const manifests = ecosystem.manifests.filter((name) => projectFiles.hasAny(name));
  return {
    ...root,
    toolchains: await resolveToolchains(defaults.toolchains, [projectFiles, files], ci.versionSteps),
    bootstrap: formatInDirectory(defaults.bootstrap),
    setup: joinCommands([install, ...new Set(precompileCommands)]),
    format: formatInDirectory(defaults.format),
    stages,
    sources: [...(ci.path ? [ci.path] : []), ...manifests.map((name) => posix.join(directory, name))],
  };
}

/** Selects the projects that have tests. One inside another is selected only if CI tests it separately. */
async function detectProjects(files: ProjectFiles, jobs: ClassifiedJob[]): Promise<DetectedProject[]> {
  const projects: DetectedProject[] = [];
  for (const root of listProjectRoots(files)) {
    const tested = projects.filter(hasTests);
    const isCovered = tested.some(({ directory }) =>
      directory === root.directory ? BUILD_SYSTEMS.includes(root.ecosystem) : isInside(root.directory, directory),
    );
    const isAlternative = tested.some(
      ({ directory, ecosystem }) => directory === root.directory && BUILD_SYSTEMS.includes(ecosystem),
    );
    if (isAlternative || (isCovered && !isTestedInCi(root, jobs))) continue;
    if (tested.length < MAX_PROJECT_COUNT) projects.push(await detectProject(files, root, jobs));
  }
  return projects.some(hasTests) ? projects.filter(hasTests) : projects.filter(({ directory }) => !directory);
}

/** Python tests need only pytest, unless `configuredTest` names another runner. Anything else needs CI's scripts. */
async function detectWithoutManifest(files: ProjectFiles, jobs: ClassifiedJob[], configuredTest = "pytest") {
  const root = { directory: "", nestedDirectories: [] };
  const python = await detectProject(files, { ...root, ecosystem: PYTHON }, jobs);
  const needsPytest =
    configuredTest.includes("pytest") && python.stages.some(({ command }) => command.includes("pytest"));
  return needsPytest ? python : detectProject(files, { ...root, ecosystem: MAKE }, jobs);
}

/** Returns the commands of a `copilot-setup-steps` job, which is written for this purpose. */
function listSetupSteps({ variants: [steps = []] }: WorkflowJob): string[] {
  return steps
    .flatMap(splitStep)
    .filter(({ command }) => !RUNNER_ONLY_COMMAND.test(command))
    .map((step) => {
      const python = PYTHON.classifyCommand(step.command);
      return formatStage({ ...step, command: (python?.kind === "setup" && python.command) || step.command });
    });
}

/**
 * Infers how to install and check a repository from its manifests and its CI `jobs`. `configuredTest` is the `test`
 * setting.
 */
export async function detectEnvironment(
  files: ProjectFiles,
  jobs: WorkflowJob[],
  configuredTest?: string,
): Promise<Environment> {
  const checkJobs = classifyJobs(jobs);
  const projects = await detectProjects(files, checkJobs);
  if (projects.length === 0) projects.push(await detectWithoutManifest(files, checkJobs, configuredTest));
  const setupJob = jobs.find(({ id }) => id === SETUP_STEPS_JOB);
  const setupSteps = setupJob ? listSetupSteps(setupJob) : [];
  const stages = deduplicateStages(projects.flatMap((project) => project.stages));
  // The other ecosystems download dependencies on first use, so their setup steps do not prepare for offline tests.
  const keepsOwnSetup = ({ ecosystem }: ProjectRoot) => setupSteps.length === 0 || ![NODE, PYTHON].includes(ecosystem);
  return {
    toolchains: Object.assign({}, ...projects.map(({ toolchains }) => toolchains).reverse()),
    setup: joinCommands([
      ...new Set(projects.map(({ bootstrap }) => bootstrap)),
      ...setupSteps,
      ...projects.filter(keepsOwnSetup).map(({ setup }) => setup),
    ]),
    format: joinCommands(projects.map(({ format }) => format)),
    stages: STAGE_KINDS.flatMap((kind) => stages.filter((stage) => stage.kind === kind)),
    sources: [...new Set([...(setupJob ? [setupJob.path] : []), ...projects.flatMap(({ sources }) => sources)])],
  };
}
