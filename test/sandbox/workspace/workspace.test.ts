import { afterAll, describe, expect, it } from "vitest";
import { createGitFixture } from "../../../fakes/git-repositories.ts";
import { createTestSandboxProvider } from "../../../fakes/sandbox.ts";
import { filterChangeByPaths, importChange, listChangeEntries } from "../../../src/git/changes.ts";
import { computeDiff } from "../../../src/git/diff.ts";
import { WORK_TREE } from "../../../src/sandbox/workspace/scripts.ts";
import { Workspace } from "../../../src/sandbox/workspace/workspace.ts";

const fixture = createGitFixture();
const { provider, close } = createTestSandboxProvider();
afterAll(async () => {
  await close();
  fixture.close();
});

const PROJECT_SCRIPT = "mkdir src; echo one >src/a.js; echo two >src/b.js; echo dist/ >.gitignore";
const LIST_FILES_SCRIPT = "find . -name .git -prune -o ! -type d -print | sort | xargs";

/** Shared by the tests that do not commit to the repository. */
const sharedRepo = fixture.createRepository(PROJECT_SCRIPT);

async function openWorkspace(script?: string) {
  const repo = script ? fixture.createRepository(script) : sharedRepo;
  const sandbox = await provider.create("run");
  const calls: { bytes: number }[] = [];
  const recordingSandbox: any = {
    run(command, options) {
      calls.push({ bytes: options?.stdin?.length ?? 0 });
      return sandbox.run(command, options);
    },
  };
  const workspace = await Workspace.checkout(recordingSandbox, repo.mirror, { commit: repo.base });
  const runShell = async (command: string) => {
    const result = await sandbox.run(command, { cwd: WORK_TREE });
    expect(result).toMatchObject({ exitCode: 0 });
    return result.stdout.trim();
  };
  const listChangedPaths = async () => {
    const entries = await listChangeEntries(repo.mirror, await workspace.captureChange());
    return entries.map(({ path, sha }) => (sha ? path : `-${path}`));
  };
  return { repo, sandbox, workspace, calls, runShell, listChangedPaths };
}

let sharedWorkspace: Awaited<ReturnType<typeof openWorkspace>> | undefined;

/** Resets one shared workspace, which is cheaper than a checkout. For tests that only edit the work tree. */
async function reuseWorkspace() {
  await sharedWorkspace?.workspace.reset();
  sharedWorkspace ??= await openWorkspace();
  return sharedWorkspace;
}

