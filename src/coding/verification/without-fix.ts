import type { ChangeSet } from "../../git/change-set.ts";
import { computeChange, listChangeEntries } from "../../git/changes.ts";
import type { GitMirror } from "../../git/mirror.ts";
import { buildTree, type TreeEntry, writeBlob } from "../../git/trees.ts";
import { isManifest } from "../project/manifests.ts";
import { readTextFile } from "../project/project.ts";
import { isRunnerConfig, isTestFile } from "./inspect.ts";

/** Rust's unit tests, by convention the last item of the file that they test. */
const RUST_TEST_MODULE = /^#\[cfg\(test\)\]\s*(?:#\[.*\]\s*)*mod \w+ \{\n(?:(?:[ \t].*)?\n)*\}\s*$(?![\s\S])/m;
const SOURCE_FILE = /\.(?:[cm]?[jt]sx?|py|go|rs|java|kt|c|cc|cpp|h)$/;
/** A script that a command executes, as opposed to a file that it only names. */
const EXECUTED_SCRIPT = /(?:^|[;&|] *)(?:(?:(?:ba|da|z)?sh|node|python[\d.]*|ruby|perl) +(?:\.\/)?|\.\/)([\w./-]+)/gm;

/**
 * Returns the part of `change` that belongs to its tests: test files, the runner's configuration, the scripts that
 * `testCommand` executes, and Rust's test modules. The same tests then run with and without the fix.
 */
export async function removeFix(mirror: GitMirror, change: ChangeSet, testCommand: string): Promise<ChangeSet> {
  const executedPaths = new Set([...testCommand.matchAll(EXECUTED_SCRIPT)].map(([, path]) => path));
  const testEntries: TreeEntry[] = [];
  const entries = await listChangeEntries(mirror, change);
  // Tests that lack a new dependency would fail for that reason alone. Without a source edit, the dependency is the fix.
  const hasSourceEdit = entries.some(({ path }) => SOURCE_FILE.test(path) && !isTestFile(path) && !isManifest(path));
  for (const entry of entries) {
    const { path } = entry;
    if ((hasSourceEdit && isManifest(path)) || isTestFile(path) || isRunnerConfig(path) || executedPaths.has(path))
      testEntries.push(entry);
    else if (path.endsWith(".rs")) testEntries.push(...(await copyRustTestModule(mirror, change, entry)));
  }
  return computeChange(mirror, change.base, await buildTree(mirror, change.base, testEntries));
}

/** Returns an entry for the base's file with the change's test module, or none if that module is unchanged. */
async function copyRustTestModule(
  mirror: GitMirror,
  { base, tree }: ChangeSet,
  entry: TreeEntry,
): Promise<TreeEntry[]> {
  const before = await readTextFile(mirror, base, entry.path);
  const testModule = RUST_TEST_MODULE.exec((await readTextFile(mirror, tree, entry.path)) ?? "")?.[0];
  if (before === undefined || !testModule || before.endsWith(testModule)) return [];
  // A module that the pattern misses would be defined twice, and the compile error would look like a failing test.
  const source = before.replace(RUST_TEST_MODULE, "");
  if (source.includes(/mod \w+ \{/.exec(testModule)?.[0] ?? "")) return [];
  return [{ ...entry, sha: await writeBlob(mirror, source + testModule) }];
}
