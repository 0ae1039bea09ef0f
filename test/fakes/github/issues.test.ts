import { expect, test } from "vitest";
import { getErrorStatus, REPO, REPO_PARAMS, startGitHubWithClients } from "./support.ts";

test("closes a duplicate by the canonical issue's id, and logs the actor", async () => {
  const { github, repo, octokit } = await startGitHubWithClients();
  repo.seedItems([{ title: "Crash" }, { title: "Crash too", author: null }]);
  const closeAsDuplicate = (duplicate_issue_id: number) =>
    octokit.rest.issues.update({
      ...REPO_PARAMS,
      issue_number: 2,
      state: "closed",
      state_reason: "duplicate",
      duplicate_issue_id,
    });

  expect(await getErrorStatus(closeAsDuplicate(1))).toBe(422);
  expect((await closeAsDuplicate(repo.getIssue(1).id)).data).toMatchObject({
    state_reason: "duplicate",
    body: null,
    user: { login: "ghost" },
  });
  expect(github.writes).toMatchObject([{ by: "claw[bot]", action: "issue.closed", number: 2, duplicateOf: 1 }]);
});

test("paginates comments, and rejects oversized comments and comments on locked threads", async () => {
  const { repo, octokit, maintainer } = await startGitHubWithClients();
  repo.seedItems([{ title: "Busy", comments: Array.from({ length: 130 }, (_, n) => ({ body: `${n}` })) }]);
  const issue = { ...REPO_PARAMS, issue_number: 1 };

  expect((await octokit.rest.issues.listComments(issue)).data).toHaveLength(30);
  expect(await octokit.paginate(octokit.rest.issues.listComments, { ...issue, per_page: 500 })).toHaveLength(130);
  expect(await getErrorStatus(octokit.rest.issues.createComment({ ...issue, body: "x".repeat(65_537) }))).toBe(422);
  await maintainer.lockItem(REPO, 1);
  expect(await getErrorStatus(octokit.rest.issues.createComment({ ...issue, body: "Hello" }))).toBe(403);
});

test("handles deleted issues, transferred issues and renamed repositories", async () => {
  const { github, repo, octokit } = await startGitHubWithClients({ repos: { [REPO]: {}, "acme/other": {} } });
  repo.seedItems([{ title: "Spam" }, { title: "Misplaced" }, { title: "Stays" }]);
  await github.actAs("admin").deleteIssue(REPO, 1);
  await github.actAs("admin").transferIssue(REPO, 2, "acme/other");
  repo.rename("gadgets");
  const getIssue = (issue_number: number) => octokit.rest.issues.get({ ...REPO_PARAMS, issue_number });

  expect(await getErrorStatus(getIssue(1))).toBe(410);
  expect((await getIssue(2)).data.html_url).toBe(`${github.url}/acme/other/issues/1`);
  expect((await getIssue(3)).data.html_url).toBe(`${github.url}/acme/gadgets/issues/3`);
});

test("enforces user roles", async () => {
  const { github, repo, octokit } = await startGitHubWithClients();
  repo.seedItems([{ title: "Crash", author: "reporter" }]);
  const getPermission = async (username: string) =>
    (await octokit.rest.repos.getCollaboratorPermissionLevel({ ...REPO_PARAMS, username })).data;

  expect(await getPermission("triager")).toMatchObject({ permission: "read", role_name: "triage" });
  expect(await getPermission("maintainer")).toMatchObject({ permission: "write" });
  expect(await getErrorStatus(github.actAs("outsider").addLabels(REPO, 1, "claw:fix"))).toBe(403);
  expect(await getErrorStatus(github.actAs("outsider").closeItem(REPO, 1))).toBe(403);
  await github.actAs("triager").addLabels(REPO, 1, "claw:fix");
  await octokit.rest.issues.removeLabel({ ...REPO_PARAMS, issue_number: 1, name: "claw:fix" });
  expect(await github.actAs("reporter").closeItem(REPO, 1)).toMatchObject({ state: "closed", labels: [] });
});

test("enforces a token's permissions, repository scope and expiry", async () => {
  const { github, repo, createToken, createClient, app } = await startGitHubWithClients({
    repos: { [REPO]: {}, "acme/secret": { private: true } },
  });
  const scopedClient = createClient(
    { token: await createToken({ repository_ids: [repo.id], permissions: { issues: "read" } }) },
    `${github.url}/api/v3`,
  );

  expect((await scopedClient.rest.issues.listForRepo(REPO_PARAMS)).data).toEqual([]);
  expect(await getErrorStatus(scopedClient.rest.issues.create({ ...REPO_PARAMS, title: "No" }))).toBe(403);
  expect(await getErrorStatus(scopedClient.rest.repos.get({ owner: "acme", repo: "secret" }))).toBe(404);
  await expect(scopedClient.graphql('{ repository(owner: "acme", name: "secret") { id } }')).rejects.toThrow(
    "Could not resolve",
  );
  expect(await getErrorStatus(createToken({ permissions: { workflows: "write" } }))).toBe(422);
  expect((await app.rest.apps.getAuthenticated()).data).toMatchObject({ slug: "claw", owner: { login: "acme" } });
  github.advanceClock(3_600_000);
  expect(await getErrorStatus(scopedClient.rest.issues.listForRepo(REPO_PARAMS))).toBe(401);
});

test("enforces the secondary rate limit when enabled", async () => {
  const { github, octokit } = await startGitHubWithClients({ limits: { perMinute: 2 } });
  const createIssue = () => octokit.rest.issues.create({ ...REPO_PARAMS, title: "Again" });
  await createIssue();
  await createIssue();
  await expect(createIssue()).rejects.toMatchObject({
    status: 403,
    response: { headers: { "retry-after": expect.any(String) } },
  });
  github.advanceClock(60_000);
  expect((await createIssue()).headers["x-ratelimit-remaining"]).toBe("4996");
});
