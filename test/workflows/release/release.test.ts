import { describe, expect, it } from "vitest";
import { callFinish } from "../../../fakes/model/steps.ts";
import { requireVersion, resolveReleaseName } from "../../../src/workflows/release/version.ts";
import { REPO, startClaw } from "../../support/claw.ts";

const FILES = { "package.json": '{ "name": "widgets", "version": "1.0.0" }\n', ".github/claw.yml": 'setup: "true"\n' };
const listGatedActions = (claw) =>
  claw
    .listGatedWrites()
    .map(({ action }) => action)
    .filter((action) => !action.startsWith("git."));

async function startWithForkPullRequest(repo = {}, otherRepos = {}) {
  const claw = await startClaw({ repos: { [REPO]: { files: FILES, ...repo }, ...otherRepos } });
  const pull = await claw.github
    .actAs("outsider")
    .openPullRequest(REPO, { title: "Rename the option", files: { "a.js": "1\n" } });
  return { claw, number: pull.number, head: pull.head.sha, branch: pull.head.ref, fork: pull.head.repo.full_name };
}

describe("/claw merge", () => {
  it("waits for checks, reviews and threads, and then merges by a method that is allowed", async () => {
    const { claw, number, head } = await startWithForkPullRequest({
      mergeMethods: ["rebase"],
      protection: { checks: ["test"], reviews: 1 },
    });
    const { github } = claw;
    await github.ci.reportCheck(REPO, head, { name: "test" });
    await github
      .actAs("admin")
      .submitReview(REPO, number, { event: "COMMENT", comments: [{ path: "a.js", line: 1, body: "Why?" }] });
    expect((await claw.postComment(number, "/claw merge --method squash")).at(-1)).toContain(
      "only by the rebase method",
    );
    await claw.postComment(number, "/claw merge");
    expect(claw.getProposal(number).body).toMatch(
      /by the rebase method.*`CI \/ test` to finish.*required review.*1 review thread/s,
    );
    await claw.approveProposal(number);

    const steps = [
      () => github.ci.reportCheck(REPO, head, { name: "test", conclusion: "failure" }),
      () => github.actAs("admin").submitReview(REPO, number, { event: "APPROVE" }),
      () => github.ci.reportCheck(REPO, head, { name: "test", conclusion: "success" }),
      () => github.actAs("admin").resolveThread(REPO, number, claw.repo.listReviewComments(number)[0].id),
    ];
    github.injectFault({ method: "PUT", path: "/merge", failAfter: true });
    for (const step of steps) {
      expect(listGatedActions(claw)).toEqual([]);
      await step();
      await claw.waitUntilIdle();
    }
    await expect.poll(() => claw.listBotComments(number).join()).toContain(`#${number} is merged.`);
    expect(github.requests.filter(({ method }) => method === "PUT")).toMatchObject([
      { body: { sha: head, merge_method: "rebase" } },
    ]);
  });

  it("is decided by required checks, asks about a new failure where none is required, and follows a queue", async () => {
    const { claw, number, head } = await startWithForkPullRequest();
    const reportCheck = async (name: string, conclusion?: string) => {
      await claw.github.ci.reportCheck(REPO, head, { name, conclusion });
      await claw.waitUntilIdle();
    };
    await reportCheck("coverage");
    await claw.postComment(number, "/claw merge");
    await claw.approveProposal(number);
    await reportCheck("coverage", "failure");
    expect(claw.getProposal(number).body).toContain("although `CI / coverage` failed");
    await claw.postComment(number, "/claw stop");

    claw.repo.setProtection({ checks: ["test"], mergeQueue: true });
    await claw.postComment(number, "/claw merge");
    expect(claw.getProposal(number).body).toMatch(/through the merge queue.*although `CI \/ coverage` failed/);
    await claw.approveProposal(number);
    await claw.github.ci.reportCheck(REPO, head, { name: "preview", workflow: "Deploy" });
    expect(listGatedActions(claw)).toEqual([]);
    await reportCheck("test", "success");
    expect(listGatedActions(claw)).toEqual(["pull.enqueue"]);
    claw.repo.processQueueEntry(number, "failed_checks");
    await claw.waitUntilIdle();
    expect(claw.listBotComments(number).at(-1)).toContain("left the merge queue without merging: failed checks");

    await claw.postComment(number, "/claw merge");
    await claw.approveProposal(number);
    claw.repo.processQueueEntry(number);
    await claw.waitUntilIdle();
    expect(claw.listBotComments(number).join()).toContain(`#${number} is merged.`);
    expect(claw.github.requests.findLast(({ path }) => path.includes("/check-runs")).body).toMatchObject({
      name: "Claw: merge",
      conclusion: "success",
    });
  });

  it("cancels the approval on a new push, even if its webhook is lost", async () => {
    const { claw, number, head, branch, fork } = await startWithForkPullRequest();
    await claw.github.ci.reportCheck(REPO, head, { name: "test" });
    await claw.postComment(number, "/claw merge");
    await claw.approveProposal(number);
    claw.github.hooks.dropDeliveries("pull_request.synchronize");
    await claw.github.actAs("outsider").pushFiles(fork, branch, { "a.js": "2\n" });
    await claw.github.ci.reportCheck(REPO, head, { name: "test", conclusion: "success" });
    await claw.waitUntilIdle();
    expect([listGatedActions(claw), claw.listBotComments(number).at(-1)]).toEqual([
      [],
      expect.stringContaining("new push"),
    ]);
  });

  it("does not merge over a maintainer's request for changes, or a conflict", async () => {
    const { claw, number } = await startWithForkPullRequest();
    await claw.github.actAs("admin").submitReview(REPO, number, { event: "REQUEST_CHANGES", body: "No" });
    await claw.postComment(number, "/claw merge");
    await claw.approveProposal(number);
    await claw.github.actAs("maintainer").pushFiles(REPO, "main", { "a.js": "other\n" });
    await claw.github.actAs("admin").submitReview(REPO, number, { event: "APPROVE" });
    await claw.waitUntilIdle();
    expect([listGatedActions(claw), claw.listBotComments(number).at(-1)]).toEqual([
      [],
      expect.stringContaining("`/claw rebase`"),
    ]);
  });
});

