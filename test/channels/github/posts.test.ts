import { expect, it } from "vitest";
import { isObjection } from "../../../src/channels/github/listeners/objections.ts";
import { REPO, startClaw } from "../../support/claw.ts";
import { CRASH_TITLE, createCrashReports, createIssue, createRange } from "../../workflows/triage/support.ts";

it.each([
  ["This is not the same bug, please reopen", false, true],
  ["I think `/claw distinct` applies here", false, true],
  ["Das ist ein anderer Fehler.", true, true],
  ["Is this the same?", true, true],
  ["Oh, you're right. Thanks!", true, false],
  ["> Comment `/claw distinct` if this is wrong\n\nThank you 👍", true, false],
  ["/claw undo", true, true],
  ["This is not the same bug.\n/claw explain", true, true],
  ["/claw explain", true, false],
  ["/claw distinct", true, false],
  ["I see this on Linux too", false, false],
])("isObjection(%j, isReporter: %s) is %s", (comment, isReporter, expected) => {
  expect(isObjection(comment, { isReporter })).toBe(expected);
});

it("finds a vulnerability in any comment, and proposes to reopen after an objection", async () => {
  const comments = ["This allows remote code execution.", ...createRange(1, 25).map(() => "Same here.")];
  const sensitiveIssue = createIssue(4, { comments: comments.map((body) => ({ body })) });
  const claw = await startClaw({ issues: [...createCrashReports(1, 2, 3), sensitiveIssue] });
  const similarReply = (await claw.postComment(1, "/claw similar")).join("\n");
  expect(similarReply).toContain("#2");
  expect(similarReply).not.toContain("#4");

  await claw.postComment(1, "/claw triage #1 #2 #3 #4");
  await claw.postComment(3, `${CRASH_TITLE} is a privilege escalation.`, "outsider");
  await claw.approveProposal(1);
  expect([2, 3, 4].map((number) => claw.repo.getIssue(number).state)).toEqual(["closed", "open", "open"]);
  expect(claw.listBotComments(1).join("\n")).not.toContain("privilege");

  expect(await claw.postComment(2, "Thanks!", "outsider")).toEqual([]);
  await claw.postComment(2, "This is not the same bug, please reopen", "outsider");
  expect(claw.getProposal(2).body).toMatch(/Reopen #2.*@maintainer, you approved/s);
  await claw.approveProposal(2);
  expect(claw.repo.getIssue(2).state).toBe("open");
});

it("runs commands in reviews and inline comments, and passes on the file and line", async () => {
  const claw = await startClaw({ issues: createCrashReports(1, 2) });
  const maintainer = claw.github.actAs("maintainer");
  const { number } = await claw.github
    .actAs("outsider")
    .openPullRequest(REPO, { title: "Add notes", files: { "notes.txt": "one\ntwo\n" } });
  await claw.postComment(1, "/claw triage #1 #2");
  await maintainer.submitReview(REPO, number, { body: `Unrelated, but:\n/claw approve ${claw.getProposal(1).id}` });
  await claw.waitUntilIdle();
  expect(claw.repo.getIssue(2).state).toBe("closed");

  await maintainer.submitReview(REPO, number, { comments: [{ path: "notes.txt", line: 2, body: "/claw ask Why?" }] });
  await claw.waitUntilIdle();
  expect(claw.model.listTurns("answerer")[0].task).toContain("Why?\n\nThis refers to line 2 of `notes.txt`.");
});
