import { expect, test } from "vitest";
import { createProject, FIX, fenceShellScript, parseApprovedTree, REPO } from "../coding/support.ts";
import { startClaw } from "../support/claw.ts";

const [ISSUE, PULL] = [1, 2];

test("a large-tier issue goes from spec to release, across restarts", { timeout: 240_000 }, async () => {
  const claw = await startClaw(createProject());
  const { github, repo } = claw;
  const reviewer = github.actAs("admin");
  const getHeadSha = (number = PULL) => repo.getSha(`refs/pull/${number}/head`);
  const listCalledRoles = () => claw.model.listTurns().map(({ role }) => role);

  async function approveMatchingProposal(number: number, expectedBody: RegExp) {
    const proposal = claw.getProposal(number);
    expect(proposal.body).toMatch(expectedBody);
    await claw.approveProposal(number);
    return proposal;
  }

  /** Also asserts that a restart with a pending proposal causes no gated write and no model call. */
  async function approveAfterRestart(number: number, expectedBody: RegExp) {
    const countsBeforeRestart = [claw.listGatedWrites().length, listCalledRoles().length];
    await claw.restart();
    await claw.waitUntilIdle();
    expect([claw.listGatedWrites().length, listCalledRoles().length]).toEqual(countsBeforeRestart);
    return approveMatchingProposal(number, expectedBody);
  }

  await claw.postComment(ISSUE, `/claw fix --tier large\n${fenceShellScript(FIX)}`);
  expect(listCalledRoles()).toEqual(["analyst", "spec-reviewer"]);
  await approveMatchingProposal(ISSUE, /Spec for #1.*\*\*R1\.\*\*/s);

  const codeProposal = await approveAfterRestart(ISSUE, /Fails before and passes after.*a chaos agent.*R1 .*✅ met/s);
  expect(repo.getTreeSha(getHeadSha())).toBe(parseApprovedTree(codeProposal));

  await github.ci.reportCheck(REPO, getHeadSha(), {
    conclusion: "failure",
    log: `No licence.\n${fenceShellScript("echo MIT > LICENSE")}`,
  });
  await claw.waitUntilIdle();
  const ciFixProposal = await approveAfterRestart(PULL, /a real failure.*\+MIT/s);
  expect(repo.getTreeSha(getHeadSha())).toBe(parseApprovedTree(ciFixProposal));

  const comments = [
    { path: "add.sh", line: 1, body: `Say what it does.\n${fenceShellScript("echo '# Adds.' >> add.sh")}` },
  ];
  await reviewer.submitReview(REPO, PULL, { event: "REQUEST_CHANGES", body: "One thing.", comments });
  await claw.postComment(PULL, "/claw address review");
  await approveMatchingProposal(PULL, /\+# Adds\./);
  const [thread, reply] = repo.listReviewComments(PULL);
  expect(reply.body).toContain(`Changed in ${getHeadSha()}.`);

  await github.ci.reportCheck(REPO, getHeadSha(), { conclusion: "success" });
  await claw.postComment(PULL, "/claw merge");
  await approveAfterRestart(PULL, /request for changes to be lifted.*1 review thread/s);
  expect(repo.getIssue(PULL).state).toBe("open");
  await reviewer.submitReview(REPO, PULL, { event: "APPROVE" });
  await reviewer.resolveThread(REPO, PULL, thread.id);
  await claw.waitUntilIdle();
  expect([repo.getTreeSha("main"), repo.getIssue(ISSUE).state]).toEqual([repo.getTreeSha(getHeadSha()), "closed"]);

  await claw.postComment(ISSUE, "/claw release 1.0.0");
  await approveAfterRestart(ISSUE, /Prepare the release of v1\.0\.0.*CHANGELOG\.md/s);
  const { sha } = await github.actAs("maintainer").mergePullRequest(REPO, PULL + 1);
  await claw.waitUntilIdle();
  await approveMatchingProposal(ISSUE, /\*\*Tag\*\* .* as `v1\.0\.0`/);
  await github.ci.reportCheck(REPO, sha, { workflow: "Publish", event: "release", conclusion: "success" });
  await claw.waitUntilIdle();

  expect(claw.listBotComments(ISSUE).join()).toContain("The workflows of `v1.0.0` have succeeded.");
  const releasedFiles = ["add.sh", "LICENSE"].map((path) => String(repo.readFile("v1.0.0", path)));
  expect(releasedFiles).toEqual(["echo $(($1 + $2))\n# Adds.\n", "MIT\n"]);
  expect((await claw.services.runs.list()).map(({ state }) => state)).toEqual(Array(5).fill("done"));
  expect(claw.logs).toEqual([]);
});
