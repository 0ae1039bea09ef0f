import { posix } from "node:path";
import { CMAKE, GO, GRADLE, MAKE, MAVEN, RUST } from "./ecosystems/compiled.ts";
import type { Ecosystem } from "./ecosystems/ecosystem.ts";
import { NODE } from "./ecosystems/node.ts";
import { PYTHON } from "./ecosystems/python.ts";
import type { ProjectFiles } from "./files.ts";
import { isLockfile } from "./manifests.ts";

/** Only a directory's first one with tests is used, because they are alternative ways to build the same code. */
export const BUILD_SYSTEMS = [MAVEN, GRADLE, CMAKE, MAKE];
export const ECOSYSTEMS = [NODE, PYTHON, GO, RUST, ...BUILD_SYSTEMS];

const AUXILIARY_DIRECTORY =
  /(?:^|\/)(?:\.[^/]+|docs?|website|examples?|samples?|demos?|bench\w*|fuzz|tests?|_*fixtures?_*|testdata|templates?|tools|scripts|vendor|third_party|node_modules)(?:\/|$)/;

/** A directory that is installed on its own, unlike a member of a workspace. */
export interface ProjectRoot {
  ecosystem: Ecosystem;
  directory: string;
  /** The roots of the same ecosystem inside `directory`. */
  nestedDirectories: string[];
}

export const isInside = (path: string, directory: string): boolean =>
  !directory || `${path}/`.startsWith(`${directory}/`);

const getDirectory = (path: string) => posix.dirname(path).replace(/^\.$/, "");
const getDepth = (directory: string) => (directory ? directory.split("/").length : 0);

/** Lists each ecosystem's outermost directories, and those inside them that have a lockfile. Shallow ones are first. */
export function listProjectRoots(files: ProjectFiles): ProjectRoot[] {
  const paths = [...files.paths];
  const lockedDirectories = new Set(paths.filter(isLockfile).map(getDirectory));
  const roots: ProjectRoot[] = [];
  for (const ecosystem of ECOSYSTEMS) {
    const manifests = paths.filter((path) => ecosystem.manifests.includes(posix.basename(path)));
    const directories = [...new Set(manifests.map(getDirectory))].sort((a, b) => getDepth(a) - getDepth(b));
    for (const directory of directories.filter((directory) => !AUXILIARY_DIRECTORY.test(directory))) {
      const parents = roots.filter((root) => root.ecosystem === ecosystem && isInside(directory, root.directory));
      if (parents.length > 0 && !lockedDirectories.has(directory)) continue;
      for (const parent of parents) parent.nestedDirectories.push(directory);
      roots.push({ ecosystem, directory, nestedDirectories: [] });
    }
  }
  return roots.sort((a, b) => getDepth(a.directory) - getDepth(b.directory));
}
