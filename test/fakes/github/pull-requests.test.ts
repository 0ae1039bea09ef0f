import { expect, test } from "vitest";
import { getErrorStatus, REPO, REPO_PARAMS, startGitHubWithClients } from "./support.ts";

test.each(["merge", "squash", "rebase"])(
  "the %s method merges into an updated base and closes the referenced issues",
  async (merge_method) => {
    const { repo, octokit, maintainer } = await startGitHubWithClients();
    repo.seedItems([{ title: "Fixed" }, { title: "Only quoted" }, { title: "Fixed by a commit" }]);
    await maintainer.pushFiles(REPO, "fix", { a: "1\n" }, { message: "Closes #3" });
    await maintainer.pushFiles(REPO, "main", { b: "2\n" });
    const createPullRequest = () =>
      octokit.rest.pulls.create({
        ...REPO_PARAMS,
        title: "Fix",
        body: "Fixes #1, `fixes #2`",
        head: "fix",
        base: "main",
      });
    const mergePullRequest = (sha: string) =>
      octokit.rest.pulls.merge({ ...REPO_PARAMS, pull_number: 4, merge_method, sha });

    const { data } = await createPullRequest();
    expect(await getErrorStatus(createPullRequest())).toBe(422);
    expect(await getErrorStatus(mergePullRequest(repo.getSha()))).toBe(409);
    await mergePullRequest(data.head.sha);
    expect([repo.readFile("main", "a"), repo.readFile("main", "b")]).toEqual(["1\n", "2\n"]);
    expect(repo.listIssues().map(({ state }) => state)).toEqual(["closed", "open", "closed"]);
    expect(repo.getPullRequest(4)).toMatchObject({ merged: true, changed_files: 1 });
  },
);

test("rejects a merge until checks and reviews pass, and on a conflict", async () => {
  const { github, repo, octokit, maintainer } = await startGitHubWithClients({
    repos: { [REPO]: { protection: { checks: ["test"], reviews: 1 } } },
  });
  const { head } = await github.actAs("outsider").openPullRequest(REPO, { title: "Change", files: { a: "1\n" } });
  const states = [repo.getPullRequest(1).mergeable_state];
  const failed = github.ci.reportCheck(REPO, head.sha, { conclusion: "failure", log: "not ok 1\n" });
  expect(
    (await octokit.rest.actions.downloadJobLogsForWorkflowRun({ ...REPO_PARAMS, job_id: failed.id })).data,
  ).toMatch(/Z not ok 1/);
  await maintainer.submitReview(REPO, 1, { event: "APPROVE" });
  expect(await getErrorStatus(maintainer.mergePullRequest(REPO, 1))).toBe(405);

  github.ci.reportCheck(REPO, head.sha, { conclusion: "success" });
  states.push(repo.getPullRequest(1).mergeable_state);
  await github.actAs("admin").pushFiles(REPO, "main", { a: "2\n" });
  expect([...states, repo.getPullRequest(1).mergeable_state]).toEqual(["blocked", "clean", "dirty"]);
  expect(await getErrorStatus(maintainer.mergePullRequest(REPO, 1))).toBe(405);
});

test("rejects the whole review if one comment is outside the diff", async () => {
  const lines = Array.from({ length: 40 }, (_, n) => `line ${n + 1}\n`).join("");
  const { repo, octokit, maintainer } = await startGitHubWithClients({ repos: { [REPO]: { files: { a: lines } } } });
  await maintainer.openPullRequest(REPO, { title: "Edit", files: { a: lines.replace(/line (2|38)\n/g, "edited\n") } });
  const pull = { ...REPO_PARAMS, pull_number: 1 };
  const createReview = (...locations) =>
    octokit.rest.pulls.createReview({
      ...pull,
      event: "COMMENT",
      comments: locations.map((location) => ({ path: "a", body: "Hm", ...location })),
    });

  expect((await octokit.rest.pulls.get({ ...pull, mediaType: { format: "diff" } })).data).toContain("+edited");
  expect(await getErrorStatus(createReview({ line: 2 }, { line: 20 }))).toBe(422);
  expect(await getErrorStatus(createReview({ start_line: 2, line: 38 }))).toBe(422);
  expect(await getErrorStatus(maintainer.submitReview(REPO, 1, { event: "APPROVE" }))).toBe(422);
  expect(repo.listReviews(1)).toEqual([]);
  await createReview({ start_line: 1, line: 2 });
  const [{ id }] = repo.listReviewComments(1);
  expect(await maintainer.replyToReviewComment(REPO, 1, id, "Done")).toMatchObject({ in_reply_to_id: id, line: 2 });
});

test("reports CHANGES_REQUESTED until the review is dismissed", async () => {
  const { github, octokit, maintainer } = await startGitHubWithClients();
  await github.actAs("outsider").openPullRequest(REPO, { title: "Change" });
  const { id } = await maintainer.submitReview(REPO, 1, { event: "REQUEST_CHANGES", body: "Not yet" });
  const query = '{ repository(owner: "acme", name: "widgets") { pullRequest(number: 1) { reviewDecision } } }';
  const getDecision = async () => (await octokit.graphql(query)).repository.pullRequest.reviewDecision;

  expect(await getDecision()).toBe("CHANGES_REQUESTED");
  await maintainer.requestRest("PUT", `/repos/${REPO}/pulls/1/reviews/${id}/dismissals`, { message: "Resolved" });
  expect(await getDecision()).toBeNull();
});
