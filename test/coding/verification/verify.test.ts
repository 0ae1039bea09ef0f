import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { createGitFixture } from "../../../fakes/git-repositories.ts";
import { createTestSandboxProvider } from "../../../fakes/sandbox.ts";
import { openCheckout } from "../../../src/coding/checkout.ts";
import { describeFiles, readDiff } from "../../../src/coding/diffs.ts";
import { readProject, readTextFile } from "../../../src/coding/project/project.ts";
import { describeProblems, describeVerification } from "../../../src/coding/verification/messages.ts";
import { computeVerdict } from "../../../src/coding/verification/verdict.ts";
import { verifyChange } from "../../../src/coding/verification/verify.ts";
import { removeFix } from "../../../src/coding/verification/without-fix.ts";
import { parseSettings } from "../../../src/config/settings.ts";
import { ADD_TEST, FIX, FIX_SOURCE, PROJECT } from "../support.ts";

const git = createGitFixture();
const sandboxes = createTestSandboxProvider();
afterAll(async () => {
  await sandboxes.close();
  git.close();
});

const buildWriteScript = (files: Record<string, string>) =>
  Object.entries(files)
    .map(([path, text]) => `mkdir -p "$(dirname ${path})"; base64 -d >${path} <<<'${btoa(text)}'`)
    .join("\n");

/** Creates a git repository with real sandboxes and a stub run, without the App. */
function setUpRepository(files: Record<string, string>, settings: string) {
  const { mirror, remote, base, createCommit } = git.createRepository(buildWriteScript(files));
  const cleanup = new AsyncDisposableStack();
  onTestFinished(() => cleanup.disposeAsync());
  const state = new Map();
  const commands: string[] = [];
  const run = {
    id: "run-1",
    record: { repoId: remote.id },
    settings: parseSettings(settings),
    signal: new AbortController().signal,
    defer: (dispose) => cleanup.defer(dispose),
    step: async (key, _schema, compute) => (state.has(key) ? state : state.set(key, await compute())).get(key),
    load: async ({ name }) => state.get(name),
    save: async ({ name }, value) => state.set(name, value),
    reportStatus: async () => {},
    logActivity: async (line) => commands.push(line),
  };

  /** Runs `script` in a checkout of `commit`, as an agent would. */
  async function runScript(script: string, commit = base) {
    await mirror.fetchCommit(commit);
    const services = { sandboxes: sandboxes.provider, redis: { mget: async () => [], set: async () => {} } };
    const context: any = { run, mirror, services, base: { commit, isDefaultBranch: true } };
    const { workspace } = await openCheckout(context, await readProject(context));
    const { result, change } = await workspace.run(script);
    return { context, result, change };
  }

  async function verifyScript(script: string) {
    const { context, result, change } = await runScript(script);
    commands.length = 0;
    const verified = await verifyChange(context, change);
    return { ...verified, result, commands: [...commands], report: describeVerification(verified.verification) };
  }

  return { mirror, runScript, verifyScript, commitFiles: (added) => createCommit(buildWriteScript(added)) };
}

const setUpProject = (files = {}, settings = "") =>
  setUpRepository({ ...PROJECT, ...files }, PROJECT[".github/claw.yml"] + settings);

