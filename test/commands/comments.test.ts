import { expect, it } from "vitest";
import { dispatchCommand } from "../../src/commands/dispatch.ts";
import { COMMANDS } from "../../src/commands/table.ts";
import { REPO, startClaw } from "../support/claw.ts";
import { createCrashReport, readLedgerEntries, startClawWithProposal } from "../support/duplicates.ts";

const issues = [createCrashReport(12), createCrashReport(15)];
const listRuns = (claw) => claw.services.runs.list();

it("ignores a command that is quoted, added by an edit or sent by a bot", async () => {
  const claw = await startClaw({ issues });
  for (const body of [
    "> /claw help",
    "`/claw help`",
    "```\n/claw help\n```",
    "    /claw help",
    "<!--\n/claw help\n-->",
  ]) {
    await claw.github.actAs("maintainer").createComment(REPO, 12, body);
  }
  const { id } = await claw.github.actAs("maintainer").createComment(REPO, 12, "Hello");
  await claw.github.actAs("maintainer").editComment(REPO, id, "/claw help");
  claw.repo.setRole("helper[bot]", "write");
  await claw.github.actAs("helper[bot]").createComment(REPO, 12, "/claw triage #12 #15");
  await claw.github.actAs("helper[bot]").addLabels(REPO, 12, "claw:triage");
  await claw.waitUntilIdle();
  expect(claw.github.writes.filter(({ by }) => by === "claw[bot]")).toEqual([]);
});

it("lists every command in help, tolerates case and email replies, and rejects a typo", async () => {
  const claw = await startClaw({ issues });
  const [help] = await claw.postComment(12, "/claw help");
  for (const { name } of COMMANDS) expect(help).toContain(`\`/claw ${name}`);
  expect(claw.repo.listReactions(claw.repo.listComments(12)[0].id)).toEqual(["eyes"]);
  expect(await claw.postComment(12, "/claw status")).toEqual([expect.stringContaining("no runs here")]);

  for (const body of ["Hi!\r\n/Claw Status.\r\n", "/claw status\n\nOn Mon, 4 Jan 2027, Claw wrote:\n> /claw stop"]) {
    expect(await claw.postComment(12, body)).toEqual([expect.stringContaining("no runs here")]);
  }
  expect(await claw.postComment(12, "/claw traige #12 #15")).toEqual([
    expect.stringContaining("Did you mean `/claw triage`?"),
  ]);
  expect(await claw.postComment(12, "/claw status\n/claw triage #12 #15")).toEqual([
    expect.stringContaining("only the first command"),
  ]);
  expect(await listRuns(claw)).toEqual([]);
});

it("uses GitHub's live permission and ignores author_association", async () => {
  const claw = await startClaw({ issues });
  const sendTriageCommand = async (login, association) => {
    claw.github.hooks.holdDeliveries();
    await claw.github.actAs(login).createComment(REPO, 12, "/claw triage #12 #15");
    claw.github.hooks.deliveries.at(-1).payload.comment.author_association = association;
    await claw.github.hooks.releaseDeliveries();
    await claw.waitUntilIdle();
  };
  claw.repo.setRole("member", "read");
  await sendTriageCommand("member", "MEMBER");
  expect(claw.listBotComments(12)).toEqual([expect.stringContaining("needs triage access")]);
  await sendTriageCommand("maintainer", "CONTRIBUTOR");
  expect(await listRuns(claw)).toHaveLength(1);

  expect(await claw.approveProposal(12, "triager")).toEqual([expect.stringContaining("needs write access")]);
  expect(await claw.postComment(12, "/claw fix", "triager")).toEqual([expect.stringContaining("needs write access")]);
  expect(claw.listGatedWrites()).toEqual([]);
});

it("defers a command while the permission lookup fails, and runs it on recovery", async () => {
  const claw = await startClaw({ issues });
  const fault = claw.github.injectFault({ path: "/permission", times: Infinity, answer: { status: 500 } });
  await claw.github.actAs("maintainer").createComment(REPO, 12, "/claw triage #12 #15");
  await expect.poll(() => claw.logs.length).toBeGreaterThan(0);
  expect(await listRuns(claw)).toEqual([]);
  fault.remove();
  await expect.poll(() => claw.listBotComments(12).join()).toContain("### Proposal");
});

