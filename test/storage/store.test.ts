import { once } from "node:events";
import { appendFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { createServer } from "node:tls";
import { pino } from "pino";
import { expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { RecordStore } from "../../src/storage/record-store.ts";
import { openStore } from "../../src/storage/store.ts";
import { startStore } from "../support/store.ts";

const getServerPid = async (redis) => Number(/process_id:(\d+)/.exec(await redis.info("server"))[1]);

it("runs one private Redis server per data directory, and restarts it with its data after SIGKILL", async () => {
  const { redis, dataDir, open } = await startStore();
  const [otherStore] = await Promise.all([open(), open()]);
  const pid = await getServerPid(redis);
  expect(await getServerPid(otherStore.redis)).toBe(pid);
  expect(statSync(join(dataDir, "redis/socket")).mode & 0o077).toBe(0);
  expect(await redis.config("GET", "port")).toEqual(["port", "0"]);

  await redis.set("persisted", "yes");
  process.kill(pid, "SIGKILL");
  await expect.poll(() => getServerPid(redis)).not.toBe(pid);
  expect(await otherStore.redis.get("persisted")).toBe("yes");
});

it("reports why it cannot start or connect to Redis", async () => {
  const log = pino({ level: "silent" });
  const longDataDir = `/${"x".repeat(120)}`;
  await expect(openStore({ redisUrl: undefined, dataDir: longDataDir }, log)).rejects.toThrow("CLAW_DATA_DIR");

  const { dataDir } = await startStore();
  const openUrl = (path: string) => openStore({ redisUrl: join(dataDir, path), dataDir }, log);
  await expect(openUrl("redis/socket?db=99")).rejects.toThrow("DB index is out of range");
  await expect(openUrl("missing")).rejects.toThrow(/^Cannot reach Redis \(connect ENOENT.*REDIS_URL/);
});

it("creates a record once, and loses none of many concurrent updates", async () => {
  const { redis } = await startStore();
  const counters = new RecordStore(redis, "counter", z.object({ count: z.number() }));
  expect([await counters.create("a", { count: 0 }), await counters.create("a", { count: 7 })]).toEqual([true, false]);
  await Promise.all(Array.from({ length: 25 }, () => counters.update("a", ({ count }) => ({ count: count + 1 }))));
  expect(await counters.get("a")).toEqual({ count: 25 });
});

it("starts after a power cut left zero bytes in the append-only file, and names any other corruption", async () => {
  const { redis, close, dataDir, open } = await startStore();
  const path = join(dataDir, "redis/appendonlydir/appendonly.aof.1.incr.aof");
  await redis.set("persisted", "yes");
  const { size, blocks } = statSync(path);
  expect(blocks * 512 - size, "bytes reserved for a full disk").toBeGreaterThan(1e6);
  await close();

  appendFileSync(path, `*3\r\n$3\r\nSE${"\0".repeat(100_000)}`);
  const reopenedStore = await open();
  expect(await reopenedStore.redis.get("persisted")).toBe("yes");
  await reopenedStore.close();

  appendFileSync(path, "corrupt\r\n");
  await expect(open()).rejects.toThrow(/did not start.*redis-check-aof/s);
});

it("sends the server name for a rediss:// URL", async () => {
  const serverNames = [];
  const server = createServer({
    SNICallback(name, callback) {
      serverNames.push(name);
      callback(new Error("This server has no certificate."));
    },
  });
  onTestFinished(() => void server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const redisUrl = `rediss://localhost:${(server.address() as any).port}`;
  await expect(openStore({ redisUrl, dataDir: "" }, pino({ level: "silent" }))).rejects.toThrow("Cannot reach Redis");
  expect(serverNames[0]).toBe("localhost");
});