describe("/claw release", () => {
  it("proposes the bump, then the tag on its merge, and reports how the workflow ended", async () => {
    const claw = await startClaw({ files: FILES, issues: [{ number: 1, title: "Release" }] });
    const maintainer = claw.github.actAs("maintainer");
    const initialCommit = claw.repo.getSha("main");
    await maintainer.pushFiles(REPO, "main", { "old.js": "1\n" });
    await maintainer.requestRest("POST", `/repos/${REPO}/releases`, { tag_name: "1.0.0" });
    claw.github.advanceClock(60_000);
    const backport = await maintainer.pushFiles(REPO, "0.x", { "old.js": "0\n" }, { from: initialCommit });
    await maintainer.requestRest("POST", `/repos/${REPO}/git/refs`, { ref: "refs/tags/0.9.1", sha: backport });
    await maintainer.pushFiles(REPO, "main", { "a.js": "1\n" }, { message: "Add the widget" });
    expect((await claw.postComment(1, "/claw release 1.0.0")).at(-1)).toContain("exists already");

    await claw.postComment(1, "/claw release 1.1.0");
    expect(claw.model.listTurns("releaser")[0].task).toMatch(/Previous tag: 1\.0\.0.*Add the widget/s);
    expect(claw.getProposal(1).body).toContain('+{ "name": "widgets", "version": "1.1.0" }');
    await claw.approveProposal(1);
    expect(claw.listBotComments(1).join()).toContain("Waiting for #2 to merge");
    expect((await claw.postComment(1, "/claw release v1.1.0")).at(-1)).toContain("already releasing `1.1.0`");

    claw.github.hooks.dropDeliveries("pull_request.closed");
    const { sha } = await maintainer.mergePullRequest(REPO, 2);
    await maintainer.pushFiles(REPO, "main", { "later.js": "1\n" });
    await claw.restart();
    await claw.github.ci.reportCheck(REPO, sha, { conclusion: "success", branch: "main", event: "push" });
    await claw.waitUntilIdle();
    expect(claw.getProposal(1).body).toContain(`**Tag** \`${sha}\` as \`1.1.0\``);
    expect(claw.repo.listReleases()).toHaveLength(1);

    claw.github.injectFault({ method: "POST", path: "/releases", failAfter: true });
    await claw.approveProposal(1);
    await expect.poll(() => claw.listBotComments(1).join()).toContain("Waiting for its workflows");
    expect([claw.repo.getSha("1.1.0"), claw.repo.listReleases().length]).toEqual([sha, 2]);
    await claw.github.ci.reportCheck(REPO, sha, { workflow: "Publish", event: "release", conclusion: "failure" });
    await claw.waitUntilIdle();
    expect(claw.listBotComments(1).at(-1)).toMatch(/did not succeed.*Publish: \[failure\]/s);
  });

  it("keeps an immutable release as a draft until its tag's workflows have attached their assets", async () => {
    const repos = { [REPO]: { files: FILES, immutableReleases: true } };
    const claw = await startClaw({ repos, issues: [{ number: 1, title: "Release" }] });
    const { requestRest, mergePullRequest } = claw.github.actAs("maintainer");
    const uploadAsset = (id: number) => requestRest("POST", `/repos/${REPO}/releases/${id}/assets?name=app.zip`);
    const previous = await requestRest("POST", `/repos/${REPO}/releases`, { tag_name: "1.0.0", draft: true });
    await uploadAsset(previous.id);
    await requestRest("PATCH", `/repos/${REPO}/releases/${previous.id}`, { draft: false });
    await expect(uploadAsset(previous.id)).rejects.toThrow("immutable");
    await claw.postComment(1, "/claw release 1.1.0");
    await claw.approveProposal(1);
    const { sha } = await mergePullRequest(REPO, 2);
    await claw.waitUntilIdle();

    await claw.approveProposal(1);
    await expect.poll(() => claw.listBotComments(1).join()).toContain("stays a draft");
    expect(claw.repo.getSha("1.1.0")).toBe(sha);
    await uploadAsset(claw.repo.listReleases()[1].id);
    claw.github.ci.reportCheck(REPO, sha, { workflow: "Build", event: "push", branch: "1.1.0", conclusion: "success" });
    await claw.runDelayedJobs();
    await claw.runDelayedJobs();
    expect(claw.repo.listReleases().slice(1)).toMatchObject([{ draft: false, assets: [{ name: "app.zip" }] }]);
    expect(claw.github.requests.filter(({ body }) => body?.permissions?.workflows)).toEqual([]);
  });

  it.each([
    ["1.2.0", "v1.1.0", { version: "1.2.0", tag: "v1.2.0", prerelease: false }],
    ["1.2.0-rc.1", "1.1.0", { version: "1.2.0-rc.1", tag: "1.2.0-rc.1", prerelease: true }],
    ["V3.0b2", "2.9", { version: "3.0b2", tag: "v3.0b2", prerelease: true }],
    ["2027.1.post1", undefined, { version: "2027.1.post1", tag: "v2027.1.post1", prerelease: false }],
  ])("resolves %s after the tag %s", (requestedVersion, previousTag, expected) => {
    expect(
      resolveReleaseName(requireVersion(requestedVersion), previousTag && { name: previousTag, commit: "" }),
    ).toEqual(expected);
  });

  it.each(["next", "1", "1.0/../x", "1.0.lock", "1..2", undefined])("rejects the version %s", (requestedVersion) => {
    expect(() => requireVersion(requestedVersion)).toThrow("/claw release 1.4.0");
  });
});

