import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { startE2b } from "../../../fakes/e2b/index.ts";
import { createSleepCommand } from "../../../fakes/sandbox.ts";
import { E2bSandboxProvider } from "../../../src/sandbox/e2b/provider.ts";
import {
  destroyOrphanedSandboxes,
  MAX_SNAPSHOT_AGE_MS,
  MAX_SNAPSHOTS,
  SandboxTerminatedError,
} from "../../../src/sandbox/sandbox.ts";

let e2b: Awaited<ReturnType<typeof startE2b>>;
const createProvider = (options = {}) =>
  new E2bSandboxProvider({ ...e2b.connection, deployment: "ours", template: "base", ...options });
const listRequests = (path: string) => e2b.requests.filter((request) => request.path.endsWith(path));

beforeEach(async () => {
  e2b = await startE2b({ concurrency: 3, pageSize: 1 });
});
afterEach(async () => {
  vi.useRealTimers();
  await e2b.close();
});

it("builds its template once with 4 GB of memory, and creates sandboxes without network access", async () => {
  const provider = createProvider({ template: undefined });
  await provider.checkAvailability();
  await Promise.all([provider.create("a"), provider.create("b")]);
  expect(listRequests("/v3/templates").map(({ body }) => body.memoryMB)).toEqual([4096]);
  expect(listRequests("/v2/sandboxes").at(-1).body.network).toEqual({
    denyOut: ["0.0.0.0/0"],
    allowPublicTraffic: false,
  });
});

it("lets workers share one template build, whether they start together or one after another", async () => {
  const createSandbox = (owner: string) => createProvider({ template: undefined }).create(owner);
  const firstRequest = e2b.injectFault({ path: "/v3/templates", hold: "before" });
  const firstPoll = e2b.injectFault({ path: "/status", hold: "before" });
  const sandboxes = [createSandbox("a")];
  await firstRequest.reached;
  sandboxes.push(createSandbox("cancelled"));
  await firstPoll.reached;
  const secondPoll = e2b.injectFault({ path: "/status", hold: "before" });
  firstRequest.release();
  await secondPoll.reached;
  firstPoll.release();
  sandboxes.push(createSandbox("late"));
  await expect
    .poll(() => e2b.requests.filter(({ path }) => /^\/templates\/[^/]+$/.test(path)).length)
    .toBeGreaterThan(1);
  secondPoll.release();
  await Promise.all(sandboxes);
  expect(listRequests("/v3/templates")).toHaveLength(2);
});

it("creates one sandbox if the response to its creation is lost", async () => {
  e2b.injectFault({ method: "POST", path: "/v2/sandboxes", failAfter: { status: 502 } });
  const sandbox = await createProvider().create("run");
  expect([...e2b.sandboxes.keys()]).toEqual([sandbox.id]);
});

it("reports an invalid key or a missing template", async () => {
  await expect(createProvider({ apiKey: "e2b_1" }).checkAvailability()).rejects.toThrow("E2B_API_KEY");
  await expect(createProvider({ apiKey: "e2b_1" }).create("run")).rejects.toThrow("E2B_API_KEY");
  await expect(createProvider({ template: "typo" }).checkAvailability()).rejects.toThrow("no template named typo");
  await expect(createProvider({ template: "typo" }).create("run")).rejects.toThrow("no template named typo");
});

it("retries while the account is at capacity, and destroys only its own deployment's orphans", async () => {
  const [otherSandbox] = await Promise.all([
    createProvider({ deployment: "theirs" }).create("a"),
    createProvider().create("b"),
    createProvider().create("c"),
  ]);
  const pendingSandbox = createProvider().create("d");
  await expect.poll(() => e2b.requests.some(({ status }) => status === 429)).toBe(true);
  const destroyed = await destroyOrphanedSandboxes(createProvider(), (owner) => owner === "d");
  expect(destroyed.map(({ owner }) => owner).sort()).toEqual(["b", "c"]);
  const lastSandbox = await pendingSandbox;
  expect([...e2b.sandboxes.keys()]).toEqual([otherSandbox.id, lastSandbox.id]);
});

