import { z } from "zod";
import { findSecrets, redactSecrets } from "../../lib/secrets.ts";
import {
  extractInstallInputs,
  isManifest,
  isPackageJson,
  listReferencedNames,
  type PackageJson,
  parsePackageJson,
} from "../project/manifests.ts";
import { subtractMultiset } from "./findings.ts";

const TEST_DIRECTORY = /(?:^|\/)(?:tests?|test-d|specs?|__tests__|__snapshots__|__mocks__|testdata|e2e|t)\//i;
const TEST_NAME =
  /(?:^|\/)(?:test[_-][^/]*|tests?\.\w+|conftest\.py|[^/]*[._-](?:tests?|specs?|test-d|tst)\.\w+(?:\.snap)?|[^/]*Tests?\.(?:java|kt|cs|php|swift))$/;
const TEST_DECLARATION =
  /\b(?:it|test|specify)(?:\.\w+){0,10}\s*\(\s*(["'`]).*?\1|\bdef test\w*|\bfunc (?:Test|Fuzz|Example)\w*|#\[(?:\w+::)?test\b|@Test\b/g;
const ASSERTION = /^[ \t]*(?:await )?(?:(?:self\.)?assert|expect\(|t\.\w+\()/gm;
const TEST_SKIP =
  /\b(?:it|test|describe|suite|context|t)\.(?:skip|skipIf|only|todo|fails|failing)\b|\b(?:x(?:it|test|describe)|fdescribe)\s*\(|[{,]\s*(?:skip|todo)\s*:\s*(?!false)\S|\bthis\.skip\(|\bpytest\.(?:mark\.)?(?:skip|xfail|importorskip)|@(?:unittest\.)?(?:skip|expectedFailure)|\.skipTest\(|\bt\.Skip(?:f|Now)?\(|#\[ignore\b|@(?:Disabled|Ignore)\b/g;
const RUNNER_CONFIG =
  /(?:^|\/)(?:(?:jest|vitest|vite|ava|playwright|karma)\.(?:config|conf|workspace)\.\w+|\.mocharc(?:\.\w+)?|\.taprc|\.npmrc|\.?pytest\.(?:ini|toml)|tox\.ini|noxfile\.py|conftest\.py)$|^\.github\/claw\.ya?ml$|^\.cargo\/config(?:\.toml)?$/;
const SCRIPT_FILE = /(?:\.(?:ba)?sh|(?:^|\/)[^./]+)$/;
const PYTHON_CONFIG = /(?:^|\/)(?:pyproject\.toml|setup\.cfg)$/;
const PYTEST_OPTION =
  /pytest[.\]]|addopts|testpaths|python_(?:files|classes|functions)|norecursedirs|--(?:ignore|deselect)/;
const RUNNER_FIELDS = ["jest", "mocha", "ava", "tap"];

export interface PatchFile {
  path: string;
  oldPath: string;
  status: string;
  patch: string;
  /** The full content before and after, for files selected by `needsFullText`. */
  before?: string;
  after?: string;
}

const pathsSchema = z.array(z.string());

export const inspectionSchema = z.object({
  /** Undefined in results that release 0.1 stored. */
  changedPaths: pathsSchema.optional(),
  testFiles: pathsSchema,
  removesTests: pathsSchema,
  skipsTests: pathsSchema,
  changesTestCommand: pathsSchema,
  changesDependencies: pathsSchema,
  changesWorkflows: pathsSchema,
  /** Files that belong in Git LFS, which Claw cannot upload to. */
  rawLfsFiles: pathsSchema.optional(),
  secrets: z.array(z.object({ path: z.string(), kind: z.string() })),
});

/** Findings for a patch's reviewer, each with the affected paths. */
export type Inspection = z.infer<typeof inspectionSchema>;

/** Whether the change must not be pushed, whatever its checks say. */
export const isRejected = ({ secrets, rawLfsFiles = [] }: Inspection): boolean =>
  secrets.length + rawLfsFiles.length > 0;

export const hasTestName = (path: string): boolean => TEST_NAME.test(path);
export const isTestFile = (path: string): boolean => TEST_DIRECTORY.test(path) || TEST_NAME.test(path);
export const isRunnerConfig = (path: string): boolean => RUNNER_CONFIG.test(path);
const isWorkflow = (path: string): boolean => path.startsWith(".github/workflows/");

/** A diff omits binary content, and does not identify which field of a package.json changed. */
export const needsFullText = (file: { path: string; binary: boolean }): boolean =>
  file.binary || isPackageJson(file.path);

export function inspectPatch(files: readonly PatchFile[], testCommand: string | undefined): Inspection {
  const selectPaths = (predicate: (file: PatchFile) => boolean) => files.filter(predicate).map(({ path }) => path);
  return {
    changedPaths: files.map(({ path }) => redactSecrets(path)),
    testFiles: selectPaths(({ path, status }) => isTestFile(path) && status !== "deleted"),
    removesTests: selectPaths((file) => hasRemovedTests(file, files)),
    skipsTests: selectPaths(hasSkippedTests),
    changesTestCommand: selectPaths((file) => hasTestCommandChange(file, testCommand)),
    changesDependencies: selectPaths(hasDependencyChange),
    changesWorkflows: files.flatMap(({ path, oldPath }) => [...new Set([oldPath, path])]).filter(isWorkflow),
    secrets: files.flatMap(findAddedSecrets),
  };
}

function findAddedSecrets(file: PatchFile): Inspection["secrets"] {
  const hasHunks = file.patch.includes("\n@@");
  const added = hasHunks ? extractChangedLines(file, "+") : (file.after ?? "");
  return findSecrets(`${file.path}\n${added}`).map((kind) => ({ path: redactSecrets(file.path), kind }));
}

function hasRemovedTests(file: PatchFile, files: readonly PatchFile[]): boolean {
  if (file.status === "deleted") return isTestFile(file.path);
  // Runners discover tests by path, so a rename can remove them as effectively as a deletion.
  const isRenamedOutOf = (pattern: RegExp) => pattern.test(file.oldPath) && !pattern.test(file.path);
  if (isRenamedOutOf(TEST_NAME) || isRenamedOutOf(TEST_DIRECTORY)) return true;
  if (!canContainTests(file)) return false;
  // An assertion or test that is added in another file was moved, not removed.
  if (
    countNetMatches(file, ASSERTION) < 0 &&
    files.reduce((sum, other) => sum + countNetMatches(other, ASSERTION), 0) < 0
  )
    return true;
  const removed = findMatches(file, "-", TEST_DECLARATION);
  if (removed.length === 0) return false;
  const added = files.flatMap((other) => findMatches(other, "+", TEST_DECLARATION));
  return subtractMultiset(removed.map(extractTestTitle), added.map(extractTestTitle)).length > 0;
}

const hasSkippedTests = (file: PatchFile): boolean => canContainTests(file) && countNetMatches(file, TEST_SKIP) > 0;

/** Rust keeps unit tests beside the code. */
const canContainTests = ({ path }: PatchFile): boolean => isTestFile(path) || path.endsWith(".rs");

const extractTestTitle = (declaration: string): string => declaration.replace(/^[\w.]+\s*\(\s*.(.*).$/, "$1");

function hasTestCommandChange(file: PatchFile, command: string | undefined): boolean {
  if (isPackageJson(file.path)) return hasPackageDifference(file, extractTestInputs);
  if (PYTHON_CONFIG.test(file.path))
    return PYTEST_OPTION.test(`${extractChangedLines(file, "+")}\n${extractChangedLines(file, "-")}`);
  if (!listReferencedNames(command).has(file.oldPath)) return isRunnerConfig(file.path);
  // Commands also name tests and sources, as in `c8 --include index.js node test.js`.
  return (SCRIPT_FILE.test(file.path) && !isTestFile(file.path)) || /\bexit\W*0/.test(extractChangedLines(file, "+"));
}

/** Returns a package's test scripts, the scripts that they invoke transitively, and its test runner's configuration. */
function extractTestInputs(manifest: PackageJson): unknown {
  const scripts = Object.entries(manifest.scripts);
  const reached = new Map(scripts.filter(([name]) => name.includes("test")));
  for (const [, body] of reached) {
    for (const [name, other] of scripts) if (listReferencedNames(body).has(name)) reached.set(name, other);
  }
  return [[...reached].sort(), RUNNER_FIELDS.map((field) => manifest[field])];
}

function hasDependencyChange(file: PatchFile): boolean {
  return isManifest(file.path) && (!isPackageJson(file.path) || hasPackageDifference(file, extractInstallInputs));
}

function hasPackageDifference({ before, after }: PatchFile, extract: (manifest: PackageJson) => unknown): boolean {
  return JSON.stringify(extract(parsePackageJson(before))) !== JSON.stringify(extract(parsePackageJson(after)));
}

function extractChangedLines({ patch }: PatchFile, sign: "+" | "-"): string {
  return patch
    .slice(patch.indexOf("\n@@"))
    .split("\n")
    .filter((line) => line.startsWith(sign))
    .map((line) => line.slice(1))
    .join("\n");
}

const findMatches = (file: PatchFile, sign: "+" | "-", pattern: RegExp): string[] =>
  extractChangedLines(file, sign).match(pattern) ?? [];

/** Returns the count of `pattern` matches in added lines minus the count in removed lines. */
const countNetMatches = (file: PatchFile, pattern: RegExp): number =>
  findMatches(file, "+", pattern).length - findMatches(file, "-", pattern).length;
