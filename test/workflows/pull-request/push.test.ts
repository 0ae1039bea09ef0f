import { expect, test } from "vitest";
import { callFinish, callTool, hangRequest } from "../../../fakes/model/steps.ts";
import { parseApprovedTree } from "../../coding/support.ts";
import { fenceShellScript, getLastRun, REPO, startWithPullRequest } from "./support.ts";

const AMEND = `/claw fix add a line\n${fenceShellScript("echo two >> notes.txt")}`;

test("`fix` on a pull request pushes the approved tree once, signed, whatever its branch is called", async () => {
  const branch = "a;b$(id)&`x`'#%20|é";
  const { claw, head, getHeadSha } = await startWithPullRequest({ branch, repo: { defaultBranch: "trunk" } });
  expect((await claw.postComment(1, "/claw fix"))[0]).toContain("say what to change");

  await claw.postComment(1, AMEND);
  await claw.postComment(1, `/claw steer one more\n${fenceShellScript("echo three >> notes.txt")}`);
  const proposal = claw.getProposal(1);
  expect(proposal.body).toContain("+three");
  expect(proposal.body).not.toContain("unsigned");
  expect(claw.listGatedWrites()).toEqual([]);

  // GitHub moves the branch and then fails, and someone pushes on top before Claw tries again.
  claw.github.injectFault({ method: "PATCH", path: "/git/refs/", failAfter: true });
  await claw.approveProposal(1);
  const pushedSha = getHeadSha();
  await claw.github.actAs("maintainer").pushFiles(REPO, branch, { "later.txt": "later\n" });
  await claw.runDelayedJobs();

  expect(claw.repo.getTreeSha(pushedSha)).toBe(parseApprovedTree(proposal));
  expect(claw.repo.runGit("rev-parse", `${pushedSha}^`).trim()).toBe(head);
  const commit = await claw.github.actAs("maintainer").requestRest("GET", `/repos/${REPO}/git/commits/${pushedSha}`);
  expect(commit.verification.verified).toBe(true);
  expect(claw.listGatedWrites().filter(({ action }) => action === "ref.updated")).toHaveLength(1);
  expect((await getLastRun(claw)).summary).toContain(`Pushed ${pushedSha} to #1.`);
});

test.each(["maintainer", "outsider"])(
  "nothing is written if the head of %s's branch moves and the webhook is lost",
  async (author) => {
    const { claw, getHeadSha } = await startWithPullRequest({ author });
    await claw.postComment(1, AMEND);
    const { url } = claw.github.hooks;
    claw.github.hooks.url = undefined;
    const source = author === "outsider" ? "outsider/widgets" : REPO;
    const newHead = await claw.github.actAs(author).pushFiles(source, "notes", { "other.txt": "new\n" });
    claw.github.hooks.url = url;

    expect((await claw.approveProposal(1)).join()).toContain(`(skipped): The head of #1 has moved to ${newHead}`);
    expect(claw.listGatedWrites()).toEqual([]);
    expect(getHeadSha()).toBe(newHead);
  },
);

test("a push invalidates the proposals for the previous head, and work in progress on that head is not proposed", async () => {
  const { claw } = await startWithPullRequest();
  await claw.postComment(1, AMEND);
  await claw.postComment(1, "/claw merge");
  const newHead = await claw.github.actAs("maintainer").pushFiles(REPO, "notes", { "other.txt": "new\n" });
  await claw.waitUntilIdle();

  expect(await claw.services.proposals.listOpen((await getLastRun(claw)).repoId)).toEqual([]);
  expect((await claw.approveProposal(1)).join()).toContain(`The head of #1 has moved to ${newHead}`);
  expect(claw.listGatedWrites()).toEqual([]);

  claw.model.enqueueSteps("implementer", async () => {
    await claw.github.actAs("maintainer").pushFiles(REPO, "notes", { "other.txt": "newer\n" });
    return callTool("shell", { command: "echo two >> notes.txt" });
  });
  expect((await claw.postComment(1, "/claw fix add a line")).at(-1)).toContain(
    "proposes nothing.** The head of #1 has moved",
  );
  expect(await claw.services.proposals.listOpen((await getLastRun(claw)).repoId)).toEqual([]);
});

test("a commit that arrives during the push is not overwritten", async () => {
  const { claw, getHeadSha } = await startWithPullRequest({ author: "outsider" });
  await claw.postComment(1, AMEND);
  const heldRequest = claw.github.injectFault({ path: "outsider/widgets.git/info/refs", hold: "before" });
  const approval = claw.approveProposal(1);
  await heldRequest.reached;
  const newHead = await claw.github.actAs("outsider").pushFiles("outsider/widgets", "notes", { "other.txt": "new\n" });
  heldRequest.release();
  await approval;
  await claw.runDelayedJobs();

  expect(getHeadSha()).toBe(newHead);
  expect((await getLastRun(claw)).summary).toContain("has moved");
});

