import { posix } from "node:path";
import { z } from "zod";

const LOCKFILE =
  /^(?:package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|yarn\.lock|bun\.lockb?|uv\.lock|poetry\.lock|Pipfile\.lock|go\.sum|Cargo\.lock|Gemfile\.lock|composer\.lock)$/;
const MANIFEST =
  /^(?:package\.json|pnpm-workspace\.yaml|\.npmrc|\.yarnrc(?:\.yml)?|pyproject\.toml|setup\.(?:py|cfg)|Pipfile|go\.(?:mod|work)|Cargo\.toml|Gemfile|composer\.json|pom\.xml|(?:build|settings)\.gradle(?:\.kts)?|gradle\.properties|libs\.versions\.toml|CMakeLists\.txt|bunfig\.toml|\.gitmodules)$/;
const REQUIREMENTS = /(?:^|\/)(?:[\w.-]*requirements[\w.-]*|requirements\/[\w.-]+)\.txt$/;
const DEPENDENCY_PATCH = /^(?:\.yarn\/)?patches\/.+\.patch$/;
const BUILD_STEP =
  /(?<![\w-])(?:build|compile|make|tsc|tsup|tshy|rollup|babel|esbuild|webpack)(?![\w-])|\bpip3? install\b[^&;\n]*(?<!-e|--editable) ["']?\.(?![\w/])/;
const THIRD_PARTY_PATH = /(?:^|\/)(?:node_modules|vendor|_*fixtures?_*|testdata)\//;

const DEPENDENCY_FIELDS = [
  "dependencies",
  "devDependencies",
  "optionalDependencies",
  "peerDependencies",
  "overrides",
  "resolutions",
  "pnpm",
  "workspaces",
];
const INSTALL_SCRIPTS = ["preinstall", "install", "postinstall", "prepare"];

const nodeVersionSchema = z.object({ node: z.string().optional() }).catch({});
const packageSchema = z.looseObject({
  scripts: z.record(z.string(), z.string().catch("")).catch({}),
  packageManager: z.string().catch(""),
  engines: nodeVersionSchema,
  volta: nodeVersionSchema,
});

export type PackageJson = z.infer<typeof packageSchema>;

/** Whether the file at `path` affects which dependencies are installed. */
export function isManifest(path: string): boolean {
  const name = posix.basename(path);
  if (DEPENDENCY_PATCH.test(path)) return true;
  return !THIRD_PARTY_PATH.test(path) && (LOCKFILE.test(name) || MANIFEST.test(name) || isRequirementsFile(path));
}

export const isLockfile = (path: string): boolean => isManifest(path) && LOCKFILE.test(posix.basename(path));
const isRequirementsFile = (path: string): boolean => REQUIREMENTS.test(path);
/** Whether `command` builds the project's own code, so that any edit makes its output stale. */
export const isBuildCommand = (command = ""): boolean => BUILD_STEP.test(command);
export const isPackageJson = (path: string): boolean => posix.basename(path) === "package.json";

/** Parses a missing file as an empty package, and an invalid one as an empty package with `unreadable: true`. */
export function parsePackageJson(text: string | undefined): PackageJson {
  try {
    return packageSchema.parse(JSON.parse(text ?? "{}"));
  } catch {
    return packageSchema.parse({ unreadable: true });
  }
}

/** Returns the fields of `manifest` that affect installation. `version` is not one of them. */
export function extractInstallInputs(manifest: PackageJson): unknown[] {
  return [
    ...DEPENDENCY_FIELDS.map((field) => [field, manifest[field]] as const),
    ...INSTALL_SCRIPTS.map((script) => [script, manifest.scripts[script]] as const),
  ].filter(([, value]) => value && Object.keys(value).length > 0);
}

/** Returns the tokens of `command` that could name a file or script, such as `run-tests.sh` in `sh ./run-tests.sh`. */
export function listReferencedNames(command = ""): Set<string> {
  const tokens = command.split(/[\s;&|()<>"'=]+/).map((token) => token.replace(/^\.\//, ""));
  return new Set(tokens.map((token) => (token === "make" ? "Makefile" : token)));
}
