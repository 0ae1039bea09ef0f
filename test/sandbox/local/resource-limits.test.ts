import { afterAll, expect, it } from "vitest";
import { callTool } from "../../../fakes/model/steps.ts";
import { createProject, FIX, fenceShellScript } from "../../../fakes/sample-project.ts";
import { createTestSandboxProvider } from "../../../fakes/sandbox.ts";
import { startClaw } from "../../support/claw.ts";

const MIB = 1024 ** 2;
const { provider, close } = createTestSandboxProvider({ memoryBytes: 48 * MIB });
afterAll(close);

it("kills a command whose processes together exceed the memory limit, and keeps the sandbox", async () => {
  const sandbox = await provider.create("run");
  // `dd` holds one block in memory while it waits for its reader.
  const holdMemory = "dd if=/dev/zero bs=20M count=1 status=none | sleep";
  expect(await sandbox.run(`for _ in 1 2 3; do ${holdMemory} 20 & done; wait`)).toMatchObject({
    exitCode: 137,
    stderr: expect.stringContaining("more than 48 MiB of memory"),
  });
  expect(await sandbox.run(`${holdMemory} 0.3`)).toMatchObject({ exitCode: 0 });
});

it("tells the model when a command exceeds the disk limit, and continues from the checkpoint in a new sandbox", async () => {
  const claw = await startClaw({ ...createProject(), env: { CLAW_SANDBOX_DISK_MB: "8" } });
  const commands = ["echo kept >notes.txt", "for i in {1..200}; do head -c 1M /dev/zero >/tmp/$i; sleep 0.02; done"];
  claw.model.enqueueSteps("implementer", ...commands.map((command) => callTool("shell", { command })));
  await claw.postComment(1, `/claw fix --tier small\n${fenceShellScript(FIX)}`);
  await claw.runDelayedJobs();
  expect(claw.model.listTurns("implementer").at(-1).calls[1].output).toContain("exceeded 8 MiB");
  expect(claw.getProposal(1).body).toContain("notes.txt");
});
