import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { getErrorStatus, REPO, REPO_PARAMS, startGitHubWithClients } from "./support.ts";

async function createCheckout(github) {
  const cwd = mkdtempSync(join(tmpdir(), "checkout-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const env = { GIT_TERMINAL_PROMPT: "0", GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
  const runGit = async (...args: string[]) =>
    (await execa("git", ["-c", "user.name=A", "-c", "user.email=a@example.com", ...args], { cwd, env })).stdout;
  await runGit("init", "--initial-branch=trunk");
  return {
    cwd,
    runGit,
    getRemoteUrl: (password: string, repo = REPO) =>
      `${github.url.replace("//", `//x-access-token:${password}@`)}/${repo}.git`,
    async commitFile(path: string) {
      mkdirSync(dirname(join(cwd, path)), { recursive: true });
      writeFileSync(join(cwd, path), "text\n");
      await runGit("add", ".");
      await runGit("commit", "-m", `Add ${path}`);
      return runGit("rev-parse", "HEAD");
    },
  };
}

test("authorizes fetches and pushes by the token in the password", async () => {
  const { github, repo, createToken } = await startGitHubWithClients({ repos: { [REPO]: { private: true } } });
  const { runGit, getRemoteUrl, commitFile } = await createCheckout(github);
  await expect(runGit("fetch", getRemoteUrl("outsider"))).rejects.toThrow("not found");
  await runGit("fetch", "--depth=1", getRemoteUrl(await createToken()), repo.getSha());
  await runGit("checkout", "FETCH_HEAD");
  const sha = await commitFile("new.txt");
  const pushHead = (password: string) => runGit("push", getRemoteUrl(password), "HEAD:refs/heads/topic");

  await expect(pushHead(await createToken({ permissions: { contents: "read" } }))).rejects.toThrow("403");
  await pushHead(await createToken());
  expect(github.writes).toMatchObject([{ by: "claw[bot]", action: "ref.created", ref: "refs/heads/topic", sha }]);
  await commitFile(".github/workflows/ci.yml");
  await expect(pushHead(await createToken())).rejects.toThrow("without `workflows` permission");
  await pushHead("maintainer");
  expect(repo.readFile("topic", ".github/workflows/ci.yml")).toBe("text\n");
});

test("lets the App push to a fork's branch only while its author allows edits", async () => {
  const { github, repo, createToken } = await startGitHubWithClients();
  const outsider = github.actAs("outsider");
  await outsider.openPullRequest(REPO, { title: "Mine", branch: "main", files: { a: "1\n" } });
  const { runGit, getRemoteUrl, commitFile } = await createCheckout(github);
  await runGit("pull", repo.cloneUrl, "refs/pull/1/head");
  const sha = await commitFile("repair.txt");
  const pushHead = async (branch: string) =>
    runGit("push", getRemoteUrl(await createToken(), "outsider/widgets"), `HEAD:refs/heads/${branch}`);

  await expect(pushHead("other")).rejects.toThrow("permission denied");
  await pushHead("main");
  expect(repo.getPullRequest(1).head.sha).toBe(sha);
  await outsider.requestRest("PATCH", `/repos/${REPO}/pulls/1`, { maintainer_can_modify: false });
  await expect(pushHead("main")).rejects.toThrow("403");
  github.getRepo("outsider/widgets").delete();
  expect(repo.getPullRequest(1).head.repo).toBeNull();
});

test("imports a local git repository", async () => {
  const { github } = await startGitHubWithClients();
  const { cwd, commitFile } = await createCheckout(github);
  const sha = await commitFile("a.txt");
  const copy = github.addRepo("acme/copy", { from: cwd });
  expect([copy.listBranches(), copy.getSha()]).toEqual([["trunk"], sha]);
});

test("builds trees, signed commits and refs through Git Data", async () => {
  const { repo, octokit } = await startGitHubWithClients({ repos: { [REPO]: { files: { keep: "1", old: "2" } } } });
  const { git, repos } = octokit.rest;
  const createTree = (...entries) => git.createTree({ ...REPO_PARAMS, base_tree: repo.getTreeSha(), tree: entries });
  const blob = await git.createBlob({ ...REPO_PARAMS, content: btoa("run"), encoding: "base64" });
  const { data } = await createTree(
    { path: "bin/run", mode: "100755", sha: blob.data.sha },
    { path: "link", mode: "120000", content: "keep" },
    { path: "module", mode: "160000", sha: "1".repeat(40) },
    { path: "old", mode: "100644", sha: null },
  );
  expect(data.tree.map(({ path }) => path)).toEqual(["bin", "keep", "link", "module"]);
  expect(await getErrorStatus(createTree({ path: "absent", mode: "100644", sha: null }))).toBe(422);
  expect(await getErrorStatus(createTree({ path: ".github/workflows/ci.yml", mode: "100644", content: "" }))).toBe(403);

  const createCommit = async (fields = {}) =>
    (await git.createCommit({ ...REPO_PARAMS, message: "Go", tree: data.sha, parents: [repo.getSha()], ...fields }))
      .data;
  const [signed, unsigned] = [
    await createCommit(),
    await createCommit({ author: { name: "A", email: "a@example.com" } }),
  ];
  expect([signed.verification.verified, unsigned.verification.verified]).toEqual([true, false]);
  await git.createRef({ ...REPO_PARAMS, ref: "refs/heads/claw/go", sha: signed.sha });
  expect(await getErrorStatus(git.updateRef({ ...REPO_PARAMS, ref: "heads/claw/go", sha: unsigned.sha }))).toBe(422);
  expect(
    (await repos.getContent({ ...REPO_PARAMS, path: "bin/run", ref: "claw/go", mediaType: { format: "raw" } })).data,
  ).toBe("run");
  expect((await repos.compareCommitsWithBasehead({ ...REPO_PARAMS, basehead: "main...claw/go" })).data).toMatchObject({
    status: "ahead",
    ahead_by: 1,
  });

  await repos.createOrUpdateFileContents({ ...REPO_PARAMS, path: "docs/a.md", message: "Add", content: btoa("a") });
  await repos.createRelease({ ...REPO_PARAMS, tag_name: "v1.0.0" });
  expect(repo.readFile("v1.0.0", "docs/a.md")).toBe("a");
  expect(await getErrorStatus(repos.createRelease({ ...REPO_PARAMS, tag_name: "v1.0.0" }))).toBe(422);
});

test("writes the same trees as git", async () => {
  const files = { "a.txt": "1", "a/b/c": "2", "a-b": "3", é: "4", "old/only": "5", file: "6" };
  const { repo, maintainer } = await startGitHubWithClients({ repos: { [REPO]: { files } } });
  await maintainer.pushFiles(REPO, "main", { "old/only": null, "file/nested": "7", "a/b/d": "8" });

  repo.runGit("read-tree", "main");
  expect(repo.runGit("ls-files").split("\n")).toEqual(["a-b", "a.txt", "a/b/c", "a/b/d", "file/nested", "é"]);
  expect(repo.runGit("write-tree")).toBe(repo.getTreeSha());
  expect(repo.runGit("fsck", "--strict", "--no-dangling")).toBe("");
});
