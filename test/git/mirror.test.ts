import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { inspect } from "node:util";
import { afterAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { buildFileGeneratorScript, createGitFixture } from "../../fakes/git-repositories.ts";
import { computeDiff } from "../../src/git/diff.ts";
import { GitMirrorCache } from "../../src/git/mirror-cache.ts";
import { pushBranch } from "../../src/git/push.ts";

const fixture = createGitFixture();
afterAll(fixture.close);

const matchUserError = (text: string) => ({ name: "UserError", message: expect.stringContaining(text) });

async function startGitServer(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as any).port}/repo.git`;
}

describe("GitMirror", () => {
  it("fetches branches and pull requests, and reads their files and history", async () => {
    const { mirror, base, createCommit, runShell } = fixture.createRepository(
      "mkdir docs; echo hi >docs/a.md; ln -s docs/a.md AGENTS.md",
    );
    const head = createCommit("ln -s /etc/passwd out", "Subject\n\nBody");
    runShell(`git update-ref refs/pull/7/head HEAD; git reset -q --hard ${base}`);

    expect([await mirror.fetchBranch("trunk"), await mirror.fetchPullRequest(7)]).toEqual([base, head]);
    expect(await mirror.listFiles(base)).toEqual(["AGENTS.md", "docs/a.md"]);
    expect(String(await mirror.readFile(head, "./AGENTS.md"))).toBe("hi\n");
    for (const path of ["out", "docs", "none", "../x"]) expect(await mirror.readFile(head, path)).toBeUndefined();
    await expect(mirror.readFile("1".repeat(40), "AGENTS.md")).rejects.toThrow();
    expect(await mirror.findMergeBase(head, base)).toBe(base);
    expect(await mirror.listCommits(head, { since: base })).toMatchObject([
      { sha: head, parents: [base], author: { name: "Author" }, message: "Subject\n\nBody" },
    ]);
  });

  it("throws a UserError for a missing or invalid ref", async () => {
    const { mirror } = fixture.createRepository("");
    await expect(mirror.fetchBranch("main")).rejects.toMatchObject(matchUserError("no branch named `main`"));
    await expect(mirror.fetchBranch("*:refs/*")).rejects.toMatchObject(matchUserError("not a valid branch name"));
    await expect(mirror.fetchPullRequest(1)).rejects.toMatchObject(matchUserError("no pull request #1"));
    await expect(mirror.fetchCommit("1".repeat(40))).rejects.toMatchObject(matchUserError("no commit"));
  });

  it("supports concurrent fetches, and does not fetch a commit twice", async () => {
    const { remote, base } = fixture.createRepository("echo 1 >a");
    const getToken = vi.fn(remote.getToken);
    const mirrors = fixture.createMirrorCache();
    const heads = await Promise.all([1, 2, 3, 4].map(() => mirrors.getMirror(remote).fetchBranch("trunk")));
    await mirrors.getMirror({ ...remote, getToken }).fetchCommit(base);
    expect(heads).toEqual([base, base, base, base]);
    expect(getToken).not.toHaveBeenCalled();
  });

  it("recovers from a process that was killed in the middle of a fetch", async () => {
    const { base, runShellRaw, remote } = fixture.createRepository("head -c 500K /dev/urandom >data");
    const url = await startGitServer(async (request, response) => {
      const isAdvertisement = request.method === "GET";
      const command = `GIT_PROTOCOL=version=2 git upload-pack --stateless-rpc ${isAdvertisement ? "--advertise-refs" : ""} .`;
      const body = runShellRaw(command, await buffer(request));
      response.setHeader(
        "content-type",
        `application/x-git-upload-pack-${isAdvertisement ? "advertisement" : "result"}`,
      );
      if (body.length < 400_000) response.end(body);
      else response.write(body.subarray(0, 400_000));
    });
    const directory = join(fixture.directory, "killed");
    const script = `const { GitMirrorCache } = await import("./src/git/mirror-cache.ts");
      await new GitMirrorCache("${directory}").getMirror({ id: 1, url: "${url}", getToken: async () => "t" }).fetchBranch("trunk");`;
    const args = ["--input-type=module", "-e", script];
    const worker: any = spawn(process.execPath, args, { detached: true, stdio: "ignore" });
    try {
      await expect.poll(() => readdirSync(join(directory, "1.git/objects/pack"))).not.toEqual([]);
    } finally {
      process.kill(-worker.pid, "SIGKILL");
    }
    await once(worker, "exit");

    const mirror = new GitMirrorCache(directory).getMirror({ ...remote, id: 1 });
    await mirror.fetchCommit(base);
    expect(await mirror.readFile(base, "data")).toHaveLength(500 * 1024);
  });

  it("is evicted when idle, repacked when in use, and recreated after removal", async () => {
    const directory = join(fixture.directory, "cache");
    const mirrors = new GitMirrorCache(directory);
    const [idle, busy] = [fixture.createRepository("echo 1 >a"), fixture.createRepository("echo 2 >a")];
    await mirrors.getMirror(idle.remote).fetchBranch("trunk");
    const mirror = mirrors.getMirror(busy.remote);
    for (const name of ["b", "c", "d"]) await mirror.fetchCommit(busy.createCommit(`echo ${name} >${name}`));
    mkdirSync(join(directory, "killed.tmp"));
    for (const name of ["killed.tmp", `${idle.remote.id}.git`]) utimesSync(join(directory, name), 0, 0);

    await mirrors.prune();
    expect(readdirSync(directory)).toEqual([`${busy.remote.id}.git`]);
    expect(await mirror.runGitText(["count-objects", "-v"])).toContain("packs: 1\n");
    await mirrors.remove(busy.remote.id);
    expect(readdirSync(directory)).toEqual([]);
    await mirror.fetchCommit(busy.base);
    expect(await mirror.listFiles(busy.base)).toEqual(["a"]);
  });

  it("sends the token as a header, and keeps it out of errors and files", async () => {
    const secret = "ghs_secret";
    const authorizationHeaders: unknown[] = [];
    const url = await startGitServer((request, response) => {
      authorizationHeaders.push(request.headers.authorization);
      response.writeHead(403, { "content-type": "text/plain" }).end(`Denied to ${secret}`);
    });
    const repo = fixture.createRepository("");
    const fork = { id: 99, url, getToken: async () => secret };

    const fetchPromise = fixture.createMirrorCache().getMirror(fork).fetchBranch("main");
    expect(inspect(await fetchPromise.catch((error) => error))).toContain("Denied to [token]");
    await repo.mirror.fetchCommit(repo.base);
    expect(await pushBranch(repo.mirror, { to: fork, branch: "main", commit: repo.base, expected: null })).toEqual({
      status: "refused",
      reason: "Denied to [token]",
    });
    const basic = btoa(`x-access-token:${secret}`);
    expect(new Set(authorizationHeaders)).toEqual(new Set([`Basic ${basic}`]));
    expect(repo.runShell(`grep -rlF -e ${secret} -e ${basic} .. || true`)).toBe("");
  });
});

describe("computeDiff", () => {
  it("returns the status, modes, line counts and patch of each file", async () => {
    const { mirror, base, createCommit } = fixture.createRepository(
      "seq 30 >old; echo x >gone; echo y >link; echo z >run",
    );
    const head = createCommit(String.raw`mv old $'new\tname'; echo 31 >>new*; rm gone link; ln -s run link; chmod +x run
      printf '\0' >bin; printf 'diff --git a/x b/x\n\rdiff --git y\n' >a.patch`);
    await mirror.fetchCommit(head);
    const matchSubstring = (text: string) => expect.stringContaining(text);
    expect(await computeDiff(mirror, base, head)).toMatchObject([
      { path: "a.patch", status: "added", additions: 2, patch: matchSubstring("+\rdiff --git y\n") },
      { path: "bin", binary: true, additions: 0, patch: matchSubstring("Binary files") },
      { path: "gone", status: "deleted", deletions: 1, patch: matchSubstring("-x\n") },
      { path: "link", status: "modified", mode: "120000", patch: expect.stringMatching(/-y\n.*\+run/s) },
      { path: "new\tname", oldPath: "old", status: "renamed", additions: 1, patch: matchSubstring("+31\n") },
      { path: "run", oldMode: "100644", mode: "100755", additions: 0, patch: matchSubstring("new mode 100755") },
    ]);
    expect(await computeDiff(mirror, base, base)).toEqual([]);
  });

  it("covers all of an 800-file pull request", async () => {
    const { mirror, base, createCommit } = fixture.createRepository("");
    const head = createCommit(buildFileGeneratorScript(800));
    await mirror.fetchCommit(head);
    const files = await computeDiff(mirror, base, head);
    expect(files.filter(({ path, patch }) => patch.includes(`+++ b/${path}\n`))).toHaveLength(800);
  });

  it("ignores the repository's attributes and the user's configuration", async () => {
    const { mirror, base, createCommit, path } = fixture.createRepository("echo '* -diff' >.gitattributes; echo 1 >a");
    const head = createCommit("echo 2 >a");
    const config = join(path, "config");
    writeFileSync(config, "[core]\nbigFileThreshold = 1\n[protocol]\nallow = never\n");
    vi.stubEnv("GIT_CONFIG_GLOBAL", config);
    vi.stubEnv("GIT_TRACE", join(path, "trace"));
    onTestFinished(() => void vi.unstubAllEnvs());
    await mirror.fetchCommit(head);
    expect(await computeDiff(mirror, base, head)).toMatchObject([{ binary: false, additions: 1 }]);
    expect(existsSync(join(path, "trace"))).toBe(false);
  });
});

describe("pushBranch", () => {
  const upstream = fixture.createRepository("echo 1 >a");

  async function createForkBranch(branch: string) {
    const fork = fixture.createRepository("echo fork >a");
    fork.runShell('git branch -- "$(cat)"', branch);
    await upstream.mirror.fetchCommit(upstream.base);
    const request = { to: fork.remote, branch, commit: upstream.base, expected: fork.base };
    const getForkTip = () => fork.runShell('git rev-parse "refs/heads/$(cat)"', branch);
    return { ...upstream, fork, request, getForkTip };
  }

  it.each(["main", "fix/$(id);`x`&'é\"|>y"])("updates a fork's branch %s idempotently", async (branch) => {
    const { mirror, base, request, getForkTip, runShell } = await createForkBranch(branch);
    expect(await pushBranch(mirror, request)).toEqual({ status: "pushed" });
    expect(await pushBranch(mirror, request)).toEqual({ status: "pushed" });
    expect(getForkTip()).toBe(base);
    expect(runShell("git branch")).toBe("* trunk");
  });

  it("never overwrites an unexpected commit or recreates a deleted branch", async () => {
    const { mirror, fork, request, getForkTip } = await createForkBranch("main");
    const newerCommit = fork.createCommit("echo more >a");
    fork.runShell("git branch -f main");
    expect(await pushBranch(mirror, request)).toEqual({ status: "stale" });
    expect(await pushBranch(mirror, { ...request, expected: null })).toEqual({ status: "stale" });
    expect(await pushBranch(mirror, { ...request, branch: "deleted" })).toEqual({ status: "stale" });
    expect(getForkTip()).toBe(newerCommit);
    expect(await pushBranch(mirror, { ...request, branch: "new", expected: null })).toEqual({ status: "pushed" });
  });

  it("returns the server's reason for a rejection", async () => {
    const { mirror, fork, request } = await createForkBranch("main");
    fork.runShell("git config receive.denyNonFastForwards true");
    expect(await pushBranch(mirror, request)).toEqual({
      status: "refused",
      reason: expect.stringContaining("denying non-fast-forward"),
    });
  });
});
