import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rename, rm, utimes } from "node:fs/promises";
import { join, posix } from "node:path";
import { LRUCache } from "lru-cache";
import { ignoreErrorCodes } from "../lib/file-errors.ts";
import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import { UserError } from "../lib/user-error.ts";
import { shaSchema } from "./change-set.ts";
import * as messages from "./messages.ts";
import {
  GitError,
  type GitOptions,
  type GitResult,
  type GitStreamOptions,
  requireSupportedGitVersion,
  runGit,
  splitRecords,
  streamGit,
} from "./run-git.ts";

/** A remote repository and its credentials. */
export interface GitRemote {
  /** Stays the same when the repository is renamed or transferred. */
  id: number;
  url: string;
  /** Called before each operation, because a run can outlast a token. */
  getToken(): Promise<string>;
}

const REF_NOT_FOUND = /couldn't find remote ref|not our ref|unadvertised object/;

const MAX_LISTING_BYTES = 64 * 1024 * 1024;

/** A subset of the valid branch names, which needs no `git check-ref-format` process. */
const SIMPLE_BRANCH_NAME = /^[\w-]+(\/[\w-]+)*$/;

/** The output of queries about immutable objects. It outlives a `GitMirror`, because each step of a run opens its own. */
const outputCache = new LRUCache<string, string>({
  maxSize: 32 * 1024 * 1024,
  max: 2_000,
  sizeCalculation: (output, key) => output.length + key.length,
});

export interface LogEntry {
  sha: string;
  parents: string[];
  author: { name: string; email: string };
  /** The author date, in ISO 8601. */
  date: string;
  message: string;
}

/**
 * A bare repository with the objects fetched from one remote. Its HEAD is unborn and it has no work tree, so git never
 * loads the repository's attributes, filters or hooks. Revisions are always full hashes.
 */
export class GitMirror {
  readonly #path: string;
  readonly #remote: GitRemote;
  readonly #knownCommits = new Set<string>();
  #remoteTags: string | undefined;

  constructor(path: string, remote: GitRemote) {
    this.#path = path;
    this.#remote = remote;
  }

  async fetchBranch(name: string): Promise<string> {
    const tip = await this.#fetchRef(await this.resolveBranchRef(name), messages.formatMissingBranch(name));
    this.#knownCommits.add(tip);
    return tip;
  }

  /** Fetches from the base repository, which keeps a pull request's head even if the fork is deleted. */
  fetchPullRequest(number: number): Promise<string> {
    return this.#fetchRef(`refs/pull/${number}/head`, messages.formatMissingPullRequest(number));
  }

  async fetchCommit(sha: string): Promise<void> {
    if (!(await this.hasCommit(sha))) await this.#fetchRef(sha, messages.formatMissingCommit(sha));
  }

