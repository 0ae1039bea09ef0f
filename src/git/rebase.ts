import { z } from "zod";
import { UserError } from "../lib/user-error.ts";
import { type ChangeSet, type CommitBundle, changeSetSchema, commitBundleSchema, shaSchema } from "./change-set.ts";
import { computeChange, listChangeEntries } from "./changes.ts";
import { mergeTrees, writeCommit } from "./merge.ts";
import * as messages from "./messages.ts";
import type { GitMirror } from "./mirror.ts";
import { addPack, createThinPack } from "./packs.ts";
import { splitRecords } from "./run-git.ts";

const MAX_COMMITS = 250;

const committerSchema = z.object({ name: z.string().regex(/^[^<>\n]+$/), email: z.string().regex(/^[^<>\n]+$/) });

/**
 * A rebase that is complete or stopped at a conflict. The host replays the commits and a sandbox only resolves files,
 * so an agent cannot alter an author or message, and any machine can resume from this state.
 */
export const rebaseStateSchema = z.object({
  /** The commits replayed so far. */
  commits: commitBundleSchema,
  originalHead: shaSchema,
  committer: committerSchema,
  /** The commits that come after the conflicted one. */
  remaining: z.array(shaSchema),
  conflict: z
    .object({
      commit: shaSchema,
      subject: z.string(),
      /** A file without markers was deleted or moved on one side, or is binary. */
      paths: z.array(z.string()),
      /** The partly applied commit, with conflict markers, on top of `commits.head`. */
      change: changeSetSchema,
      labels: z.array(shaSchema),
    })
    .optional(),
});
export type RebaseState = z.infer<typeof rebaseStateSchema>;

interface RebaseRequest {
  head: string;
  onto: string;
  committer: RebaseState["committer"];
  /** Returns the merged pull requests that contain `commit`. */
  listMerges?(commit: string): Promise<{ head: string; mergeCommit: string }[]>;
}

/**
 * Rebases `head` onto `onto`. Like `git rebase`, it drops merge commits and commits that are already applied. It also
 * drops the commits of a parent pull request that was squashed or rebased into `onto`, which git cannot recognize.
 */
export async function startRebase(
  mirror: GitMirror,
  { head, onto, committer, listMerges }: RebaseRequest,
): Promise<RebaseState> {
  await mirror.fetchCommit(head);
  await mirror.fetchCommit(onto);
  const ancestor = await mirror.findMergeBase(head, onto);
  if (!ancestor) throw new UserError(messages.UNRELATED_HISTORIES);

  const commits = { base: onto, head: onto, pack: "" };
  const initialState = { commits, originalHead: head, committer: committerSchema.parse(committer), remaining: [] };
  if (ancestor === onto) return replayCommits(mirror, initialState, head);

  const branchCommits = await mirror.listCommits(head, { since: onto, limit: MAX_COMMITS + 1 });
  if (branchCommits.length > MAX_COMMITS) throw new UserError(messages.formatTooManyCommits(MAX_COMMITS));
  await mirror.checkTreeSizes(...branchCommits.map(({ sha }) => sha));

  const revListArgs = [
    "--reverse",
    "--topo-order",
    "--no-merges",
    "--cherry-pick",
    "--right-only",
    `${onto}...${head}`,
  ];
  const listRemaining = async () => splitRecords(await mirror.runGitText(["rev-list", ...revListArgs]), "\n");
  let remaining = await listRemaining();
  // Each iteration drops the lowest pull request of the stack.
  for (let oldest: string | undefined; remaining[0] && remaining[0] !== oldest; remaining = await listRemaining()) {
    oldest = remaining[0];
    for (const merge of (await listMerges?.(oldest)) ?? []) {
      if (!(await mirror.isAncestor(merge.mergeCommit, onto))) continue;
      await mirror.fetchCommit(merge.head);
      revListArgs.push(`^${shaSchema.parse(merge.head)}`);
    }
  }
  return replayCommits(mirror, { ...initialState, remaining }, onto);
}