it("renews a sandbox until it is destroyed", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const provider = createProvider();
  const sandbox = await provider.create("run");
  vi.advanceTimersByTime(60_000);
  await expect.poll(() => listRequests("/timeout")[0]).toMatchObject({ status: 204, body: { timeout: 300 } });
  await sandbox.destroy();
  const renewalCount = listRequests("/timeout").length;
  vi.advanceTimersByTime(600_000);
  await provider.list();
  expect(listRequests("/timeout")).toHaveLength(renewalCount);
});

it("sends one request per command, and truncates output inside the sandbox", async () => {
  const sandbox = await createProvider().create("run");
  const requestCountBefore = e2b.requests.length;
  const result = await sandbox.run("head -c 50000000 /dev/zero; echo end", { maxOutputBytes: 100 });
  expect(result.stdout).toMatch(/cut.*\n\0+end\n$/);
  expect(e2b.requests.length - requestCountBefore).toBe(1);
});

it("starts no command while the network may still be open", async () => {
  const sandbox = await createProvider().create("run");
  const isDenyAllRequest = ({ body }) => !body.allowOut;
  e2b.injectFault({ path: "/network", when: isDenyAllRequest, times: 2, answer: { status: 500 } });
  expect((await sandbox.run("true", { hosts: ["registry.test"] })).exitCode).toBe(0);
  await expect(sandbox.run("touch ran")).rejects.toThrow("500");
  expect((await sandbox.run("ls")).stdout).toBe("");
  expect(e2b.sandboxes.get(sandbox.id).rules).toEqual({ denyOut: ["0.0.0.0/0"] });
});

it("distinguishes a terminated sandbox from a failed request", async () => {
  const sandbox = await createProvider().create("run");
  e2b.injectFault({ path: "/Start", drop: "before" });
  expect(await sandbox.run("true").catch((error) => error)).not.toBeInstanceOf(SandboxTerminatedError);
  const { command, countProcesses } = createSleepCommand();
  const resultPromise = sandbox.run(command).catch((error) => error);
  await expect.poll(countProcesses).toBe(1);
  await e2b.kill(sandbox.id);
  expect(await resultPromise).toBeInstanceOf(SandboxTerminatedError);
});

it("kills the sandbox if SIGTERM cannot be sent to a command", async () => {
  const sandbox = await createProvider().create("run");
  const { command, countProcesses } = createSleepCommand();
  e2b.injectFault({ body: "kill -TERM", answer: { status: 500 } });
  await expect(sandbox.run(command, { timeoutMs: 50 })).rejects.toThrow(SandboxTerminatedError);
  await expect.poll(countProcesses).toBe(0);
});

it("deletes only its own expired and excess snapshots", async () => {
  const sandbox = await createProvider().create("run");
  await sandbox.saveSnapshot("first");
  const prefix = [...e2b.snapshots][0].split("-").slice(0, 2).join("-");
  const encodeSaveTime = (ageMs: number) => (Date.now() - ageMs).toString(36);
  for (let key = 0; key < MAX_SNAPSHOTS; key++)
    e2b.snapshots.add(`${prefix}-${key}-${encodeSaveTime(3_600_000)}:default`);
  const expired = `${prefix}-expired-${encodeSaveTime(MAX_SNAPSHOT_AGE_MS)}:default`;
  e2b.snapshots.add(expired).add("team/someone-elses:default");
  await sandbox.saveSnapshot("second");
  expect(e2b.snapshots.size).toBe(MAX_SNAPSHOTS + 1);
  expect(e2b.snapshots).toContain("team/someone-elses:default");
  expect(e2b.snapshots).not.toContain(expired);
  expect(await createProvider({ deployment: "theirs" }).restore("run", "first")).toBeUndefined();
  expect(await createProvider().restore("run", "first")).toBeDefined();
});
