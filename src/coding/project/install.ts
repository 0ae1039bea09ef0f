import { coerce, minVersion, satisfies, validRange } from "semver";
import { quoteShellWord } from "../../lib/shell.ts";
import { HOME, type RunOptions, type RunResult, type Sandbox } from "../../sandbox/sandbox.ts";
import { WORK_TREE } from "../../sandbox/workspace/scripts.ts";
import type { Workspace } from "../../sandbox/workspace/workspace.ts";
import { type Environment, TOOLCHAIN_NAMES, type ToolchainName, type Toolchains } from "./environment.ts";

/** The conda environment with the toolchains that the sandbox's image lacks. */
const TOOLCHAIN_PREFIX = `${HOME}/.toolchain`;

/** The directories that precede the sandbox's own `PATH` in project commands. */
export const PROJECT_PATH = [
  `${WORK_TREE}/.venv/bin`,
  `${WORK_TREE}/node_modules/.bin`,
  `${TOOLCHAIN_PREFIX}/bin`,
  `${HOME}/.local/bin`,
  `${HOME}/go/bin`,
  `${HOME}/.cargo/bin`,
].join(":");

/** Adds the project's tool directories to `PATH` and merges stderr into stdout. */
export const buildProjectScript = (command: string): string => `exec 2>&1; PATH="${PROJECT_PATH}:$PATH"; ${command}`;

/** Makes global installations work without root, and keeps uv from downloading Python from GitHub. */
const SETUP_ENV = { npm_config_prefix: `${HOME}/.local`, UV_PYTHON_DOWNLOADS: "never" };

interface ToolchainPackage {
  /** Prints the installed version first. */
  versionCommand: string;
  condaName: string;
  /** Whether the minor version, and not only the major, identifies a release line. */
  hasMinorReleases?: boolean;
  /** Omits the package's own JDK, which would replace the project's. */
  skipsDependencies?: boolean;
  configureCommand?: string;
}

const PACKAGES: Record<ToolchainName, ToolchainPackage> = {
  node: { versionCommand: "node --version", condaName: "nodejs" },
  python: { versionCommand: "python3 --version", condaName: "python", hasMinorReleases: true },
  go: {
    versionCommand: "go env GOVERSION",
    condaName: "go-nocgo",
    hasMinorReleases: true,
    // The race detector needs cgo, for which the sandbox's own compiler suffices.
    configureCommand: "if command -v gcc; then go env -w CGO_ENABLED=1 CC=gcc CXX=g++; fi",
  },
  rust: { versionCommand: "rustc --version", condaName: "rust", hasMinorReleases: true },
  java: { versionCommand: "javac -version 2>&1 | sed -n 's/^javac \\(1\\.\\)\\?//p'", condaName: "openjdk" },
  maven: { versionCommand: "mvn -B --version", condaName: "maven", skipsDependencies: true },
  gradle: { versionCommand: "gradle --version | grep ^Gradle", condaName: "gradle", skipsDependencies: true },
  cmake: { versionCommand: "cmake --version", condaName: "cmake" },
  gcc: { versionCommand: "c++ -dumpversion", condaName: "gxx" },
};

/** A wrapper in /usr/local/bin fails if its compiler is not mounted, and would shadow the distribution's. */
const LINK_SYSTEM_COMPILERS_SCRIPT = `for name in cc c++ gcc g++; do
  "$name" --version || { mkdir -p ${TOOLCHAIN_PREFIX}/bin && [ -x "/usr/bin/$name" ] && ln -s "/usr/bin/$name" ${TOOLCHAIN_PREFIX}/bin; }
done`;

/** Package managers verify or content-address these, and they hold nothing that is specific to one lockfile. */
const PACKAGE_CACHES = [".cache", ".npm", ".yarn", ".bun", ".cargo", ".m2", ".gradle", "go", ".local/share/pnpm"];