describe("a change", () => {
  it("transfers every kind of file to another machine and sandbox with the same tree hash", async () => {
    const { repo, workspace } = await openWorkspace(String.raw`
      seq 50 >old-name; echo x >mode.sh; echo x >to-link; ln -s mode.sh to-file; echo x >to-directory
      mkdir was-directory was-directory-2 vendor; echo x >was-directory/f; echo x >was-directory-2/f; echo x >"$(printf 'caf\351')"
      git update-index --add --cacheinfo 160000,${"1".repeat(40)},vendor`);
    const edits = String.raw`
      mv old-name new-name; chmod +x mode.sh; printf '\0\1\377' >binary.txt; : >empty; ln -s /etc/passwd outside
      rm to-link to-file to-directory; ln -s mode.sh to-link; echo y >to-file; mkdir to-directory; echo y >to-directory/f
      rm -r was-directory was-directory-2; echo y >was-directory; ln -s to-directory was-directory-2
      printf 'version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n' >video.mp4
      for name in -rf 'a b ' $'new\nline' $'tab\t' '"q"' 'back\slash' '*' ':(top)x' '$(id)' 'é日本' -; do
        echo odd >"./$name"
      done`;
    const expected = repo.runShell(`${edits}\ngit add -A; git write-tree`);

    const { change, result } = await workspace.run(`set -e; ${edits}; rmdir vendor`);
    expect(result).toMatchObject({ exitCode: 0, stderr: "" });
    expect(change.tree).toBe(expected);

    const stored = JSON.parse(JSON.stringify(change));
    const mirror = fixture.createMirrorCache().getMirror(repo.remote);
    const entries = await listChangeEntries(mirror, stored);
    expect(entries).toContainEqual({ path: "old-name", mode: "100644", type: "blob", sha: null });
    expect(entries.map(({ path }) => path)).toContain("new\nline");
    const binary: any = entries.find(({ path }) => path === "binary.txt");
    expect([...(await mirror.readBlob(binary.sha))]).toEqual([0, 1, 255]);

    const resumed = await Workspace.checkout(await provider.create("run"), mirror, {
      commit: repo.base,
      change: stored,
    });
    const step = await resumed.run("test -x mode.sh && readlink to-link");
    expect([step.result.stdout, step.change.tree]).toEqual(["mode.sh\n", expected]);
  });

  it("converts line endings as git add does, but leaves an unedited file as it is", async () => {
    const { repo, workspace } = await openWorkspace(String.raw`
      printf 'a\n' >run.bat; printf 'a\r\n' >old.bat; git add -A; git commit -qm Files
      printf '* text=auto\n*.bat text eol=crlf\n' >.gitattributes; git update-index --assume-unchanged *.bat`);
    const script = String.raw`touch old.bat; printf 'b\r\n' | tee new.txt >>run.bat; cat run.bat`;
    const { change, result } = await workspace.run(script);
    expect(result.stdout).toBe("a\r\nb\r\n");
    const entries = await listChangeEntries(repo.mirror, change);
    const files = await Promise.all(
      entries.map(async ({ path, sha }) => `${path}: ${await repo.mirror.readBlob(sha)}`),
    );
    expect(files).toEqual(["new.txt: b\n", "run.bat: a\nb\n"]);
  });

  it("makes a one-line edit to a file that was committed with CRLF a one-line diff", async () => {
    const { repo, workspace } = await openWorkspace(String.raw`
      printf 'a\r\nb\r\nc\r\n' >dos.txt; printf '$Id$\n' >unix.txt; git add -A; git commit -qm Files
      echo '* text=auto eol=crlf ident filter=lfs -diff' >.gitattributes; git update-index --assume-unchanged *.txt`);
    const { change, result } = await workspace.run("sed -i s/b/B/ dos.txt; touch unix.txt; cat unix.txt");
    await importChange(repo.mirror, change);
    expect(result.stdout).toBe("$Id$\r\n");
    expect(await computeDiff(repo.mirror, change.base, change.tree)).toMatchObject([
      { path: "dos.txt", additions: 1, deletions: 1, patch: expect.stringContaining(" a\r\n-b\r\n+B\r\n c\r\n") },
    ]);
  });

  it("is small for a small edit to a large file", async () => {
    const { workspace } = await openWorkspace("seq 100000 >data");
    expect((await workspace.run("echo end >>data")).change.pack.length).toBeLessThan(500);
  });

  it("is a delta against an earlier checkpoint of a large new file, which another sandbox can load", async () => {
    const { repo, workspace, runShell } = await openWorkspace(PROJECT_SCRIPT);
    const first = await workspace.run("head -c 300K /dev/urandom | base64 >data");
    const { change } = await workspace.run("sed -i 1d data");
    expect(change.pack.startsWith(first.change.pack)).toBe(true);
    expect(change.pack.length - first.change.pack.length).toBeLessThan(500);
    expect(await listChangeEntries(repo.mirror, change)).toMatchObject([{ path: "data" }]);
    const other = await Workspace.checkout(await provider.create("run"), repo.mirror, { commit: repo.base, change });
    expect((await other.run("cksum data")).result.stdout.trim()).toBe(await runShell("cksum data"));
  });

  it.each([
    ["commits and switches branch", "git checkout -qb other; git add -A; git commit -qm mine"],
    ["deletes .git", "rm -rf .git"],
    ["hides files from its own git", "git update-index --skip-worktree src/a.js; echo new >>.git/info/exclude"],
    ["sets up a filter", "git config --global filter.x.clean false; echo '* filter=x' >.git/info/attributes"],
    ["nests repositories", "git init -q new; git init -q new/deep; git init -q src"],
    ["deletes the shadow git directory", "rm -rf ~/.claw"],
    ["damages the shadow git directory", "echo junk | tee ~/.claw/git/{index,config}"],
  ])("contains only the edited files when the agent %s", async (_, command) => {
    const { workspace, listChangedPaths } = await openWorkspace();
    const step = await workspace.run(`set -e; echo 1 >>src/a.js; mkdir -p new/deep; echo 1 >new/deep/c.js; ${command}`);
    expect([step.result.exitCode, step.captureError]).toEqual([0, undefined]);
    expect(await workspace.captureChange()).toBe(step.change);
    expect(await listChangedPaths()).toEqual(["new/deep/c.js", "src/a.js"]);
  });

  it("omits a file once it is ignored, and is empty once all edits are reverted", async () => {
    const { workspace, listChangedPaths } = await reuseWorkspace();
    await workspace.run("echo x >out.log");
    await workspace.run("echo '*.log' >>.gitignore");
    expect(await listChangedPaths()).toEqual([".gitignore"]);
    expect((await workspace.run("rm out.log; git checkout .")).change.pack).toBe("");
  });

  it.each([
    ["3,000 files", "mkdir many; cd many; seq 3001 | xargs touch"],
    ["20 MB", "truncate -s 100M many"],
  ])("is rejected over %s, and the last captured change is kept", async (limit, command) => {
    const { workspace } = await reuseWorkspace();
    const lastCaptured = (await workspace.run("echo 1 >>src/a.js")).change;
    const step = await workspace.run(command);
    expect([step.change, step.captureError]).toEqual([lastCaptured, expect.stringContaining(limit)]);
    await expect(workspace.captureChange()).rejects.toMatchObject({ name: "UserError" });
    expect(await workspace.run("rm -r many")).toEqual({ result: expect.anything(), change: lastCaptured });
  });
});

