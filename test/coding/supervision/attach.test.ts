import { hostname } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { startE2b } from "../../../fakes/e2b/index.ts";
import { callFinish, callTool } from "../../../fakes/model/index.ts";
import { attachToRun } from "../../../src/cli/attach.ts";
import { sandboxReaperTask } from "../../../src/coding/sandbox-reaper.ts";
import { startClaw } from "../../support/claw.ts";
import { startTcpProxy } from "../../support/tcp-proxy.ts";
import { ADD_TEST, createProject, createUntestedProject, FIX_SOURCE, getLastRun, REPO } from "../support.ts";
import { attachTerminal, createBlockingStep } from "./terminal.ts";

/** Starts a run whose agent has written a test and blocks before its final answer, until `finalStep.release()`. */
async function startBlockedRun(env = {}, project = createUntestedProject()) {
  const claw = await startClaw({ ...project, env });
  const finalStep = createBlockingStep(callFinish());
  claw.model.enqueueSteps("implementer", callTool("shell", { command: ADD_TEST }), finalStep.step);
  await claw.github.actAs("maintainer").createComment(REPO, 1, "/claw fix");
  await finalStep.reached;
  const { id } = await getLastRun(claw);
  async function openShell(env = {}) {
    const terminal = attachTerminal(claw, id, env);
    await terminal.waitForOutput("Waiting for the agent");
    finalStep.release();
    await terminal.waitForOutput("$ ");
    return terminal;
  }
  return { claw, id, finalStep, openShell };
}

const FIXED_LINE = "+echo $(($1 + $2))";

describe("claw runs attach", () => {
  it("pauses the agent, exempts the session from the reaper and the budget, and proposes the verified edits", async () => {
    const { claw, id, openShell } = await startBlockedRun({ CLAW_LEASE_SECONDS: "86400" }, createProject());
    const terminal = await openShell();
    terminal.sendKeys("cat tests/sum.sh\n");
    await terminal.waitForOutput("add.sh 1 2");
    const secondSession = await attachTerminal(claw, id).ended;
    expect(secondSession).toMatchObject({ code: 1, output: expect.stringContaining("Someone else is attached") });
    expect(claw.model.listTurns("implementer")).toHaveLength(2);

    const getRealTime = Date.now;
    const clock = vi.spyOn(Date, "now").mockImplementation(() => getRealTime() + 2 * 3_600_000);
    onTestFinished(() => clock.mockRestore());
    await sandboxReaperTask.run(claw.services, "", { isLast: false });

    terminal.sendKeys(`${FIX_SOURCE}; exit\n`);
    expect(await terminal.ended).toMatchObject({ code: 0, output: expect.stringContaining("The agent resumes.") });
    await claw.waitUntilIdle();
    expect(claw.model.listTurns("implementer")[2].message).toMatch(
      /by hand[\s\S]*modified add.sh[\s\S]*\+echo \$\(\(\$1 \+/,
    );
    expect(claw.getProposal(1).body).toContain("Fails before and passes after");
    expect((await claw.services.runs.usage.getRunUsage(id)).ms).toBeLessThan(3_600_000);
    expect(claw.listGatedWrites()).toEqual([]);
    vi.stubEnv("CLAW_DATA_DIR", claw.dataDir);
    onTestFinished(() => void vi.unstubAllEnvs());
    await expect(attachToRun(id)).rejects.toThrow("has no sandbox to attach to: it is waiting");

    await claw.approveProposal(1);
    expect(claw.repo.readFile(claw.repo.listPullRequests()[0].head.ref, "add.sh")).toContain("$1 + $2");
    await expect(attachToRun(id)).rejects.toThrow("it has ended (done)");
  });

  it("resumes the agent with the edits if the CLI is killed", async () => {
    const { claw, openShell } = await startBlockedRun();
    const terminal = await openShell({ CLAW_LEASE_SECONDS: "1.5" });
    terminal.sendKeys(`${FIX_SOURCE}; echo $((6 * 7))x\n`);
    await terminal.waitForOutput("42x");
    terminal.kill();
    await claw.waitUntilIdle();
    expect(claw.getProposal(1).body).toContain(FIXED_LINE);
  });

  it("closes the shell when the run stops, and reports the edits after resume", async () => {
    const { claw, openShell } = await startBlockedRun();
    const terminal = await openShell();
    terminal.sendKeys(`${FIX_SOURCE}; echo $((6 * 7))x\n`);
    await terminal.waitForOutput("42x");
    await claw.postComment(1, "/claw stop");
    expect(await terminal.ended).toMatchObject({
      code: 1,
      output: expect.stringMatching(/The shell was closed.*\r\n/),
    });
    await claw.postComment(1, "/claw resume");
    expect(claw.model.listTurns("implementer").at(-1).message).toContain("modified add.sh");
    expect(claw.getProposal(1).body).toContain(FIXED_LINE);
  });

  it("names the machine that hosts the sandbox, without affecting the run", async () => {
    // The project's tests fail on the first answer, so the agent needs the sandbox for a second turn.
    const { claw, id, finalStep } = await startBlockedRun({}, createProject());
    // Simulates another machine: the same Redis, but a separate data directory.
    const { url, dataDir } = await createRemoteMachineConfig(claw);
    const terminal = attachTerminal(claw, id, { REDIS_URL: url, CLAW_DATA_DIR: dataDir });
    await terminal.waitForOutput("Waiting for the agent");
    claw.model.enqueueSteps("implementer", callTool("shell", { command: FIX_SOURCE }));
    finalStep.release();
    expect(await terminal.ended).toMatchObject({ code: 1, output: expect.stringContaining(`machine ${hostname()}`) });
    await claw.waitUntilIdle();
    expect(claw.getProposal(1).body).toContain(FIXED_LINE);
  });

  it("attaches to an E2B sandbox", async () => {
    const e2b = await startE2b();
    onTestFinished(() => e2b.close());
    const { apiKey, apiUrl, sandboxUrl } = e2b.connection;
    const env = { E2B_API_KEY: apiKey, E2B_API_URL: apiUrl, E2B_SANDBOX_URL: sandboxUrl };
    const { claw, openShell } = await startBlockedRun(env);
    const terminal = await openShell(env);
    terminal.sendKeys(`${FIX_SOURCE}; exit\n`);
    expect((await terminal.ended).code).toBe(0);
    await claw.waitUntilIdle();
    expect(claw.getProposal(1).body).toContain(FIXED_LINE);
  });
});

async function createRemoteMachineConfig(claw) {
  const { path } = claw.services.redis.options;
  return { url: `redis://${await startTcpProxy(() => ({ path }))}`, dataDir: join(claw.dataDir, "remote") };
}
