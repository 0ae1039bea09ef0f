import { z } from "zod";
import { quoteShellWord } from "../../../lib/shell.ts";
import { joinCommands } from "../environment.ts";
import type { ProjectFiles } from "../files.ts";
import { createStages, type Ecosystem, type JobHints } from "./ecosystem.ts";

const VENV_PYTHON = ".venv/bin/python";
const PIP_INSTALL = `${VENV_PYTHON} -m pip install`;
/** Debian's Python lacks `ensurepip` unless python3-venv is installed. The system's pip then serves. */
const CREATE_VENV = "(python3 -m venv .venv || python3 -m venv --system-site-packages --without-pip .venv)";

const TEST_FILE = /(?:^|\/)(?:test_[^/]*|[^/]*_test)\.py$/;
const TEST_REQUIREMENTS_PATH = /^(?:(?:dev|tests?)[-_/])?requirements(?:[-_./](?:base|dev|tests?|testing))?\.txt$/;
const TEST_GROUP = /^(?:tests?|testing)$/;
/** Prefixes that only select the virtual environment or measure coverage. */
const RUNNER_PREFIX =
  /^(?:(?:uv|poetry|pdm|pipenv) run(?: (?:--(?:group|extra|python|with) \S+|-\S+))* |uvx (?:--with \S+ )*|(?:python3?|coverage run)(?: -[^m\s]\S*)* -I?m )+/;
/** They create their own environments, which needs the network and installs a copy of the project. */
const ENVIRONMENT_MANAGER = /^(?:tox|nox|hatch (?:run|test))\b(?!.*(?:lint|mypy|typ(?:e|ing)|docs|style))/;
const CI_ONLY_PACKAGE =
  / (?:--upgrade|-U|--user|--system|(?:pip|wheel|uv|poetry|coveralls|codecov|tox[\w-]*|nox)(?:[=<>~]\S*)?)(?= |$)/g;

const stringsSchema = z.array(z.string()).catch([]);
const groupsSchema = z.record(z.string(), z.array(z.union([z.string(), z.object({ "include-group": z.string() })])));
const pyprojectSchema = z.object({
  project: z.object({ "requires-python": z.string().optional() }).optional(),
  "build-system": z.unknown().optional(),
  "dependency-groups": groupsSchema.catch({}),
  tool: z.record(z.string(), z.record(z.string(), z.unknown()).catch({})).catch({}),
});
type Pyproject = z.infer<typeof pyprojectSchema>;
const toxTomlSchema = z.object({
  env_run_base: z.object({ deps: stringsSchema, extras: stringsSchema, dependency_groups: stringsSchema }),
});

