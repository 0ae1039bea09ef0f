import { expect, it } from "vitest";
import { TWO_DUPLICATE_PAIRS } from "../support/backlog.ts";
import { REPO, startClaw } from "../support/claw.ts";

const listProposalComments = (claw, number) =>
  claw.listBotComments(number).filter((text) => text.startsWith("### Proposal"));

async function closeDuplicates(claw, items: string) {
  await claw.postComment(1, `/claw triage ${items}`);
  await claw.approveProposal(1);
}

it("lets a reporter stop the close of their own item, and nothing else", async () => {
  const claw = await startClaw({ issues: TWO_DUPLICATE_PAIRS });
  expect(await claw.postComment(5, "/claw distinct #4", "reporter5")).toEqual([
    expect.stringContaining("has not proposed"),
  ]);
  await claw.postComment(1, "/claw triage\n- #2 fonts\n- #3\n\n#4, #5\n\nNot #1, I think.");
  expect(await claw.postComment(5, "/claw distinct", "outsider")).toEqual([
    expect.stringContaining("this item's reporter"),
  ]);
  expect(await claw.postComment(3, "/claw distinct 2 different fonts", "reporter3")).toEqual([
    expect.stringContaining("The proposed close will not happen."),
  ]);

  expect((await claw.approveProposal(1)).join()).toContain("#3 stays open: #2 has been marked as distinct");
  expect(claw.listGatedWrites()).toMatchObject([{ action: "issue.closed", number: 5 }]);
  await claw.github.actAs("maintainer").reopenItem(REPO, 5);
  await claw.waitUntilIdle();
  expect((await claw.postComment(1, "/claw sweep")).at(-1)).toContain("found none to close");

  expect(await claw.postComment(1, "/claw distinct")).toEqual([expect.stringContaining("Name the other item")]);
  expect(await claw.postComment(1, "/claw distinct #1")).toEqual([expect.stringContaining("This is #1")]);
  expect(await claw.postComment(1, "/claw distinct #99")).toEqual([expect.stringContaining("has no #99")]);
});

it("creates one reopen proposal however often a reporter contests a close", async () => {
  const claw = await startClaw({ issues: TWO_DUPLICATE_PAIRS });
  await closeDuplicates(claw, "#2 #3 #4 #5");
  expect(await claw.postComment(3, "/claw distinct it is more like #4", "reporter3")).toEqual([
    expect.stringContaining("**Reopen** #3"),
  ]);
  for (let attempt = 0; attempt < 3; attempt++) await claw.postComment(3, "/claw distinct", "reporter3");
  expect(listProposalComments(claw, 3)).toHaveLength(1);
  expect(claw.listBotComments(3).filter((text) => text.includes("already been asked"))).toHaveLength(2);
  await claw.approveProposal(3, "reporter3");
  expect(claw.repo.getIssue(3).state).toBe("closed");
  await claw.approveProposal(3);
  expect(claw.repo.getIssue(3).state).toBe("open");
  await claw.postComment(1, "/claw triage #2 #3");
  expect(await claw.services.proposals.listOpen(claw.repo.id)).toEqual([]);

  expect(await claw.postComment(4, "/claw distinct #5", "triager")).toEqual([
    expect.stringContaining("proposes to reopen #5"),
  ]);
  expect(claw.getProposal(5).body).toContain("distinct from #4");
});

it("proposes to reopen duplicates when their canonical issue is closed as not planned", async () => {
  const claw = await startClaw({ issues: TWO_DUPLICATE_PAIRS });
  const maintainer = claw.github.actAs("maintainer");
  await closeDuplicates(claw, "#2 #3 #4 #5");
  await maintainer.closeItem(REPO, 2, "not_planned");
  await maintainer.closeItem(REPO, 4, "completed");
  await claw.waitUntilIdle();
  expect(claw.getProposal(2).body).toContain("**Reopen** #3");
  expect(listProposalComments(claw, 4)).toEqual([]);
  expect(claw.repo.getIssue(3).state).toBe("closed");
  await claw.approveProposal(2);
  expect(claw.repo.getIssue(3).state).toBe("open");

  await maintainer.reopenItem(REPO, 4);
  claw.github.hooks.dropDeliveries("issues.closed");
  await maintainer.closeItem(REPO, 4, "not_planned");
  await claw.runDelayedJobs();
  await claw.runDelayedJobs();
  expect(listProposalComments(claw, 4)).toEqual([expect.stringContaining("**Reopen** #5")]);
});

it("proposes to reopen duplicates when their canonical pull request is closed unmerged", async () => {
  const pull = { title: "Embed the fonts", pull: { files: ["pdf.js"] } };
  const claw = await startClaw({ issues: [TWO_DUPLICATE_PAIRS[0], pull, pull] });
  await closeDuplicates(claw, "#2 #3");
  await claw.github.actAs("maintainer").closeItem(REPO, 2);
  await claw.waitUntilIdle();
  expect(claw.getProposal(2).body).toContain("without being merged");
});
