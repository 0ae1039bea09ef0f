import { Hono } from "hono";
import { Probot } from "probot";
import { expect, onTestFinished, test } from "vitest";
import { startServer } from "../../../fakes/http.ts";
import { getErrorStatus, REPO, startGitHubWithClients } from "./support.ts";

async function startWebhookReceiver() {
  const connection = await startGitHubWithClients();
  const { github, repo } = connection;
  const { id: appId, privateKey, webhookSecret: secret } = github.app;
  const probot = new Probot({ appId, privateKey, secret, baseUrl: github.url, logLevel: "fatal" });
  await probot.ready();
  const events = [];
  probot.onAny(({ name, payload }) => events.push({ ...payload, name }));
  const receiver = await startServer(
    new Hono().post("/", async (c) => {
      const [id, name, signature] = ["x-github-delivery", "x-github-event", "x-hub-signature-256"].map((key) =>
        c.req.header(key),
      );
      await probot.webhooks.verifyAndReceive({ id, name, signature, payload: await c.req.text() });
      return c.text("ok");
    }),
  );
  onTestFinished(receiver.close);
  github.hooks.url = receiver.url;
  repo.seedItems([{ title: "A change", pull: {} }]);
  return { ...connection, events };
}

test("sends webhooks that Probot accepts, in the order that a test chooses", async () => {
  const { github, repo, maintainer, events } = await startWebhookReceiver();
  github.hooks.holdDeliveries();
  github.hooks.duplicateDeliveries("pull_request.labeled");
  await maintainer.createComment(REPO, 1, "/claw help");
  await maintainer.addLabels(REPO, 1, "claw:review");
  await github.hooks.releaseDeliveries((held) => held.reverse());

  expect(events.map(({ name }) => name)).toEqual(["pull_request", "pull_request", "issue_comment"]);
  expect(events[2]).toMatchObject({
    installation: { id: repo.installationId },
    sender: { login: "maintainer" },
    issue: { pull_request: {} },
    comment: { body: "/claw help" },
  });
});

test("lists a dropped delivery with an id above 2^53, and redelivers it on request", async () => {
  const { github, app, maintainer, events } = await startWebhookReceiver();
  github.hooks.dropDeliveries();
  await maintainer.createComment(REPO, 1, "Lost");
  const [dropped] = (await app.rest.apps.listWebhookDeliveries()).data;
  expect(dropped).toMatchObject({ id: expect.any(BigInt), status_code: 0 });
  expect(events).toEqual([]);

  await app.rest.apps.redeliverWebhookDelivery({ delivery_id: dropped.id });
  await github.hooks.waitUntilIdle();
  expect(events).toMatchObject([{ comment: { body: "Lost" } }]);
  expect(github.hooks.deliveries[1]).toMatchObject({ guid: dropped.guid, redelivery: true, status: 200 });
});

test("sends webhooks for pushes, checks, reviews and uninstallation", async () => {
  const { github, repo, maintainer, createToken, events } = await startWebhookReceiver();
  const pull = await maintainer.openPullRequest(REPO, { title: "Add a", branch: "a", files: { a: "1\n" } });
  const sha = await maintainer.pushFiles(REPO, "a", { a: "2\n" });
  github.ci.reportCheck(REPO, sha, { conclusion: "failure" });
  github.ci.reportStatus(REPO, sha, { state: "success" });
  await maintainer.submitReview(REPO, pull.number, { comments: [{ path: "a", line: 1, body: "Why?" }] });
  repo.uninstall();
  await github.hooks.waitUntilIdle();

  expect(events.map(({ name, action }) => [name, action].join(" ").trim())).toEqual([
    ...["push", "pull_request opened", "push", "pull_request synchronize"],
    ...["check_run created", "check_run completed", "check_suite completed", "workflow_run completed", "status"],
    ...["pull_request_review submitted", "pull_request_review_comment created", "installation deleted"],
  ]);
  expect(events[2].commits).toMatchObject([{ id: sha, modified: ["a"] }]);
  expect(await getErrorStatus(createToken())).toBe(404);
});

test("exchanges a manifest code for the App's credentials only once", async () => {
  const { github } = await startGitHubWithClients();
  const manifest = JSON.stringify({ url: "https://example.com", redirect_url: "http://127.0.0.1/done" });
  const form = { method: "POST", body: new URLSearchParams({ manifest }), redirect: "manual" as const };
  const redirectUrl = new URL((await fetch(`${github.url}/settings/apps/new?state=s`, form)).headers.get("location"));
  const convertCode = () =>
    fetch(`${github.url}/app-manifests/${redirectUrl.searchParams.get("code")}/conversions`, { method: "POST" });

  expect(redirectUrl.searchParams.get("state")).toBe("s");
  expect(await (await convertCode()).json()).toMatchObject({ id: github.app.id, pem: github.app.privateKey });
  expect((await convertCode()).status).toBe(404);
});

test("requires the App's JWT to read the webhook configuration", async () => {
  const { github, app, octokit } = await startWebhookReceiver();
  expect((await app.rest.apps.getWebhookConfigForApp()).data.url).toBe(github.hooks.url);
  expect(await getErrorStatus(octokit.rest.apps.getWebhookConfigForApp())).toBe(401);
});
