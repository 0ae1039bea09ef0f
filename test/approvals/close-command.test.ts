import { afterAll, beforeAll, expect, it } from "vitest";
import { launchClaw, REPO } from "../../fakes/claw.ts";
import { createCrashReport } from "../support/duplicates.ts";

const SETTINGS =
  'closing_comment: "We track this elsewhere, so it closes {reason}.\\n\\n{default}\\n\\nAsk in the forum."\n';

let claw: Awaited<ReturnType<typeof launchClaw>>;

beforeAll(async () => {
  const issues = [1, 2, 3, 4, 5, 6, 7].map((number) => ({ ...createCrashReport(number), author: "outsider" }));
  claw = await launchClaw({ issues, files: { ".github/claw.yml": SETTINGS } });
});
afterAll(() => claw.close());

it("closes nothing for invalid arguments or without write access", async () => {
  const invalidCommands = {
    close: "exactly one reason",
    "close --not-planned --duplicate-of #2": "exactly one reason",
    "close --duplicate-of": "exactly one reason",
    "close #2 - #4 --not-planned": "instead of a range",
    "close #2 unless --not-planned": "unless",
    "close --not-planned\nif nobody objects": "reads like a condition",
    "close --duplicate-of #1": "in favour of itself",
    "close #2 #99 --not-planned": "no #99",
    "close --fixed-by #2": "is an issue",
    "close --fixed-by v9": "no commit, tag or branch",
  };
  for (const [command, reply] of Object.entries(invalidCommands)) {
    expect((await claw.postComment(1, `/claw ${command}`)).join()).toContain(reply);
  }
  expect((await claw.postComment(1, "/claw close --not-planned", "triager")).join()).toContain("needs write access");
  expect(claw.listGatedWrites()).toEqual([]);
});

it("closes with each reason and the configured comment, records that in the ledger, and undoes it", async () => {
  await claw.postComment(3, "/claw close --not-planned");
  await claw.postComment(1, "/claw close #4 --fixed-by main");
  const [status] = await claw.postComment(1, "/claw close #5, #6 --duplicate-of=#3");
  const reasons = [3, 4, 5, 6].map((number) => claw.repo.getIssue(number).state_reason);
  expect(reasons).toEqual(["not_planned", "completed", "duplicate", "duplicate"]);
  expect(claw.listBotComments(4)[0]).toContain(`as fixed by ${claw.repo.getSha("main")}`);
  expect(claw.listBotComments(5)[0]).toMatch(
    /^We track this elsewhere, so it closes as a duplicate of #3\.\n\nThank you.*\n\nAsk in/,
  );
  expect((await claw.services.ledger.listRecent(2))[1]).toMatchObject({ action: "close", by: "maintainer" });

  await claw.postComment(1, /\/claw undo \w+/.exec(status)[0]);
  expect([5, 6].map((number) => claw.repo.getIssue(number).state)).toEqual(["open", "open"]);
});

it("overrules a reporter's distinct", async () => {
  await claw.postComment(2, "/claw triage #2 #7");
  await claw.postComment(7, "/claw distinct", "outsider");
  expect((await claw.approveProposal(2)).join()).toContain("overrule that with `/claw close`");
  await claw.postComment(7, "/claw close --duplicate-of #2");
  expect(claw.repo.getCanonicalNumber(7)).toBe(2);
  expect(await claw.services.pairs.isDistinct(claw.repo.id, [7, 2])).toBe(false);
});

it("waits for an open pull request to merge", async () => {
  const maintainer = claw.github.actAs("maintainer");
  const { number } = await maintainer.openPullRequest(REPO, { title: "Handle the crash" });
  await claw.postComment(1, `/claw close --fixed-by #${number}`);
  expect(claw.repo.getIssue(1).state).toBe("open");
  await maintainer.mergePullRequest(REPO, number);
  await claw.waitUntilIdle();
  expect(claw.repo.getIssue(1).state_reason).toBe("completed");
});
