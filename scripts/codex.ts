// The Codex CLI that Claw is tested with. It is 400 MB, so it is installed on demand and is not a dependency.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { exitWithError, PROJECT_ROOT, runCommand } from "./install.ts";

export const CODEX_VERSION = "0.177.4";
/** A toolchain directory for the sandbox, which contains `bin/codex`. */
export const CODEX_PREFIX = join(PROJECT_ROOT, ".cache", `codex-${CODEX_VERSION}`);

export const isCodexInstalled = () => existsSync(join(CODEX_PREFIX, "bin/codex"));

export function installCodex(): void {
  if (isCodexInstalled()) return;
  console.error(`Installing Codex ${CODEX_VERSION} in ${CODEX_PREFIX}.`);
  const options = ["--global", "--prefix", CODEX_PREFIX, "--ignore-scripts", "--loglevel=error"];
  const isInstalled = runCommand(["npm", "install", ...options, `@openai/codex@${CODEX_VERSION}`]);
  if (!isInstalled) exitWithError("Installing Codex failed; npm's output is above.");
}
