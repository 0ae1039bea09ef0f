import { randomBytes } from "node:crypto";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { createSandboxes } from "../../app/services.ts";
import type { Env } from "../../config/env.ts";
import { OperatorError } from "../../lib/user-error.ts";
import { HOME, type SandboxProvider } from "../../sandbox/sandbox.ts";
import { type CheckOutcome, type CheckResult, LONG_CHECK_TIMEOUT_MS, reportOk, runCheck } from "./check.ts";

const SANDBOX_REMEDY =
  "Triage works without a sandbox, but coding does not. docs/sandbox.md says what each kind needs.";

export function checkSandbox(env: Env): Promise<CheckResult> {
  const probe = async () => {
    await mkdir(env.CLAW_DATA_DIR, { recursive: true });
    const directory = await mkdtemp(join(env.CLAW_DATA_DIR, "doctor-"));
    try {
      // Uses another App id and directory, because a running Claw would destroy this sandbox as an orphan.
      return await probeSandbox(await createSandboxes({ ...env, APP_ID: 0, CLAW_DATA_DIR: directory }));
    } finally {
      await rm(directory, { recursive: true, force: true });
    }
  };
  return runCheck("Sandbox", SANDBOX_REMEDY, probe, LONG_CHECK_TIMEOUT_MS);
}

async function probeSandbox(provider: SandboxProvider): Promise<CheckOutcome> {
  await provider.checkAvailability();
  const sandbox = await provider.create("doctor");
  try {
    const sent = randomBytes(256);
    await sandbox.writeFile(`${HOME}/sent`, sent);
    const { exitCode, stdout, stderr } = await sandbox.run("cp sent copied && git version", { cwd: HOME });
    if (exitCode !== 0) throw new OperatorError(`A command failed in the sandbox: ${stderr.trim()}`);
    if (!sent.equals(await sandbox.readFile(`${HOME}/copied`)))
      throw new OperatorError("The file read from the sandbox differs from the file written.");
    return reportOk(
      `${provider.kind === "e2b" ? "E2B" : "bubblewrap"} ran a command and moved a file; it has ${stdout.trim()}.`,
    );
  } finally {
    await sandbox.destroy();
  }
}
