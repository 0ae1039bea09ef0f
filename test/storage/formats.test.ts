import { globSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { pino } from "pino";
import { expect, it, onTestFinished } from "vitest";
import { REPO } from "../../fakes/claw.ts";
import { callFinish } from "../../fakes/model/steps.ts";
import { restoreKeys } from "../../src/storage/backup.ts";
import type { BackupEntry } from "../../src/storage/backup-entry.ts";
import { readBackup } from "../../src/storage/backup-file.ts";
import { openStore } from "../../src/storage/store.ts";
import { launchBasicEnvironment } from "./formats/basic-environment.ts";
import {
  LIBRARY_REPO,
  launchWorkflowEnvironment,
  NEW_ISSUE,
  openPullRequests,
  PULL_NUMBERS,
  runWithoutWebhooks,
} from "./formats/workflow-environment.ts";

const FIXTURE_DIRECTORY = join(import.meta.dirname, "formats");
const WORKFLOW_COUNT = 18;
const ACTION_KINDS = "carry close consent merge open_issue open_pull push release reopen".split(" ");

/** Resets a proposal's `createdAt`, so that it has not expired however old the fixture is. */
function refreshProposal(entry: BackupEntry): BackupEntry {
  if (entry.type !== "string" || !/^proposal:\w+$/.test(entry.key)) return entry;
  return { ...entry, value: JSON.stringify({ ...JSON.parse(entry.value), createdAt: Date.now() }) };
}

async function restartWithFixture(claw, path: string): Promise<BackupEntry[]> {
  const { keys: entries } = await readBackup(join(FIXTURE_DIRECTORY, path));
  await claw.restart(async () => {
    await rm(join(claw.dataDir, "redis"), { recursive: true });
    const store = await openStore({ redisUrl: undefined, dataDir: claw.dataDir }, pino({ level: "silent" }));
    await restoreKeys(store.redis, entries.map(refreshProposal));
    await store.close();
  });
  return entries;
}

/** Recreates the fake GitHub as it was when the fixture in `directory` was recorded, without Claw's comments. */
async function launchFromBundles(directory: string) {
  const getRepoOptions = (name: string) => ({
    from: join(FIXTURE_DIRECTORY, directory, `${name}.bundle`),
    defaultBranch: "main",
  });
  const claw = await launchWorkflowEnvironment({
    widgets: getRepoOptions("widgets"),
    library: getRepoOptions("library"),
  });
  onTestFinished(claw.close);
  const { github, repo } = claw;
  await runWithoutWebhooks(claw, async () => {
    await openPullRequests(claw);
    await github.actAs("outsider").openIssue(REPO, NEW_ISSUE);
    github.getRepo(LIBRARY_REPO).seedItems([{ number: 2, title: "Release v1.1.0", pull: { merged: true } }]);
    repo.setRole(github.app.login, "write");
    for (const number of [8, 10]) await github.actAs(github.app.login).closeItem(REPO, number, "duplicate");
  });
  return claw;
}

async function approveProposals(claw, proposals): Promise<void> {
  for (const { id, repoName, thread } of proposals) {
    await claw.github.actAs("maintainer").createComment(repoName, thread.number, `/claw approve ${id}`);
  }
  await claw.waitUntilIdle();
}

it("restores 1.jsonl.gz, and applies its pending triage and fix proposals", async () => {
  const claw = await launchBasicEnvironment();
  onTestFinished(claw.close);
  await restartWithFixture(claw, "1.jsonl.gz");
  const { proposals, ledger, pairs, runs } = claw.services;
  expect(await pairs.listDistinctPairs(claw.repo.id)).toEqual([[4, 5]]);
  const events = (await ledger.listRecent(10)).map(({ event }) => event);
  expect(events).toEqual(["proposed", "rejected", "proposed", "proposed"]);

  const pendingProposals = await proposals.listOpen();
  await approveProposals(claw, pendingProposals);
  expect(claw.repo.getIssue(3)).toMatchObject({ state: "closed", state_reason: "duplicate" });
  expect(claw.repo.readFile(claw.repo.listPullRequests()[0].head.ref, "add.sh")).toBe("echo $(($1 + $2))\n");
  for (const { runId } of pendingProposals) expect(await runs.get(runId)).toMatchObject({ state: "done" });
  expect((await ledger.verify()).entries).toBe(10);
  expect([claw.logs, claw.model.listTurns()]).toEqual([[], []]);
});

it.each(globSync("*-workflows", { cwd: FIXTURE_DIRECTORY }))(
  "restores %s, and completes a run of every workflow and a proposal of every action kind",
  async (directory) => {
    const claw = await launchFromBundles(directory);
    const { github, model, repo } = claw;
    const library = github.getRepo(LIBRARY_REPO);
    model.enqueueSteps("suggester", callFinish({ duplicates: [{ number: 11, reason: "The titles are equal." }] }));
    const entries = await restartWithFixture(claw, `${directory}/store.jsonl.gz`);
    const unfinishedRuns = entries
      .filter(({ key }) => /^run:\w+$/.test(key))
      .map(({ value }) => JSON.parse(value as string))
      .filter(({ state }) => state !== "done");
    expect(new Set(unfinishedRuns.map(({ workflow }) => workflow)).size).toBe(WORKFLOW_COUNT);

    // Only the interrupted model calls are repeated, each with the tool calls of its stored transcript.
    await claw.waitUntilIdle();
    const repeatedTurns = model.listTurns().map(({ role, calls }) => `${role} ${calls.length}`);
    expect(repeatedTurns.toSorted()).toEqual([
      "answerer 1",
      "auditor 1",
      "pull-reviewer 1",
      // The interrupted `similar` and `suggest` runs screen their candidates first.
      "screener 0",
      "screener 0",
      "suggester 0",
      "triager 0",
    ]);

    const { proposals, runs, ledger } = claw.services;
    const pendingProposals = await proposals.listOpen();
    const actionKinds = pendingProposals.flatMap(({ actions }) => actions.map(({ kind }) => kind));
    expect(new Set(actionKinds)).toEqual(new Set(ACTION_KINDS));

    // The merge moves `main`, so it is approved last, together with the code for the approved spec of #14.
    await approveProposals(
      claw,
      pendingProposals.filter(({ thread }) => thread.number !== PULL_NUMBERS.merge),
    );
    const releaseCheck = { workflow: "Publish", event: "release", conclusion: "success" };
    github.ci.reportCheck(LIBRARY_REPO, library.getSha("main"), releaseCheck);
    await approveProposals(claw, await proposals.listOpen());

    expect(claw.logs).toEqual([]);
    for (const { id, workflow } of unfinishedRuns) expect((await runs.get(id)).state, workflow).toBe("done");
    for (const { id } of pendingProposals) {
      const { title, actions, outcomes } = await proposals.get(id);
      const statuses = Object.values(outcomes).map(({ status }) => status);
      expect(statuses, title).toEqual(actions.map(() => "done"));
    }
    expect([6, 8, 10, 12].map((number) => repo.getIssue(number).state)).toEqual(["closed", "open", "open", "closed"]);
    expect(repo.readFile("amend", "amend.txt")).toBe("one\ntwo\n");
    expect(repo.readFile("address-review", "address-review.txt")).toBe("ONE\n");
    expect(repo.readFile("fix-ci", "LICENSE")).toBe("MIT\n");
    expect(repo.readFile("rebase", "later.txt")).toBe("later\n");
    expect(repo.readFile("main", "merge.txt")).toBe("one\n");
    expect(library.getSha("v1.1.0")).toBe(library.getSha("main"));
    // The stored changes were not implemented again: only the run on #14 needed an implementer.
    expect(model.listTurns("implementer").filter(({ task }) => !task.includes("subtract.sh"))).toEqual([]);
    await ledger.verify();
  },
);
