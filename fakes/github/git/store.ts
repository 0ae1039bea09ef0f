import { spawnSync } from "node:child_process";
import { hash } from "node:crypto";
import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { deflateSync, inflateSync } from "node:zlib";
import { LRUCache } from "lru-cache";
import { applyTreeEdits, findTreeObject, type GitObject, type TreeEdit } from "./tree.ts";

export const ZERO_SHA = "0".repeat(40);

/** A bare repository. Refs and recent results are cached in memory, so that most requests spawn no process. */
export class GitStore {
  readonly dir: string;
  readonly env: Record<string, string>;
  refs = new Map<string, string>();
  readonly #cache = new LRUCache<string, any>({ max: 500 });

  /** A fork shares the object database of `parent`, as on GitHub. */
  constructor(storage, name: string, defaultBranch: string, parent?: GitStore) {
    this.dir = join(storage.root, `${name}.git`);
    this.env = { ...storage.env, GIT_DIR: this.dir };
    mkdirSync(join(this.dir, "refs"), { recursive: true });
    writeFileSync(join(this.dir, "HEAD"), `ref: refs/heads/${defaultBranch}\n`);
    writeFileSync(join(this.dir, "config"), "[core]\n  bare = true\n");
    if (!parent) {
      mkdirSync(join(this.dir, "objects"));
      return;
    }
    symlinkSync(join(parent.dir, "objects"), join(this.dir, "objects"));
    if (existsSync(join(parent.dir, "shallow"))) cpSync(join(parent.dir, "shallow"), join(this.dir, "shallow"));
    for (const [ref, sha] of parent.refs) if (ref.startsWith("refs/heads/")) this.setRef(ref, sha);
  }

  tryRun(args: string[], input?: string | Buffer) {
    const result = spawnSync("git", args, { env: this.env, cwd: this.dir, input, maxBuffer: 2 ** 30 });
    if (!result.stdout) throw result.error;
    return result;
  }

  run(args: string[], input?: string | Buffer) {
    const { status, stdout, stderr } = this.tryRun(args, input);
    if (status !== 0) throw new Error(`git ${args.join(" ")}: ${stderr}`);
    return stdout.toString().replace(/\n$/, "");
  }

