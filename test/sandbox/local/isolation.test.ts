import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  chmodSync,
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { homedir, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { rootCertificates } from "node:tls";
import { execa } from "execa";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { buildSubprocessArgs, createSleepCommand, createTestSandboxProvider } from "../../../fakes/sandbox.ts";
import { resolvePackagePath } from "../../../src/lib/package-path.ts";
import { diagnoseBubblewrapFailure } from "../../../src/sandbox/local/diagnostics.ts";
import { LocalSandboxProvider } from "../../../src/sandbox/local/provider.ts";
import { destroyOrphanedSandboxes, MAX_SNAPSHOTS, type Sandbox } from "../../../src/sandbox/sandbox.ts";

function createTemporaryDirectory(files: Record<string, string>) {
  const directory = mkdtempSync(join(tmpdir(), "claw-host-"));
  chmodSync(directory, 0o755);
  onTestFinished(() => rmSync(directory, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), text, { mode: 0o755 });
  }
  return directory;
}

function createProviderForTest(options = {}) {
  const local = createTestSandboxProvider(options);
  onTestFinished(local.close);
  return local;
}

describe("local sandbox isolation", () => {
  const local = createTestSandboxProvider();
  let sandbox: Sandbox;
  beforeAll(async () => {
    sandbox = await local.provider.create("run");
  });
  afterAll(local.close);

  it("inherits none of Claw's variables or file descriptors", async () => {
    const { stdout } = await sandbox.run("env | cut -d= -f1 | LC_ALL=C sort | xargs; ls /proc/self/fd | xargs");
    expect(stdout).toBe("CI HOME LANG OLDPWD PATH PWD SHLVL USER _\n0 1 2 3\n");
  });

  it("cannot see the host's private files", async () => {
    const homeFiles = readdirSync(homedir()).map((name) => join(homedir(), name));
    const paths = [
      ...homeFiles,
      resolvePackagePath("package.json"),
      local.directory,
      "/etc/shadow",
      "/etc/npmrc",
      "/run",
      "/sys",
    ];
    expect((await sandbox.run(["ls", "-d", ...paths])).stdout).toBe("");
  });

  it("can write only in its own directories", async () => {
    const script =
      "for at in / /usr /etc /opt /dev /proc/sys/kernel/hostname ~ /tmp /dev/shm; do [ -w $at ] && echo $at; done";
    expect((await sandbox.run(script)).stdout).toBe("/home/user\n/tmp\n/dev/shm\n");
  });

  it("runs without privileges and within limits, even when Claw is root", async () => {
    const { stdout } = await sandbox.run(
      "touch mine; id -un; grep -E '^Cap(Prm|Eff|Amb)' /proc/self/status | cut -f2 | uniq; ulimit -H -u -d -f",
    );
    expect(stdout).toMatch(/^user\n0{16}\n/);
    expect(stdout).not.toContain("unlimited");
    expect(statSync(join(local.directory, "boxes", sandbox.id, "home/mine")).uid).not.toBe(0);
  });

  it("reads stdin from /dev/null unless stdin is given", async () => {
    expect((await sandbox.run("readlink /proc/self/fd/0")).stdout).toBe("/dev/null\n");
    expect((await sandbox.run("true", { stdin: Buffer.alloc(5_000_000) })).exitCode).toBe(0);
  });

  it("has Claw's Node, and git", async () => {
    const { stdout } = await sandbox.run("node --version && git init -q repo && npm --version");
    expect(stdout).toMatch(new RegExp(`^${process.version}\n\\d+\\.`));
  });
});

it("mounts a toolchain, but masks Claw's data inside it", async () => {
  const tools = createTemporaryDirectory({
    "bin/hello": "#!/bin/sh\necho hello",
    "data/key.pem": "canary",
    "data/deep/x": "canary",
  });
  const hidden = ["data", "data/deep", ".env"].map((name) => join(tools, name));
  const sandbox = await createProviderForTest({ toolchains: [tools], hidden, env: { MIRROR: "set" } }).provider.create(
    "run",
  );
  await sandbox.run("true");
  writeFileSync(join(tools, ".env"), "canary");
  expect((await sandbox.run("hello; echo $MIRROR; grep -r canary /opt/tools; cat /opt/tools/0/.env")).stdout).toBe(
    "hello\nset\n",
  );
});