/** Deletes everything in a restored sandbox except `PACKAGE_CACHES`. */
export const KEEP_PACKAGE_CACHES_SCRIPT = `set -e; shopt -s dotglob
kept=$(mktemp -d ${HOME}/kept.XXXXXX)
for path in ${PACKAGE_CACHES.join(" ")}; do
  if [ -d "$path" ]; then mkdir -p "$kept/$(dirname "$path")"; mv "$path" "$kept/$path"; fi
done
rm -rf "$kept"/{go,.cargo}/bin "$kept"/.cargo/.crates*
for path in *; do [ "$path" -ef "$kept" ] || { chmod -R u+rwX "$path"; rm -rf "./$path"; }; done
find "$kept" -mindepth 1 -maxdepth 1 -exec mv -t . {} +
rmdir "$kept"`;

/** Converts a semver range to conda's syntax, in which `,` is a conjunction and `|` a disjunction. */
function formatCondaSpec(condaName: string, range: string): string {
  const versions = (validRange(range) ?? "*").replaceAll("-0", "").replaceAll("||", "|").replaceAll(" ", ",");
  return quoteShellWord(`${condaName} ${versions}`);
}

/** conda-forge lacks some patch releases, so the second attempt accepts any version of the same release line. */
function buildInstallScript(name: ToolchainName, range: string): string {
  const { condaName, hasMinorReleases, skipsDependencies, configureCommand = "true" } = PACKAGES[name];
  const { major = 0, minor = 0 } = minVersion(range) ?? {};
  const ranges = range === "*" ? [range] : [...new Set([range, hasMinorReleases ? `${major}.${minor}` : `${major}`])];
  const install = `micromamba install -qy --override-channels -c conda-forge -p ${TOOLCHAIN_PREFIX}${skipsDependencies ? " --no-deps" : ""}`;
  return [
    `export MAMBA_ROOT_PREFIX=${HOME}/.micromamba`,
    `mkdir -p ${TOOLCHAIN_PREFIX}/conda-meta`,
    `{ ${ranges.map((range) => `${install} ${formatCondaSpec(condaName, range)}`).join(" || ")}; }`,
    // Its package cache would double the number of files that each restore of the snapshot copies.
    'rm -rf "$MAMBA_ROOT_PREFIX"',
    configureCommand,
  ].join(" && ");
}

/** Returns the version of the toolchain that project commands get, or undefined if there is none. */
async function readToolchainVersion(sandbox: Sandbox, name: ToolchainName): Promise<string | undefined> {
  const { stdout } = await sandbox.run(buildProjectScript(`{ ${PACKAGES[name].versionCommand}; } 2>/dev/null`));
  return coerce(stdout)?.version;
}

/**
 * Installs each of `toolchains` that the sandbox lacks in the required version. `runInstall` has network access.
 * Returns a warning for each failure, which is not fatal because the sandbox's own version may work.
 */
async function installToolchains(
  sandbox: Sandbox,
  toolchains: Toolchains,
  runInstall: (script: string, label: string) => Promise<RunResult>,
): Promise<string[]> {
  const warnings = [];
  if (Object.keys(toolchains).length > 0) await sandbox.run(LINK_SYSTEM_COMPILERS_SCRIPT);
  for (const name of TOOLCHAIN_NAMES) {
    const range = toolchains[name];
    if (!range) continue;
    const version = await readToolchainVersion(sandbox, name);
    if (version && satisfies(version, range)) continue;
    const { exitCode, stdout } = await runInstall(buildInstallScript(name, range), `Installing ${name} ${range}`);
    const fallback = version ? `Using version ${version}.` : "The sandbox has no other version.";
    if (exitCode !== 0) warnings.push(`Cannot install ${name} ${range}. ${fallback}\n${stdout.trim().slice(-500)}`);
  }
  return warnings;
}

export interface InstallOptions extends RunOptions {
  logActivity(text: string): Promise<void> | void;
}

/** Installs the toolchains of `environment` and runs its setup command. */
export async function installEnvironment(
  workspace: Workspace,
  { toolchains, setup = "true" }: Environment,
  { logActivity, ...options }: InstallOptions,
): Promise<RunResult & { warnings: string[] }> {
  const runInstall = async (script: string, label: string) => {
    await logActivity(label);
    return workspace.sandbox.run(buildProjectScript(script), { ...options, env: SETUP_ENV });
  };
  const warnings = await installToolchains(workspace.sandbox, toolchains, runInstall);
  const result = await workspace.runSetup(() => runInstall(setup, `$ ${setup}`));
  return { ...result, warnings };
}
