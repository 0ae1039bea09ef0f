import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runAppCli, runCli } from "../support/cli.ts";
import { createCrashReports, createIssue, createJobFile, startTriage } from "../workflows/triage/support.ts";

test("render and an offline run need no credentials", async () => {
  const runJobCommand = (...args) => runCli(["job", ...args]);
  const [rendered, offline, broken] = await Promise.all([
    runJobCommand("render", "jobs/fix-then-close.md"),
    runJobCommand("run", "jobs/fix-then-close.md", "--dry-run", "--offline"),
    runJobCommand("run", "LICENSE", "--offline"),
  ]);
  expect(rendered.stdout).toMatch(/^You triage.*regression test.*After a laptop wakes.*#301, #317/s);
  expect(offline.stdout).toContain("May propose: closes when a fix merges, a coding job");
  expect(broken).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("front matter") });
});

test("a dry run spends and posts nothing, and a real one proposes in the inbox", async () => {
  const items = [
    ...createCrashReports(1, 2),
    createIssue(3, { assignees: ["admin"] }),
    createIssue(9, { title: "Inbox" }),
  ];
  const claw = await startTriage(items, { files: { ".github/claw.yml": "inbox: 9" } });
  await writeFile(join(claw.dataDir, "job.md"), createJobFile({ candidates: [1, 2, 3, 4] }));
  const runJob = (...args) => runAppCli(claw, "job", "run", "job.md", ...args);

  const { stdout } = await runJob("--dry-run");
  expect(stdout).toMatch(/#3 stays open: it is assigned.*#4 does not exist.*Report 2: the editor dies/s);
  await claw.waitUntilIdle();
  expect([claw.model.requests, claw.github.writes]).toEqual([[], []]);

  expect((await runJob()).stdout).toContain("/issues/9");
  await claw.waitUntilIdle();
  expect(claw.listGatedWrites()).toEqual([]);
  await claw.approveProposal(9);
  expect(claw.listClosedNumbers()).toEqual([2]);
});