  /** Caches the result of `compute` under `key`. Use it only for queries about immutable objects. */
  memoize<T>(key: string, compute: () => T): T {
    if (!this.#cache.has(key)) this.#cache.set(key, compute());
    return this.#cache.get(key);
  }

  /** Fetches the branches and tags of the local repository `dir`, and its HEAD as `branch`. */
  importFrom(dir: string, branch: string) {
    const fetchArgs = ["fetch", "--quiet", "--update-shallow", "--update-head-ok", resolve(dir)];
    this.run([...fetchArgs, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]);
    this.run([...fetchArgs, `+HEAD:refs/heads/${branch}`]);
    this.reloadRefs();
  }

  reloadRefs() {
    const lines = this.run(["for-each-ref", "--format=%(refname) %(objectname)"]).split("\n").filter(Boolean);
    this.refs = new Map(lines.map((line) => line.split(" ") as [string, string]));
  }

  /** Points `ref` at `sha`, or deletes it if `sha` is null. Returns false if git rejects the update. */
  setRef(ref: string, sha: string | null) {
    if (sha && this.#canWriteLooseRef(ref)) this.#writeLooseRef(ref, sha);
    else if (this.tryRun(sha ? ["update-ref", ref, sha] : ["update-ref", "-d", ref]).status !== 0) return false;
    if (sha) this.refs.set(ref, sha);
    else this.refs.delete(ref);
    return true;
  }

  /** Reads the object that `name` identifies: a SHA, an abbreviated SHA or `SHA:path`. */
  readObject(name: string): GitObject | undefined {
    if (!/^[0-9a-f]{4,40}(:[^\n]*)?$/.test(name)) return undefined;
    // A missing path is cached as `false`, since commits are immutable. A missing SHA is not: it may be pushed later.
    if (name.includes(":")) return this.memoize(name, () => this.#readPath(name) ?? false) || undefined;
    return this.memoize(name, () => this.#readLooseObject(name) ?? this.#runCatFile(name));
  }

  /** Writes a loose object and returns its SHA. */
  writeObject(type: string, content: string | Buffer) {
    const data = Buffer.from(content);
    const object = Buffer.concat([Buffer.from(`${type} ${data.length}\0`), data]);
    const sha = hash("sha1", object);
    const path = this.#getObjectPath(sha);
    mkdirSync(dirname(path), { recursive: true });
    if (!existsSync(path)) writeFileSync(path, deflateSync(object, { level: 1 }));
    this.#cache.set(sha, { sha, type, data });
    return sha;
  }

  /** Returns the SHA of the commit that a branch, tag, full ref or SHA refers to. */
  resolveCommit(name: string): string | undefined {
    const ref = ["", "refs/", "refs/heads/", "refs/tags/"].map((prefix) => this.refs.get(prefix + name)).find(Boolean);
    const object = this.readObject(ref ?? name);
    if (object?.type === "tag") return this.resolveCommit(object.data.toString("latin1", 7, 47));
    return object?.type === "commit" ? object.sha : undefined;
  }

  listTree(tree: string, recursive = false) {
    return this.memoize(`list ${tree} ${recursive}`, () => {
      const lines = this.run(["ls-tree", "-z", "--long", ...(recursive ? ["-r", "-t"] : []), tree]).split("\0");
      return lines.filter(Boolean).map((line) => {
        const [, mode, type, sha, size, path] = /^(\d+) (\w+) (\w+) +(\S+)\t(.*)$/s.exec(line);
        return { path, mode, type, sha, size: type === "blob" ? Number(size) : undefined };
      });
    });
  }

  /** Applies `edits` to the tree of `base` (a commit or a tree) and returns the new tree's SHA. */
  editTree(base: string | undefined, edits: TreeEdit[]) {
    return applyTreeEdits(this, base && this.readObject(`${base}:`).sha, edits);
  }

  /** Unusual names and directory/file conflicts are left for `git update-ref` to validate. */
  #canWriteLooseRef(ref: string) {
    const hasConflict = this.refs.keys().some((other) => ref.startsWith(`${other}/`) || other.startsWith(`${ref}/`));
    const isDirectory = () => statSync(join(this.dir, ref), { throwIfNoEntry: false })?.isDirectory();
    return /^refs(\/\w[\w-]*){2,}$/.test(ref) && !hasConflict && !isDirectory();
  }

  #writeLooseRef(ref: string, sha: string) {
    const path = join(this.dir, ref);
    mkdirSync(dirname(path), { recursive: true });
    // The rename is atomic, so a concurrent fetch never reads a partial ref.
    writeFileSync(`${path}.lock`, `${sha}\n`);
    renameSync(`${path}.lock`, path);
  }

  #getObjectPath(sha: string) {
    return join(this.dir, "objects", sha.slice(0, 2), sha.slice(2));
  }

  #readLooseObject(sha: string): GitObject | undefined {
    const path = this.#getObjectPath(sha);
    if (!existsSync(path)) return undefined;
    const object = inflateSync(readFileSync(path));
    return {
      sha,
      type: object.toString("latin1", 0, object.indexOf(" ")),
      data: object.subarray(object.indexOf(0) + 1),
    };
  }

  #readPath(name: string): GitObject | undefined {
    const [, sha, path] = /^(\w+):(.*)$/s.exec(name);
    const root = this.#readLooseObject(sha);
    if (root?.type === "tree") return findTreeObject(this, sha, path);
    if (root?.type === "commit") return findTreeObject(this, root.data.toString("latin1", 5, 45), path);
    // In a packed repository, one process for the whole path is cheaper than one for each directory.
    return this.#runCatFile(name);
  }

  #runCatFile(name: string): GitObject | undefined {
    const { stdout } = this.tryRun(["cat-file", "--batch"], `${name}\n`);
    const [header, sha, type] = /^(\w{40}) (\w+) \d+\n/.exec(stdout.toString("latin1", 0, 80)) ?? [];
    return header ? { sha, type, data: stdout.subarray(header.length, -1) } : undefined;
  }
}