describe("verifyChange", () => {
  it("allows a named failure that also occurs on the base, and warns of a removed test", async () => {
    const { report } = await setUpProject({ "tests/old.sh": "false\n" }).verifyScript(`${FIX}; rm tests/zero.sh`);
    expect(report).toContain("**Fails before and passes after.**");
    expect(report).toContain("Already failing on the base: `tests/old.sh`");
    expect(report).toContain("The patch removes tests: `tests/zero.sh`");
  });

  it("does not report a flaky failure on the base as fixed", async () => {
    const { verifyScript } = setUpProject({ "tests/flaky.sh": "[ -e /tmp/ran ] || ! touch /tmp/ran\n" });
    expect((await verifyScript("echo More. >> README.md")).report).toContain("**Passes only.**");
  });

  it("excludes ignored files and edited dependencies from verification and from snapshots", async () => {
    const files = {
      ".gitignore": "deps/\nlocal.sh\n",
      "package-lock.json": "{}",
      "add.sh": ". ./deps/lib.sh; [ ! -f local.sh ] || . ./local.sh; echo $(($1 $OP $2))\n",
    };
    const settings = "setup: mkdir deps && echo OP=- > deps/lib.sh && od -An -N8 -tx8 /dev/urandom > deps/id\n";
    const { runScript, verifyScript, commitFiles } = setUpProject(files, settings);
    const script = `${ADD_TEST}; cat deps/id; echo OP=+ | tee deps/lib.sh > local.sh; sh check.sh`;
    const { result, verification } = await verifyScript(script);
    const [installId] = result.stdout.split("\n");
    expect(result.exitCode).toBe(0);
    expect(computeVerdict(verification)).toBe("failing");

    const restored = await runScript("cat deps/id deps/lib.sh README.md", commitFiles({ "README.md": "Newer.\n" }));
    expect(restored.result.stdout).toBe(`${installId}\nOP=-\nNewer.\n`);

    const reinstalled = await runScript("cat deps/id", commitFiles({ "package-lock.json": '{"v":2}' }));
    expect(reinstalled.result).toMatchObject({ exitCode: 0, stdout: expect.not.stringContaining(installId) });
  });

  it("reinstalls dependencies if the change modifies a manifest", async () => {
    const files = { "requirements.txt": "-\n", "add.sh": "echo $(($1 $(cat installed) $2))\n" };
    const { mirror, verifyScript } = setUpProject(files, "setup: cp requirements.txt installed\n");
    const { report, change } = await verifyScript(`${ADD_TEST}; echo + > requirements.txt`);
    expect(report).toContain("**Fails before and passes after.**");
    expect(report).toContain("The patch changes dependencies: `requirements.txt`");
    expect(describeFiles(await readDiff(mirror, change))).toContain("**2 files changed**");
  });

  it("tests a build of the change, not the base's build output", async () => {
    const files = { "package.json": "{}", "tests/zero.sh": '[ "$(sh build/add.sh 1 0)" = 1 ]\n' };
    const { verifyScript } = setUpProject(files, "setup: mkdir build && cp add.sh build\n");
    const { verification } = await verifyScript("echo 'echo 7' > add.sh");
    expect(describeProblems(verification, 1_000)).toContain("failed: `tests/zero.sh`");
  });

  it("formats changed files unless they were unformatted on the base, then lints the result", async () => {
    const files = { "old.txt": "padded  \n", "other.txt": "padded  \n", "moves.txt": "moves  \n" };
    const settings = `format: sed -i 's/ *$//' *.txt\nlint: "! grep ' $' new.txt"\n`;
    const { mirror, verifyScript } = setUpProject(files, settings);
    const script = "echo 'new  ' > new.txt; echo more >> old.txt; mv moves.txt moved.txt";
    const { report, change } = await verifyScript(script);
    expect(report).toContain("**Passes only.**");
    const paths = ["new.txt", "old.txt", "other.txt", "moved.txt"];
    const texts = await Promise.all(paths.map((path) => readTextFile(mirror, change.tree, path)));
    expect(texts).toEqual(["new\n", "padded  \nmore\n", "padded  \n", "moves  \n"]);
  });

  it("reports a setup command that fails on the default branch", async () => {
    const { verifyScript } = setUpProject({}, "setup: echo no such package; exit 1\n");
    await expect(verifyScript(FIX)).rejects.toThrow(/Set-up .* failed on the default branch.*no such package/s);
  });

  it("runs a change's own tests first, and no stage twice on one tree", async () => {
    const files = {
      "package.json": JSON.stringify({ scripts: { test: "node --test" } }),
      "add.js": "module.exports = (a, b) => a - b;\n",
    };
    const test =
      'for (const b of [0, 2]) require("node:test")("adds " + b, () => require("assert").equal(require("./add")(1, b), 1 + b))';
    const { verifyScript } = setUpRepository(files, "");
    const wrongAttempt = await verifyScript(`echo '${test}' > add.test.js`);
    expect(describeProblems(wrongAttempt.verification, 100)).toContain("adds 2`");
    expect(wrongAttempt.commands).toEqual(["$ node --test add.test.js"]);

    const script = `echo '${test}' > add.test.js; sed -i 's/ - / + /' add.js`;
    const { report, commands } = await verifyScript(script);
    expect(report).toMatch(/Fails before and passes after.*adds 2`/s);
    expect(commands).toEqual(["$ node --test add.test.js", "$ node --test"]);
    expect((await verifyScript(script)).commands).toEqual([]);
  });

  it("compares each command of a chain with the base, and shows it the change as a commit", async () => {
    const files = {
      "package.json": JSON.stringify({ scripts: { pretest: "cp add.sh built.sh", test: "sh lint && sh check.sh" } }),
      lint: "git diff --exit-code HEAD && ! git grep -n TODO -- *.txt\n",
      "old.txt": "TODO\n",
      "tests/zero.sh": '[ "$(sh built.sh 1 0)" = 1 ]\n',
      "tests/old.sh": "false\n",
    };
    const { verifyScript } = setUpRepository({ ...PROJECT, ...files }, "");
    const { report, commands } = await verifyScript(`${FIX}; sed -i '1i A heading' old.txt`);
    // The build runs once for each of the change, the base, and the tests without the fix.
    expect(commands.filter((command) => command.startsWith("$ cp"))).toHaveLength(3);
    expect(report).toMatch(/Fails before and passes after.*Lint \(`sh lint`\): failed as on the base/s);

    const { verification } = await verifyScript("echo TODO > new.txt");
    expect(describeProblems(verification, 100)).toContain("Lint (`sh lint`) failed: `new.txt:1:TODO`.");
  });

  it("proves a fix whose test is in the script that the test command executes", async () => {
    const { verifyScript } = setUpProject({ "check.sh": "true\n" });
    const { report } = await verifyScript(`${FIX_SOURCE}; echo '[ $(sh add.sh 1 2) = 3 ]' > check.sh`);
    expect(report).toContain("**Fails before and passes after.**");
  });

  it("removes package mirrors from lockfiles, and rejects a remaining address and a file that belongs in LFS", async () => {
    const env = {
      npm_config_registry: "https://mirror.test/npm/",
      UV_DEFAULT_INDEX: "https://mirror.test/pypi/simple",
    };
    const { mirror, runScript } = setUpRepository({ ".gitattributes": "*.psd filter=lfs\n", "old.psd": "raw" }, "");
    const wheelPath = `aa/bb/${"c".repeat(60)}/a.whl`;
    const { context, change } = await runScript(
      buildWriteScript({
        "yarn.lock": 'resolved "https://mirror.test/npm/a/-/a-1.tgz"',
        "uv.lock": `"https://mirror.test/pypi/simple" "https://mirror.test/files/${wheelPath}"`,
        "new.psd": "raw",
        "old.psd": "edited",
        "Gemfile.lock": "remote: https://mirror.test/gems/",
      }),
    );
    const verified = await verifyChange({ ...context, services: { ...context.services, sandboxes: { env } } }, change);
    expect(await readTextFile(mirror, verified.change.tree, "yarn.lock")).toBe(
      'resolved "https://registry.npmjs.org/a/-/a-1.tgz"',
    );
    expect(await readTextFile(mirror, verified.change.tree, "uv.lock")).toBe(
      `"https://pypi.org/simple" "https://files.pythonhosted.org/packages/${wheelPath}"`,
    );
    expect(verified.verification.inspection.secrets.map(({ path }) => path)).toEqual(["Gemfile.lock"]);
    expect(describeProblems(verified.verification, 100)).toContain("puts `new.psd` in Git LFS");
  });

  it("separates a Rust fix from the test module in the same file", async () => {
    const buildSource = (body: string, test: string) =>
      `fn f() { ${body} }\n\n#[cfg(test)]\nmod tests {\n    ${test}\n}\n`;
    const { mirror, runScript } = setUpRepository({ "src/lib.rs": buildSource("bug", "old") }, "");
    const { change } = await runScript(buildWriteScript({ "src/lib.rs": buildSource("fix", "new") }));
    const { tree } = await removeFix(mirror, change, "cargo test");
    expect(await readTextFile(mirror, tree, "src/lib.rs")).toBe(buildSource("bug", "new"));
  });

  it("runs the tests of a Python project", async () => {
    const files = { "calc.py": "def add(a, b):\n    return a - b\n" };
    const test = "import calc\ndef test_sum(): assert calc.add(1, 2) == 3";
    const script = `sed -i 's/ - / + /' calc.py; echo '${test}' > test_calc.py`;
    const { report } = await setUpRepository(files, "setup: /bin/true\ntest: pytest-3\n").verifyScript(script);
    expect(report).toMatch(/Fails before and passes after.*test_sum/s);
  });
});
