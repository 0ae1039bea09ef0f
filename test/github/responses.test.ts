import { expect, it } from "vitest";
import { readSettings } from "../../src/github/contents.ts";
import { readItems } from "../../src/github/items.ts";
import { readReviewThreads } from "../../src/github/reviews.ts";
import { RetryLaterError } from "../../src/lib/retry-later.ts";
import { readClusterItems } from "../../src/workflows/triage/cluster/read.ts";
import { REPO, startClaw } from "../support/claw.ts";
import { createCrashReport } from "../support/duplicates.ts";

it("handles truncated, partial, out-of-order and nonstandard responses from GitHub", async () => {
  const claw = await startClaw({
    repos: { [REPO]: { files: { ".github/claw.yml": "supervised: true\n" } }, "acme/secret": { private: true } },
    issues: [12, 15, 16].map((number) => createCrashReport(number)),
  });
  const { github, services } = claw;
  await github.actAs("maintainer").openIssue("acme/secret", { title: "Ours", body: `See ${REPO}#12` });
  await claw.waitUntilIdle();
  const client = await services.github.getClientByName(REPO);

  // A truncated body is neither a missing file nor an empty list.
  github.injectFault({ path: "claw.yml", breakOff: true });
  expect((await readSettings(client)).supervised).toBe(true);
  github.injectFault({ path: "/app/installations?", breakOff: true });
  await expect(services.github.listInstalledRepos()).rejects.toThrow();

  // A token is scoped to one repository, so a mention from another private repository is forbidden.
  expect(await readClusterItems(client, [12])).toMatchObject([{ number: 12, links: [] }]);

  const resourceLimitResponse = {
    status: 200,
    body: { errors: [{ type: "RESOURCE_LIMITS_EXCEEDED", message: "Too much" }] },
  };
  github.injectFault({ body: /item12.*item15/, answer: resourceLimitResponse, times: Number.POSITIVE_INFINITY });
  expect([...(await readItems(client, [12, 15, 16])).keys()]).toEqual([12, 15, 16]);

  // A query that times out is made smaller instead of being sent again.
  const { number } = await github.actAs("maintainer").openPullRequest(REPO, { title: "Notes" });
  await claw.waitUntilIdle();
  github.setMaxQueryNodeCount(2000);
  expect(await readReviewThreads(client, number)).toEqual([]);
  const threadQueries = github.requests.filter(({ body }) => body?.query?.startsWith("query Threads"));
  expect(threadQueries.map(({ body }) => body.variables.pageSize)).toEqual([50, 25, 13]);
  github.setMaxQueryNodeCount(Infinity);

  // An event from before the repository became private is delivered after that change was registered.
  github.hooks.holdDeliveries();
  await github.actAs("maintainer").createComment(REPO, 15, "About Claw");
  await github.actAs("admin").requestRest("PATCH", `/repos/${REPO}`, { private: true });
  await services.github.registerRepo({ ...client.repo, private: true });
  github.hooks.releaseDeliveries((held) => held.filter(({ event }) => event === "issue_comment"));
  await claw.waitUntilIdle();
  expect(await services.github.getRepo(client.repo.id)).toMatchObject({ private: true });

  const body = { message: "Validation Failed", errors: [{ code: "abuse", message: "was submitted too quickly" }] };
  github.injectFault({ method: "POST", path: "/comments", answer: { status: 422, body } });
  await expect(client.comments.post(12, "key", "Hello")).rejects.toBeInstanceOf(RetryLaterError);
});
