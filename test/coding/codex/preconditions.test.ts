import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { startE2b } from "../../../fakes/e2b/index.ts";
import { parseSettings } from "../../../src/config/settings.ts";
import { startClaw } from "../../support/claw.ts";
import { createProject } from "../support.ts";

const WITH_CODEX = createProject({}, "engine: codex\n");

describe("engine: codex", () => {
  it("cannot be supervised", () => {
    expect(() => parseSettings("engine: codex\nsupervised: true")).toThrow("`engine: codex` cannot be `supervised`");
  });

  it("fails on E2B without a public URL, before any model call or sandbox", async () => {
    const e2b = await startE2b();
    onTestFinished(() => e2b.close());
    const { apiKey, apiUrl } = e2b.connection;
    const claw = await startClaw({ ...WITH_CODEX, env: { E2B_API_KEY: apiKey, E2B_API_URL: apiUrl } });
    expect((await claw.postComment(1, "/claw fix")).join()).toContain("CLAW_PUBLIC_URL");
    expect([claw.model.requests.length, e2b.sandboxes.size]).toEqual([0, 0]);
  });

  it("reports a missing, outdated, incompatible or failing CLI", async () => {
    const toolchainDirectory = mkdtempSync(join(tmpdir(), "claw-codex-"));
    onTestFinished(() => rmSync(toolchainDirectory, { recursive: true }));
    chmodSync(toolchainDirectory, 0o755);
    const claw = await startClaw({ ...WITH_CODEX, env: { CLAW_SANDBOX_TOOLCHAINS: toolchainDirectory } });
    const runWithFakeCodex = async (script: string, command: string) => {
      writeFileSync(join(toolchainDirectory, "codex"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
      return (await claw.postComment(1, command)).join();
    };
    expect(await runWithFakeCodex("exit 127", "/claw fix")).toContain("the sandbox has no `codex` that runs");
    expect(await runWithFakeCodex("echo codex-cli 0.98.0", "/claw resume")).toContain(
      "has Codex 0.98.0, and Claw needs",
    );
    const newerCliScript = "echo codex-cli 1.0.0 --json --skip-git-repo-check --ignore-rules";
    expect(await runWithFakeCodex(newerCliScript, "/claw resume")).toContain("Codex 1.0.0 lacks `--output-schema`");
    const failingCliScript = `${newerCliScript} --output-schema; echo no such thread >&2; exit 3`;
    expect(await runWithFakeCodex(failingCliScript, "/claw resume")).toMatch(/exit code 3[\s\S]*no such thread/);
  });
});