test("a fork's branch named main is pushed to in the fork, unsigned", async () => {
  const { claw, getHeadSha } = await startWithPullRequest({ author: "outsider", branch: "main" });
  const main = claw.repo.getSha("main");
  await claw.postComment(1, AMEND);
  expect(claw.getProposal(1).body).toMatch(/`main` in the fork `outsider\/widgets`.*\*\*unsigned\*\*/s);
  await claw.approveProposal(1);

  expect(claw.github.getRepo("outsider/widgets").readFile("main", "notes.txt")).toBe("one\ntwo\n");
  expect(claw.getProposal(1).body).toContain(getHeadSha());
  expect(claw.repo.getSha("main")).toBe(main);
});

test("the default branch is never pushed to, even as a pull request's head", async () => {
  const { claw } = await startWithPullRequest();
  const maintainer = claw.github.actAs("maintainer");
  await maintainer.pushFiles(REPO, "main", { "news.txt": "news\n" });
  await maintainer.openPullRequest(REPO, { title: "Catch up", branch: "main", base: "notes" });

  for (const command of [AMEND, "/claw rebase"]) {
    expect((await claw.postComment(2, command)).join()).toContain("the default branch, and Claw never pushes there");
  }
  expect(claw.model.listTurns()).toEqual([]);
});

test.each([
  ["does not allow edits", { maintainerCanModify: false }, () => {}],
  ["has been deleted", {}, (claw) => claw.github.getRepo("outsider/widgets").delete()],
])("a fork that %s gets a replacement with credit, and then closes", async (expectedReason, options, prepareFork) => {
  const message = "Add notes\n\nCo-authored-by: Pair [skip ci] <pair@example.com>";
  const files = { "notes.txt": "one\n", "theirs.sh": "echo contributed\n", "yarn.lock": "\n" };
  const { claw } = await startWithPullRequest({ author: "outsider", message, files, body: "Fixes #9", ...options });
  claw.repo.seedItems([{ number: 9, title: "No notes" }]);
  prepareFork(claw);
  await claw.postComment(1, AMEND);
  const { body } = claw.getProposal(1);
  for (const text of [expectedReason, "the repository's secrets", "+echo contributed", "+one\n+two"])
    expect(body).toContain(text);
  expect(body).toMatch(/when it merges: acme\/widgets#9.*changes dependencies: `yarn.lock`/s);

  await claw.approveProposal(1);
  const replacement = claw.repo.listPullRequests().find(({ number }) => number === 10);
  expect(replacement.body).toContain("\nFixes #9\n");
  expect(claw.repo.getTreeSha(replacement.head.sha)).toBe(parseApprovedTree({ body }));
  const trailers = claw.repo.runGit("log", "-1", "--format=%(trailers:key=Co-authored-by)", replacement.head.sha);
  expect(trailers).toMatch(/outsider <.*\nCo-authored-by: Pair \(skip ci\) <pair@example.com>/);
  expect(claw.repo.getIssue(1).state).toBe("closed");
  expect(claw.listBotComments(1).join()).toContain("continues in #10.");
});

test("no replacement is proposed that would be empty", async () => {
  const { claw } = await startWithPullRequest({ author: "outsider", maintainerCanModify: false });
  expect((await claw.postComment(1, `/claw fix undo it\n${fenceShellScript("rm notes.txt")}`)).at(-1)).toContain(
    "undoes all of #1",
  );
});

test("a fork that becomes unwritable after the proposal leads to a replacement, which a later push invalidates", async () => {
  const { claw } = await startWithPullRequest({ author: "outsider" });
  const outsider = claw.github.actAs("outsider");
  await claw.postComment(1, AMEND);
  await outsider.requestRest("PATCH", `/repos/${REPO}/pulls/1`, { maintainer_can_modify: false });
  await claw.approveProposal(1);
  expect(claw.getProposal(1).body).toContain("Replace #1");

  await outsider.pushFiles("outsider/widgets", "notes", { "more.txt": "more\n" });
  await claw.approveProposal(1);
  expect(claw.listGatedWrites()).toEqual([]);
  expect(claw.repo.getIssue(1).state).toBe("open");
});

test("a model that never finishes reaches its step budget across a restart, and its partial work is kept", async () => {
  const { claw } = await startWithPullRequest({
    repo: { files: { ".github/claw.yml": "budget: { run: { steps: 4 } }" } },
  });
  const appendLine = (turn) => callTool("shell", { command: `echo step ${turn.calls.length} >> notes.txt` });
  claw.model.enqueueSteps("implementer", appendLine, appendLine, hangRequest());
  claw.model.setDefaultStep("implementer", appendLine);
  await claw.github.actAs("maintainer").createComment(REPO, 1, "/claw fix go on for ever");
  await expect.poll(() => claw.model.listTurns().length).toBe(3);
  await claw.restart();
  await claw.runDelayedJobs();

  expect((await getLastRun(claw)).summary).toContain("budget of 4");
  expect(claw.model.listTurns()).toHaveLength(5);
  expect(claw.logs).toEqual([]);
  claw.model.enqueueSteps("implementer", callFinish({ title: "Add steps" }));
  await claw.postComment(1, "/claw resume");
  expect(claw.getProposal(1).body).toContain("+step 0\n+step 1\n+step 2\n+step 3\n");
});
