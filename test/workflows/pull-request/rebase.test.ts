import { expect, test } from "vitest";
import { callFinish, callTool } from "../../../fakes/model/steps.ts";
import { fenceShellScript, getLastRun, REPO, startWithPullRequest, startWithTestedPullRequest } from "./support.ts";

const listCommitSubjects = (claw) =>
  claw.repo.runGit("log", "--format=%an: %s", "main..refs/pull/1/head").trim().split("\n");

test("conflicts are resolved, authors kept and the result verified, across a restart", async () => {
  const { claw, head, getHeadSha } = await startWithTestedPullRequest({ author: "outsider" });
  expect((await claw.postComment(1, "/claw rebase")).join()).toContain("already up to date");
  await claw.github.actAs("outsider").pushFiles("outsider/widgets", "notes", { "b.txt": "b\n" }, { message: "Add b" });
  const main = await claw.github.actAs("maintainer").pushFiles(REPO, "main", { "notes.txt": "zero\n" });

  claw.model.enqueueSteps(
    "conflict-resolver",
    callFinish({ summary: "Nothing to do." }),
    callTool("shell", { command: "printf 'zero\\none\\n' > notes.txt" }),
    callFinish({ summary: "Kept both lines." }),
  );
  await claw.postComment(1, "/claw rebase");
  expect(claw.model.listTurns("conflict-resolver")[1].calls[0].output).toContain(
    "Conflict markers remain in `notes.txt`",
  );
  const { body } = claw.getProposal(1);
  for (const text of ["Kept both lines.", "**unsigned**", "rewrites the branch", "The tests pass"]) {
    expect(body).toContain(text);
  }

  await claw.restart();
  await claw.approveProposal(1);
  expect(getHeadSha()).not.toBe(head);
  expect(claw.repo.runGit("rev-parse", `${getHeadSha()}~2`).trim()).toBe(main);
  expect(listCommitSubjects(claw)).toEqual(["outsider: Add b", "outsider: Add notes"]);
  expect(claw.repo.readFile(getHeadSha(), "notes.txt")).toBe("zero\none\n");
});

test("only the pull request's own commits are replayed after its parent was squash-merged", async () => {
  const { claw, getHeadSha } = await startWithPullRequest();
  const maintainer = claw.github.actAs("maintainer");
  const parentHead = await maintainer.pushFiles(REPO, "notes", { "notes.txt": "two\n" });
  await maintainer.requestRest("POST", `/repos/${REPO}/git/refs`, { ref: "refs/heads/child", sha: parentHead });
  await maintainer.pushFiles(REPO, "child", { "notes.txt": "three\n" }, { message: "Say three" });
  await maintainer.requestRest("POST", `/repos/${REPO}/pulls`, { title: "Say three", head: "child", base: "main" });
  await maintainer.requestRest("PUT", `/repos/${REPO}/pulls/1/merge`, { merge_method: "squash" });
  await claw.postComment(2, "/claw rebase");
  await claw.approveProposal(2);
  expect(claw.model.listTurns("conflict-resolver")).toEqual([]);
  expect(claw.repo.runGit("log", "--format=%s", `main..${getHeadSha(2)}`).trim()).toBe("Say three");
  expect(claw.repo.readFile(getHeadSha(2), "notes.txt")).toBe("three\n");
});

test("a rebase that breaks the tests is fixed in an additional commit by Claw", async () => {
  const { claw } = await startWithTestedPullRequest({ files: { "tests/notes.sh": "test -f README.md\n" } });
  await claw.github.actAs("maintainer").pushFiles(REPO, "main", { "README.md": null, "README.txt": "Widgets\n" });
  await claw.postComment(1, `/claw rebase\n${fenceShellScript("sed -i s/README.md/README.txt/ tests/notes.sh")}`);
  expect(claw.model.listTurns("implementer")[0].task).toContain("not ok 1 - tests/notes.sh");
  await claw.approveProposal(1);

  expect(listCommitSubjects(claw)).toEqual(["claw[bot]: Apply the requested change", "maintainer: Add notes"]);
});

test("a clean rebase needs no model, restores no dropped commit, and overwrites no unseen commit", async () => {
  const { claw, head, getHeadSha } = await startWithPullRequest({
    files: { "fixture.env": `KEY=ghp_${"a1B2".repeat(9)}\n` },
  });
  const maintainer = claw.github.actAs("maintainer");
  const initialSha = claw.repo.getSha("main");
  await maintainer.pushFiles(REPO, "main", { "leak.txt": "oops\n" });
  await claw.postComment(1, "/claw rebase");
  expect(claw.getProposal(1).body).not.toContain("a1B2");
  await maintainer.pushFiles(REPO, "main", { "news.txt": "news\n" }, { from: initialSha, force: true });
  expect((await claw.approveProposal(1)).join()).toContain("`main` no longer has the commit");
  expect(getHeadSha()).toBe(head);

  await claw.postComment(1, "/claw rebase");
  const newHead = await maintainer.pushFiles(REPO, "notes", { "late.txt": "late\n" });
  await claw.approveProposal(1);

  expect(getHeadSha()).toBe(newHead);
  expect((await getLastRun(claw)).summary).toContain("has moved");
  expect(claw.model.listTurns()).toEqual([]);
});

test("a submodule conflict fails the run, and a secret that Claw would add is rejected", async () => {
  const createSubmodule = (digit: string) => ({ vendor: { content: digit.repeat(40), mode: "160000" } });
  const { claw } = await startWithPullRequest({
    repo: { files: { ...createSubmodule("1"), "notes.txt": "" } },
    files: createSubmodule("2"),
  });
  await claw.github.actAs("maintainer").pushFiles(REPO, "main", createSubmodule("3"));
  expect((await claw.postComment(1, "/claw rebase")).at(-1)).toContain("The submodule `vendor` is in conflict");

  await claw.github.actAs("maintainer").pushFiles(REPO, "main", createSubmodule("1"));
  await claw.postComment(1, "/claw rebase");
  const replies = await claw.postComment(
    1,
    `/claw steer\n${fenceShellScript("echo ghp_$(printf 'a1B2%.0s' 1 2 3 4 5 6 7 8 9) > notes.txt")}`,
  );
  expect(replies.at(-1)).toContain("`notes.txt` contains a secret");
});

test("an unwritable fork is rebased into a replacement", async () => {
  const { claw } = await startWithPullRequest({ author: "outsider", maintainerCanModify: false });
  const main = await claw.github.actAs("maintainer").pushFiles(REPO, "main", { "notes.txt": "zero\n" });
  expect((await claw.postComment(1, "/claw fix the notes")).join()).toContain("`/claw rebase` to get a replacement");
  await claw.postComment(1, "/claw rebase");
  expect(claw.getProposal(1).body).not.toContain("rewrites the branch");
  await claw.approveProposal(1);

  expect(claw.repo.readFile("refs/pull/2/head", "notes.txt")).toBe("zero\none\n");
  expect(claw.repo.runGit("log", "-1", "--format=%P %B", "refs/pull/2/head")).toMatch(
    new RegExp(`^${main} Add notes.*Co-authored-by: outsider`, "s"),
  );
});