/** Commits `resolved` in place of the conflicted commit, and continues to the next conflict or the end. */
export async function continueRebase(
  mirror: GitMirror,
  { conflict, ...rebase }: RebaseState,
  resolved: ChangeSet,
): Promise<RebaseState> {
  if (!conflict) throw new Error("The rebase has no conflict to resolve.");
  if (resolved.base !== rebase.commits.head) {
    throw new Error(`resolved.base ${resolved.base} does not match the rebase head ${rebase.commits.head}.`);
  }
  await mirror.fetchCommit(rebase.originalHead);
  await importCommits(mirror, rebase.commits);

  const markers = conflict.labels.flatMap((label) => [`<<<<<<< ${label}`, `>>>>>>> ${label}`]);
  const unresolvedPaths = [];
  for (const { path, type, sha } of await listChangeEntries(mirror, resolved)) {
    const content = type === "blob" && sha ? await mirror.readBlob(sha) : undefined;
    if (markers.some((marker) => content?.includes(marker))) unresolvedPaths.push(path);
  }
  if (unresolvedPaths.length > 0) throw new UserError(messages.formatUnresolvedConflicts(unresolvedPaths));

  const replayed = await rewriteCommit(mirror, await readCommit(mirror, conflict.commit), {
    tree: resolved.tree,
    parent: rebase.commits.head,
    committer: rebase.committer,
  });
  return replayCommits(mirror, rebase, replayed);
}

export async function importCommits(mirror: GitMirror, { base, head, pack }: CommitBundle): Promise<void> {
  await mirror.fetchCommit(base);
  if (!(await mirror.hasCommit(head))) await addPack(mirror, pack);
}

/** Replays `rebase.remaining` on `startCommit` until a commit conflicts. */
async function replayCommits(mirror: GitMirror, rebase: RebaseState, startCommit: string): Promise<RebaseState> {
  const { base } = rebase.commits;
  const remaining = [...rebase.remaining];
  let head = startCommit;
  let conflict: RebaseState["conflict"];
  for (const commit of rebase.remaining) {
    remaining.shift();
    const original = await readCommit(mirror, commit);
    const merge = await mergeTrees(mirror, { ancestor: original.parent, ours: head, theirs: commit });
    if (!merge.isClean) {
      const subject = await mirror.runGitText(["log", "-1", "--format=%s", commit]);
      const change = await computeChange(mirror, head, merge.tree);
      conflict = { commit, subject, paths: merge.conflicts, change, labels: merge.labels };
      break;
    }
    head = await rewriteCommit(mirror, original, { tree: merge.tree, parent: head, committer: rebase.committer });
  }
  const commits = { base, head, pack: await createThinPack(mirror, base, head) };
  return { ...rebase, commits, remaining, ...(conflict && { conflict }) };
}

interface ParsedCommit {
  parent: string | undefined;
  /** Raw commit content decoded as Latin-1, which preserves the bytes of any encoding. */
  author: string;
  encoding: string;
  message: string;
}

async function readCommit(mirror: GitMirror, commit: string): Promise<ParsedCommit> {
  const raw = (await mirror.runGit(["cat-file", "commit", commit])).stdout.toString("latin1");
  const [headers = ""] = raw.split("\n\n", 1);
  const findHeader = (name: string) => headers.split("\n").find((line) => line.startsWith(`${name} `));
  const encoding = findHeader("encoding");
  return {
    parent: findHeader("parent")?.slice("parent ".length),
    author: `${findHeader("author")}\n`,
    encoding: encoding ? `${encoding}\n` : "",
    message: raw.slice(headers.length + 1),
  };
}

/** Writes a commit with the original author and message. Returns `parent` if the commit would be empty. */
async function rewriteCommit(
  mirror: GitMirror,
  { author, encoding, message }: ParsedCommit,
  { tree, parent, committer }: { tree: string; parent: string; committer: RebaseState["committer"] },
): Promise<string> {
  if (tree === (await mirror.resolveTree(parent))) return parent;
  const authorAndMessage = Buffer.concat([
    Buffer.from(author, "latin1"),
    Buffer.from(`committer ${committer.name} <${committer.email}> ${Math.floor(Date.now() / 1000)} +0000\n`),
    Buffer.from(encoding + message, "latin1"),
  ]);
  return writeCommit(mirror, tree, [parent], authorAndMessage);
}
