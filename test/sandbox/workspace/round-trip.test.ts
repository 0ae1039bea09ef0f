import * as fc from "fast-check";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { startE2b } from "../../../fakes/e2b/index.ts";
import { createGitFixture } from "../../../fakes/git-repositories.ts";
import { createTestSandboxProvider } from "../../../fakes/sandbox.ts";
import { importChange } from "../../../src/git/changes.ts";
import { E2bSandboxProvider } from "../../../src/sandbox/e2b/provider.ts";
import { Workspace } from "../../../src/sandbox/workspace/workspace.ts";

const fixture = createGitFixture();
const { provider, close } = createTestSandboxProvider();
afterAll(async () => {
  await close();
  fixture.close();
});

// With only two names, files, directories and symlinks frequently replace each other.
const pathArbitrary = fc.array(fc.constantFrom("a", "b"), { minLength: 1, maxLength: 3 });
const writeArbitrary = fc.constantFrom("echo 1 >$p", "echo 2 >$p", "echo 1 >$p; chmod +x $p", "ln -s b $p", "true");
const editArbitrary = fc.tuple(pathArbitrary, writeArbitrary).map(([parts, command]) => {
  const directories = parts.slice(1).map((_, index) => parts.slice(0, index + 1).join("/"));
  const prepareCommands = directories.map(
    (directory) => `[ -d ${directory} -a ! -L ${directory} ] || { rm -f ${directory}; mkdir ${directory}; }`,
  );
  return [...prepareCommands, `p=${parts.join("/")}; rm -rf $p; ${command}`].join("\n");
});
const scriptArbitrary = fc.array(editArbitrary, { minLength: 1, maxLength: 5 }).map((lines) => lines.join("\n"));

it("captures the tree that git would commit, and resets to it from any other", async () => {
  const property = fc.asyncProperty(
    scriptArbitrary,
    scriptArbitrary,
    scriptArbitrary,
    async (initialScript, editScript, laterScript) => {
      const repo = fixture.createRepository(initialScript);
      const workspace = await Workspace.checkout(await provider.create("run"), repo.mirror, { commit: repo.base });
      const { change } = await workspace.run(editScript);
      expect(change.tree).toBe(repo.runShell(`${editScript}\ngit add -A; git write-tree`));
      await importChange(repo.mirror, change);

      await workspace.run(laterScript);
      await workspace.reset(change);
      const reset = await workspace.run("git add -A; git write-tree");
      expect([reset.result.stdout.trim(), reset.change.tree]).toEqual([change.tree, change.tree]);

      const next = await workspace.run(laterScript);
      expect(next.change.tree).toBe(repo.runShell(`${laterScript}\ngit add -A; git write-tree`));
    },
  );
  const linkLoop: [string, string, string] = ["", "mkdir b; echo 1 >b/a", "rm -r b; ln -s b b"];
  await fc.assert(property, { seed: 1, numRuns: 5, examples: [linkLoop] });
});

it("captures and resets a change in an E2B sandbox", async () => {
  const e2b = await startE2b();
  onTestFinished(e2b.close);
  const sandbox = await new E2bSandboxProvider({ ...e2b.connection, deployment: "test" }).create("run");
  const repo = fixture.createRepository("head -c 300K /dev/urandom >data; echo 1 >a");
  const workspace = await Workspace.checkout(sandbox, repo.mirror, { commit: repo.base });

  const editScript = "tr a b <data >copy; rm data; chmod +x a";
  const { change, result } = await workspace.run(`${editScript}; echo out; echo err >&2`);
  expect(result).toMatchObject({ exitCode: 0, stdout: "out\n", stderr: "err\n" });
  await importChange(repo.mirror, change);
  expect(change.tree).toBe(repo.runShell(`${editScript}; git add -A; git write-tree`));

  await workspace.reset();
  expect((await workspace.run("ls")).result.stdout).toBe("a\ndata\n");
});
