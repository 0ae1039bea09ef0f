import { expect, it, onTestFinished } from "vitest";
import { createGitFixture } from "../../fakes/git-repositories.ts";
import { createTestSandboxProvider } from "../../fakes/sandbox.ts";
import { openCheckout } from "../../src/coding/checkout.ts";
import { readProject } from "../../src/coding/project/project.ts";
import { parseSettings } from "../../src/config/settings.ts";
import { startStore } from "../support/store.ts";

/** Prints what earlier installs left, then records this one in a package cache and outside it. */
const SETUP =
  "mkdir -p ~/.cache; cat ~/.cache/packages ~/stale stale; cat go.sum | tee -a ~/.cache/packages ~/stale stale";

it("starts an install from the default branch's package caches, which a pull request cannot write", async () => {
  const git = createGitFixture();
  const sandboxes = createTestSandboxProvider();
  onTestFinished(() => sandboxes.close().finally(git.close));
  const { mirror, base, createCommit } = git.createRepository("echo first >go.sum");
  const services = { sandboxes: sandboxes.provider, redis: (await startStore()).redis };
  const run = {
    id: "run-1",
    record: { repoId: 1 },
    settings: parseSettings(`setup: ${SETUP}`),
    defer() {},
    reportStatus() {},
    logActivity() {},
  };
  async function install(commit: string, isDefaultBranch: boolean) {
    await mirror.fetchCommit(commit);
    const context: any = { run, mirror, services, base: { commit, isDefaultBranch } };
    const { setup } = await openCheckout(context, await readProject(context));
    return setup?.output.match(/^\w+$/gm);
  }

  expect(await install(base, true)).toEqual(["first"]);
  expect(await install(createCommit("echo untrusted >go.sum"), false)).toEqual(["first", "untrusted"]);
  expect(await install(createCommit("echo second >go.sum"), true)).toEqual(["first", "second"]);
});
