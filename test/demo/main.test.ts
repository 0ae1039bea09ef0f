import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa, execaNode } from "execa";
import { expect, it, onTestFinished } from "vitest";
import { startDemoEnvironment } from "../../demo/environment.ts";

it("reports an invalid --repo or --task in a one-line error", async () => {
  const repo = mkdtempSync(join(tmpdir(), "claw-demo-"));
  onTestFinished(() => rmSync(repo, { recursive: true }));
  const options = { repo, backlog: undefined, liveModel: false, serve: false };
  await expect(startDemoEnvironment(options)).rejects.toThrow("is not the root directory of a git repository");
  await execa("git", ["init", repo]);
  await expect(startDemoEnvironment(options)).rejects.toThrow("has no commits");

  const demo = execaNode("demo/main.ts", ["--task", repo], { reject: false });
  expect(await demo).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/^Cannot read .*EISDIR.*$/) });
});