describe("a checkpoint", () => {
  it("is captured in the same sandbox call as the command, without changing its result", async () => {
    const { workspace, calls } = await reuseWorkspace();
    calls.length = 0;
    const { change } = await workspace.run("echo 1 >>src/a.js");
    const step = await workspace.run(["sh", "-c", "cat; printf oops >&2; exit 3"], { stdin: "hello" });
    expect(step.result).toMatchObject({ stdout: "hello", stderr: "oops", exitCode: 3 });
    expect(step.change).toBe(change);
    expect(calls).toHaveLength(2);
  });

  it("takes a second call for a large change, and none of it reaches the output", async () => {
    const { workspace, calls, listChangedPaths } = await reuseWorkspace();
    calls.length = 0;
    const { result } = await workspace.run("head -c 2M /dev/urandom >big; seq 9999 >&2", { maxOutputBytes: 1000 });
    expect(result.stderr).toMatch(/^1\n2\n.*\n9999\n$/s);
    expect(calls).toHaveLength(2);
    expect(await listChangedPaths()).toEqual(["big"]);
  });

  it("is consistent when commands run concurrently", async () => {
    const { workspace, listChangedPaths } = await reuseWorkspace();
    const steps = await Promise.all(["x", "y", "z"].map((name) => workspace.run(`echo 1 >${name}`)));
    expect(steps.map(({ captureError }) => captureError)).toEqual([undefined, undefined, undefined]);
    expect(await listChangedPaths()).toEqual(["x", "y", "z"]);
  });

  it("detects consecutive edits that keep a file's size", async () => {
    const { repo, workspace } = await reuseWorkspace();
    for (const word of ["uno", "una", "one", "ein"]) {
      const { change } = await workspace.run(`echo ${word} >src/a.js`);
      await importChange(repo.mirror, change);
      expect(String(await repo.mirror.readFile(change.tree, "src/a.js"))).toBe(`${word}\n`);
    }
  });

  it("captures the edits of a command that kills its own shell", async () => {
    const { workspace } = await reuseWorkspace();
    expect((await workspace.run("echo 1 >c.js; kill -9 $PPID")).change.pack).not.toBe("");
  });

  it("reports a file that git cannot record", async () => {
    const { workspace } = await reuseWorkspace();
    expect((await workspace.run("rm src/a.js; mkfifo src/a.js")).captureError).toContain("src/a.js");
  });
});

