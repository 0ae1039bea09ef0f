import { posix } from "node:path";
import { shaSchema } from "../../git/change-set.ts";
import { formatPackedRef, selectHistory } from "../../git/history.ts";
import type { GitMirror } from "../../git/mirror.ts";
import { createCheckoutPack, type InstalledCommit } from "../../git/packs.ts";
import { splitRecords } from "../../git/run-git.ts";
import { buildBashCommand } from "../invocation.ts";
import type { InputData, Sandbox } from "../sandbox.ts";
import { ADD_PACK_SCRIPT, HAS_OBJECT_SCRIPT, INSTALL_SCRIPT, READ_HEAD_SCRIPT } from "./scripts.ts";

/** Directories that tools generate, and that a repository's .gitignore may omit. */
const CACHE_DIRECTORIES = [
  "node_modules",
  "__pycache__",
  ".venv",
  ".tox",
  ".pytest_cache",
  ".mypy_cache",
  ".ruff_cache",
  ".hypothesis",
  ".nyc_output",
];

export interface Submodule {
  path: string;
  commit: string;
  mirror: GitMirror;
}

export interface CheckoutOptions {
  commit: string;
  /** Additional commits to make available in the sandbox, such as the base of a pull request. */
  extraCommits?: readonly string[];
  /** The minimum history depth of each commit. Defaults to 1. */
  depth?: number;
  /** Adds the history and tags that a build may read. */
  includeHistory?: boolean;
  /** Parents come before the submodules inside them. */
  submodules?: readonly Submodule[];
  /** The sandbox is new, so there is no earlier checkout to look for. */
  isNewSandbox?: boolean;
}

/** Sends the objects of `checkout` to the sandbox, except those that an earlier checkout installed. */
export async function installCommit(sandbox: Sandbox, mirror: GitMirror, checkout: CheckoutOptions): Promise<void> {
  const { commit, extraCommits = [], depth = 1, includeHistory, submodules = [] } = checkout;
  const tips = [commit, ...extraCommits];
  for (const tip of tips) await mirror.fetchCommit(tip);
  await mirror.checkTreeSizes(commit);

  const [installed, ignoreRules, history] = await Promise.all([
    checkout.isNewSandbox ? undefined : readInstalledCommit(sandbox, mirror),
    buildCacheIgnoreRules(mirror, commit),
    includeHistory ? selectHistory(mirror, commit) : { depth, tags: [] },
  ]);
  const tags = history.tags.map(({ sha }) => sha);
  const { pack, shallow } = await createCheckoutPack(mirror, {
    tips,
    depth: Math.max(depth, history.depth),
    tags,
    installed,
  });
  const args = [
    commit,
    shallow.map((sha) => `${sha}\n`).join(""),
    ignoreRules,
    history.tags.map(formatPackedRef).join(""),
    ...submodules.map((submodule) => `${submodule.commit} ${submodule.path}`),
  ];
  await runScript(sandbox, INSTALL_SCRIPT, args, pack);
  for (const submodule of submodules) await installSubmodule(sandbox, submodule);
}

async function installSubmodule(sandbox: Sandbox, { mirror, commit }: Submodule): Promise<void> {
  if ((await sandbox.run(buildBashCommand(HAS_OBJECT_SCRIPT, commit))).exitCode === 0) return;
  await mirror.checkTreeSizes(commit);
  await runScript(sandbox, ADD_PACK_SCRIPT, [], (await createCheckoutPack(mirror, { tips: [commit], depth: 1 })).pack);
}

async function readInstalledCommit(sandbox: Sandbox, mirror: GitMirror): Promise<InstalledCommit | undefined> {
  const [head, shallowCommit] = splitRecords((await sandbox.run(READ_HEAD_SCRIPT)).stdout, "\n");
  const { data: commit } = shaSchema.safeParse(head);
  return commit && (await mirror.hasCommit(commit)) ? { commit, hasHistory: !shallowCommit } : undefined;
}

/** Ignores `CACHE_DIRECTORIES`, except names that `commit` tracks (as test fixtures, say), which may need new files. */
async function buildCacheIgnoreRules(mirror: GitMirror, commit: string): Promise<string> {
  const directories = splitRecords(await mirror.runGitCached(["ls-tree", "-rdz", "--name-only", commit]));
  const trackedNames = new Set(directories.map((path) => posix.basename(path)));
  return CACHE_DIRECTORIES.map((name) => (trackedNames.has(name) ? "" : `${name}/\n`)).join("");
}

export async function runScript(sandbox: Sandbox, script: string, args: string[], stdin?: InputData): Promise<void> {
  const { exitCode, stderr } = await sandbox.run(buildBashCommand(script, ...args), { stdin });
  if (exitCode !== 0) throw new Error(`Git failed in the sandbox with exit code ${exitCode}: ${stderr.trim()}`);
}
