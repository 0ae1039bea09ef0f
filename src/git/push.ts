import { shaSchema } from "./change-set.ts";
import type { GitMirror, GitRemote } from "./mirror.ts";
import { GitError, splitRecords } from "./run-git.ts";

/** Git's errors for a rejected token or a missing repository. */
const ACCESS_DENIED = /returned error: 40[134]|Authentication failed|could not read Username|repository .*not found/i;

interface PushOptions {
  /** The mirror's repository or a fork of it, with a token that has write access. */
  to: GitRemote;
  branch: string;
  commit: string;
  /** The `--force-with-lease` value: the branch's expected commit, or `null` if the branch must not exist. */
  expected: string | null;
}

export type PushOutcome = { status: "pushed" } | { status: "stale" } | { status: "refused"; reason: string };

/** Updates `branch` to `commit` if it is still at `expected`. Idempotent: repeating a successful push succeeds. */
export async function pushBranch(
  mirror: GitMirror,
  { to, branch, commit, expected }: PushOptions,
): Promise<PushOutcome> {
  const ref = await mirror.resolveBranchRef(branch);
  const token = await to.getToken();
  const lease = `--force-with-lease=${ref}:${expected === null ? "" : shaSchema.parse(expected)}`;
  const args = ["push", "--porcelain", lease, "--", to.url, `${shaSchema.parse(commit)}:${ref}`];
  const { exitCode, stdout, stderr } = await mirror.runGit(args, { token, allowedExitCodes: [1, 128] });
  if (exitCode === 0) return { status: "pushed" };

  const rejection = /^!\t[^\t]*\t\[(?:remote )?rejected\] \((.*)\)$/m.exec(stdout.toString())?.[1];
  if (rejection === undefined) {
    if (ACCESS_DENIED.test(stderr))
      return { status: "refused", reason: extractRemoteMessages(stderr) || "Access was denied." };
    throw new GitError("push", stderr);
  }

  // Servers report a lost race with different messages, so the branch is read to tell a stale lease from a rejection.
  const heads = splitRecords(await mirror.runGitText(["ls-remote", "--heads", "--", to.url, ref], { token }), "\n");
  const actualSha = heads.map((line) => line.split("\t")).find(([, name]) => name === ref)?.[0] ?? null;
  if (actualSha === commit) return { status: "pushed" };
  if (actualSha !== expected || rejection === "stale info") return { status: "stale" };
  return { status: "refused", reason: `${rejection}\n${extractRemoteMessages(stderr)}`.trim() };
}

function extractRemoteMessages(stderr: string): string {
  return [...stderr.matchAll(/^remote: +(\S(?:.*\S)?) *$/gm)].map(([, line]) => line).join("\n");
}
