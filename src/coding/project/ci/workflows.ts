import { posix } from "node:path";
import type { TemplateToken } from "@actions/workflow-parser/templates/tokens/template-token";
import { z } from "zod";
import type { ProjectFiles } from "../files.ts";
import {
  type ExpressionContexts,
  evaluateToken,
  getProperty,
  isEnabled,
  listEntries,
  listItems,
  parseTemplate,
  UNKNOWN_VALUE,
} from "./templates.ts";

const WORKFLOW_PATH = /^\.github\/workflows\/[^/]+\.ya?ml$/;
const CHECK_EVENT = /"(?:pull_request|push|merge_group|workflow_call)"/;
const OTHER_PLATFORM = /windows|macos/i;
const UNSTABLE_VALUE = /nightly|beta|alpha|canary|pypy|graal|[-"](?:dev|ea|rc|tip)\b|\d[t]"|"experimental":true/i;
export const SETUP_STEPS_JOB = "copilot-setup-steps";

/** Bound the work on the host, since a pull request's author controls the workflows. */
const MAX_WORKFLOW_COUNT = 30;
const MAX_WORKFLOW_LENGTH = 100_000;
const MAX_JOB_COUNT = 40;
const MAX_MATRIX_SIZE = 256;
const MAX_VARIANT_COUNT = 12;
const MAX_STEP_COUNT = 3_000;
const MAX_ACTION_DEPTH = 2;

export interface WorkflowStep {
  run?: string;
  uses?: string;
  inputs: Record<string, string>;
  env: Record<string, string>;
  directory: string;
}

export interface WorkflowJob {
  path: string;
  id: string;
  services: string[];
  /** The steps for each combination of the matrix that runs on Linux with stable toolchains. */
  variants: WorkflowStep[][];
}

const recordSchema = z.record(z.string(), z.unknown()).catch({});
const recordListSchema = z.array(recordSchema).catch([]);

function evaluateStrings(token: TemplateToken | undefined, contexts: ExpressionContexts): Record<string, string> {
  const entries = Object.entries(recordSchema.parse(evaluateToken(token, contexts)));
  return Object.fromEntries(
    entries.map(([name, value]) => [name, String(value ?? "")]).filter(([, value]) => value !== UNKNOWN_VALUE),
  );
}

/** Returns the combinations of `strategy.matrix`, by GitHub's rules for `include` and `exclude`. */
function expandMatrix(matrix: unknown): Record<string, unknown>[] {
  const { include, exclude, ...axes } = recordSchema.parse(matrix);
  let combinations: Record<string, unknown>[] = [{}];
  for (const [name, values] of Object.entries(axes)) {
    combinations = combinations
      .flatMap((combination) => [values].flat().map((value) => ({ ...combination, [name]: value })))
      .slice(0, MAX_MATRIX_SIZE);
  }
  const matchesAxes = (combination: Record<string, unknown>, entry: Record<string, unknown>) =>
    Object.keys(axes).every((name) => !(name in entry) || String(entry[name]) === String(combination[name]));
  const exclusions = recordListSchema.parse(exclude);
  const originals = combinations.filter((combination) => !exclusions.some((entry) => matchesAxes(combination, entry)));
  const additions = [];
  for (const entry of recordListSchema.parse(include)) {
    const matches = Object.keys(axes).length > 0 ? originals.filter((other) => matchesAxes(other, entry)) : [];
    for (const combination of matches) Object.assign(combination, entry);
    if (matches.length === 0) additions.push(entry);
  }
  return Object.keys(axes).length === 0 && additions.length > 0 ? additions : [...originals, ...additions];
}

/** Evaluates the jobs that GitHub would run for a change, as far as the files alone determine them. */
class WorkflowReader {
  readonly #files: ProjectFiles;
  readonly #actions = new Map<string, Promise<TemplateToken | undefined>>();
  #stepCount = 0;

  constructor(files: ProjectFiles) {
    this.#files = files;
  }

  async readJobs(path: string): Promise<WorkflowJob[]> {
    const workflow = await this.#parseFile("workflow", path);
    const events = evaluateToken(getProperty(workflow, "on"), {});
    if (!CHECK_EVENT.test(JSON.stringify(events ?? "")) && !path.includes(SETUP_STEPS_JOB)) return [];
    const inputs = readDefaultInputs(getProperty(workflow, "on", "workflow_call", "inputs"));
    const jobs: WorkflowJob[] = [];
    for (const [id, job] of listEntries(getProperty(workflow, "jobs")).slice(0, MAX_JOB_COUNT)) {
      const variants = [];
      for (const contexts of listJobContexts(job, inputs)) {
        const [workflowDirectory, jobDirectory] = [workflow, job].map(
          (token) => evaluateStrings(getProperty(token, "defaults", "run"), contexts)["working-directory"],
        );
        const env = {
          ...evaluateStrings(getProperty(workflow, "env"), contexts),
          ...evaluateStrings(getProperty(job, "env"), contexts),
        };
        const directory = jobDirectory ?? workflowDirectory ?? "";
        variants.push(await this.#readSteps(getProperty(job, "steps"), contexts, { env, directory }));
      }
      const services = listEntries(getProperty(job, "services")).map(([name]) => name);
      if (variants.length > 0) jobs.push({ path, id, services, variants });
    }
    return jobs;
  }

  async #readSteps(
    tokens: TemplateToken | undefined,
    jobContexts: ExpressionContexts,
    defaults: Pick<WorkflowStep, "env" | "directory">,
    depth = 0,
  ): Promise<WorkflowStep[]> {
    const contexts = { ...jobContexts, env: defaults.env };
    const steps: WorkflowStep[] = [];
    for (const token of listItems(tokens)) {
      if (++this.#stepCount > MAX_STEP_COUNT) break;
      if (!isEnabled(token, contexts)) continue;
      const { run, uses, "working-directory": directory = defaults.directory } = evaluateStrings(token, contexts);
      const inputs = evaluateStrings(getProperty(token, "with"), contexts);
      const env = { ...defaults.env, ...evaluateStrings(getProperty(token, "env"), contexts) };
      steps.push({ run, uses, inputs, env, directory });
      if (!uses?.startsWith("./") || depth >= MAX_ACTION_DEPTH) continue;

      const action = await this.#actions.getOrInsertComputed(uses, () => this.#parseAction(uses));
      const actionContexts = {
        ...contexts,
        inputs: { ...readDefaultInputs(getProperty(action, "inputs")), ...inputs },
      };
      const actionSteps = getProperty(action, "runs", "steps");
      steps.push(...(await this.#readSteps(actionSteps, actionContexts, { env, directory: "" }, depth + 1)));
    }
    return steps;
  }

  async #parseAction(directory: string): Promise<TemplateToken | undefined> {
    const paths = ["action.yml", "action.yaml"].map((name) => posix.join(directory, name));
    const path = paths.find((candidate) => this.#files.hasAny(candidate));
    return path ? this.#parseFile("action", path) : undefined;
  }

  async #parseFile(kind: "workflow" | "action", path: string): Promise<TemplateToken | undefined> {
    const text = await this.#files.readText(path);
    return text.length > MAX_WORKFLOW_LENGTH ? undefined : parseTemplate(kind, text);
  }
}

function readDefaultInputs(inputs: TemplateToken | undefined): Record<string, unknown> {
  return Object.fromEntries(
    listEntries(inputs).map(([name, input]) => [name, evaluateToken(getProperty(input, "default"), {})]),
  );
}

function listJobContexts(job: TemplateToken, inputs: Record<string, unknown>): ExpressionContexts[] {
  const matrices = expandMatrix(evaluateToken(getProperty(job, "strategy", "matrix"), { inputs }));
  return matrices
    .filter((matrix) => !UNSTABLE_VALUE.test(JSON.stringify(matrix)))
    .map((matrix) => ({ matrix, inputs, runner: { os: "Linux", arch: "X64" } }))
    .filter((contexts) => {
      const runner = JSON.stringify(evaluateToken(getProperty(job, "runs-on"), contexts) ?? "");
      return !OTHER_PLATFORM.test(runner) && isEnabled(job, contexts);
    })
    .slice(0, MAX_VARIANT_COUNT);
}

export async function readWorkflowJobs(files: ProjectFiles): Promise<WorkflowJob[]> {
  const isLikelyCheck = (path: string) => Number(/ci|test|build|setup/i.test(posix.basename(path)));
  const paths = files
    .listMatching(WORKFLOW_PATH)
    .sort((a, b) => isLikelyCheck(b) - isLikelyCheck(a))
    .slice(0, MAX_WORKFLOW_COUNT);
  const reader = new WorkflowReader(files);
  const jobs = [];
  for (const path of paths) jobs.push(...(await reader.readJobs(path)));
  return jobs;
}
