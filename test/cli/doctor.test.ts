import { spawn } from "node:child_process";
import { expect, it, onTestFinished } from "vitest";
import { startE2b } from "../../fakes/e2b/index.ts";
import { startTestEnvironment } from "../../fakes/environment.ts";
import { callFinish } from "../../fakes/model/steps.ts";
import { findFreePort } from "../../fakes/port.ts";
import { runAllChecks } from "../../src/cli/doctor/doctor.ts";
import { evaluateRedisInfo } from "../../src/cli/doctor/redis.ts";
import { checkRepository } from "../../src/cli/doctor/repository.ts";
import { readManifest } from "../../src/cli/manifest.ts";
import { REPO, startClaw } from "../support/claw.ts";
import { runAppCli, runCli } from "../support/cli.ts";

const getMessagesByCheck = (results, status: string) =>
  Object.fromEntries(
    results.filter((result) => result.status === status).map(({ check, detail, mend }) => [check, `${detail} ${mend}`]),
  );
const matchString = (pattern: string | RegExp) => expect.stringMatching(pattern);

async function startEnvironment(options?) {
  const started = await startTestEnvironment(options);
  onTestFinished(started.close);
  return started;
}

/** A Redis that refuses CONFIG, as managed ones do. */
async function startManagedRedis(dir: string, ...settings: string[]) {
  const port = String(await findFreePort());
  const args = ["--port", port, "--bind", "127.0.0.1", "--save", "", "--rename-command", "CONFIG", "", ...settings];
  const server = spawn("redis-server", args, { cwd: dir });
  onTestFinished(() => void server.kill());
  let log = "";
  server.stdout.on("data", (chunk) => (log += chunk));
  await expect.poll(() => log).toMatch(/Ready to accept/i);
  return `redis://127.0.0.1:${port}`;
}

it("passes a valid deployment with one call of each kind, and writes nothing", async () => {
  const claw = await startClaw({ telegram: true, issues: [{ number: 1, title: "One" }] });
  await claw.github.actAs("maintainer").openPullRequest(REPO, { title: "Two", files: { "a.txt": "a" } });
  await claw.waitUntilIdle();
  const [writes, requests] = [claw.github.writes.length, claw.github.requests.length];

  const { ok, checks } = JSON.parse((await runAppCli(claw, "doctor", "--json")).stdout);
  expect([ok, checks.filter(({ status }) => status !== "ok")]).toEqual([true, []]);
  expect(checks.map(({ check }) => check).join()).toBe(
    "git,App,Permissions and events,Installations,Webhook,Deliveries,Redis,Redis persistence,Redis eviction," +
      "Token,Roles,Settings,GraphQL,Fetch,Sandbox,Model gpt-6.2-sol,Embeddings,Transcription,Telegram",
  );
  expect(claw.github.writes).toHaveLength(writes);
  const posts = claw.github.requests.slice(requests).filter(({ method }) => method !== "GET");
  expect(posts.filter(({ path }) => !/(access_tokens|graphql|git-upload-pack)$/.test(path))).toEqual([]);
  expect(claw.model.listTurns("doctor").map(({ calls }) => calls.length)).toEqual([0, 1]);
  expect(await claw.services.sandboxes.list()).toEqual([]);
});

it("warns, in the log too, if a new vulnerability report reaches no maintainer", async () => {
  const claw = await startClaw({ files: { ".github/claw.yml": "suggest: { duplicates: true }" } });
  await claw.github.actAs("outsider").openIssue(REPO, { title: "Remote code execution on save" });
  await claw.waitUntilIdle();
  expect(JSON.stringify(claw.logs)).toContain("may report a vulnerability");
  const results = await checkRepository(claw.services, REPO);
  expect(results.filter(({ status }) => status !== "ok")).toMatchObject([{ check: "Settings", status: "warning" }]);
});

