import type { CommandKind } from "../ci/commands.ts";
import { type Stage, stageSchema, type Toolchains } from "../environment.ts";
import type { ProjectFiles } from "../files.ts";

/** A workflow's command, as the sandbox should run it. */
export interface ClassifiedCommand {
  kind: CommandKind;
  /** Undefined if it needs a tool that Claw does not run, such as tox. The manifest's default then applies. */
  command?: string;
}

/** What the CI job that tests a project does. It is empty if there is no such job. */
export interface JobHints {
  setupCommands: string[];
  testCommands: string[];
  /** The inputs of the job's actions, by action name. */
  actionInputs: Record<string, Record<string, string>>;
}

/** The commands of one project, relative to its directory. */
export interface ProjectDefaults {
  /** The ranges that the manifest allows. */
  toolchains: Toolchains;
  /** Installs the package manager, or creates the virtual environment. */
  bootstrap?: string;
  setup?: string;
  format?: string;
  stages: Stage[];
}

export interface Ecosystem {
  /** The file names that mark a directory as a project. */
  manifests: string[];
  /** Returns undefined if `command` is not one of this ecosystem's. */
  classifyCommand(command: string): ClassifiedCommand | undefined;
  detectDefaults(files: ProjectFiles, hints: JobHints): Promise<ProjectDefaults>;
  /** Returns a command that compiles what `stage` needs, so that the snapshot has a warm build cache. */
  buildPrecompileCommand?(stage: Stage): string | undefined;
}

/** Returns a stage for each command that is set. */
export function createStages(commands: Partial<Record<Stage["kind"], string | false>>): Stage[] {
  return stageSchema.shape.kind.options.flatMap((kind) => {
    const command = commands[kind];
    return command ? [{ kind, command }] : [];
  });
}

export const ignoreFailure = (command: string): string => `{ ${command} || true; }`;
