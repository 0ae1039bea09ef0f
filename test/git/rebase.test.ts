import { afterAll, expect, it } from "vitest";
import { createGitFixture } from "../../fakes/git-repositories.ts";
import { createTestSandboxProvider } from "../../fakes/sandbox.ts";
import { pushBranch } from "../../src/git/push.ts";
import { continueRebase, importCommits, rebaseStateSchema, startRebase } from "../../src/git/rebase.ts";
import { Workspace } from "../../src/sandbox/workspace/workspace.ts";

const fixture = createGitFixture();
const { provider, close } = createTestSandboxProvider();
afterAll(async () => {
  await close();
  fixture.close();
});

const committer = { name: "claw[bot]", email: "bot@example.com" };

it("stops at each conflict, resumes on any machine, and preserves authors and messages", async () => {
  const repo = fixture.createRepository("echo 1 >a; echo 1 >b");
  repo.runShell("git checkout -qb topic");
  repo.createCommit("export GIT_AUTHOR_NAME=Zoë GIT_AUTHOR_DATE='1500000000 +0530'; echo topic >a", "Édit a\n\n# Why");
  repo.createCommit("echo new >c", "Add c");
  const head = repo.createCommit("echo topic >b", "Edit b");
  const onto = repo.createCommit("git checkout -q trunk; echo trunk >a; rm b");

  async function resolveConflict(stored: unknown, command: string) {
    const mirror = fixture.createMirrorCache().getMirror(repo.remote);
    const rebase: any = rebaseStateSchema.parse(JSON.parse(JSON.stringify(stored)));
    await importCommits(mirror, rebase.commits);
    const { change } = rebase.conflict;
    const workspace = await Workspace.checkout(await provider.create("run"), mirror, { commit: change.base, change });
    return continueRebase(mirror, rebase, (await workspace.run(command)).change);
  }

  const first = await startRebase(repo.mirror, { head, onto, committer });
  expect(first.conflict).toMatchObject({ subject: "Édit a", paths: ["a"] });
  await expect(resolveConflict(first, "sed -i 1d a")).rejects.toThrow("Conflict markers remain in `a`.");
  const second = await resolveConflict(first, "sed -i '/^[<=>]/d' a");
  expect(second.conflict).toMatchObject({ subject: "Edit b", paths: ["b"] });
  const completed = await resolveConflict(second, "true");
  expect(completed.conflict).toBeUndefined();

  const gateMirror = fixture.createMirrorCache().getMirror(repo.remote);
  await importCommits(gateMirror, completed.commits);
  const outcome = await pushBranch(gateMirror, {
    to: repo.remote,
    branch: "topic",
    commit: completed.commits.head,
    expected: head,
  });
  expect(outcome).toEqual({ status: "pushed" });
  const readAuthorship = (tip: string) => repo.runShell(`git log --format='%an %ae %ai %B' trunk..${tip}`);
  expect(readAuthorship("topic")).toBe(readAuthorship(head));
  expect(repo.runShell("git fsck --strict --no-dangling; git rev-parse topic~3; git log -1 --format=%cn topic")).toBe(
    `${onto}\nclaw[bot]`,
  );
  expect(repo.runShell("git show topic:a topic:b topic:c")).toBe("trunk\ntopic\ntopic\nnew");
});

it("matches git rebase for merge commits and already applied commits", async () => {
  const repo = fixture.createRepository("seq 20 >a");
  repo.createCommit("git checkout -qb topic; echo same >picked", "Picked");
  repo.createCommit("git checkout -q trunk; sed -i 1d a");
  const head = repo.createCommit("git checkout -q topic; git merge -q --no-edit trunk >&2; echo 21 >>a", "Append");
  const onto = repo.createCommit("git checkout -q trunk; echo same >picked");

  const { commits, conflict } = await startRebase(repo.mirror, { head, onto, committer });
  expect(conflict).toBeUndefined();
  expect(await repo.mirror.listCommits(commits.head, { since: onto })).toMatchObject([{ message: "Append" }]);
  expect(await repo.mirror.resolveTree(commits.head)).toBe(
    repo.runShell("git rebase -q trunk topic; git rev-parse HEAD^{tree}"),
  );
});

it("leaves an up-to-date branch unchanged, and rejects an unrelated history", async () => {
  const repo = fixture.createRepository("echo 1 >a");
  const head = repo.createCommit("echo 2 >a");
  expect((await startRebase(repo.mirror, { head, onto: repo.base, committer })).commits.head).toBe(head);
  const onto = repo.createCommit("git checkout -q --orphan other");
  await expect(startRebase(repo.mirror, { head, onto, committer })).rejects.toThrow("shares no history");
});