  /** Returns the output of `git ls-remote --tags`, as of the first call. */
  async listRemoteTags(): Promise<string> {
    const args = ["ls-remote", "--tags", "--", this.#remote.url];
    this.#remoteTags ??= await this.runGitText(args, { token: await this.#remote.getToken() });
    return this.#remoteTags;
  }

  /** Fetches those of `shas` that the mirror lacks. The remote must advertise them. */
  async fetchObjects(shas: readonly string[]): Promise<void> {
    if (shas.length === 0) return;
    const types = await this.runGitText(["cat-file", "--batch-check"], { input: `${shas.join("\n")}\n` });
    const input = types.match(/^\w+(?= missing$)/gm)?.join("\n");
    const args = ["fetch", "-q", "--no-tags", "--no-write-fetch-head", "--stdin", "--", this.#remote.url];
    if (input) await this.runGit(args, { input: `${input}\n`, token: await this.#remote.getToken() });
  }

  async hasCommit(sha: string): Promise<boolean> {
    if (this.#knownCommits.has(sha)) return true;
    const result = await this.runGit(["rev-parse", "-q", "--verify", `${shaSchema.parse(sha)}^{commit}`], {
      allowedExitCodes: [1],
    });
    if (result.exitCode === 0) this.#knownCommits.add(sha);
    return result.exitCode === 0;
  }

  resolveTree(revision: string): Promise<string> {
    return this.runGitCached(["rev-parse", "--verify", `${shaSchema.parse(revision)}^{tree}`]);
  }

  /** Follows symbolic links that stay inside the tree. */
  async readFile(revision: string, path: string): Promise<Buffer | undefined> {
    const input = `${await this.resolveTree(revision)}:${posix.resolve("/", path).slice(1)}\0`;
    const { stdout } = await this.runGit(["cat-file", "-z", "--batch=%(objecttype)", "--follow-symlinks"], {
      input,
    });
    const header = "blob\n";
    return stdout.toString("utf8", 0, header.length) === header ? stdout.subarray(header.length, -1) : undefined;
  }

  async readBlob(sha: string): Promise<Buffer> {
    return (await this.runGit(["cat-file", "blob", shaSchema.parse(sha)])).stdout;
  }

  async listFiles(revision: string): Promise<string[]> {
    return splitRecords(await this.runGitCached(["ls-tree", "-rz", "--name-only", shaSchema.parse(revision)]));
  }

  async findMergeBase(first: string, second: string): Promise<string | undefined> {
    const args = ["merge-base", shaSchema.parse(first), shaSchema.parse(second)];
    return (await this.runGitText(args, { allowedExitCodes: [1] })) || undefined;
  }

  /** Whether `commit` is `tip` or one of its ancestors. False if the mirror does not have `commit`. */
  async isAncestor(commit: string, tip: string): Promise<boolean> {
    return (await this.hasCommit(commit)) && (await this.findMergeBase(commit, tip)) === commit;
  }

  /** Lists commits newest first, excluding `since` and its ancestors. */
  async listCommits(head: string, { since, limit = -1 }: { since?: string; limit?: number } = {}): Promise<LogEntry[]> {
    const range = since ? `${shaSchema.parse(since)}..${shaSchema.parse(head)}` : shaSchema.parse(head);
    const format = "--format=%H%n%P%n%an%n%ae%n%aI%n%B";
    const output = await this.runGitCached(["log", "-z", "--date-order", format, `--max-count=${limit}`, range, "--"]);
    return splitRecords(output).map((record) => {
      const [sha = "", parents = "", name = "", email = "", date = "", ...message] = record.split("\n");
      return {
        sha,
        parents: splitRecords(parents, " "),
        author: { name, email },
        date,
        message: message.join("\n").trim(),
      };
    });
  }

  /**
   * Throws if a tree's listing exceeds `MAX_LISTING_BYTES`. A few nested trees can name billions of paths, which a
   * diff, merge or checkout would load into memory. `ls-tree` streams, so it can be stopped at the limit.
   */
  async checkTreeSizes(...revisions: string[]): Promise<void> {
    for (const revision of revisions) {
      const args = ["ls-tree", "-rtz", shaSchema.parse(revision)];
      const options = { maxBytes: MAX_LISTING_BYTES, tooLargeMessage: messages.TREE_TOO_LARGE };
      await this.#memoizeOutput(["size check", ...args], () => this.runGit(args, options).then(() => ""));
    }
  }

  /** Validates a branch name and returns its full ref, which git cannot parse as an option or a refspec. */
  async resolveBranchRef(name: string): Promise<string> {
    const ref = `refs/heads/${name}`;
    const isValid =
      SIMPLE_BRANCH_NAME.test(name) ||
      (!name.includes("\0") &&
        (await this.runGit(["check-ref-format", ref], { allowedExitCodes: [1] })).exitCode === 0);
    if (!isValid) throw new UserError(messages.formatInvalidBranchName(name));
    return ref;
  }

  async runGit(args: readonly string[], options?: GitOptions): Promise<GitResult> {
    if (!existsSync(this.#path)) await this.#initialize();
    const now = new Date();
    await utimes(this.#path, now, now);
    return runGit(this.#path, args, options);
  }

  streamGit(args: readonly string[], options: GitStreamOptions): AsyncGenerator<Buffer> {
    return streamGit(this.#path, args, options);
  }

  /** Returns the stdout of a git command without its trailing newline. */
  async runGitText(args: readonly string[], options?: GitOptions): Promise<string> {
    return (await this.runGit(args, options)).stdout.toString().replace(/\n$/, "");
  }

  /** Memoizes `runGitText`. Only for commands whose arguments are hashes, so that the output is immutable. */
  runGitCached(args: readonly string[]): Promise<string> {
    return this.#memoizeOutput(args, () => this.runGitText(args));
  }

  /** Returns a unique path next to the mirror. */
  createTemporaryPath(): string {
    return `${this.#path}.${randomUUID()}.tmp`;
  }

  async #memoizeOutput(query: readonly string[], computeOutput: () => Promise<string>): Promise<string> {
    const key = [this.#path, ...query].join("\0");
    const output = outputCache.get(key) ?? (await computeOutput());
    outputCache.set(key, output);
    return output;
  }

  async #initialize(): Promise<void> {
    const temporaryPath = this.createTemporaryPath();
    await mkdir(temporaryPath, { recursive: true, mode: 0o700 });
    await requireSupportedGitVersion(temporaryPath);
    await runGit(temporaryPath, ["init", "-q", "--bare", "--template="]);
    await rename(temporaryPath, this.#path).catch(ignoreErrorCodes("ENOTEMPTY", "EEXIST"));
    await rm(temporaryPath, { recursive: true, force: true });
  }

  /** Each fetch writes a unique ref, so fetches never block each other and a killed one leaves no shared lock. */
  async #fetchRef(source: string, notFoundMessage: SafeMarkdown): Promise<string> {
    const ref = `refs/fetched/${randomUUID()}`;
    const args = ["fetch", "-q", "--no-tags", "--no-write-fetch-head", "--", this.#remote.url, `${source}:${ref}`];
    try {
      await this.runGit(args, { token: await this.#remote.getToken() });
    } catch (error) {
      throw error instanceof GitError && REF_NOT_FOUND.test(error.stderr) ? new UserError(notFoundMessage) : error;
    }
    const sha = await this.runGitText(["rev-parse", "--verify", ref]);
    // Keeps one ref per tip, so that later fetches advertise it and the remote does not resend its objects.
    await rename(join(this.#path, ref), join(this.#path, "refs", "fetched", `tip-${sha}`));
    return sha;
  }
}
