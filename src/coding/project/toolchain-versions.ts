import { intersects, validRange } from "semver";
import type { WorkflowStep } from "./ci/workflows.ts";
import { TOOLCHAIN_NAMES, type ToolchainName, type Toolchains } from "./environment.ts";
import type { ProjectFiles } from "./files.ts";

interface VersionSources {
  /** Files that contain only the version, or a TOML `channel`. */
  files?: string[];
  /** The names in asdf's `.tool-versions` and in `mise.toml`. */
  pluginPattern: string;
  actionInput?: string;
}

const VERSION_SOURCES: Record<ToolchainName, VersionSources> = {
  node: { files: [".nvmrc", ".node-version"], pluginPattern: "node(?:js)?", actionInput: "node-version" },
  python: { files: [".python-version"], pluginPattern: "python", actionInput: "python-version" },
  go: { files: [".go-version"], pluginPattern: "go(?:lang)?", actionInput: "go-version" },
  rust: { files: ["rust-toolchain.toml", "rust-toolchain"], pluginPattern: "rust", actionInput: "toolchain" },
  java: { files: [".java-version"], pluginPattern: "java", actionInput: "java-version" },
  maven: { pluginPattern: "maven" },
  gradle: { pluginPattern: "gradle" },
  cmake: { pluginPattern: "cmake" },
  gcc: { pluginPattern: "gcc" },
};

/** The code names of Node's LTS releases, from version 4 on. */
const NODE_LTS_NAMES = "argon boron carbon dubnium erbium fermium gallium hydrogen iron jod krypton".split(" ");

/** Converts a version as projects write it, such as `v20`, `1.22.x`, `temurin-17` or `>=3.9,<4`, to a semver range. */
function parseVersionRange(name: ToolchainName, text: string): string | undefined {
  const ltsIndex = NODE_LTS_NAMES.indexOf(text.replace("lts/", ""));
  if (ltsIndex >= 0) return String(4 + 2 * ltsIndex);
  if (/^(?:stable|latest|current|lts\/\*)$/.test(text)) return "*";
  const range =
    name === "java"
      ? text.replace(/^(?:[a-z]+-)?(?:1\.)?(\d+).*/, "$1")
      : text
          .replaceAll(/(?:!=[^,]*|==|[,\s])+/g, " ")
          .replace("~=", "^")
          .trim();
  return range && validRange(range) ? range : undefined;
}

async function readPinnedVersion(name: ToolchainName, files: ProjectFiles): Promise<string | undefined> {
  const { files: paths = [], pluginPattern } = VERSION_SOURCES[name];
  const pluginLine = new RegExp(`^${pluginPattern}(?: +| *= *")([\\w./*-]+)`, "m");
  const patterns = [
    ...paths.map((path) => [path, /^(?:channel *= *")?([\w./*-]+)"?\s*$/m] as const),
    ...[".tool-versions", "mise.toml", ".mise.toml"].map((path) => [path, pluginLine] as const),
  ];
  for (const [path, pattern] of patterns) {
    const range = parseVersionRange(name, pattern.exec(await files.readText(path))?.[1] ?? "");
    if (range) return range;
  }
  return undefined;
}

/** Returns the union of the versions that `steps` install. */
function findWorkflowVersions(name: ToolchainName, steps: WorkflowStep[]): string | undefined {
  const { actionInput = "" } = VERSION_SOURCES[name];
  const versions = steps.flatMap(({ uses = "", inputs }) => {
    const actionVersion = name === "rust" ? /rust-toolchain@(stable|1\.\d+.*)/.exec(uses)?.[1] : undefined;
    return (inputs[actionInput] ?? actionVersion ?? "").split("\n");
  });
  const ranges = new Set(versions.flatMap((version) => parseVersionRange(name, version.trim()) ?? []));
  return ranges.has("*") ? undefined : [...ranges].join(" || ") || undefined;
}

/**
 * Narrows each range in `allowed`, which come from a manifest. A version file in the first of `directories` that has
 * one takes precedence over the versions in `steps`.
 */
export async function resolveToolchains(
  allowed: Toolchains,
  directories: ProjectFiles[],
  steps: WorkflowStep[],
): Promise<Toolchains> {
  const toolchains: Toolchains = {};
  for (const name of TOOLCHAIN_NAMES.filter((name) => name in allowed)) {
    const pinned = await Promise.all(directories.map((files) => readPinnedVersion(name, files)));
    toolchains[name] =
      pinned.find(Boolean) ?? findWorkflowVersions(name, steps) ?? parseVersionRange(name, allowed[name] ?? "") ?? "*";
  }
  return toolchains;
}

/** Limits open-ended ranges to the Node and Python releases that were established in `year`. */
export function limitToolchainsToYear(toolchains: Toolchains, year: number): Toolchains {
  const releases: Toolchains = { node: `${2 * (year - 2014)}`, python: `3.${year - 2012}` };
  return Object.fromEntries(
    Object.entries(toolchains).map(([name, range]) => {
      const release = releases[name as ToolchainName];
      return [name, release && intersects(range, release) && intersects(range, ">=999 || ^3.999") ? release : range];
    }),
  );
}
