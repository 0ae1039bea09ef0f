import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { classifyScript, type StepCommand, splitStep } from "./ci/commands.ts";
import { SETUP_STEPS_JOB, type WorkflowJob, type WorkflowStep } from "./ci/workflows.ts";
import { GO } from "./ecosystems/compiled.ts";
import type { ClassifiedCommand, Ecosystem, JobHints } from "./ecosystems/ecosystem.ts";
import type { Stage } from "./environment.ts";
import { ECOSYSTEMS, isInside, type ProjectRoot } from "./project-roots.ts";

const SPECIAL_PURPOSE_JOB =
  /nightly|miri|fuzz|bench|wasm|e2e|browser|cross|msrv|minimal|legacy|release|publish|deploy|\bdocs?\b|compile|embedded|sanitiz|codeql|tinygo|downstream/i;
const BROWSER_COMMAND = /e2e|browser|playwright|cypress|karma|puppeteer/;

/** `ecosystem` is undefined for a Make target or a script. */
type JobCommand = Omit<StepCommand, "command"> & ClassifiedCommand & { ecosystem?: Ecosystem };
export type ClassifiedJob = WorkflowJob & { commands: JobCommand[] };

/** What CI does for one project. */
export interface ProjectCi {
  /** The workflow with the project's main test job, if it has one. */
  path?: string;
  hints: JobHints;
  /** The steps whose actions select the toolchain versions. */
  versionSteps: WorkflowStep[];
  /** Commands that install the tools that a Make target or script may need. */
  toolCommands: string[];
  stages: Record<Stage["kind"], Stage[]>;
}

function classifyCommand(step: StepCommand): JobCommand[] {
  for (const ecosystem of ECOSYSTEMS) {
    const classified = ecosystem.classifyCommand(step.command);
    if (classified) return [{ ...step, command: undefined, ...classified, ecosystem }];
  }
  const kind = classifyScript(step.command);
  return kind ? [{ ...step, kind }] : [];
}

/** Higher for a job that is more likely to run the main test suite. */
function scoreJob({ id, path, services }: WorkflowJob): number {
  const score = 2 * Number(/^(?:unit[-_]?)?tests?$/i.test(id)) + Number(/test/i.test(id + posix.basename(path)));
  return score - 4 * Math.sign(services.length);
}

/** Returns the jobs that check ordinary changes, the likeliest test job first. */
export function classifyJobs(jobs: WorkflowJob[]): ClassifiedJob[] {
  return jobs
    .filter(({ id, path }) => !SPECIAL_PURPOSE_JOB.test(id) && (/test/.test(id) || !SPECIAL_PURPOSE_JOB.test(path)))
    .sort((a, b) => scoreJob(b) - scoreJob(a))
    .map((job) => {
      const variants = job.variants.map((steps) => steps.flatMap(splitStep).flatMap(classifyCommand));
      const testVariant = variants.find((variant) => variant.some(({ kind }) => kind === "test"));
      return { ...job, commands: testVariant ?? variants[0] ?? [] };
    });
}

function listStages(job: ClassifiedJob | undefined, kind: Stage["kind"]): Stage[] {
  return (job?.commands ?? []).flatMap(({ command, directory, env, ...step }) => {
    if (!command || step.kind !== kind) return [];
    return {
      kind,
      command,
      ...(directory && { directory }),
      ...(Object.keys(env).length > 0 && { env }),
      ...(kind === "test" && BROWSER_COMMAND.test(command) && { unmetRequirement: "a browser" }),
    };
  });
}

function belongsTo({ ecosystem, directory }: JobCommand, root: ProjectRoot): boolean {
  if (!ecosystem) return directory === root.directory;
  const isInNestedProject = root.nestedDirectories.some((nested) => isInside(directory, nested));
  return ecosystem === root.ecosystem && isInside(directory, root.directory) && !isInNestedProject;
}

/** Whether a job runs the test tool of the project's own ecosystem on it. */
export const isTestedInCi = (root: ProjectRoot, jobs: ClassifiedJob[]): boolean =>
  jobs.some(({ commands }) => commands.some((step) => step.kind === "test" && step.ecosystem && belongsTo(step, root)));

/** Takes lint stages from every job, and everything else from the first job that tests the project at `root`. */
export function readProjectCi(root: ProjectRoot, allJobs: ClassifiedJob[]): ProjectCi {
  const jobs = allJobs.map((job) => ({ ...job, commands: job.commands.filter((step) => belongsTo(step, root)) }));
  const testJobs = jobs.filter(({ commands }) => commands.some(({ kind }) => kind === "test"));
  const [testJob, ...otherTestJobs] = testJobs;
  const tests = listStages(testJob, "test");
  const serviceTests = otherTestJobs
    .filter(({ services }) => services.length > 0)
    .flatMap((job) =>
      listStages(job, "test").map((stage) => ({ ...stage, unmetRequirement: `the ${job.services[0]} service` })),
    );

  // Some workflows have a job for each toolchain version instead of a matrix.
  const versionJobs = testJobs.filter((job) => isDeepStrictEqual(listStages(job, "test"), tests));
  const setupJobs = jobs.filter(({ id }) => id === SETUP_STEPS_JOB);
  const versionSteps = (setupJobs.length > 0 ? setupJobs : versionJobs).flatMap(({ variants }) => variants.flat());

  const setupSteps = testJob?.commands.filter(({ kind }) => kind === "setup") ?? [];
  const runsScript = testJob?.commands.some(({ kind, ecosystem }) => kind === "test" && !ecosystem);
  const toolSteps = setupSteps.filter(({ ecosystem }) => runsScript && (!ecosystem || ecosystem === GO));
  return {
    path: testJob?.path,
    hints: {
      setupCommands: setupSteps.flatMap(({ command }) => command ?? []),
      testCommands: tests.map(({ command }) => command),
      actionInputs: Object.fromEntries(versionSteps.map(({ uses = "", inputs }) => [uses.replace(/@.*/, ""), inputs])),
    },
    versionSteps,
    toolCommands: toolSteps.flatMap(({ command }) => command ?? []),
    stages: {
      build: listStages(testJob, "build"),
      lint: jobs.flatMap((job) => listStages(job, "lint")),
      test: [...tests, ...serviceTests],
    },
  };
}
