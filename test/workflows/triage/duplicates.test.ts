import { expect, test } from "vitest";
import { callFinish, callTool } from "../../../fakes/model/steps.ts";
import { readClusterItems } from "../../../src/workflows/triage/cluster/read.ts";
import { REPO } from "../../support/claw.ts";
import { CRASH_TITLE, createCrashReports, createIssue, createJudgment, startTriage } from "./support.ts";

const CANONICAL_STATES = ["closed", "locked", "transferred", "deleted"];

async function invalidateCanonicals(claw) {
  const admin = claw.github.actAs("admin");
  claw.github.addRepo("acme/other");
  await admin.closeItem(REPO, 1);
  await admin.lockItem(REPO, 2);
  await admin.transferIssue(REPO, 3, "acme/other");
  await admin.deleteIssue(REPO, 4);
}

const pairs = CANONICAL_STATES.flatMap((canonicalState, index) =>
  [1, 11].map((first) => createIssue(first + index, { title: `${CRASH_TITLE}: ${canonicalState}` })),
);
const TRIAGE_PAIRS = "/claw triage #1 #2 #3 #4 #11 #12 #13 #14";

test("proposes no close if the canonical item is stale, locked, transferred or deleted", async () => {
  const claw = await startTriage(pairs);
  await claw.github.actAs("maintainer").addLabels(REPO, 1, "stale");
  await invalidateCanonicals(claw);
  claw.setTriagerAnswer(
    createJudgment(2, "canonical"),
    ...[1, 2, 3, 4].map((number) => createJudgment(10 + number, "duplicate", number)),
  );
  const report = (await claw.postComment(11, TRIAGE_PAIRS)).at(-1);
  expect(report).toContain("There is nothing to close.");
  expect(report).toContain("Stays open: #1 was closed without a fix or a maintainer's decision.");
  expect(report).toContain("Stays open: #2 is locked.");
  expect(report).toMatch(/#3 does not exist here.*#4 does not exist here/s);
  expect(report).toMatch(/#13 .*dropped.*#14 .*dropped/s);
});

test("skips a close if the canonical item is closed, locked, transferred or deleted after the proposal", async () => {
  const claw = await startTriage([...pairs, ...createCrashReports(20, 21)]);
  await claw.postComment(11, `${TRIAGE_PAIRS} #20 #21`);
  await invalidateCanonicals(claw);
  const replies = (await claw.approveProposal(11)).join("\n");
  expect(claw.listClosedNumbers()).toEqual([21]);
  expect(replies).toMatch(
    /#1 has been closed.*#2 is locked.*#3 has been deleted or moved.*#4 has been deleted or moved/s,
  );
});

test("leaves one item open when opposite closes are approved concurrently", async () => {
  const claw = await startTriage(createCrashReports(1, 2));
  for (const [from, to] of [
    [1, 2],
    [2, 1],
  ]) {
    claw.setTriagerAnswer(createJudgment(from, "duplicate", to), createJudgment(to, "canonical"));
    await claw.postComment(from, "/claw triage #1 #2");
  }
  await claw.addWorker();
  await Promise.all([claw.approveProposal(1), claw.approveProposal(2, "admin")]);
  expect(claw.listClosedNumbers()).toHaveLength(1);
});

test("treats a pull request as an issue's fix, and closes the issue on merge with one approval", async () => {
  const claw = await startTriage(createCrashReports(1, 2));
  const { number: pull } = await claw.github
    .actAs("contributor")
    .openPullRequest(REPO, { title: CRASH_TITLE, files: { "save.js": "ok\n" } });
  const otherJudgments = [createJudgment(2, "duplicate", 1), createJudgment(pull, "canonical")];
  claw.model.enqueueSteps(
    "triager",
    callFinish({ items: [createJudgment(1, "duplicate", pull), ...otherJudgments] }),
    callFinish({ items: [createJudgment(1, "fixed", pull, { when_merged: true }), ...otherJudgments] }),
  );
  await claw.postComment(1, `/claw triage #1 #2 #${pull}`);
  expect(claw.model.listTurns("triager")[1].calls[0].output).toContain("a pull request that fixes an issue is its fix");
  expect(claw.getProposal(1).body).toContain(`(#1) as fixed by #${pull}, when that merges`);
  await claw.approveProposal(1);
  expect(claw.listClosedNumbers()).toEqual([2]);

  await claw.restart();
  await claw.github.actAs("maintainer").mergePullRequest(REPO, pull);
  await claw.waitUntilIdle();
  expect(claw.listClosedNumbers()).toEqual([2, 1]);
  expect(claw.repo.getIssue(1).state_reason).toBe("completed");
});

test("counts a close as done if the merge itself closes the issue", async () => {
  const claw = await startTriage(createCrashReports(1));
  const maintainer = claw.github.actAs("maintainer");
  await maintainer.openPullRequest(REPO, { title: CRASH_TITLE, body: "Fixes #1", files: { "save.js": "ok\n" } });
  claw.setTriagerAnswer(createJudgment(1, "fixed", 2, { when_merged: true }), createJudgment(2, "canonical"));
  await claw.postComment(1, "/claw triage #1 #2");
  await claw.approveProposal(1);
  await maintainer.mergePullRequest(REPO, 2);
  await claw.waitUntilIdle();
  expect(claw.listBotComments(1)[0]).toContain("1 of 1 action done.");
  expect([claw.listBotComments(1).length, claw.listGatedWrites()]).toEqual([2, []]);
});

test("drops only the judgments that cite a nonexistent item, commit or quote, or an unmerged fix", async () => {
  const claw = await startTriage([
    ...createCrashReports(1, 2, 3, 4, 5, 6, 7, 8, 9),
    createIssue(10, { pull: {} }),
    createIssue(11, { pull: { merged: true } }),
  ]);
  const maintainer = claw.github.actAs("maintainer");
  const onMain = await maintainer.pushFiles(REPO, "main", { "save.js": "ok\n" });
  const onBranch = await maintainer.pushFiles(REPO, "attempt", { "save.js": "maybe\n" });
  const commits = ["deadbeef", onBranch, onMain.slice(0, 8)];
  claw.model.enqueueSteps(
    "triager",
    commits.map((sha) => callTool("read_commit", { sha })),
  );
  claw.setTriagerAnswer(
    createJudgment(1, "canonical"),
    createJudgment(2, "duplicate", 999, { evidence: [] }),
    createJudgment(3, "fixed", 10),
    createJudgment(4, "duplicate", 1, { evidence: [4, 1].map((item) => ({ item, quote: "Never written" })) }),
    ...commits.map((commit, index) => createJudgment(5 + index, "fixed", null, { commit })),
    createJudgment(8, "fixed", 11),
    createJudgment(9, "duplicate", 8),
    createJudgment(10, "related", 3),
    createJudgment(11, "duplicate", 10),
  );
  await claw.postComment(1, "/claw triage 1 2 3 4 5 6 7 8 9 10 11");
  const { body } = claw.getProposal(1);
  expect(body).toMatch(/#2 .*target does not exist.*#3 .*#10, has not merged.*#4 .*quotation 1/s);
  expect(body).toMatch(/#5 .*commit that it cites does not exist.*#6 .*not on the default branch/s);
  await claw.approveProposal(1);
  expect(claw.listClosedNumbers()).toEqual([7, 8, 9]);
  expect(claw.listBotComments(7).at(-1)).toContain(`since commit ${onMain} was merged`);
  expect(claw.listBotComments(9).at(-1)).toContain("since #11 was merged");
});

test("neither labels nor closes an item if its closing comment cannot be posted", async () => {
  const claw = await startTriage(createCrashReports(1, 2, 3));
  await claw.postComment(1, "/claw triage #1 #2 #3");
  const answer = { status: 403, body: { message: "Interactions are limited" } };
  claw.github.injectFault({ method: "POST", path: "/issues/2/comments", times: 99, answer });
  expect((await claw.approveProposal(1)).join()).toContain("Interactions are limited");
  expect(claw.listClosedNumbers()).toEqual([3]);
  expect(claw.repo.listLabels(2)).toEqual([]);
});

test("shows an objection to the approver, and consolidates the duplicates' details once after their closes", async () => {
  const createIssueWithBody = (number: number, body: string) => createIssue(number, { body });
  const claw = await startTriage([
    createIssue(1),
    createIssueWithBody(2, "Only on ARM. cc @everyone"),
    createIssueWithBody(3, "Since 4.2."),
    createIssueWithBody(4, "On NFS."),
  ]);
  const createCarryJudgment = (number: number, ...carry: string[]) => createJudgment(number, "duplicate", 1, { carry });
  claw.setTriagerAnswer(
    createJudgment(1, "canonical"),
    createCarryJudgment(2, "Only on ARM. cc @everyone", "Invented"),
    createCarryJudgment(3, "Since 4.2."),
    createCarryJudgment(4, "On NFS."),
  );
  await claw.postComment(4, "/claw triage #1 #2 #3 #4");
  expect(claw.getProposal(4).body).toMatch(/The comment on #1.*> Only on ARM\..*> Since 4\.2\./s);

  await claw.postComment(3, "Mine is different: it needs a full disk.", "outsider");
  await claw.postComment(4, `/claw approve ${claw.getProposal(4).id} except #4`);
  expect(claw.getProposal(4).body).toContain("> Mine is different: it needs a full disk.");
  expect([claw.listClosedNumbers(), claw.listBotComments(1)]).toEqual([[2], []]);

  await claw.approveProposal(4);
  expect(claw.listClosedNumbers()).toEqual([2, 3]);
  expect(claw.listBotComments(1)).toEqual([
    expect.stringMatching(/#2, opened by `outsider`.*Only on ARM.*#3.*Since 4\.2/s),
  ]);
  expect(claw.listBotComments(1)[0]).not.toMatch(/@everyone|Invented|NFS/);
});

test("never proposes a close again after it was undone", async () => {
  const claw = await startTriage(createCrashReports(1, 2));
  await claw.postComment(1, "/claw triage #1 #2");
  await claw.approveProposal(1);
  await claw.postComment(1, `/claw undo ${claw.getProposal(1).id}`);
  expect((await claw.postComment(1, "/claw triage #1 #2")).at(-1)).toContain(
    "Stays open: it has been marked as distinct from #1.",
  );
  expect(claw.repo.getIssue(2).state).toBe("open");
});

test("closes an item that the model found with a tool, and ignores a verdict on one that it only saw linked", async () => {
  const claw = await startTriage([createIssue(1), createIssue(2, { body: "See #4." }), ...createCrashReports(3, 4)]);
  claw.model.enqueueSteps("triager", callTool("read_items", { numbers: [3] }));
  claw.setTriagerAnswer(
    createJudgment(1, "canonical"),
    ...[2, 3, 4].map((number) => createJudgment(number, "duplicate", 1)),
  );
  await claw.postComment(1, "/claw triage #1 #2");
  await claw.approveProposal(1);
  expect(claw.listClosedNumbers()).toEqual([2, 3]);

  // Claw's closing comment on #3 mentions #1, which does not link the two.
  const [item] = await readClusterItems(await claw.services.github.getClient(claw.repo.id), [1]);
  expect(item.links).not.toContain(3);
});
