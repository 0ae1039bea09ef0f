import { readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { execa } from "execa";
import { Redis } from "ioredis";
import { expect, onTestFinished, test } from "vitest";
import { findFreePort } from "../../fakes/port.ts";
import { restoreKeys } from "../../src/storage/backup.ts";
import { readBackup, writeBackup } from "../../src/storage/backup-file.ts";
import { scanKeys } from "../../src/storage/key-scan.ts";
import { createUntestedProject, FIX, fenceShellScript, ISSUE } from "../coding/support.ts";
import { REPO } from "../support/claw.ts";
import { runAppCli } from "../support/cli.ts";
import { exportKeys, startStore } from "../support/store.ts";
import { createCrashReports, createIssue, createJudgment, startTriage } from "../workflows/triage/support.ts";

/** Starts a Redis server that Claw does not manage. */
async function startExternalRedis() {
  const port = await findFreePort();
  const server = execa("redis-server", ["--bind", "127.0.0.1", "--port", String(port), "--save", ""], {
    reject: false,
  });
  const redis = new Redis(port, "127.0.0.1", { maxRetriesPerRequest: null }).on("error", () => {});
  onTestFinished(async () => {
    redis.disconnect();
    server.kill();
    await server;
  });
  await redis.ping();
  return { redis, url: `redis://127.0.0.1:${port}` };
}

test("after a restore a pending proposal can be approved, and what was applied since is not done twice", async () => {
  const slow = [7, 8].map((number) => createIssue(number, { title: "Slow" }));
  const claw = await startTriage([ISSUE, ...createCrashReports(2, 3), ...slow], {
    files: createUntestedProject().files,
  });
  await claw.postComment(7, "/claw triage #8");
  claw.setTriagerAnswer(createJudgment(2, "canonical"), createJudgment(3, "duplicate", 2, { carry: ["Report 3"] }));
  await claw.postComment(2, "/claw triage #3");
  await claw.postComment(1, `/claw fix --tier small\n${fenceShellScript(FIX)}`);
  expect(claw.getProposal(2).body).toContain("**Comment** on #2");

  expect((await runAppCli(claw, "backup", "saved.gz")).stdout).toMatch(/^Saved \d+ keys/);
  expect((await stat(join(claw.dataDir, "saved.gz"))).mode & 0o777).toBe(0o600);
  await claw.approveProposal(2);
  await claw.approveProposal(1);
  const written = claw.listGatedWrites();
  expect([claw.listClosedNumbers(), claw.repo.listPullRequests().length]).toEqual([[3], 1]);
  expect(await runAppCli(claw, "restore", "saved.gz")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("already has data"),
  });

  await claw.restart(async () => {
    for (const name of ["redis", "mirrors"]) await rm(join(claw.dataDir, name), { recursive: true });
    expect((await runAppCli(claw, "restore", "saved.gz")).stdout.trim()).toMatch(/^Restored \d+ keys.*$/);
  });
  expect(await claw.services.proposals.listOpen()).toHaveLength(3);
  await claw.approveProposal(2);
  await claw.approveProposal(1);
  expect(claw.listGatedWrites()).toEqual(written);
  expect(claw.listBotComments(3)).toHaveLength(1);
  expect(claw.listBotComments(2).filter((body) => !body.startsWith("###") && body.includes("> Report 3"))).toHaveLength(
    1,
  );

  await claw.approveProposal(7);
  expect(claw.listClosedNumbers()).toEqual([3, 8]);
  expect(await claw.services.proposals.listOpen()).toEqual([]);
  await claw.services.ledger.verify();
});

test("an external Redis is saved without its other tenants, and an approval withdrawn since does not come back", async () => {
  const external = await startExternalRedis();
  await external.redis.set("theirs", "not Claw's");
  const claw = await startTriage([createIssue(1)], { env: { REDIS_URL: `${external.url}/0` } });
  const maintainer = claw.github.actAs("maintainer");
  const pull = await maintainer.openPullRequest(REPO, { title: createIssue(1).title, files: { "fix.txt": "x" } });
  claw.setTriagerAnswer(
    createJudgment(1, "fixed", pull.number, { when_merged: true }),
    createJudgment(pull.number, "canonical"),
  );
  await claw.postComment(1, `/claw triage #${pull.number}`);
  await claw.approveProposal(1);
  const approved = claw.getProposal(1).id;
  await claw.services.jobs.setPaused(true);
  await runAppCli(claw, "backup", "saved.gz");
  await claw.services.jobs.setPaused(false);
  expect(gunzipSync(await readFile(join(claw.dataDir, "saved.gz"))).toString()).not.toContain("not Claw's");
  await claw.postComment(1, `/claw reject ${approved}`);

  await claw.restart(async () => {
    claw.variables.REDIS_URL = `${external.url}/1`;
    expect((await runAppCli(claw, "restore", "saved.gz")).stdout).toMatch(/ask again for 1 approval.*still is/s);
  });
  await claw.services.jobs.setPaused(false);
  await claw.waitUntilIdle();
  expect(claw.getProposal(1).body).toContain("restored from a backup");
  expect(claw.getProposal(1).id).not.toBe(approved);
  await maintainer.mergePullRequest(REPO, pull.number);
  await claw.waitUntilIdle();
  expect(claw.listClosedNumbers()).toEqual([]);
});

