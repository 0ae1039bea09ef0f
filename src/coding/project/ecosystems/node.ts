import { posix } from "node:path";
import { classifyTask } from "../ci/commands.ts";
import type { ProjectFiles } from "../files.ts";
import { extractInstallInputs, isBuildCommand, type PackageJson, parsePackageJson } from "../manifests.ts";
import { createStages, type Ecosystem, type JobHints } from "./ecosystem.ts";

const LOCKFILES = {
  pnpm: ["pnpm-lock.yaml"],
  yarn: ["yarn.lock"],
  bun: ["bun.lock", "bun.lockb"],
  npm: ["package-lock.json", "npm-shrinkwrap.json"],
};
type PackageManager = keyof typeof LOCKFILES;
const PACKAGE_MANAGERS = ["pnpm", "yarn", "bun", "npm"] as const;

const NPM_PLACEHOLDER = /no test specified/;
const INSTALL_COMMAND = /^(?:(?:npm|pnpm|bun|yarn) (?:ci|install|i)\b|yarn(?: -[\w-]+)*$)/;
/** Options that change which packages are installed, or whether the installation succeeds. */
const INSTALL_OPTION = /--(?:legacy-peer-deps|force|ignore-scripts|ignore-engines)\b/g;
/** Everything before the name of the script or program. */
const TASK_PREFIX =
  /^(?:npm|npx|pnpm|yarn|bunx?|node(?= --run ))(?: (?:(?:--filter|-F|-w|--workspace|--prefix|-C|workspace) \S+|-\S+|run|run-script|exec|workspaces|foreach|turbo|lerna|c8|nyc)(?= ))* /;
const GLOBAL_OPTION = / (?:-\w*g|--global)\b/;
const PNPM_VERSION_BY_LOCKFILE: Record<string, string> = { 5: "7", 6: "8" };
const RECURSIVE_RUN = { npm: "npm run --workspaces --if-present", pnpm: "pnpm -r run", bun: "bun run --filter '*'" };

const listInstallCommands = ({ setupCommands }: JobHints, manager: string): string[] =>
  setupCommands.filter((command) => command.startsWith(manager) && !GLOBAL_OPTION.test(command));

function detectPackageManager(files: ProjectFiles, manifest: PackageJson, hints: JobHints): PackageManager {
  const lockedManagers = PACKAGE_MANAGERS.filter((name) => files.hasAny(...LOCKFILES[name]));
  const isUsedInCi = (name: string) => listInstallCommands(hints, name).length > 0;
  return (
    PACKAGE_MANAGERS.find((name) => manifest.packageManager.startsWith(`${name}@`)) ??
    lockedManagers.find(isUsedInCi) ??
    lockedManagers[0] ??
    (files.hasAny("pnpm-workspace.yaml") ? "pnpm" : PACKAGE_MANAGERS.find(isUsedInCi)) ??
    "npm"
  );
}

async function detectManagerVersion(manager: PackageManager, files: ProjectFiles, declared: string, hints: JobHints) {
  const { "pnpm/action-setup": pnpmInputs, "oven-sh/setup-bun": bunInputs } = hints.actionInputs;
  const ciVersion = { pnpm: pnpmInputs?.version, bun: bunInputs?.["bun-version"] }[manager as string];
  const version = /^(?:\w+@|\^)?(\d[\w.-]*)/.exec(declared || ciVersion || "")?.[1];
  if (version) return version;
  if (manager === "bun") return "1";
  const lockfile = await files.readText(LOCKFILES[manager][0] ?? "");
  if (manager === "yarn") return /^__metadata:/m.test(lockfile) ? "4" : "1";
  return PNPM_VERSION_BY_LOCKFILE[/^lockfileVersion: '?(\d+)/.exec(lockfile)?.[1] ?? ""] ?? "10";
}

function buildInstallCommand(manager: PackageManager, isLocked: boolean, isModernYarn: boolean): string {
  if (manager === "npm") return `npm ${isLocked ? "ci" : "install --no-package-lock"} --no-audit --no-fund`;
  const [lockedFlag, unlockedFlag] = isModernYarn ? [" --immutable", " --no-immutable"] : [" --frozen-lockfile", ""];
  return `${manager} install${isLocked ? lockedFlag : unlockedFlag}`;
}

/** Whether the package's entry point is build output, which its tests may import. */
function hasGeneratedEntryPoint(files: ProjectFiles, { main, exports }: PackageJson): boolean {
  const entryPoints = JSON.stringify([main, exports]).match(/[\w./-]+\.[cm]?js(?=")/g) ?? [];
  return entryPoints.some((path) => !files.hasAny(posix.normalize(path)));
}

export const NODE: Ecosystem = {
  manifests: ["package.json"],

  classifyCommand(command) {
    if (INSTALL_COMMAND.test(command)) return { kind: "setup", command };
    if (/^node(?: -\S+)* --test\b/.test(command)) return { kind: "test", command };
    const [task] = TASK_PREFIX.test(command) ? command.replace(TASK_PREFIX, "").split(" ") : [];
    const kind = task && classifyTask(task);
    return kind ? { kind, command } : undefined;
  },

  async detectDefaults(files, hints) {
    const manifest = parsePackageJson(await files.readText("package.json"));
    const manager = detectPackageManager(files, manifest, hints);
    const version = manager === "npm" ? "" : await detectManagerVersion(manager, files, manifest.packageManager, hints);
    const isModernYarn = manager === "yarn" && Number.parseInt(version, 10) > 1;
    const isWorkspace = Boolean(manifest.workspaces) || files.hasAny("pnpm-workspace.yaml");

    const getScriptCommand = (name: string) => {
      const body = manifest.scripts[name];
      return body && !NPM_PLACEHOLDER.test(body) ? `${manager} run ${name}` : undefined;
    };
    const getWorkspaceCommand = async (name: string) => {
      if (!isWorkspace || getScriptCommand(name)) return getScriptCommand(name);
      for (const path of files.listMatching(/\/package\.json$/)) {
        const hasScript = parsePackageJson(await files.readText(path)).scripts[name];
        if (hasScript) return `${RECURSIVE_RUN[manager === "yarn" ? "npm" : manager]} ${name}`;
      }
      return undefined;
    };
    const needsBuild = isWorkspace || hasGeneratedEntryPoint(files, manifest);
    // An invalid package.json must not look like a project without tests. Running npm reports the error.
    const needsSetup = manager !== "npm" || "unreadable" in manifest || extractInstallInputs(manifest).length > 0;
    const options = new Set(listInstallCommands(hints, manager).join(" ").match(INSTALL_OPTION));
    const install = buildInstallCommand(manager, files.hasAny(...LOCKFILES[manager]), isModernYarn);
    return {
      toolchains: { node: manifest.volta.node ?? manifest.engines.node ?? "*" },
      // Corepack is not in every Node release, and rejects registry mirrors without signatures.
      bootstrap:
        version && `npm install --global --prefix ~/.local ${isModernYarn ? "@yarnpkg/cli-dist" : manager}@${version}`,
      setup: needsSetup ? [install, ...options].join(" ") : undefined,
      format: getScriptCommand("format") ?? getScriptCommand("fmt"),
      stages: createStages({
        // Build output from `prepare` during setup belongs to another tree.
        build: isBuildCommand(manifest.scripts.prepare)
          ? getScriptCommand("prepare")
          : needsBuild && (await getWorkspaceCommand("build")),
        lint: getScriptCommand("lint"),
        test: await getWorkspaceCommand("test"),
      }),
    };
  },
};
