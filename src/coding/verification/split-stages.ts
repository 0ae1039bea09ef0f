import { posix } from "node:path";
import { type Command, parse } from "unbash";
import { quoteShellWord } from "../../lib/shell.ts";
import type { Stage } from "../project/environment.ts";
import type { PackageJson } from "../project/manifests.ts";
import { findTestRunner } from "./test-runners.ts";

const MAX_SCRIPT_DEPTH = 8;
/** Builtins whose effect the rest of an `&&` chain depends on. */
const STATEFUL_BUILTIN = /^(?:cd|pushd|popd|export|unset|set|shopt|source|\.|eval|trap|ulimit|umask|alias)$/;
const PACKAGE_MANAGER = /^(?:npm|pnpm|yarn|bun)$/;
const COVERAGE_WRAPPER = /^(?:nyc|c8)$/;
/** A program with arguments, which a wrapper can run without a shell. */
const SINGLE_COMMAND = /^[\w./-]+(?: [^;&|<>\n]*)?$/;
const SCRIPT_SEQUENCER = /^(?:run-s|run-p|npm-run-all2?)$/;
const IGNORED_OPTION = /^(?:-[spcln]|--(?:silent|if-present|serial|sequential|parallel|print-(?:label|name)))$/;
/** Only the package manager defines these variables. */
const PACKAGE_VARIABLE = /\$\{?(?:npm_|INIT_CWD|PROJECT_CWD)/;
const LINT_COMMAND =
  /(?:^|[\s/])(?:\w*lint[\w-]*|xo|(?:semi)?standard|biome|prettier|jshint|tsd|tstyche|attw|knip|flow|ruff|flake8|black|isort|mypy|pyright|clippy|vet|--noEmit|git diff)(?:\s|$)/;
const BUILD_COMMAND = /(?:^|[\s/])(?:tsc|tsup|tsdown|tshy|rollup|babel|esbuild|webpack|unbuild|build)(?:\s|$)/;
const LINT_SCRIPT_NAME = /lint|format|style|types|typecheck|type-check/i;
const BUILD_SCRIPT_NAME = /^(?:build|compile|bundle|generate|clean)/i;

/** A stage that is no longer an `&&` chain or a call of a package script. */
export interface SplitStage extends Stage {
  /** Later stages may read its output, so it runs before them on every tree. */
  isPrerequisite: boolean;
  /** The package manager that would run `command`, if that is part of a package script. */
  packageManager?: string;
}

export const formatStageCommand = ({ command, directory = "." }: Pick<SplitStage, "command" | "directory">): string =>
  directory === "." ? command : `cd ${quoteShellWord(directory)} && ${command}`;

/** Returns the package.json in `directory`. */
export type PackageReader = (directory: string) => Promise<PackageJson>;

/** Splits `stages` at each `&&`, also inside package scripts, so that one failure cannot hide the checks after it. */
export async function splitStages(stages: readonly Stage[], readPackage: PackageReader): Promise<SplitStage[]> {
  const uniqueStages = new Map<string, SplitStage>();
  for (const stage of stages) {
    const initialStage = { ...stage, isPrerequisite: stage.kind === "build" };
    for (const part of stage.unmetRequirement ? [initialStage] : await splitChain(initialStage, readPackage, 0)) {
      const key = JSON.stringify([part.directory ?? ".", part.command, stage.env]);
      const earlierPart = uniqueStages.get(key) ?? part;
      uniqueStages.set(key, { ...earlierPart, isPrerequisite: earlierPart.isPrerequisite || part.isPrerequisite });
    }
  }
  return [...uniqueStages.values()];
}

async function splitChain(stage: SplitStage, readPackage: PackageReader, depth: number): Promise<SplitStage[]> {
  const { commands: statements, errors } = parse(stage.command);
  const [statement] = statements;
  if (errors?.length || !statement || statements.length > 1 || statement.background) return [stage];
  const list = statement.command;
  if (list.type === "AndOr" && list.operators.includes("||")) return [stage];

  const nodes = list.type === "AndOr" ? list.commands : [list];
  const parts: SplitStage[] = [];
  let { directory } = stage;
  let prefix = "";
  for (const node of nodes) {
    const text = nodes.length > 1 ? stage.command.slice(node.pos, node.end) : stage.command.trim();
    const isLast = node === nodes.at(-1);
    const words = node.type === "Command" ? listLiteralWords(node) : undefined;
    if (!isLast && !prefix && words?.[0] === "cd" && words.length === 2 && /^[\w.]/.test(words[1] ?? "")) {
      directory = posix.join(directory ?? ".", words[1] ?? "");
    } else if (!isLast && node.type === "Command" && (!node.name || STATEFUL_BUILTIN.test(node.name.value))) {
      prefix += `${text} && `;
    } else {
      const part = { ...stage, directory, command: prefix + text, isPrerequisite: stage.isPrerequisite || !isLast };
      const scriptParts = !prefix && words && (await splitScripts(part, words, readPackage, depth));
      parts.push(...(scriptParts || [nodes.length > 1 || depth > 0 ? classifyCommand(part) : part]));
    }
  }
  return parts;
}

/** Returns undefined if `command` has an assignment, a redirection or an expansion. */
function listLiteralWords({ name, prefix, args, redirects }: Command): string[] | undefined {
  if (!name || prefix.length > 0 || redirects.length > 0) return undefined;
  const words = [name, ...args].map((word) => (word.type === "Word" && !/[$`]/.test(word.text) ? word.value : null));
  return words.every((word) => word !== null) ? words : undefined;
}

/** Returns undefined unless `words` runs package scripts in a way that their commands can replace. */
async function splitScripts(stage: SplitStage, words: string[], readPackage: PackageReader, depth: number) {
  const programIndex = COVERAGE_WRAPPER.test(words[0] ?? "")
    ? words.findIndex((word) => PACKAGE_MANAGER.test(word))
    : 0;
  const [program = "", ...args] = programIndex < 0 ? [] : words.slice(programIndex);
  const isSequencer = SCRIPT_SEQUENCER.test(program);
  if (depth >= MAX_SCRIPT_DEPTH || !(isSequencer || PACKAGE_MANAGER.test(program))) return undefined;
  const { scripts } = await readPackage(stage.directory ?? ".");
  const { patterns, scriptArgs } = isSequencer
    ? { patterns: args.filter((arg) => !IGNORED_OPTION.test(arg)), scriptArgs: [] }
    : parseScriptCall(program, args);
  const matches = patterns.map((pattern) =>
    Object.keys(scripts).filter((name) => posix.matchesGlob(name.replaceAll(":", "/"), pattern.replaceAll(":", "/"))),
  );
  if (matches.length === 0 || matches.some((names) => names.length === 0)) return undefined;

  const names = matches.flat().flatMap((name) => [`pre${name}`, name, `post${name}`].filter((hook) => scripts[hook]));
  if (names.some((name) => PACKAGE_VARIABLE.test(scripts[name] ?? ""))) return undefined;
  const wrapperWords = words.slice(0, programIndex).map(quoteShellWord);
  if (wrapperWords.length > 0 && (names.length > 1 || !SINGLE_COMMAND.test(scripts[names[0] ?? ""] ?? "")))
    return undefined;
  const parts: SplitStage[] = [];
  for (const name of names) {
    const scriptStage = {
      ...stage,
      kind: classifyScript(name) ?? stage.kind,
      command: [
        ...wrapperWords,
        scripts[name],
        ...(patterns.includes(name) ? scriptArgs.map(quoteShellWord) : []),
      ].join(" "),
      env: { ...stage.env, npm_lifecycle_event: name },
      isPrerequisite: stage.isPrerequisite || (name !== names.at(-1) && !/^test\b/.test(name)),
      packageManager: isSequencer ? (stage.packageManager ?? "npm") : program,
    };
    parts.push(...(await splitChain(scriptStage, readPackage, depth + 1)));
  }
  return parts;
}

/** Returns the script that the package manager `program` runs for `args`, as a list of at most one, and its arguments. */
function parseScriptCall(program: string, args: string[]): { patterns: string[]; scriptArgs: string[] } {
  const separatorIndex = args.includes("--") ? args.indexOf("--") : args.length;
  const ownArgs = args.slice(0, separatorIndex).filter((arg) => !IGNORED_OPTION.test(arg));
  const hasRun = ownArgs[0] === "run" || ownArgs[0] === "run-script";
  const [name, ...otherArgs] = ownArgs.slice(hasRun ? 1 : 0);
  // `bun test` is Bun's own runner, and npm accepts no other script without `run`.
  const isScript = hasRun || (program === "npm" ? name === "test" : program !== "bun");
  // npm keeps the options before `--` for itself. The others pass everything after the name to the script.
  if (!name || !isScript || (program === "npm" && otherArgs.length > 0)) return { patterns: [], scriptArgs: [] };
  const scriptArgs = program === "npm" ? args.slice(separatorIndex + 1) : args.slice(args.indexOf(name) + 1);
  return { patterns: [name], scriptArgs: scriptArgs.filter((arg) => arg !== "--" && arg !== "--if-present") };
}

function classifyScript(name: string): Stage["kind"] | undefined {
  if (BUILD_SCRIPT_NAME.test(name) || /^pre(?:test|lint)/.test(name)) return "build";
  return LINT_SCRIPT_NAME.test(name) || name.startsWith("posttest") ? "lint" : undefined;
}

/** A command of an unknown program keeps the kind of the chain or script that contains it. */
function classifyCommand(stage: SplitStage): SplitStage {
  if (findTestRunner(stage.command)) return { ...stage, kind: "test", isPrerequisite: false };
  if (LINT_COMMAND.test(stage.command)) return { ...stage, kind: "lint", isPrerequisite: false };
  const isBuild = stage.kind === "build" || (stage.isPrerequisite && BUILD_COMMAND.test(stage.command));
  if (isBuild) return { ...stage, kind: "build", isPrerequisite: true };
  return /^tsc\b/.test(stage.command) ? { ...stage, kind: "lint" } : stage;
}