/** Returns the requirements, extras and dependency groups of tox's default test environment. */
async function readToxEnvironment(files: ProjectFiles, pyproject: Pyproject) {
  const toxToml = toxTomlSchema.safeParse(pyproject.tool.tox);
  if (toxToml.success) return toxToml.data.env_run_base;
  const section = (await files.readText("tox.ini")).split(/^\[/m).find((text) => text.startsWith("testenv]")) ?? "";
  const readList = (key: string) =>
    (new RegExp(`^${key} *=(.*(?:\\r?\\n[ \\t]+.*)*)`, "m").exec(section)?.[1] ?? "")
      .replaceAll("{toxinidir}/", "")
      .split("\n")
      .map((line) => line.replace(/#.*/, "").trim())
      // A line with a condition or a substitution applies only to some environments.
      .filter((line) => line && !/: |\{/.test(line));
  return { deps: readList("deps"), extras: readList("extras"), dependency_groups: readList("dependency_groups") };
}

function listTestGroups(pyproject: Pyproject, toxGroups: string[]): string[] {
  const names = Object.keys(pyproject["dependency-groups"]);
  const testGroups = names.filter((name) => TEST_GROUP.test(name) || toxGroups.includes(name));
  return testGroups.length > 0 ? testGroups : names.filter((name) => name === "dev");
}

/** Resolves dependency groups here, because only pip 25.1 and later can. */
function listGroupRequirements(pyproject: Pyproject, groupNames: string[]): string[] {
  const names = new Set(groupNames);
  const requirements = [];
  for (const name of names) {
    for (const entry of pyproject["dependency-groups"][name] ?? []) {
      if (typeof entry === "string") requirements.push(entry);
      else names.add(entry["include-group"]);
    }
  }
  return requirements;
}

const buildUserInstallCommand = (tool: string) =>
  `(command -v ${tool} || PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --user ${tool})`;

async function detectInstallCommands(files: ProjectFiles, pyproject: Pyproject, hints: JobHints, tools: string[]) {
  const tox = await readToxEnvironment(files, pyproject);
  const groups = listTestGroups(pyproject, tox.dependency_groups);
  const installTools = `${PIP_INSTALL} ${tools.join(" ")}`;
  const ciSync = hints.setupCommands.find((command) => command.startsWith("uv sync"));
  if (files.hasAny("uv.lock") || ciSync) {
    const extras = pyproject.tool.uv?.conflicts ? [] : ["--all-extras"];
    const sync = ["uv sync --frozen", ...extras, ...groups.map((name) => `--group ${quoteShellWord(name)}`)].join(" ");
    // `--locked` rejects a lockfile that was resolved against another index than the operator's mirror.
    const command = ciSync?.replace("--locked", "--frozen").replace(/ (?:--python|-p)[ =]\S+/, "") ?? sync;
    return { bootstrap: buildUserInstallCommand("uv"), setup: `${command} && uv pip install ${tools.join(" ")}` };
  }
  if (files.hasAny("poetry.lock") || pyproject.tool.poetry) {
    const bootstrap = `${buildUserInstallCommand("poetry")} && ${CREATE_VENV}`;
    return { bootstrap, setup: `poetry install --all-extras && ${installTools}` };
  }

  // The project is installed as editable, so that the tests import the tree being verified.
  const isPackage = files.hasAny("setup.py") || Boolean(pyproject.project ?? pyproject["build-system"]);
  const ciInstalls = hints.setupCommands.filter((command) => command.startsWith(PIP_INSTALL));
  if (hints.testCommands.length > 0 && ciInstalls.length > 0) {
    const needsProject = isPackage && !ciInstalls.some((command) => command.includes(" -e "));
    return {
      bootstrap: CREATE_VENV,
      setup: joinCommands([...ciInstalls, installTools + (needsProject ? " -e ." : "")]),
    };
  }
  const extras = tox.extras.length > 0 ? tox.extras : ["dev", "test", "tests", "testing"];
  const requirements = [...listGroupRequirements(pyproject, groups), ...tox.deps];
  const requirementFiles = requirements.length > 0 && isPackage ? [] : files.listMatching(TEST_REQUIREMENTS_PATH);
  const installArguments = [
    ...requirements.flatMap((line) => (line.startsWith("-") ? line.split(/\s+/) : line)),
    ...requirementFiles.flatMap((path) => ["-r", path]),
    // pip ignores extras that do not exist.
    ...(isPackage ? ["-e", `.[${extras.join()}]`] : []),
  ];
  return { bootstrap: CREATE_VENV, setup: [installTools, ...installArguments.map(quoteShellWord)].join(" ") };
}

export const PYTHON: Ecosystem = {
  manifests: ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"],

  classifyCommand(original) {
    const command = original.replace(RUNNER_PREFIX, "");
    if (command.startsWith("uv sync")) return { kind: "setup", command };
    const packages = /^(?:uv )?pip3? install( .*)/.exec(command)?.[1]?.replace(CI_ONLY_PACKAGE, "");
    if (packages && !/\.whl|dist\//.test(packages)) {
      const editable = packages.replace(/(?: -e| --editable)? (["']?\.(?:\[|["']? |["']?$))/, " -e $1");
      return { kind: "setup", command: PIP_INSTALL + editable };
    }
    if (ENVIRONMENT_MANAGER.test(command)) return { kind: "test" };
    if (/^(?:pytest|unittest)\b/.test(command)) return { kind: "test", command: `${VENV_PYTHON} -m ${command}` };
    const script = /^python3? ((?:\S*\/)?(?:manage\.py test|run_?tests\.py).*)/.exec(command)?.[1];
    if (script) return { kind: "test", command: `${VENV_PYTHON} ${script}` };
    const isLinter = /^(?:ruff check|flake8|mypy|pylint|(?:black|ruff format) .*--check)\b/.test(command);
    return isLinter ? { kind: "lint", command } : undefined;
  },

  async detectDefaults(files, hints) {
    const pyproject = await files.readToml("pyproject.toml", pyprojectSchema);
    const { ruff, black } = pyproject.tool;
    const usesRuff = Boolean(ruff) || files.hasAny("ruff.toml", ".ruff.toml");
    const tools = ["pytest", ...(usesRuff ? ["ruff"] : []), ...(black ? ["black"] : [])];
    const formatter = black ? "black ." : ruff?.format && "ruff format .";
    return {
      toolchains: { python: pyproject.project?.["requires-python"] ?? "*" },
      ...(await detectInstallCommands(files, pyproject, hints, tools)),
      format: formatter ? `${VENV_PYTHON} -m ${formatter}` : undefined,
      stages: createStages({
        lint: usesRuff && `${VENV_PYTHON} -m ruff check .`,
        test: files.listMatching(TEST_FILE).length > 0 && `${VENV_PYTHON} -m pytest`,
      }),
    };
  },
};
