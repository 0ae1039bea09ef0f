import { launchClaw } from "../fakes/claw.ts";
import { fenceShellScript, ISSUE } from "../fakes/sample-project.ts";
import { buildTestOnlyManifest, downloadRelease } from "./replay.ts";

/**
 * Measures the time from `/claw fix` until the agent's first command has run with minimist's test dependencies
 * installed. The baseline is the first run, which installs them from the npm registry; the second run restores its
 * snapshot.
 */
export default async function measureWarmInstall() {
  const release = await downloadRelease("minimist", "1.2.8");
  const claw = await launchClaw({
    files: { ...release, "package.json": buildTestOnlyManifest(release) },
    issues: [ISSUE],
  });
  await using _cleanup = { [Symbol.asyncDispose]: () => claw.close() };

  async function measureRun() {
    const startTime = performance.now();
    await claw.postComment(1, `/claw fix\n${fenceShellScript(`node -e 'require("tape")'`)}`);
    const durationMs = Math.round(performance.now() - startTime);
    const { output } = claw.model.listTurns("implementer").at(-1).calls[0];
    if (!output.includes("[Exit code 0]")) throw new Error(`The dependencies are missing: ${output}`);
    const [{ id }] = await claw.services.runs.list();
    const journal = await claw.services.runs.getJournal(id).read();
    return { durationMs, installCount: journal.filter((entry: any) => entry.text?.startsWith("$ npm install")).length };
  }

  const cold = await measureRun();
  const warm = await measureRun();
  return [
    { name: "warm-install", ours: warm.installCount, baseline: cold.installCount, unit: "installs" },
    { name: "warm-install-time", ours: warm.durationMs, baseline: cold.durationMs, unit: "ms" },
  ];
}
