import { execaNode } from "execa";
import { expect, it } from "vitest";
import { CLAW_ENTRY_POINT } from "../../fakes/claw-process.ts";
import { failWithNoQuota, hangRequest } from "../../fakes/model/steps.ts";
import { REPO, startClaw } from "../support/claw.ts";
import { runAppCli } from "../support/cli.ts";
import { createCrashReport, startClawWithProposal } from "../support/duplicates.ts";

const TRIAGE_COMMAND = "/claw triage #12 #15";

const startClawWithIssues = (...numbers: number[]) =>
  startClaw({ issues: numbers.map((number) => createCrashReport(number)) });

/** Lists the state of each run, oldest first. */
const listRunStates = async (claw) => (await claw.services.runs.list()).map(({ state }) => state).reverse();

/** Starts a triage of #12 and #15 from `threadNumber`, and waits until its model call hangs. */
async function startHangingTriage(claw, threadNumber: number): Promise<void> {
  claw.model.enqueueSteps("triager", hangRequest());
  await claw.github.actAs("maintainer").createComment(REPO, threadNumber, TRIAGE_COMMAND);
  await expect.poll(() => claw.model.listTurns().length).toBe(1);
}

it("aborts a stopped run in any worker, and passes its locks to the next waiter that is still active", async () => {
  const claw = await startClawWithIssues(12, 15, 19, 20, 21);
  const maintainer = claw.github.actAs("maintainer");
  await claw.addWorker();
  await startHangingTriage(claw, 19);
  await maintainer.createComment(REPO, 20, TRIAGE_COMMAND);
  await expect.poll(() => claw.listBotComments(20).length).toBe(1);
  await maintainer.createComment(REPO, 21, "/claw triage #15 #21");
  await expect.poll(() => claw.listBotComments(21).length).toBe(1);
  await maintainer.createComment(REPO, 20, "/claw stop");
  await expect.poll(() => listRunStates(claw)).toEqual(["running", "stopped", "queued"]);
  expect(claw.model.listTurns()).toHaveLength(1);

  await claw.postComment(19, "/claw stop");
  expect(await listRunStates(claw)).toEqual(["stopped", "stopped", "waiting"]);
  expect(claw.listBotComments(19)).toEqual([expect.stringContaining("Stopped by `maintainer`")]);
  expect((await claw.postComment(19, "/claw status"))[0]).toContain("stopped");
});

it("requeues a run on shutdown, and continues it after the restart", async () => {
  const claw = await startClawWithIssues(12, 15);
  await startHangingTriage(claw, 12);
  await claw.restart();
  await claw.runDelayedJobs();
  expect(claw.listBotComments(12)).toEqual([
    expect.stringContaining("waiting"),
    expect.stringContaining("### Proposal"),
  ]);
});

it("reports a failure in a new comment, and accepts the same command again", async () => {
  const claw = await startClawWithIssues(12, 15);
  claw.model.enqueueSteps("triager", failWithNoQuota());
  expect((await claw.postComment(12, TRIAGE_COMMAND)).at(-1)).toContain("Claw could not finish");
  await claw.postComment(12, TRIAGE_COMMAND);
  expect(await listRunStates(claw)).toEqual(["failed", "waiting"]);
});

it("enforces the daily budget across a restart, and shows the cost when CLAW_PRICES is set", async () => {
  const claw = await startClawWithProposal({
    files: { ".github/claw.yml": "budget:\n  day:\n    steps: 1\n" },
    env: { CLAW_MODEL: "gpt-6-luna", CLAW_PRICES: "gpt-6-luna=2/0.2/10" },
  });
  expect(claw.getProposal(12).body).toMatch(/Used 1 model call, [\d,]+ tokens, .*, \$0\.\d*[1-9]/);
  await claw.restart();
  expect((await claw.postComment(15, TRIAGE_COMMAND)).at(-1)).toContain("daily budget of 1 model call");
  expect(claw.model.listTurns()).toHaveLength(1);
});

it("writes nothing while paused, and handles the stored webhooks after the pause", async () => {
  const claw = await startClawWithProposal();
  expect((await runAppCli(claw, "pause")).stdout).toContain("paused");
  await claw.github.actAs("maintainer").createComment(REPO, 12, "/claw approve");
  const writeCount = claw.github.writes.length;
  await claw.github.hooks.waitUntilIdle();
  await claw.restart();
  expect(claw.github.writes).toHaveLength(writeCount);
  await runAppCli(claw, "pause", "--off");
  await expect.poll(() => claw.repo.getIssue(15).state).toBe("closed");
});

it("prints runs and the ledger in the CLI, and detects a modified ledger", async () => {
  const claw = await startClawWithProposal();
  const runList = await runAppCli(claw, "runs", "list", "--active", "--json");
  const [{ id }] = JSON.parse(runList.stdout).runs;
  const watchProcess = execaNode(CLAW_ENTRY_POINT, ["runs", "watch", id], { env: { CLAW_DATA_DIR: claw.dataDir } });
  await claw.approveProposal(12);
  expect((await watchProcess).stdout).toMatch(/\[queued\].*### Proposal.*\[done\]/s);
  expect((await runAppCli(claw, "runs", "show", id)).stdout).toContain("started by maintainer (comment)");

  const verifyStoredLedger = () => runAppCli(claw, "ledger", "verify");
  expect((await verifyStoredLedger()).stdout).toContain("4 entries");
  const lines = (await runAppCli(claw, "ledger", "export")).stdout.split("\n");
  expect(lines.map((line) => JSON.parse(line).event)).toEqual(["proposed", "approved", "done", "applied"]);

  const { redis } = claw.services;
  await redis.rpop("ledger");
  expect(await verifyStoredLedger()).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("last entries") });
  await redis.lset("ledger", 1, lines[1].replace("maintainer", "admin"));
  expect(await verifyStoredLedger()).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("entry 3") });
});

it("deletes ended runs after CLAW_RETENTION_DAYS, and retains the ledger", async () => {
  const claw = await startClawWithProposal({ env: { CLAW_RETENTION_DAYS: "0.00001" } });
  await claw.approveProposal(12);
  const { redis, ledger } = claw.services;
  const listRecordKeys = async () => [...(await redis.keys("claw:run*")), ...(await redis.keys("claw:proposal*"))];
  await expect.poll(listRecordKeys).toEqual([]);
  expect((await ledger.verify()).entries).toBe(4);
});
