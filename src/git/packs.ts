import { UserError } from "../lib/user-error.ts";
import { MAX_CHANGE_BYTES, shaSchema } from "./change-set.ts";
import * as messages from "./messages.ts";
import type { GitMirror } from "./mirror.ts";
import { isInflatedSizeWithin } from "./pack-size.ts";
import { GitError } from "./run-git.ts";

/** `MAX_CHANGE_BYTES` of blobs, plus a margin for tree objects. */
export const MAX_PACK_BYTES = MAX_CHANGE_BYTES * 1.5;
const MAX_CHECKOUT_BYTES = 1024 ** 3;

/** `--shallow` lets a bare tree, and not only a commit, be stored as deltas against the base. */
export const THIN_PACK_ARGS = ["pack-objects", "-q", "--revs", "--thin", "--shallow", "--stdout"];

/** Returns a base64 thin pack of the objects in `tip` (a tree or commit) that are not in the commit `base`. */
export async function createThinPack(mirror: GitMirror, base: string, tip: string): Promise<string> {
  const input = `${shaSchema.parse(tip)}\n^${shaSchema.parse(base)}\n`;
  const { stdout } = await mirror.runGit(THIN_PACK_ARGS, {
    input,
    maxBytes: MAX_PACK_BYTES,
    tooLargeMessage: messages.TOO_MANY_BYTES,
  });
  return stdout.toString("base64");
}

/** Imports a trusted pack that Claw created on the host. */
export async function addPack(mirror: GitMirror, pack: string): Promise<void> {
  await mirror.runGit(["index-pack", "--stdin", "--fix-thin"], { input: Buffer.from(pack, "base64") });
}

/** Imports a pack from a sandbox after checking its size, its connectivity and that it passes fsck. */
export async function addUntrustedPack(mirror: GitMirror, pack: string): Promise<void> {
  const input = Buffer.from(pack, "base64");
  if (!isPackWithinLimit(input)) throw new UserError(messages.TOO_MANY_BYTES);
  try {
    await mirror.runGit(["index-pack", "--stdin", "--fix-thin", "--strict"], { input });
  } catch (error) {
    if (error instanceof GitError && !/No space left|unable to (create|write)/i.test(error.stderr)) {
      throw new UserError(messages.formatRejectedPack(error.stderr.split("\n", 1).join("")));
    }
    throw error;
  }
}

function isPackWithinLimit(pack: Buffer): boolean {
  try {
    return pack.length <= MAX_PACK_BYTES && isInflatedSizeWithin(pack, MAX_PACK_BYTES);
  } catch {
    throw new UserError(messages.CORRUPT_PACK);
  }
}

export interface InstalledCommit {
  commit: string;
  hasHistory: boolean;
}

/**
 * Packs the last `depth` commits of each of `tips` and the objects `tags`, excluding what the receiver has `installed`.
 * `pack` opens a stream of it. `shallow` lists the commits whose parents are excluded.
 */
export async function createCheckoutPack(
  mirror: GitMirror,
  {
    tips,
    depth,
    tags = [],
    installed,
  }: { tips: string[]; depth: number; tags?: string[]; installed?: InstalledCommit },
): Promise<{ pack: () => AsyncIterable<Buffer>; shallow: string[] }> {
  const commits = (await Promise.all(tips.map((tip) => mirror.listCommits(tip, { limit: depth })))).flat();
  const includedShas = new Set(commits.map(({ sha }) => sha));
  const shallow = commits
    .filter(({ parents }) => parents.some((parent) => !includedShas.has(parent)))
    .map(({ sha }) => sha);

  // Excluding a commit makes git walk the whole history, so a shallow pack excludes only a tree.
  const excludedRevisions = installed ? [`^${installed.commit}^{tree}`] : [];
  if (installed?.hasHistory && shallow.length === 0) excludedRevisions.push(`^${installed.commit}`);
  const revisions = [...includedShas, ...tags, ...excludedRevisions];
  const listArgs = ["rev-list", "--objects", "--no-object-names", "--no-walk", "--stdin"];
  const objects = await mirror.runGit(listArgs, { input: `${revisions.join("\n")}\n` });
  // `--window=0`: the pack is read once, so searching for new deltas would cost more time than it saves.
  const pack = () =>
    mirror.streamGit(["pack-objects", "-q", "--window=0", "--compression=1", "--stdout"], {
      input: objects.stdout,
      maxBytes: MAX_CHECKOUT_BYTES,
      tooLargeMessage: messages.CHECKOUT_TOO_LARGE,
    });
  return { pack, shallow: [...new Set(shallow)] };
}
