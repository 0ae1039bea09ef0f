import { expect, onTestFinished, test, vi } from "vitest";
import { REPO, startGitHubWithClients } from "./support.ts";

const buildRepositoryQuery = (fields: string) => `{ repository(owner: "acme", name: "widgets") { ${fields} } }`;

test.each([
  ["issues { nodes { id } }", "MISSING_PAGINATION_BOUNDARIES"],
  ["issues(first: 101) { nodes { id } }", "EXCESSIVE_PAGINATION"],
  [
    "issues(first: 100) { nodes { comments(first: 100) { nodes { reactions(first: 50) { nodes { id } } } } } }",
    "MAX_NODE_LIMIT_EXCEEDED",
  ],
])("rejects %s", async (fields, type) => {
  const { octokit } = await startGitHubWithClients();
  await expect(octokit.graphql(buildRepositoryQuery(fields))).rejects.toMatchObject({ errors: [{ type }] });
});

test("returns partial data with NOT_FOUND, and logs a field that has no resolver", async () => {
  const { repo, octokit } = await startGitHubWithClients();
  repo.seedItems([{ title: "Here" }]);
  await expect(
    octokit.graphql(buildRepositoryQuery("a: issue(number: 1) { title } b: issue(number: 9) { title }")),
  ).rejects.toMatchObject({
    data: { repository: { a: { title: "Here" }, b: null } },
    errors: [{ type: "NOT_FOUND", path: ["repository", "b"] }],
  });
  const consoleError = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => consoleError.mockRestore());
  await expect(octokit.graphql(buildRepositoryQuery("homepageUrl"))).rejects.toThrow(
    "no resolver for Repository.homepageUrl",
  );
  expect(consoleError).toHaveBeenCalled();
});

test("keeps a cursor valid while items are updated", async () => {
  const { repo, octokit, maintainer } = await startGitHubWithClients();
  repo.seedItems([1, 2, 3].map((day) => ({ title: "Old", createdAt: `2020-01-0${day}` })));
  const fetchPage = async (cursor: string | null) => {
    const issues = `issues(first: 2, after: ${JSON.stringify(cursor)}, orderBy: {field: UPDATED_AT, direction: ASC})`;
    return (await octokit.graphql(buildRepositoryQuery(`${issues} { nodes { number } pageInfo { endCursor } }`)))
      .repository.issues;
  };
  const { pageInfo } = await fetchPage(null);
  await maintainer.createComment(REPO, 1, "Bump");
  expect((await fetchPage(pageInfo.endCursor)).nodes).toEqual([{ number: 3 }, { number: 1 }]);
});

test("reads an issue, its duplicate and its pull request in one query", async () => {
  const { github, repo, octokit, maintainer } = await startGitHubWithClients();
  repo.seedItems([
    { title: "Crash" },
    { title: "Again", duplicateOf: 1, author: null, comments: [{ author: "claw[bot]", body: "Hi" }] },
  ]);
  const { head } = await github
    .actAs("outsider")
    .openPullRequest(REPO, { title: "Fix", body: "Fixes #1", files: { a: "1\n" } });
  github.ci.reportCheck(REPO, head.sha, { conclusion: "failure" });
  await maintainer.submitReview(REPO, 3, { event: "REQUEST_CHANGES", comments: [{ path: "a", line: 1, body: "No" }] });
  await maintainer.resolveThread(REPO, 3, repo.listReviewComments(3)[0].id);

  const { repository } = await octokit.graphql(
    buildRepositoryQuery(`
      defaultBranchRef { name target { oid ... on Commit { tree { entries { name } } } } }
      object(expression: "HEAD:README.md") { ... on Blob { text } }
      a: issue(number: 1) {
        closedByPullRequestsReferences(first: 5) { nodes { number } }
        timelineItems(first: 5, itemTypes: [CROSS_REFERENCED_EVENT]) { nodes { ... on CrossReferencedEvent { willCloseTarget } } }
      }
      b: issue(number: 2) { body stateReason author { login } duplicateOf { number } comments(last: 1) { nodes { author { __typename login } } } }
      c: issueOrPullRequest(number: 3) { ... on PullRequest {
        isCrossRepository mergeable mergeStateStatus reviewDecision files(first: 5) { nodes { path changeType } }
        reviewThreads(first: 5) { nodes { isResolved comments(first: 1) { nodes { line } } } }
        commits(last: 1) { nodes { commit { statusCheckRollup { state contexts(first: 5) { nodes { ... on CheckRun { conclusion } } } } } } }
      } }`),
  );
  expect(repository).toMatchObject({
    defaultBranchRef: { name: "main", target: { oid: repo.getSha(), tree: { entries: [{ name: "README.md" }] } } },
    object: { text: "# widgets\n" },
    a: {
      closedByPullRequestsReferences: { nodes: [{ number: 3 }] },
      timelineItems: { nodes: [{ willCloseTarget: true }] },
    },
    b: { body: "", stateReason: "DUPLICATE", author: null, duplicateOf: { number: 1 } },
    c: {
      isCrossRepository: true,
      mergeable: "MERGEABLE",
      mergeStateStatus: "UNSTABLE",
      reviewDecision: "CHANGES_REQUESTED",
    },
  });
  expect(repository.b.comments.nodes).toEqual([{ author: { __typename: "Bot", login: "claw" } }]);
  expect(repository.c.files.nodes).toEqual([{ path: "a", changeType: "ADDED" }]);
  expect(repository.c.reviewThreads.nodes).toEqual([{ isResolved: true, comments: { nodes: [{ line: 1 }] } }]);
  expect(repository.c.commits.nodes[0].commit.statusCheckRollup).toEqual({
    state: "FAILURE",
    contexts: { nodes: [{ conclusion: "FAILURE" }] },
  });
});