// A Node binary that links to shared libraries in its prefix cannot be copied alone.
it.skipIf(process.config.variables.node_shared)(
  "runs a Node installed in a home directory without exposing that directory",
  async () => {
    const home = createTemporaryDirectory({
      ".npmrc": "canary",
      "bin/private": "canary",
      "lib/node_modules/npm/cli.js": "#!/usr/bin/env node\nconsole.log(process.execPath)",
    });
    copyFileSync(process.execPath, join(home, "bin/node"));
    symlinkSync("../lib/node_modules/npm/cli.js", join(home, "bin/npm"));
    const script = `console.log((await (await provider.create("run")).run("npm; ls -A /opt/node /opt/node/bin ${home} | xargs")).stdout)`;
    const args = buildSubprocessArgs("local", { directory: createProviderForTest().directory }, script);
    const { stdout } = await execa(join(home, "bin/node"), args, { env: { HOME: home } });
    expect(stdout).toBe("/opt/node/bin/node\n/opt/node: bin include lib /opt/node/bin: node npm\n");
  },
);

it("copies certificates from caFile, but no private key", async () => {
  const caFile = join(createTemporaryDirectory({ "ca.pem": `canary\r\n${rootCertificates[0]}\r\n` }), "ca.pem");
  const sandbox = await createProviderForTest({ caFile }).provider.create("run");
  const { stdout } = await sandbox.run('cat "$NODE_EXTRA_CA_CERTS"', { hosts: ["mirror.test"] });
  expect(stdout.match(/BEGIN CERTIFICATE/g)).toHaveLength(rootCertificates.length + 1);
  expect(stdout).not.toContain("canary");
});

it("kills its commands when the worker is killed, and cleanup then deletes its files", async () => {
  const { provider, directory } = createProviderForTest();
  const { command, countProcesses } = createSleepCommand();
  const script = `await (await provider.create("run")).run("mkdir -p a/b; chmod 0 a; setsid ${command} & ${command}")`;
  const worker = spawn(process.execPath, buildSubprocessArgs("local", { directory }, script), { stdio: "ignore" });
  await expect.poll(countProcesses).toBe(2);
  worker.kill("SIGKILL");
  await once(worker, "exit");
  await expect.poll(countProcesses).toBe(0);
  expect(await destroyOrphanedSandboxes(provider, () => false)).toHaveLength(1);
  await provider.pruneSnapshots();
  expect(readdirSync(directory, { recursive: true }).sort()).toEqual(["boxes", "snapshots", "trash"]);
});

it("evicts snapshots beyond MAX_SNAPSHOTS or MAX_SNAPSHOT_AGE_MS", async () => {
  const { provider, directory } = createProviderForTest();
  const sandbox = await provider.create("run");
  for (let key = 0; key <= MAX_SNAPSHOTS; key++) await sandbox.saveSnapshot(`key ${key}`);
  const snapshotNames = readdirSync(join(directory, "snapshots"));
  expect(snapshotNames).toHaveLength(MAX_SNAPSHOTS);
  expect(await provider.restore("run", "key 0")).toBeUndefined();
  expect(await provider.restore("run", "key 1")).toBeDefined();
  for (const name of snapshotNames) utimesSync(join(directory, "snapshots", name), 1, 1);
  expect(await provider.restore("run", "key 1")).toBeUndefined();
});

describe("where bubblewrap cannot run", () => {
  it("fails to create a sandbox", async () => {
    const bin = createTemporaryDirectory({});
    symlinkSync("/bin/bash", join(bin, "bash"));
    for (const tool of ["cat", "chmod"]) symlinkSync(`/bin/${tool}`, join(bin, tool));
    const args = buildSubprocessArgs(
      "local",
      { directory: bin },
      'await provider.create("run").catch((e) => console.log(String(e)))',
    );
    expect((await execa(process.execPath, args, { env: { PATH: bin } })).stdout).toMatch(
      /^UserError: bubblewrap is not installed/,
    );
  });

  it.each([
    [{ platform: "darwin" }, "needs Linux"],
    [{ isContainer: true }, "outside the container"],
    [{ hasAppArmorRestriction: true }, "AppArmor"],
    [{}, "max_user_namespaces"],
  ])("explains %j", (host, expectedAdvice) => {
    const message = diagnoseBubblewrapFailure(
      { platform: "linux", isContainer: false, hasAppArmorRestriction: false, ...host },
      "bwrap: denied",
    );
    expect(message).toContain(expectedAdvice);
    expect(message).toContain("E2B_API_KEY");
  });

  it("reports a missing toolchain or certificate file", () => {
    expect(() => new LocalSandboxProvider({ directory: "unused", toolchains: ["/no/go"] })).toThrow(
      "/no/go does not exist",
    );
    expect(() => new LocalSandboxProvider({ directory: "unused", caFile: "/no/ca" })).toThrow("/no/ca does not exist");
  });
});
