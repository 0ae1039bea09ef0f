import { once } from "node:events";
import { existsSync } from "node:fs";
import { readdir, readFile, utimes, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { execaNode } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { CLAW_ENTRY_POINT, spawnClaw } from "../../fakes/claw-process.ts";
import { NO_RATE_LIMIT_VARIABLES, startTestEnvironment } from "../../fakes/environment.ts";
import { callTool } from "../../fakes/model/steps.ts";
import { runCleanup } from "../../src/app/cleanup.ts";
import { WEBHOOK_PATH } from "../../src/app/probot.ts";
import { createRetentionTask } from "../../src/approvals/maintenance.ts";
import { FIX, fenceShellScript, ISSUE, PROJECT } from "../coding/support.ts";
import { REPO, startClaw } from "../support/claw.ts";
import { createCrashReports } from "../workflows/triage/support.ts";

const TOKEN = "token-for-prometheus";
const fetchMetrics = (url: string, token = TOKEN) =>
  fetch(`${url}/metrics`, { headers: { authorization: `Bearer ${token}` } });
const fetchHealth = (url: string) =>
  fetch(`${url}/healthz`).then(async (response) => [response.status, (await response.json()).status]);

test("health and metrics report a pause, which delays an approval without losing it", async () => {
  const claw = await startClaw({ issues: createCrashReports(1, 2), env: { CLAW_METRICS_TOKEN: TOKEN } });
  const readMetricLines = async () => (await (await fetchMetrics(claw.url)).text()).split("\n");
  expect(await fetchHealth(claw.url)).toEqual([200, "ok"]);
  expect([(await fetchMetrics(claw.url, "wrong")).status, (await fetch(`${claw.url}/metrics`)).status]).toEqual([
    401, 401,
  ]);
  await claw.postComment(1, "/claw triage #2");

  await claw.services.jobs.setPaused(true);
  await claw.github.actAs("maintainer").createComment(REPO, 1, `/claw approve ${claw.getProposal(1).id}`);
  await claw.github.hooks.waitUntilIdle();
  expect(await fetchHealth(claw.url)).toEqual([200, "paused"]);
  expect(await readMetricLines()).toEqual(
    expect.arrayContaining([
      "claw_paused 1",
      "claw_dead_letters 0",
      'claw_proposals{status="pending"} 1',
      'claw_runs{state="waiting"} 1',
      `claw_model_calls_today{repo="${REPO}"} 2`,
      'claw_job_seconds_count{task="run",result="done"} 1',
      expect.stringMatching(/^claw_queue_jobs\{queue="events",state="waiting"\} [1-9]/),
    ]),
  );
  expect(claw.listGatedWrites()).toEqual([]);

  await claw.services.jobs.setPaused(false);
  await expect.poll(() => claw.listGatedWrites()).toHaveLength(1);
  await claw.waitUntilIdle();
  // A second scrape must not count the outcome again.
  for (let index = 0; index < 2; index++) {
    expect(await readMetricLines()).toContain('claw_outcomes_total{outcome="approved"} 1');
  }
  expect(await claw.services.ledger.listRecent(10)).toHaveLength(4);
});

test("a worker with a port serves health and metrics but no dashboard, and is unhealthy while Redis hangs", async () => {
  const env = { CLAW_WORKER_PORT: "0", CLAW_METRICS_TOKEN: TOKEN, CLAW_DASHBOARD_PASSWORD: TOKEN };
  const claw = await startClaw({ env });
  const { url } = await claw.addWorker();
  expect([await fetchHealth(url), (await fetchMetrics(url)).status, (await fetch(url)).status]).toEqual([
    [200, "ok"],
    200,
    404,
  ]);
  const pid = Number(/process_id:(\d+)/.exec(await claw.services.redis.info("server"))[1]);
  process.kill(pid, "SIGSTOP");
  expect(await fetchHealth(url).finally(() => process.kill(pid, "SIGCONT"))).toEqual([503, "Redis does not answer"]);
  expect(await fetchHealth(url)).toEqual([200, "ok"]);
});

test("the server process logs run ids, and flushes its traces and exits with 0 on a signal", async () => {
  const exports: { path: string; key: unknown; body: string }[] = [];
  const collector = createServer(async (request, response) => {
    exports.push({
      path: request.url,
      key: request.headers["x-key"],
      body: (await buffer(request)).toString("latin1"),
    });
    response.end();
  }).listen(0, "127.0.0.1");
  await once(collector, "listening");
  const OTEL_EXPORTER_OTLP_ENDPOINT = `http://127.0.0.1:${(collector.address() as any).port}`;
  const environment = await startTestEnvironment({ env: { ...NO_RATE_LIMIT_VARIABLES, OTEL_EXPORTER_OTLP_ENDPOINT } });
  await writeFile(join(environment.dataDir, ".env"), "OTEL_EXPORTER_OTLP_HEADERS=x-key=from-the-file\n");
  const lines: string[] = [];
  const claw = await spawnClaw("serve", environment.variables, (line) => lines.push(line));
  onTestFinished(async () => {
    await claw.stop();
    await Promise.all([environment.close(), once(collector.close(), "close")]);
  });
  environment.github.hooks.url = `${claw.url}${WEBHOOK_PATH}`;
  environment.github.getRepo(REPO).seedItems(createCrashReports(1, 2));
  environment.model.enqueueSteps("triager", callTool("read_items", { numbers: [2] }));
  environment.github.injectFault({
    method: "POST",
    path: "/comments",
    body: "Proposal:",
    answer: { status: 500 },
  });
  await environment.github.actAs("maintainer").createComment(REPO, 1, "/claw triage #2");
  await expect.poll(() => JSON.stringify(environment.github.getRepo(REPO).listComments(1))).toContain("### Proposal");
  expect(await claw.stop()).toBe(0);

  const runLogs = lines.map((line) => JSON.parse(line)).filter(({ msg }) => /^(Run execution|A job)/.test(msg));
  const { run } = runLogs[0];
  expect(runLogs.map(({ msg }) => msg)).toEqual(expect.arrayContaining(["Run execution started", "A job failed"]));
  expect(runLogs.filter((line) => !/^r\w{9}$/.test(line.run))).toEqual([]);
  const exportedSpans = exports.map(({ body }) => body).join();
  expect(exports[0]).toMatchObject({ path: "/v1/traces", key: "from-the-file" });
  for (const name of ["run triage", "chat gpt-", "execute_tool read_items", run]) expect(exportedSpans).toContain(name);
  expect(exportedSpans).not.toContain("Crash when saving");
});

test("a signal during startup also exits with 0", async () => {
  const environment = await startTestEnvironment();
  onTestFinished(environment.close);
  const recoveryRequest = environment.github.injectFault({ path: "/app/hook/deliveries", hold: "before" });
  const claw = execaNode(CLAW_ENTRY_POINT, ["serve"], {
    cwd: environment.dataDir,
    env: environment.variables,
    reject: false,
  });
  await recoveryRequest.reached;
  claw.kill("SIGTERM");
  recoveryRequest.release();
  expect(await claw).toMatchObject({ exitCode: 0 });
});

test("retention and cleanup leave only the ledger and bounded data, in Redis and on disk", async () => {
  const files = { ...PROJECT, ".github/claw.yml": "setup: touch ~/installed\ntest: sh check.sh\n" };
  const claw = await startClaw({ files, issues: [ISSUE, ...createCrashReports(2, 3)], telegram: true });
  const { redis, ledger } = claw.services;
  await claw.postComment(2, "/claw triage #3");
  await claw.approveProposal(2);
  await claw.postComment(1, `/claw fix a-word-of-the-task\n${fenceShellScript(FIX)}`);
  await createRetentionTask(0).run(claw.services, "", { isLast: false });
  expect(await claw.services.runs.list()).toMatchObject([{ state: "waiting" }]);
  await claw.approveProposal(1);
  await claw.runDelayedJobs();
  const ledgerBefore = await ledger.verify();
  await createRetentionTask(0).run(claw.services, "", { isLast: false });

  const keys = (await redis.keys("claw:*")).map((key) => key.slice("claw:".length));
  const ttls = await Promise.all(keys.map((key) => redis.pttl(key)));
  const permanentKeyPattern =
    /^(format|catch-up:since|ledger|ledger-head|repo:\d+|repo-index:all|closed-for:\d+|telegram-pinned-accounts|backlog:\d+:\w+)$/;
  expect(keys.filter((key, index) => ttls[index] === -1 && !permanentKeyPattern.test(key))).toEqual([]);
  expect(await ledger.verify()).toEqual(ledgerBefore);

  const listDirectory = async (directory: string) =>
    (await readdir(join(claw.dataDir, directory))).map((name) => join(claw.dataDir, directory, name));
  const [mirrors, snapshots] = [await listDirectory("mirrors"), await listDirectory("sandboxes/snapshots")];
  expect([mirrors.length, snapshots.length]).toEqual([1, 1]);
  await runCleanup(claw.services);
  expect([...mirrors, ...snapshots].every(existsSync)).toBe(true);
  for (const path of [...mirrors, ...snapshots]) await utimes(path, 0, 0);
  await runCleanup(claw.services);
  const directories = ["mirrors", "sandboxes/snapshots", "sandboxes/boxes", "sandboxes/trash"];
  await expect.poll(async () => (await Promise.all(directories.map(listDirectory))).flat()).toEqual([]);

  const readAppendOnlyFiles = async () => {
    const texts = (await listDirectory("redis/appendonlydir")).map((path) => readFile(path, "latin1").catch(() => ""));
    return (await Promise.all(texts)).join();
  };
  await expect.poll(async () => (await readAppendOnlyFiles()).includes("a-word-of-the-task")).toBe(false);
  expect(claw.logs).toEqual([]);
});
