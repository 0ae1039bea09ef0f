import { describe, expect, it } from "vitest";
import { callFinish, callTool } from "../../fakes/model/steps.ts";
import { readManifest } from "../../src/cli/manifest.ts";
import { startClaw } from "../support/claw.ts";
import { createUntestedProject, FIX, fenceShellScript, getLastRun, ISSUE, parseApprovedTree, REPO } from "./support.ts";

const LFS_POINTER = `version https://git-lfs.github.com/spec/v1\noid sha256:${"ab".repeat(32)}\nsize 12345\n`;
const DAY_MS = 24 * 3600_000;

describe("publishing a change", () => {
  it("pushes exactly the approved tree, for any file content, branch name or agent commit", async () => {
    const defaultBranch = "trunk;$(touch-pwned)&'x'";
    const files = {
      ".gitattributes": "*.psd filter=lfs diff=lfs -text\n* text=auto\n",
      ".gitignore": "*.log\n",
      ".gitmodules": '[submodule "vendor"]\n\tpath = vendor\n\turl = ../vendor.git\n',
      vendor: { content: "1".repeat(40), mode: "160000" },
      "art.psd": LFS_POINTER,
      "dos.txt": "one\r\ntwo\r\nthree\r\n",
      "tool.sh": "echo tool\n",
      "old name.md": "A page that moves.\n",
      "gone.txt": "bye\n",
    };
    const claw = await startClaw({ repos: { [REPO]: { files, defaultBranch } }, issues: [ISSUE] });
    const script = String.raw`
      printf '\0\377\376' > binary.txt; printf 'caf\351\n' > latin1.md; printf '\357\273\277bom\n' > bom.txt; : > empty
      chmod +x tool.sh; ln -s /etc/passwd link; git mv 'old name.md' 'new name.md'; rm gone.txt
      sed -i s/12345/54321/ art.psd
      echo a > -rf; echo b > 'quote"d $(x) 日本語.txt'; echo c > $'line\nbreak'
      git add -A; git commit -qm 'My own commit'
      echo ignored > scratch.log; echo left > scratch.txt`;
    const edit = callTool("edit", { path: "dos.txt", old: "two\n", new: "2\n" });
    claw.model.enqueueSteps("implementer", edit, callTool("shell", { command: script }));
    await claw.postComment(1, "/claw fix");

    const proposal = claw.getProposal(1);
    for (const line of [
      "**No tests to run.**",
      "`dos.txt`: modified, +1 −1",
      "`tool.sh`: modified, executable",
      "`link`: added, symbolic link",
      "`binary.txt`: added, binary",
      "`new name.md`: renamed from `old name.md`",
      "`scratch.txt`: added",
      "**14 files changed**",
    ]) {
      expect(proposal.body).toContain(line);
    }

    claw.github.advanceClock(DAY_MS);
    await claw.approveProposal(1);
    const [{ head, base }] = claw.repo.listPullRequests();
    expect(claw.repo.getTreeSha(head.ref)).toBe(parseApprovedTree(proposal));
    expect(base.ref).toBe(defaultBranch);
    expect(claw.repo.runGit("rev-parse", `${head.sha}^`).trim()).toBe(claw.repo.getSha(defaultBranch));
    expect(String(claw.repo.readFile(head.ref, "dos.txt"))).toBe("one\r\n2\r\nthree\r\n");
    expect(claw.repo.runGit("ls-tree", head.sha, "vendor")).toMatch(/^160000 commit/);
  });

  it("follows the project's conventions, on the branch that the command names", async () => {
    const claw = await startClaw(
      createUntestedProject({
        ".github/dco.yml": "require: {}\n",
        ".commitlintrc": "{}\n",
        ".github/pull_request_template.md": "## Why\n<!-- Explain. -->\n\n## Checklist\n- [ ] Tests added\n",
      }),
    );
    const maintainer = claw.github.actAs("maintainer");
    for (const branch of ["claw", "release-1"]) {
      const ref = { ref: `refs/heads/${branch}`, sha: claw.repo.getSha("main") };
      await maintainer.requestRest("POST", `/repos/${REPO}/git/refs`, ref);
    }
    const baseSha = await maintainer.pushFiles(REPO, "release-1", { "AGENTS.md": "An untrusted guide.\n" });
    expect(await claw.postComment(1, "/claw fix --draft")).toEqual([expect.stringContaining("no option `--draft`")]);
    expect(await claw.postComment(1, "/claw fix --base release-2")).toEqual([expect.stringContaining("`release-2`")]);

    await claw.postComment(1, `/claw fix --base release-1\n${fenceShellScript(FIX)}`);
    expect(claw.model.listTurns("implementer")[0].task).not.toContain("An untrusted guide");
    expect(claw.getProposal(1).body).toContain("**Sign off** the commit in the approver's name");
    await claw.approveProposal(1);
    const [{ head, base, title, body }] = claw.repo.listPullRequests();
    expect([base.ref, head.ref, title]).toEqual([
      "release-1",
      expect.stringMatching(/^claw-issue-1-/),
      "fix: apply the requested change",
    ]);
    expect(body).toMatch(/## Why\n\n\w.*\n\n## Checklist\n\n- \[ \] Tests added/);
    expect(claw.repo.runGit("log", "-1", "--format=%P %(trailers)", head.sha)).toMatch(
      new RegExp(`^${baseSha} Signed-off-by: .+ <\\d+\\+maintainer@users.noreply`),
    );
  });

  it("checks out the submodules that the App may read, and no private one for a public repository", async () => {
    const claw = await startClaw({
      repos: {
        [REPO]: { files: { "README.md": "Widgets\n" } },
        "acme/data": { files: { "a.txt": "public\n" } },
        "acme/keys": { files: { "a.txt": "private\n" }, private: true },
      },
      issues: [ISSUE],
    });
    const names = ["data", "keys"];
    const { requestRest } = claw.github.actAs("maintainer");
    const content = names.map((name) => `[submodule "${name}"]\npath = ${name}\nurl = ../${name}.git\n`).join("");
    const tree = await requestRest("POST", `/repos/${REPO}/git/trees`, {
      tree: [
        { path: ".gitmodules", mode: "100644", type: "blob", content },
        ...names.map((path) => ({
          path,
          mode: "160000",
          type: "commit",
          sha: claw.github.getRepo(`acme/${path}`).getSha("main"),
        })),
      ],
    });
    const commit = { message: "Add submodules", tree: tree.sha, parents: [claw.repo.getSha("main")] };
    const { sha } = await requestRest("POST", `/repos/${REPO}/git/commits`, commit);
    await requestRest("PATCH", `/repos/${REPO}/git/refs/heads/main`, { sha });
    await claw.postComment(
      1,
      `/claw fix\n${fenceShellScript("git submodule -q update --init data && cat */a.txt > seen.txt")}`,
    );
    expect(claw.getProposal(1).body).toMatch(/\*\*1 file changed\*\*, \+1 .*\+public/s);
  });

  it("pushes nothing if the base conflicts, and reapplies the change on resume", async () => {
    const claw = await startClaw(createUntestedProject());
    await claw.postComment(1, `/claw fix\n${fenceShellScript(FIX)}`);
    const movedSha = await claw.github.actAs("maintainer").pushFiles(REPO, "main", { "add.sh": "expr $1 - $2\n" });
    expect((await claw.approveProposal(1)).at(-1)).toMatch(/conflict.*`add.sh`[\s\S]*The work is kept/);
    expect(claw.listGatedWrites()).toEqual([]);

    claw.model.enqueueSteps("implementer", callTool("shell", { command: "ls tests; sed -i 's/ - / + /' add.sh" }));
    await claw.postComment(1, "/claw resume");
    const { task, calls } = claw.model.listTurns("implementer").at(-1);
    expect(task).toContain("+echo $(($1 + $2))");
    expect(calls[0].output).toContain("sum.sh");
    await claw.approveProposal(1);
    const [{ head }] = claw.repo.listPullRequests();
    expect(claw.repo.runGit("rev-parse", `${head.sha}^`).trim()).toBe(movedSha);
    expect(claw.repo.getTreeSha(head.ref)).toBe(parseApprovedTree(claw.getProposal(1)));
    expect((await getLastRun(claw)).state).toBe("done");
  });

  it("does not restore a commit that was force-pushed out of the base", async () => {
    const claw = await startClaw(createUntestedProject());
    const originalSha = claw.repo.getSha("main");
    await claw.github.actAs("maintainer").pushFiles(REPO, "main", { "leak.txt": "oops\n" });
    await claw.postComment(1, `/claw fix\n${fenceShellScript(FIX)}`);
    await claw.github
      .actAs("maintainer")
      .requestRest("PATCH", `/repos/${REPO}/git/refs/heads/main`, { sha: originalSha, force: true });
    expect((await claw.approveProposal(1)).at(-1)).toMatch(/rewritten[\s\S]*The work is kept/);
    expect(claw.listGatedWrites()).toEqual([]);

    claw.model.enqueueSteps("implementer", callFinish({}));
    await claw.postComment(1, "/claw resume");
    await claw.approveProposal(1);
    const [{ head }] = claw.repo.listPullRequests();
    expect(claw.repo.runGit("diff", "--name-only", originalSha, head.sha)).toBe("add.sh\ntests/sum.sh");
  });

  it("targets the default branch after it is renamed", async () => {
    const claw = await startClaw(createUntestedProject());
    await claw.postComment(1, `/claw fix\n${fenceShellScript(FIX)}`);
    const admin = claw.github.actAs("admin");
    await admin.requestRest("POST", `/repos/${REPO}/git/refs`, {
      ref: "refs/heads/trunk",
      sha: claw.repo.getSha("main"),
    });
    await admin.requestRest("PATCH", `/repos/${REPO}`, { default_branch: "trunk" });
    await admin.requestRest("DELETE", `/repos/${REPO}/git/refs/heads/main`);
    expect((await claw.approveProposal(1)).at(-1)).toMatch(/`main` no longer exists[\s\S]*The work is kept/);

    claw.model.enqueueSteps("implementer", callFinish({}));
    await claw.postComment(1, "/claw resume");
    await claw.approveProposal(1);
    expect(claw.repo.listPullRequests().map(({ base }) => base.ref)).toEqual(["trunk"]);
  });

  it("builds a large tree in several requests, and requests the workflows permission only for an old base", async () => {
    const claw = await startClaw(
      createUntestedProject({
        ".github/workflows/ci.yml": "on: push\n",
        ...Object.fromEntries(Array.from({ length: 210 }, (_, index) => [`docs/${index}`, "a\n"])),
      }),
    );
    const hasRequestedWorkflows = () => claw.github.requests.some(({ body }) => body?.permissions?.workflows);
    const script = "rm -r docs; echo a > docs";
    await claw.postComment(1, `/claw fix --tier small\n${fenceShellScript(script)}`);
    const approvedTree = parseApprovedTree(claw.getProposal(1));
    await claw.github.actAs("maintainer").pushFiles(REPO, "main", { ".github/workflows/ci.yml": "on: fork\n" });
    expect(hasRequestedWorkflows()).toBe(false);
    await claw.approveProposal(1);
    expect(claw.repo.getTreeSha(claw.repo.listPullRequests()[0].head.ref)).toBe(approvedTree);
    expect(hasRequestedWorkflows()).toBe(true);
  });

  it("warns before approval that the App lacks the workflows permission", async () => {
    const { workflows: _, ...permissions } = readManifest().default_permissions;
    const claw = await startClaw({
      ...createUntestedProject({ ".github/workflows/ci.yml": "on: push\n" }),
      permissions,
    });
    await claw.postComment(1, `/claw fix\n${fenceShellScript("echo 'name: CI' >> .github/workflows/ci.yml")}`);
    expect(claw.getProposal(1).body).toMatch(/GitHub will refuse this push.*lacks the `workflows` permission/);
    expect((await claw.approveProposal(1)).at(-1)).toContain("The work is kept");
    expect(claw.listBotComments(1).join()).toContain("`claw doctor` shows");
    expect(claw.repo.listPullRequests()).toEqual([]);
  });
});
