import { expect, it } from "vitest";
import { REPO, startClaw } from "../../support/claw.ts";
import { createCrashReport } from "../../support/duplicates.ts";

const issues = [createCrashReport(12), createCrashReport(15)];

it("starts one run for a duplicated delivery, and none for an invalid signature", async () => {
  const claw = await startClaw({ issues });
  claw.github.hooks.dropDeliveries("issue_comment");
  await claw.github.actAs("maintainer").createComment(REPO, 12, "/claw triage #12 #15");
  const { payload } = claw.github.hooks.deliveries.at(-1);
  const headers = {
    "content-type": "application/json",
    "x-github-event": "issue_comment",
    "x-github-delivery": "forged",
    "x-hub-signature-256": `sha256=${"0".repeat(64)}`,
  };
  const response = await fetch(claw.github.hooks.url, { method: "POST", headers, body: JSON.stringify(payload) });
  expect(response.status).toBe(400);
  await claw.waitUntilIdle();
  expect(await claw.services.runs.list()).toEqual([]);

  claw.github.hooks.duplicateDeliveries("issue_comment");
  for (let index = 0; index < 2; index++) claw.github.hooks.send("issue_comment", payload);
  await claw.waitUntilIdle();
  expect([(await claw.services.runs.list()).length, claw.listBotComments(12).length]).toEqual([1, 2]);
});

it("does not acknowledge a delivery that it failed to store", async () => {
  const claw = await startClaw({ issues });
  await claw.services.redis.config("SET", "maxmemory", "1");
  await claw.github.actAs("maintainer").createComment(REPO, 12, "/claw help");
  await claw.github.hooks.waitUntilIdle();
  const delivery = claw.github.hooks.deliveries.at(-1);
  expect(delivery.status).toBe(500);

  await claw.services.redis.config("SET", "maxmemory", "0");
  await claw.github.hooks.redeliver(delivery);
  await expect.poll(() => claw.listBotComments(12)).toHaveLength(1);
});

it("serves only the App's owner and CLAW_ALLOWED_OWNERS", async () => {
  const repos = { [REPO]: {}, "partner/repo": {}, "unlisted/repo": {} };
  const claw = await startClaw({ repos, env: { CLAW_ALLOWED_OWNERS: "Partner" } });
  for (const name of ["partner/repo", "unlisted/repo"]) {
    claw.github.getRepo(name).seedItems(issues);
    await claw.github.actAs("maintainer").createComment(name, 12, "/claw triage #12 #15");
  }
  await claw.waitUntilIdle();
  expect((await claw.services.runs.list()).map(({ repoName }) => repoName)).toEqual(["partner/repo"]);
  expect(claw.github.getRepo("unlisted/repo").listComments(12)).toHaveLength(1);
});

it("tracks a renamed repository and owner, and removes an uninstalled repository", async () => {
  const claw = await startClaw({ issues });
  await claw.postComment(12, "/claw triage #12 #15");
  await claw.repo.rename("gadgets");
  await claw.waitUntilIdle();
  expect(await claw.services.github.listRepos()).toMatchObject([{ fullName: "acme/gadgets" }]);
  claw.github.app.owner.login = "initech";
  await claw.repo.rename("gadgets");
  await claw.waitUntilIdle();
  expect(await claw.services.github.listRepos()).toMatchObject([{ fullName: "initech/gadgets" }]);
  expect(await claw.services.proposals.listOpen()).toHaveLength(1);
  await claw.repo.uninstall();
  await claw.waitUntilIdle();
  expect([await claw.services.github.listRepos(), await claw.services.proposals.listOpen()]).toEqual([[], []]);
});

it("removes and restores a suspended installation whose events list no repositories", async () => {
  const claw = await startClaw();
  await claw.waitUntilIdle();
  const installation = { id: claw.repo.installationId };
  const body = [{ ...installation, suspended_at: "2027-01-02T10:00:00Z" }];
  claw.github.injectFault({
    path: "/app/installations?",
    times: Number.POSITIVE_INFINITY,
    answer: { status: 200, body },
  });
  claw.github.hooks.send("installation", { action: "suspend", installation });
  await claw.waitUntilIdle();
  expect(await claw.services.github.listRepos()).toEqual([]);
  claw.github.clearFaults();
  claw.github.hooks.send("installation", { action: "unsuspend", installation });
  await claw.waitUntilIdle();
  expect(await claw.services.github.listRepos()).toMatchObject([{ fullName: REPO }]);
});