it("names each fault and its remedy", async () => {
  const { default_permissions, default_events } = readManifest();
  const { github, model, dataDir, variables } = await startEnvironment({
    telegram: true,
    permissions: { ...default_permissions, contents: "read" },
    events: default_events.filter((event) => event !== "status"),
    repos: { [REPO]: { files: { ".github/claw.yml": "round: 2" } } },
  });
  github.hooks.url = `${model.url}/elsewhere`;
  await github.actAs("outsider").openIssue(REPO, { title: "Lost" });
  await github.hooks.waitUntilIdle();
  model.setDefaultStep("doctor", callFinish({ code: "a guess" }));

  const results = await runAllChecks({
    ...variables,
    REDIS_URL: await startManagedRedis(dataDir, "--maxmemory-policy", "allkeys-lru"),
    CLAW_PUBLIC_URL: "https://claw.example.com",
    CLAW_ROLE_MODELS: "reviewer=unheard-of",
    CLAW_EMBEDDING_MODEL: "unheard-of",
    TELEGRAM_BOT_TOKEN: "123:not-the-token",
  });
  expect(getMessagesByCheck(results, "fault")).toEqual({
    "Permissions and events": matchString(/write access to contents, the event status.*apps\/claw\/permissions/),
    Webhook: matchString("Set the webhook URL to https://claw.example.com/api/github/webhooks"),
    Deliveries: matchString("404.*Check the webhook URL"),
    "Redis persistence": matchString("appendonly yes"),
    "Redis eviction": matchString("allkeys-lru.*noeviction"),
    Settings: matchString("Did you mean `rounds`"),
    "Model gpt-6.2-sol": matchString("without the result of its tool"),
    "Model unheard-of": matchString("does not exist"),
    Embeddings: matchString("CLAW_EMBEDDING_MODEL"),
    Telegram: matchString("401.*BotFather"),
  });
  expect(JSON.stringify(results)).not.toContain("not-the-token");
});

it("finds an installation that has not accepted a permission, and tries E2B", async () => {
  const { default_permissions } = readManifest();
  const { github, variables } = await startEnvironment({ permissions: { ...default_permissions, contents: "read" } });
  github.app.permissions = default_permissions;
  const e2b = await startE2b();
  onTestFinished(e2b.close);
  const { apiKey: E2B_API_KEY, apiUrl: E2B_API_URL, sandboxUrl: E2B_SANDBOX_URL } = e2b.connection;

  const results = await runAllChecks({ ...variables, E2B_API_KEY, E2B_API_URL, E2B_SANDBOX_URL }, "acme/other");
  expect(getMessagesByCheck(results, "fault")).toEqual({
    Installations: matchString(/acme: write access to contents.*settings\/installations\/\d+/),
    Webhook: matchString("no webhook URL"),
    Token: matchString("not installed on `acme/other`"),
  });
  expect(getMessagesByCheck(results, "ok").Sandbox).toContain("E2B ran a command");
});

it("continues after a wrong APP_ID and a Redis authentication failure", async () => {
  const { dataDir, variables } = await startEnvironment();
  const REDIS_URL = await startManagedRedis(dataDir, "--requirepass", "right");
  const results = await runAllChecks({ ...variables, APP_ID: "404", REDIS_URL });
  expect(getMessagesByCheck(results, "fault")).toEqual({
    App: matchString("Check APP_ID"),
    Redis: matchString("REDIS_URL"),
  });
  expect(Object.keys(getMessagesByCheck(results, "ok"))).toEqual(["git", "Sandbox", "Model gpt-6.2-sol", "Embeddings"]);
});

it("exits with 1 on a fault", async () => {
  const { exitCode, stdout } = await runCli(["doctor"], { cwd: "test/cli" });
  expect([exitCode, stdout]).toEqual([1, matchString(/✗ Environment.*APP_ID must be set.*claw setup.*1 fault/s)]);
});

it("evaluates INFO fields, and only warns about missing ones", () => {
  const getStatuses = (info: string) => Object.values(evaluateRedisInfo(info)).map(({ status }) => status);
  expect(getStatuses("")).toEqual(["warning", "warning", "warning"]);
  expect(getStatuses("redis_version:6.0.16\r\naof_enabled:1\r\naof_last_write_status:err\r\n")).toEqual([
    "fault",
    "fault",
    "warning",
  ]);
  expect(getStatuses("redis_version:10.0.0\r\naof_enabled:1\r\nmaxmemory_policy:noeviction\r\n")).toEqual([
    "ok",
    "ok",
    "ok",
  ]);
});
