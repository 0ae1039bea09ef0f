import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { expect, it, onTestFinished, vi } from "vitest";
import { checkEnvironment } from "../../src/cli/env.ts";

it("runs a repository's commands without variables that CI lacks, and rejects any other directory", async () => {
  const cwd = await mkdtemp(join(tmpdir(), "claw-repository-"));
  onTestFinished(() => rm(cwd, { recursive: true }));
  await expect(checkEnvironment(cwd, {})).rejects.toThrow("is not the root of a git repository");

  const test = "test -e ready && ! printenv NO_COLOR && ! printenv TERM";
  await execa({
    cwd,
    shell: true,
  })`git init -q && git -c user.name=a -c user.email=a@example.com commit -qm a --allow-empty &&
    mkdir .github && echo '{setup: touch ready, test: "${test}"}' >.github/claw.yml`;
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  await checkEnvironment(cwd, { json: true });
  expect(JSON.parse(log.mock.lastCall[0])).toMatchObject({ setup: "touch ready", test, ok: true });
});