test("every Redis type survives a round trip, and an incomplete backup file is rejected", async () => {
  const [from, to] = [await startStore(), await startStore()];
  const values = Array.from({ length: 2500 }, (_, n) => `é\n${n}`);
  await from.redis.set("text", "💾", "EX", 3600);
  await from.redis.rpush("list", ...values);
  await from.redis.sadd("set", "one\u2028two");
  await from.redis.zadd("ranks", ...values.flatMap((member, n) => [1.8e12 + n, member]));
  await from.redis.hset("hash", "field", "");
  await Promise.all(values.map((value, n) => from.redis.xadd("stream", `5-${n}`, "entry", value)));
  await from.redis.set("session:of-the-operator", "");
  const path = join(from.dataDir, "saved.gz");
  const saved = await exportKeys(from);
  await writeBackup(path, saved);
  const { keys } = await readBackup(path);
  const concurrentRestores = await Promise.allSettled(
    [to, await to.open()].map(({ redis }) => restoreKeys(redis, keys)),
  );
  expect(concurrentRestores.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
  await expect(restoreKeys(to.redis, keys)).rejects.toThrow("already has data");
  const indexByKey = (all) =>
    Object.fromEntries(all.map(({ key, type, value }) => [key, type === "zset" ? value.toSorted() : value]));
  expect([await to.redis.xlen("stream"), await to.redis.lrange("list", 0, -1)]).toEqual([2500, values]);
  expect(indexByKey(await exportKeys(to))).toEqual(indexByKey(saved));
  expect(Object.keys(indexByKey(saved)).sort()).toEqual(["hash", "list", "ranks", "set", "stream", "text"]);
  expect([await to.redis.ttl("list"), (await to.redis.ttl("text")) > 0]).toEqual([-1, true]);

  await expect(writeBackup(path, saved)).rejects.toThrow("exists");
  await expect(readBackup(`${path}.none`)).rejects.toThrow("Cannot read");
  const bytes = await readFile(path);
  const lines = gunzipSync(bytes).toString().split("\n");
  const corruptFiles = {
    "unexpected end of file": bytes.subarray(0, -30),
    "incorrect header check": "some notes",
    "it has no header": gzipSync(""),
    "5 of its 6 keys": gzipSync(lines.toSpliced(1, 1).join("\n")),
    "format 99": gzipSync(lines.join("\n").replace(/"format":\d+/, '"format":99')),
  };
  for (const [cause, content] of Object.entries(corruptFiles)) {
    await writeFile(path, content);
    await expect(readBackup(path)).rejects.toThrow(cause);
  }

  const empty = await startStore();
  const failedRestore = restoreKeys(empty.redis, [
    ...saved,
    { key: "bad", type: "zset", value: ["member", "no score"] },
  ]);
  await expect(failedRestore).rejects.toThrow("nothing was restored");
  expect(await exportKeys(empty)).toEqual([]);
});

test("a backup is the state at one instant although keys change during it, and a failed one leaves no file", async () => {
  const store = await startStore();
  const { redis, dataDir } = store;
  await redis.mset({ a: 0, b: 0, deleted: 0 });
  const path = join(dataDir, "saved.gz");
  async function* scanDuringWrites() {
    let version = 0;
    for await (const state of scanKeys(store)) {
      expect(await readdir(dataDir)).toEqual(["redis"]);
      if (++version < 6) await redis.multi().mset({ a: version, b: version, created: version }).del("deleted").exec();
      yield state;
    }
  }
  await writeBackup(path, scanDuringWrites());
  expect((await readBackup(path)).keys.map(({ key, value }) => `${key}=${value}`).sort()).toEqual([
    "a=5",
    "b=5",
    "created=5",
  ]);

  async function* scanDuringDisconnection() {
    for await (const state of scanKeys(store)) {
      await redis.client("KILL", "TYPE", "pubsub");
      yield state;
    }
  }
  await expect(writeBackup(`${path}.2`, scanDuringDisconnection())).rejects.toThrow("Run it again");
  expect(await readdir(dataDir)).toEqual(["redis", "saved.gz"]);
});