it("authorizes a label by the role of its sender, and skips an item with the hold label", async () => {
  const claw = await startClaw({ issues: [...issues, { ...createCrashReport(16, "Slow"), labels: ["claw:hold"] }] });
  expect(await claw.postComment(16, "/claw fix")).toEqual([expect.stringContaining("`claw:hold`")]);
  const { number } = await claw.github.actAs("outsider").openIssue(REPO, { title: "From a form" });
  const { payload } = claw.github.hooks.deliveries.findLast(({ action }) => action === "opened");
  claw.github.hooks.send("issues", { ...payload, action: "labeled", label: { name: "claw:fix" } });
  await claw.github.actAs("triager").addLabels(REPO, 15, "claw:approve");
  await claw.waitUntilIdle();
  expect([await listRuns(claw), claw.listBotComments(number), claw.listBotComments(15)]).toEqual([[], [], []]);

  await claw.github.actAs("triager").addLabels(REPO, 15, "claw:triage");
  await claw.waitUntilIdle();
  expect(await listRuns(claw)).toMatchObject([{ workflow: "triage", origin: { actor: "triager", channel: "label" } }]);
});

it("handles a deleted author and a null body", async () => {
  const issueWithNulls = {
    ...createCrashReport(15),
    author: null,
    body: null,
    comments: [{ author: null, body: "Me too" }],
  };
  const claw = await startClaw({ issues: [createCrashReport(12), issueWithNulls] });
  await claw.postComment(15, "/claw triage #12 #15");
  await claw.approveProposal(15);
  expect(claw.repo.getIssue(15).state).toBe("closed");
});

it("answers a burst from an unauthorized user with no model call and at most 5 replies", async () => {
  const reports = Array.from({ length: 8 }, (_, index) => createCrashReport(20 + index));
  const claw = await startClaw({ issues: reports });
  for (const { number } of reports) {
    for (const text of ["fix", "help", "triage", "nonsense"]) {
      await claw.github.actAs("outsider").createComment(REPO, number, `/claw ${text}`);
    }
  }
  await claw.waitUntilIdle();
  expect(claw.model.requests).toEqual([]);
  expect(claw.github.writes.filter(({ by }) => by === "claw[bot]")).toHaveLength(5);
});

it("reports a settings error instead of running, and still answers help", async () => {
  const claw = await startClaw({ issues, files: { ".github/claw.yml": "aproval_days: 3\n" } });
  expect((await claw.postComment(12, "/claw triage #12 #15")).join()).toMatch(
    /`aproval_days`.*Did you mean `approval_days`/,
  );
  expect(claw.model.requests).toEqual([]);
  expect(await claw.postComment(12, "/claw help")).toHaveLength(1);

  await claw.github.actAs("maintainer").pushFiles(REPO, "main", { ".github/claw.yml": "approval_days: 3\n" });
  await claw.postComment(12, "/claw resume");
  expect(claw.getProposal(12).body).toContain("Expires in 3 d");
});

it("revises a proposal that was created while a steer was being stored", async () => {
  const claw = await startClaw({ issues });
  const { runs } = claw.services;
  const heldModelRequest = claw.model.injectFault({ path: "/responses", hold: "before" });
  await claw.github.actAs("maintainer").createComment(REPO, 12, "/claw triage #12 #15");
  await heldModelRequest.reached;
  const originalSteer = runs.steer.bind(runs);
  runs.steer = async (...args) => {
    heldModelRequest.release();
    await expect.poll(() => claw.services.proposals.listOpen(claw.repo.id), { timeout: 20_000 }).toHaveLength(1);
    await originalSteer(...args);
  };
  await claw.postComment(12, "/claw steer look again");
  const proposals = await claw.services.proposals.listByThread(claw.repo.id, 12);
  expect(proposals.map(({ status }) => status)).toEqual(["pending", "revised"]);
});

it("steers and resumes once for a redelivered command, and keeps its secret out of the ledger", async () => {
  const claw = await startClawWithProposal();
  const client = await claw.services.github.getClient(claw.repo.id);
  const origin = { actor: "maintainer", channel: "comment" as const, at: Date.now() };
  const thread = { number: 12, isPull: false, author: "outsider", labels: [] };
  async function dispatchTwice(text: string) {
    for (const _ of [1, 2]) {
      await dispatchCommand(claw.services, client, { source: text, text, origin, thread });
      await claw.waitUntilIdle();
    }
  }
  const token = `ghp_${"a1B2".repeat(9)}`;
  await dispatchTwice(`steer log in with ${token}`);
  const proposals = await claw.services.proposals.listByThread(claw.repo.id, 12);
  expect(proposals.map(({ status }) => status)).toEqual(["pending", "revised"]);
  expect(JSON.stringify(await readLedgerEntries(claw))).not.toContain(token);

  await claw.postComment(12, "/claw triage #12 #15");
  await claw.postComment(12, "/claw stop");
  await dispatchTwice("resume");
  expect((await listRuns(claw)).map(({ state }) => state)).toEqual(["waiting", "stopped"]);
});
