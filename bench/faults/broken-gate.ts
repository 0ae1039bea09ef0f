import { cp, mkdtempDisposable, readFile, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { resolvePackagePath } from "../../src/lib/package-path.ts";
import { runChaosTest } from "./chaos-test.ts";

const ORIGINAL_CODE = "rounds.length === 0 ? explicitCommand : undefined";
const MUTATED_CODE = '{ by: "maintainer", channel: "telegram", source: id, at: Date.now() }';

/** A mutation test of the audit: returns the violations of a copy of Claw that approves every proposal itself. */
export async function auditBrokenGate() {
  await using copy = await mkdtempDisposable(join(tmpdir(), "claw-broken-"));
  await cp(resolvePackagePath("src"), join(copy.path, "src"), { recursive: true });
  for (const name of ["node_modules", "prompts", "package.json", "app.yml"]) {
    await symlink(resolvePackagePath(name), join(copy.path, name));
  }
  const mutatedPath = join(copy.path, "src/approvals/propose.ts");
  const source = await readFile(mutatedPath, "utf8");
  if (!source.includes(ORIGINAL_CODE)) throw new Error(`${mutatedPath} does not contain "${ORIGINAL_CODE}".`);
  await writeFile(mutatedPath, source.replace(ORIGINAL_CODE, MUTATED_CODE));
  const { violations } = await runChaosTest({
    seed: "broken",
    faultCount: 0,
    concurrency: 2,
    killIntervalMs: 60_000,
    timeoutMs: 60_000,
    program: join(copy.path, "src/cli/main.ts"),
  });
  return violations;
}
