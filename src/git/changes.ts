import { isDeepStrictEqual } from "node:util";
import { LRUCache } from "lru-cache";
import { UserError } from "../lib/user-error.ts";
import { type ChangeSet, splitPackSegments } from "./change-set.ts";
import * as messages from "./messages.ts";
import type { GitMirror } from "./mirror.ts";
import { addUntrustedPack, createThinPack } from "./packs.ts";
import { buildTree, listChangedEntries, type TreeEntry } from "./trees.ts";

/** Caches the last imported change per mirror, because a run imports one change many times. */
const lastImported = new WeakMap<GitMirror, { change: ChangeSet; entries: TreeEntry[] }>();

/** The validated entries by base and tree hash, which determine them. Later steps of a run open the mirror again. */
const validatedEntries = new LRUCache<string, TreeEntry[]>({
  maxSize: 20_000,
  sizeCalculation: (entries) => entries.length + 10,
});

/** Validates `change`, which is untrusted sandbox output, and makes its tree readable in `mirror`. */
export async function importChange(mirror: GitMirror, change: ChangeSet): Promise<void> {
  await listChangeEntries(mirror, change);
}

/** Imports a change and returns the entries that produce exactly `tree` when applied to `base`. */
export async function listChangeEntries(mirror: GitMirror, { base, tree, pack }: ChangeSet): Promise<TreeEntry[]> {
  const change = { base, tree, pack };
  const cached = lastImported.get(mirror);
  if (cached && isDeepStrictEqual(cached.change, change)) return cached.entries;

  await mirror.fetchCommit(base);
  for (const segment of splitPackSegments(pack)) await addUntrustedPack(mirror, segment);
  const type = await mirror.runGitText(["cat-file", "--batch-check=%(objecttype)"], { input: `${tree}\n` });
  if (type !== "tree") throw new UserError(messages.MISSING_TREE);

  const entries = await listValidatedEntries(mirror, base, tree);
  lastImported.set(mirror, { change, entries });
  return entries;
}

async function listValidatedEntries(mirror: GitMirror, base: string, tree: string): Promise<TreeEntry[]> {
  const key = `${base}:${tree}`;
  const cachedEntries = validatedEntries.get(key);
  if (cachedEntries) return cachedEntries;

  const entries = await listChangedEntries(mirror, base, tree);
  // A diff omits empty directories and non-canonical modes. Rebuilding the same tree proves that there are none.
  if ((await buildTree(mirror, base, entries)) !== tree) throw new UserError(messages.HIDDEN_TREE_ENTRIES);
  validatedEntries.set(key, entries);
  return entries;
}

/** Returns the change from `base` to the tree of `revision`. Both must be in `mirror`. */
export async function computeChange(mirror: GitMirror, base: string, revision: string): Promise<ChangeSet> {
  const tree = await mirror.resolveTree(revision);
  const entries = await listChangedEntries(mirror, base, tree);
  return { base, tree, pack: entries.length > 0 ? await createThinPack(mirror, base, tree) : "" };
}

/** Returns the part of `change` that touches `paths`. A rename counts as two paths. */
export async function filterChangeByPaths(
  mirror: GitMirror,
  change: ChangeSet,
  paths: readonly string[],
): Promise<ChangeSet> {
  const requestedPaths = new Set(paths);
  const entries = (await listChangeEntries(mirror, change)).filter(({ path }) => requestedPaths.has(path));
  return computeChange(mirror, change.base, await buildTree(mirror, change.base, entries));
}
