import { posix } from "node:path";
import { type Command, parse, type Statement } from "unbash";
import type { Stage } from "../environment.ts";
import { UNKNOWN_VALUE } from "./templates.ts";
import type { WorkflowStep } from "./workflows.ts";

/** A simple command in a workflow step. */
export interface StepCommand {
  command: string;
  directory: string;
  env: Record<string, string>;
}

export type CommandKind = Stage["kind"] | "setup";

/** Values that only GitHub's runner has. */
const RUNNER_VARIABLE = /\$\{?(?:GITHUB|RUNNER)_/;
const MAX_COMMAND_LENGTH = 1_000;
const VARIABLE_NAME = /^[A-Za-z_]\w*$/;

const LINT_TASK =
  /lint|^(?:check|types?|type-?check|tsc|vet|prettier|biome)\b|^(?:test|format|fmt)[:-](?:types?|check|format)/;
const TEST_TASK = /^(?:t|tests?|spec|unit|unittests?|jest|vitest|mocha|ava|tap)(?:$|[-_:.])/;
const BUILD_TASK = /^(?:build|compile|bundle|all)(?:$|[-_:.])/;
const SETUP_TASK = /^(?:deps|dependencies|install|setup|bootstrap)(?:$|[-_:.])/;
const UNRELATED_TASK = /perf|bench|watch|fuzz|publish|release|deploy|docs?\b|docker|size|fix\b|update/;

/** Classifies a package script, Make target or script file by its name. */
export function classifyTask(name: string): CommandKind | undefined {
  if (UNRELATED_TASK.test(name)) return undefined;
  if (LINT_TASK.test(name)) return "lint";
  if (TEST_TASK.test(name)) return "test";
  if (BUILD_TASK.test(name)) return "build";
  return SETUP_TASK.test(name) ? "setup" : undefined;
}

/** Classifies a command that belongs to no ecosystem: a Make target or one of the repository's scripts. */
export function classifyScript(command: string): CommandKind | undefined {
  const target = /^make(?: -\S+(?: \d+)?)*(?: ([\w:.-]+))?(?: \w+=\S*| -\S+)*$/.exec(command);
  // By convention `make check` runs the tests.
  if (target) return target[1] === "check" ? "test" : classifyTask(target[1] ?? "all");
  const script = /^(?:(?:ba)?sh (?:\.\/)?|\.\/|(?=[\w.-]+\/))(?:[\w.-]+\/)*(?:run[-_])?([\w.-]+)/.exec(command)?.[1];
  return script ? classifyTask(script) : undefined;
}

/** Returns the commands that a statement always starts. Conditionals and loops are omitted. */
function listSimpleCommands(node: Statement["command"]): Command[] {
  if (node.type === "Command") return [node];
  if (node.type === "Pipeline") return node.commands.slice(0, 1).flatMap(listSimpleCommands);
  return node.type === "AndOr" ? node.commands.flatMap(listSimpleCommands) : [];
}

/** Returns undefined if `path` is outside the repository or depends on a variable. */
function resolveDirectory(parent: string, path: string): string | undefined {
  const directory = posix.join(parent, path).replace(/^\.(?:\/|$)|\/$/g, "");
  return posix.isAbsolute(path) || /^\.\.(?:\/|$)|[$~]/.test(directory) ? undefined : directory;
}

/** Splits the script of `step` into commands, and applies its `cd` and variable assignments to them. */
export function splitStep({ run = "", directory: initialDirectory, env: stepEnv }: WorkflowStep): StepCommand[] {
  const script = run.replaceAll(/\s*\\\n\s*/g, " ");
  let directory = resolveDirectory("", initialDirectory);
  const env = Object.fromEntries(Object.entries(stepEnv).filter(([name]) => VARIABLE_NAME.test(name)));
  const commands: StepCommand[] = [];
  for (const { name, prefix, args } of parse(script).commands.flatMap(({ command }) => listSimpleCommands(command))) {
    if (!name || directory === undefined) continue;
    const command = script.slice(name.pos, (args.at(-1) ?? name).end);
    if (name.value === "cd") {
      directory = resolveDirectory(directory, command.slice("cd".length).trim().replaceAll(/["']/g, ""));
    } else if (name.value === "export") {
      Object.assign(env, parseAssignments(args.map(({ pos, end }) => script.slice(pos, end))));
    } else if (
      command.length <= MAX_COMMAND_LENGTH &&
      !command.includes(UNKNOWN_VALUE) &&
      !RUNNER_VARIABLE.test(command)
    ) {
      const assignments = parseAssignments(prefix.map(({ pos, end }) => script.slice(pos, end)));
      commands.push({ command, directory, env: { ...env, ...assignments } });
    }
  }
  return commands;
}

/** Returns the assignments whose values are literal. */
function parseAssignments(words: string[]): Record<string, string> {
  return Object.fromEntries(
    words.flatMap((word) => {
      const [, name, , value] = /^([A-Za-z_]\w*)=(["']?)([^$`"']*)\2$/.exec(word) ?? [];
      return name ? [[name, value ?? ""]] : [];
    }),
  );
}
