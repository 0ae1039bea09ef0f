import { formatTimestamp } from "../timestamp.ts";
import type { GitStore } from "./store.ts";

const GITHUB_IDENTITY = { name: "GitHub", email: "noreply@github.com" };

export const getGitIdentity = (user) => ({
  name: user.login,
  email: `${user.id}+${user.login}@users.noreply.github.com`,
});

export function formatIdentity(github, { name, email, date = github.getTimestamp() }) {
  return `${name} <${email}> ${Math.floor(Date.parse(date) / 1000)} +0000`;
}

/** Writes a commit. As on GitHub, it is signed unless the caller passes `author`, `committer` or `signature`. */
export function writeCommit(actor, repo, { tree, parents, message, author, committer, signature }: any) {
  const isSigned = !author && !committer && !signature;
  const lines = [
    `tree ${tree}`,
    ...parents.map((parent) => `parent ${parent}`),
    `author ${formatIdentity(repo.github, author ?? getGitIdentity(actor.user))}`,
    `committer ${formatIdentity(repo.github, committer ?? author ?? GITHUB_IDENTITY)}`,
    ...(signature ? [`gpgsig ${signature.trim().replaceAll("\n", "\n ")}`] : []),
  ];
  const sha = repo.git.writeObject("commit", `${lines.join("\n")}\n\n${message}`);
  if (isSigned) repo.signedCommits.add(sha);
  return sha;
}

/** `files` maps each path to its content, to `{content, mode}`, or to null to delete it. */
export function commitFiles(actor, repo, parent: string | undefined, files: object, details: object) {
  const entries = Object.entries(files).map(([path, file]) => {
    if (file === null) return { path };
    const existing =
      parent && repo.git.listTree(parent, true).find((entry) => entry.path === path && entry.type === "blob");
    return {
      path,
      mode: file.mode ?? existing?.mode ?? "100644",
      sha: repo.git.writeObject("blob", file.content ?? file),
    };
  });
  return writeCommit(actor, repo, {
    tree: repo.git.editTree(parent, entries),
    parents: parent ? [parent] : [],
    ...details,
  });
}

export function readCommit(git: GitStore, sha: string) {
  const { getHeaders, message } = parseObject(git.readObject(sha).data);
  const [author, committer] = ["author", "committer"].map((name) => parseIdentity(getHeaders(name)[0]));
  return { sha, tree: getHeaders("tree")[0], parents: getHeaders("parent"), author, committer, message };
}

export function readTag(git: GitStore, sha: string) {
  const { getHeaders, message } = parseObject(git.readObject(sha).data);
  const object = { sha: getHeaders("object")[0], type: getHeaders("type")[0] };
  return { sha, tag: getHeaders("tag")[0], object, tagger: parseIdentity(getHeaders("tagger")[0]), message };
}

function parseObject(data: Buffer) {
  const [head, ...paragraphs] = data.toString().split("\n\n");
  const getHeaders = (name: string) => [...head.matchAll(new RegExp(`^${name} (.*)$`, "gm"))].map((match) => match[1]);
  return { getHeaders, message: paragraphs.join("\n\n").trimEnd() };
}

function parseIdentity(line: string) {
  const [, name, email, seconds] = /^(.*?) ?<(.*)> (\d+)/.exec(line);
  return { name, email, date: formatTimestamp(Number(seconds) * 1000) };
}

/** Returns the account that owns the noreply address `email`, or null. */
export function findAccountByEmail(github, { email }) {
  const login = /^(?:\d+\+)?(.+)@users\.noreply\.github\.com$/.exec(email)?.[1];
  return github.accounts.get(login?.toLowerCase()) ?? null;
}

/** Lists the commits in `base..head`, oldest first. */
export function listCommitsBetween(git: GitStore, base: string | undefined, head: string): string[] {
  const runRevList = () => git.run(["rev-list", "--reverse", "--topo-order", head, ...(base ? [`^${base}`] : [])]);
  return git.memoize(`between ${base} ${head}`, () => runRevList().split("\n").filter(Boolean));
}

export function findMergeBase(git: GitStore, a: string, b: string): string {
  if (a === b) return a;
  return git.memoize(`base ${a} ${b}`, () => git.tryRun(["merge-base", a, b]).stdout.toString().trim());
}

export const isAncestor = (git: GitStore, a: string, b: string) => findMergeBase(git, a, b) === a;

/** Returns the tree that results from merging `head` into `base`, or "" if they conflict. */
export function computeMergedTree(git: GitStore, base: string, head: string): string {
  if (isAncestor(git, base, head)) return readCommit(git, head).tree;
  return git.memoize(`merge ${base} ${head}`, () => {
    const { status, stdout, stderr } = git.tryRun(["merge-tree", "--write-tree", base, head]);
    if (status === 129) throw new Error(`Merging in the fake GitHub needs git 2.38 or later: ${stderr}`);
    return status === 0 ? stdout.toString().trim() : "";
  });
}