describe("dependent repositories", () => {
  const settings = {
    ".github/claw.yml": "dependents: [acme/second, acme/first, acme/locked, acme/public, acme/absent]\n",
  };
  const dependents = {
    "acme/first": { private: true },
    "acme/second": { private: true },
    "acme/locked": { private: true, roles: { maintainer: "read" } },
    "acme/public": {},
  };

  it("get issues in order, if the approver has write access and nothing private is disclosed", async () => {
    const claw = await startClaw({ repos: { [REPO]: { private: true, files: settings }, ...dependents } });
    const maintainer = claw.github.actAs("maintainer");
    const { number } = await maintainer.openPullRequest(REPO, {
      title: "Rename the option",
      files: { "a.js": "renamed\n" },
    });
    await maintainer.mergePullRequest(REPO, number);
    await claw.waitUntilIdle();
    expect(claw.model.listTurns("follow-up")[0].task).toContain("+renamed");
    expect(claw.listBotComments(number)[0]).toMatch(/`acme\/public` is public.*not installed on `acme\/absent`/s);
    expect(listGatedActions(claw)).toEqual([]);

    claw.github.injectFault({ method: "POST", path: "/acme/first/issues", failAfter: true });
    await claw.approveProposal(number);
    await expect.poll(() => claw.listBotComments(number).at(-1)).toContain("no write access to `acme/locked`");
    expect(claw.listGatedWrites().map(({ repo }) => repo)).toEqual(["acme/second", "acme/first"]);
    expect(claw.github.getRepo("acme/first").getIssue(1).body).toContain(`${REPO}#${number}`);
  });

  it("get no issue for a merge that does not affect them", async () => {
    const { claw, number } = await startWithForkPullRequest(
      { files: { ".github/claw.yml": "dependents: [acme/public]\n" } },
      dependents,
    );
    claw.model.enqueueSteps("follow-up", callFinish({ issues: [] }));
    await claw.github.actAs("maintainer").mergePullRequest(REPO, number);
    await claw.waitUntilIdle();
    expect([claw.model.listTurns().length, claw.listBotComments(number)]).toEqual([1, []]);
  });
});