describe("a workspace", () => {
  const SETUP_SCRIPT =
    "mkdir -p node_modules/x dist; touch node_modules/x/i.js dist/built '[a] lock'; echo 9 >src/b.js";

  it("excludes setup output from the change", async () => {
    const { workspace, runShell, listChangedPaths } = await openWorkspace();
    await workspace.runSetup(() => runShell(SETUP_SCRIPT));
    expect(await listChangedPaths()).toEqual([]);
    await workspace.run("mkdir src/__pycache__; touch src/__pycache__/a.pyc 'a lock'; echo 1 >>src/a.js");
    await workspace.runSetup(() => runShell("touch report.xml; echo 2 >>src/a.js"));
    expect(await listChangedPaths()).toEqual(["a lock", "src/a.js"]);
    expect(await runShell("cat src/a.js; git status --short")).toBe('one\n1\n M src/a.js\n?? "a lock"');
  });

  it("excludes thousands of setup files, but not a new file next to a few of them", async () => {
    const { workspace, runShell, listChangedPaths } = await openWorkspace();
    await workspace.runSetup(() => runShell("mkdir target; cd target; seq 3100 | xargs touch"));
    await workspace.runSetup(() => runShell("mkdir test; touch test/report.xml"));
    await workspace.run("touch test/new.js");
    expect(await listChangedPaths()).toEqual(["test/new.js"]);
  });

  it("captures new files in a cache directory that the repository tracks", async () => {
    const { workspace, listChangedPaths } = await openWorkspace(
      "mkdir -p test/node_modules; touch test/node_modules/a.js",
    );
    await workspace.run("touch test/node_modules/b.js");
    expect(await listChangedPaths()).toEqual(["test/node_modules/b.js"]);
  });

  it("resets to exactly a tree plus setup output, in one call that sends no pack", async () => {
    const { repo, workspace, runShell, calls } = await openWorkspace();
    await workspace.runSetup(() => runShell(SETUP_SCRIPT));
    const { change } = await workspace.run(
      "echo fix >src/a.js; echo test >a.test.js; mkdir src/dist; touch src/dist/x",
    );
    await workspace.run("rm -r .git src/b.js; echo later >src/a.js; touch scratch; git init -q nested");

    calls.length = 0;
    await workspace.reset(change);
    expect(calls).toEqual([{ bytes: 0 }]);
    expect(await runShell(`export LC_ALL=C; ${LIST_FILES_SCRIPT}; cat src/*`)).toBe(
      "./.gitignore ./[a] lock ./a.test.js ./dist/built ./node_modules/x/i.js ./src/a.js ./src/b.js\nfix\ntwo",
    );

    await workspace.reset(await filterChangeByPaths(repo.mirror, change, ["a.test.js"]));
    expect(await runShell("cat a.test.js src/a.js")).toBe("test\none");
    await workspace.reset();
    expect(await runShell("git status --short; ls")).not.toContain("a.test.js");
  });

  it("updates a restored snapshot to a newer commit and keeps its dependencies", async () => {
    const { repo, sandbox, workspace, runShell } = await openWorkspace(
      `${PROJECT_SCRIPT}; head -c 200000 /dev/urandom >big`,
    );
    await workspace.runSetup(() => runShell(SETUP_SCRIPT));
    await sandbox.saveSnapshot("lockfile");
    const commit = repo.createCommit("rm src/b.js; echo new >src/c.js");

    const restored: any = await provider.restore("run", "lockfile");
    const moved = await Workspace.checkout(restored, repo.mirror, { commit });
    const { result, change } = await moved.run(
      `export LC_ALL=C; ${LIST_FILES_SCRIPT}; git rev-parse HEAD; git status --short`,
    );
    expect(result.stdout).toBe(
      `./.gitignore ./[a] lock ./big ./dist/built ./node_modules/x/i.js ./src/a.js ./src/c.js\n${commit}\n`,
    );
    expect(change.pack).toBe("");
    const largePacks = await restored.run("find .claw -name '*.pack' -size +100k | wc -l");
    expect(largePacks.stdout).toBe("1\n");
  });

  it("installs history and tags, also on top of a snapshot, and can commit a change", async () => {
    const repo = fixture.createRepository(PROJECT_SCRIPT);
    const sandbox = await provider.create("run");
    await Workspace.checkout(sandbox, repo.mirror, { commit: repo.base });
    const commit = repo.createCommit("git tag -am Release v1; echo 2 >src/a.js");
    const workspace = await Workspace.checkout(sandbox, repo.mirror, { commit, includeHistory: true });
    await workspace.reset((await workspace.run("echo 3 >new.js")).change);
    await workspace.commitChange();
    const { result } = await workspace.run("git describe --dirty; git show v1:src/a.js; git ls-files '*w.js'");
    expect(result).toMatchObject({ stdout: expect.stringMatching(/^v1-2-g\w+\none\nnew.js\n$/), stderr: "" });
  });

  it("installs the requested history depth and extra commits", async () => {
    const repo = fixture.createRepository(PROJECT_SCRIPT);
    const [, , commit] = ["Second", "Third", "Fourth"].map((name) => repo.createCommit(`touch ${name}`, name));
    const checkout = { commit, depth: 2, extraCommits: [repo.base] };
    const workspace = await Workspace.checkout(await provider.create("run"), repo.mirror, checkout);
    const { result } = await workspace.run(`git log --format=%s; git diff --name-only ${repo.base} | wc -l`);
    expect(result).toMatchObject({ stdout: "Fourth\nThird\n3\n", stderr: "" });
  });
});
