import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { quoteShellWord } from "../../lib/shell.ts";

/** The commands that `.github/claw.yml` can set. */
export interface ProjectCommands {
  setup?: string;
  format?: string;
  lint?: string;
  test?: string;
}

export const stageSchema = z.object({
  /** The output of a `build` stage is available to later stages. Type checks are `lint` stages. */
  kind: z.enum(["build", "lint", "test"]),
  /** A bash script. */
  command: z.string(),
  /** The working directory, relative to the repository's root. Defaults to the root. */
  directory: z.string().optional(),
  env: z.record(z.string(), z.string()).optional(),
  /** What the stage needs that no sandbox has, such as "a browser". It is then listed as not checked, and never run. */
  unmetRequirement: z.string().optional(),
});

/** One check of a project. Its result on a change is compared with its result on the base. */
export type Stage = z.infer<typeof stageSchema>;

export const TOOLCHAIN_NAMES = ["node", "python", "go", "rust", "java", "maven", "gradle", "cmake", "gcc"] as const;
export type ToolchainName = (typeof TOOLCHAIN_NAMES)[number];

export const environmentSchema = z.object({
  /** The semver range of each toolchain that the project needs. */
  toolchains: z.partialRecord(z.enum(TOOLCHAIN_NAMES), z.string()),
  setup: z.string().optional(),
  format: z.string().optional(),
  stages: z.array(stageSchema),
  /** The files that the commands come from. */
  sources: z.array(z.string()),
});

/** How to install and check a project. */
export type Environment = z.infer<typeof environmentSchema>;
export type Toolchains = Environment["toolchains"];

/** Whether `a` and `b` run the same commands with the same toolchains. */
export const isSameEnvironment = (a: Environment, b: Environment): boolean =>
  isDeepStrictEqual([a.toolchains, formatCommands(a)], [b.toolchains, formatCommands(b)]);

export const joinCommands = (commands: readonly (string | false | undefined)[]): string | undefined =>
  commands.filter(Boolean).join(" && ") || undefined;

/** Returns a command that runs `command` in `directory` with `env`, and affects no later command. */
export function formatStage({ command, directory, env = {} }: Pick<Stage, "command" | "directory" | "env">): string {
  const prelude = joinCommands([
    directory && `cd ${quoteShellWord(`./${directory}`)}`,
    ...Object.entries(env).map(([name, value]) => `export ${name}=${quoteShellWord(value)}`),
  ]);
  return prelude ? `(${prelude} && ${command})` : command;
}

/** Returns the settings that are equivalent to `environment`. `test` includes the build. */
export function formatCommands({ setup, format, stages }: Environment): ProjectCommands {
  const joinStages = (...kinds: Stage["kind"][]) =>
    joinCommands(stages.filter((stage) => kinds.includes(stage.kind) && !stage.unmetRequirement).map(formatStage));
  return { setup, format, lint: joinStages("lint"), test: joinStages("test") && joinStages("build", "test") };
}

/** Replaces the parts of `environment` that `commands` sets. A `test` command also replaces the build. */
export function overrideCommands(environment: Environment, commands: ProjectCommands, source: string): Environment {
  const { setup, format, lint, test } = commands;
  if (!(setup || format || lint || test)) return environment;
  const selectStages = (kind: Stage["kind"], command?: string): Stage[] =>
    command ? [{ kind, command }] : environment.stages.filter((stage) => stage.kind === kind);
  return {
    toolchains: environment.toolchains,
    setup: setup ?? environment.setup,
    format: format ?? environment.format,
    stages: [...(test ? [] : selectStages("build")), ...selectStages("lint", lint), ...selectStages("test", test)],
    sources: [...new Set([source, ...environment.sources])],
  };
}
