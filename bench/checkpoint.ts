import { buildFileGeneratorScript, createGitFixture } from "../fakes/git-repositories.ts";
import { createTestSandboxProvider } from "../fakes/sandbox.ts";
import { WORK_TREE } from "../src/sandbox/workspace/scripts.ts";
import { Workspace } from "../src/sandbox/workspace/workspace.ts";
import { computeMedian, measureMs } from "./sandboxes/timing.ts";

const FILE_COUNT = 5000;
const SAMPLE_COUNT = 51;
const COMMANDS = { "checkpoint-unchanged": "cat src/0/0.js", "checkpoint-edited": "echo edit >>src/0/0.js" };

/** Interleaves the samples, so that a change in machine load affects every operation equally. */
async function measureInterleavedMs(...operations: (() => Promise<unknown>)[]) {
  const samples = operations.map((): number[] => []);
  for (let iteration = 0; iteration < SAMPLE_COUNT; iteration++) {
    for (const [index, operation] of operations.entries()) samples[index].push(await measureMs(operation));
  }
  return samples.map((durations) => Math.round(computeMedian(durations)));
}

/**
 * Measures a shell tool call with its checkpoint in the local sandbox, on `FILE_COUNT` files of which one is already
 * edited. The baseline runs the command in the same sandbox, then `git add -A` and `git diff` in a second call.
 */
export default async function measureCheckpoint() {
  await using cleanup = new AsyncDisposableStack();
  const gitFixture = createGitFixture();
  cleanup.defer(gitFixture.close);
  const { provider, close } = createTestSandboxProvider();
  cleanup.defer(close);

  const { mirror, base } = gitFixture.createRepository(buildFileGeneratorScript(FILE_COUNT));
  const sandbox = await provider.create("bench");
  const workspace = await Workspace.checkout(sandbox, mirror, { commit: base });
  await workspace.run(COMMANDS["checkpoint-edited"]);

  const figures = [];
  for (const [name, command] of Object.entries(COMMANDS)) {
    const [ours, baseline] = await measureInterleavedMs(
      () => workspace.run(command),
      async () => {
        await sandbox.run(command, { cwd: WORK_TREE });
        await sandbox.run("git add -A && git diff --cached --binary", { cwd: WORK_TREE });
      },
    );
    figures.push({ name, ours, baseline, unit: "ms" });
  }
  return figures;
}
