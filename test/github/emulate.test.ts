import { createEmulator } from "emulate";
import { Hono } from "hono";
import { proxy } from "hono/proxy";
import { expect, it, onTestFinished } from "vitest";
import { startGitHub } from "../../fakes/github/index.ts";
import { startServer } from "../../fakes/http.ts";
import { findFreePort } from "../../fakes/port.ts";
import { REPO, startClaw } from "../support/claw.ts";
import { createCrashReport } from "../support/duplicates.ts";

// `emulate` is an independent implementation, so it does not share the errors of Claw's fake. It has no GraphQL API.
it("triages against emulate's App tokens, webhooks and REST API", async () => {
  const fakeGitHub = await startGitHub({});
  fakeGitHub.getRepo(REPO).seedItems([createCrashReport(1), createCrashReport(2)]);
  const emulateUrl = `http://127.0.0.1:${await findFreePort()}`;
  const forwardRequest = async (c, url, headers = {}) =>
    proxy(url, {
      method: c.req.method,
      headers: { ...c.req.header(), ...headers },
      body: (await c.req.text()) || undefined,
    });
  const reverseProxy = await startServer(
    new Hono()
      .post("/graphql", async (c) =>
        // The fake does not have emulate's comments.
        (await c.req.text()).includes("query EditTime")
          ? c.json({ data: { node: { lastEditedAt: null } } })
          : forwardRequest(c, `${fakeGitHub.url}/graphql`, { authorization: "Bearer maintainer" }),
      )
      // In emulate, the route for one issue shadows the repository's list of comments.
      .get(`/repos/${REPO}/issues/comments`, (c) => forwardRequest(c, `${emulateUrl}/repos/${REPO}/issues/1/comments`))
      .post("/_hook", (c) => forwardRequest(c, claw.github.hooks.url))
      .all("*", (c) => forwardRequest(c, c.req.url.replace(reverseProxy.url, emulateUrl))),
  );
  const { id, privateKey, webhookSecret } = fakeGitHub.app;
  const permissions = { issues: "write", pull_requests: "write", contents: "write", metadata: "read" };
  const emulator = await createEmulator({
    service: "github",
    port: Number(new URL(emulateUrl).port),
    seed: {
      tokens: { acme: { login: "acme", scopes: ["repo"] } },
      github: {
        users: [{ login: "acme" }],
        repos: [{ owner: "acme", name: "widgets", auto_init: true }],
        apps: [
          {
            app_id: id,
            slug: "claw",
            name: "Claw",
            private_key: privateKey,
            permissions,
            events: ["issue_comment"],
            webhook_url: `${reverseProxy.url}/_hook`,
            webhook_secret: webhookSecret,
            installations: [{ installation_id: 7, account: "acme", repository_selection: "all" }],
          },
        ],
      },
    },
  });
  onTestFinished(() => Promise.all([emulator.close(), reverseProxy.close(), fakeGitHub.close()]).then(() => {}));
  const env = {
    GITHUB_API_URL: reverseProxy.url,
    APP_ID: String(id),
    PRIVATE_KEY: privateKey,
    WEBHOOK_SECRET: webhookSecret,
  };
  const claw = await startClaw({ env: { ...env, CLAW_ALLOWED_OWNERS: "acme" } });

  const requestRest = async (login, path, body?) => {
    const headers = { authorization: `Bearer ${login}`, "content-type": "application/json" };
    const request = { method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body) };
    return (await fetch(`${emulateUrl}/repos/${REPO}${path}`, request)).json();
  };
  const readBotComments = async (number) =>
    (await requestRest("acme", `/issues/${number}/comments`))
      .filter(({ user }) => user.login === "claw[bot]")
      .map(({ body }) => body)
      .join("\n");
  for (const number of [1, 2]) await requestRest("acme", "/issues", createCrashReport(number));

  await requestRest("acme", "/issues/1/comments", { body: "/claw triage #1 #2" });
  await expect.poll(() => readBotComments(1)).toContain("(#2) as a duplicate of #1");
  expect((await requestRest("acme", "/issues/2")).state).toBe("open");
  await requestRest("acme", "/issues/1/comments", { body: "/claw approve" });
  await expect.poll(() => readBotComments(1)).toContain("1 of 1 action done.");
  expect([(await requestRest("acme", "/issues/2")).state, await readBotComments(2)]).toEqual([
    "closed",
    expect.stringContaining("#1"),
  ]);
});
