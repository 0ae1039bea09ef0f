import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { startE2b } from "../../fakes/e2b/index.ts";
import {
  buildSubprocessArgs,
  createSleepCommand,
  createTestSandboxProvider,
  startRecordingServer,
} from "../../fakes/sandbox.ts";
import { E2bSandboxProvider } from "../../src/sandbox/e2b/provider.ts";
import {
  destroyOrphanedSandboxes,
  HOME,
  type Sandbox,
  type SandboxProvider,
  SandboxTerminatedError,
} from "../../src/sandbox/sandbox.ts";

const providerFactories = {
  local: async (privateHosts: string[]) => {
    const local = createTestSandboxProvider({ privateHosts });
    return { ...local, options: { directory: local.directory } };
  },
  e2b: async (internet: string[]) => {
    const e2b = await startE2b({ internet });
    const options = { ...e2b.connection, deployment: "test" };
    return { provider: new E2bSandboxProvider(options), options, close: e2b.close };
  },
};

describe.each(["local", "e2b"] as const)("a %s sandbox", (kind) => {
  let fixture;
  let provider: SandboxProvider;
  let sandbox: Sandbox;
  let server;
  beforeAll(async () => {
    server = await startRecordingServer("registry");
    fixture = await providerFactories[kind]([server.host]);
    provider = fixture.provider;
    await provider.checkAvailability();
    sandbox = await provider.create("shared");
  });
  afterAll(async () => {
    await sandbox.destroy();
    await fixture.close();
    server.close();
  });

  it("returns a script's output and exit code", async () => {
    const result = await sandbox.run("pwd; echo é > /dev/stdout; echo oops > /dev/stderr; exit 3");
    expect(result).toEqual({
      exitCode: 3,
      timedOut: false,
      truncated: false,
      stdout: `${HOME}\né\n`,
      stderr: "oops\n",
    });
    expect((await sandbox.run("exit 124")).timedOut).toBe(false);
  });

  it("passes arguments, variables, cwd and stdin unchanged", async () => {
    const specialCharacters = `a 'b' "c" $(d) \`e\` \\ *\n`;
    await sandbox.run(["mkdir", "--", "-o d"]);
    const script = 'printf "%s|" "$PWD" "$1" "$2" "$ODD"; od -An -tx1 /dev/stdin';
    const options = { cwd: "-o d", env: { ODD: specialCharacters }, stdin: Uint8Array.of(0, 255) };
    expect((await sandbox.run(["sh", "-c", script, "sh", specialCharacters, ""], options)).stdout).toBe(
      `${HOME}/-o d|${specialCharacters}||${specialCharacters}| 00 ff\n`,
    );
  });

  it("streams stdin, and rejects with the error of its source", async () => {
    async function* generateInput(error?: Error) {
      yield* [Buffer.from("a"), Buffer.from("b")];
      if (error) throw error;
    }
    expect((await sandbox.run("cat", { stdin: generateInput })).stdout).toBe("ab");
    await expect(sandbox.run("cat", { stdin: () => generateInput(new Error("too large")) })).rejects.toThrow(
      "too large",
    );
  });

  it("reports a missing program or cwd", async () => {
    expect(await sandbox.run(["no-such-program"])).toMatchObject({
      exitCode: 127,
      stderr: expect.stringContaining("no-such"),
    });
    expect(await sandbox.run("true", { cwd: "nowhere" })).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining("nowhere"),
    });
  });

  it("rejects a command that exec cannot accept", async () => {
    await expect(sandbox.run("true", { env: { A: "x\0y" } })).rejects.toThrow("NUL");
    await expect(sandbox.run("true", { env: { "A=B": "x" } })).rejects.toThrow("not a valid environment variable name");
    await expect(sandbox.run(`: ${"x".repeat(200_000)}`)).rejects.toThrow("127 KiB");
    expect((await sandbox.run(`: "${"'".repeat(120_000)}"`)).exitCode).toBe(0);
  });

  it("keeps the start and the end of long output", async () => {
    const result = await sandbox.run("seq 1000000; printf 'x%sx' éééééééééééé >&2", { maxOutputBytes: 16 });
    expect(result.truncated).toBe(true);
    expect(result.stdout).toBe("1\n2\n3\n4\n\n[... output cut ...]\n1000000\n");
    expect(result.stderr).toMatch(/^xééé\n\[\.\.\. output cut \.\.\.\]\né+x$/);
    expect(await sandbox.run("printf 12345678", { maxOutputBytes: 8 })).toMatchObject({
      stdout: "12345678",
      truncated: false,
    });
  });

  it("streams lines while a command runs, and runs commands concurrently", async () => {
    const lines: string[] = [];
    const resultPromise = sandbox.run("echo one; until [ -e go ]; do sleep 0.02; done; printf two", {
      onLine: (line) => lines.push(line),
    });
    await expect.poll(() => lines).toEqual(["one"]);
    await sandbox.run("touch go");
    await resultPromise;
    expect(lines).toEqual(["one", "two"]);
  });

  it("kills a command and its children on timeout", async () => {
    const { command, countProcesses } = createSleepCommand();
    const result = await sandbox.run(`trap '' TERM; setsid ${command} & ${command}`, { timeoutMs: 200 });
    expect(result).toMatchObject({ timedOut: true, exitCode: 124 });
    await expect.poll(countProcesses).toBe(0);
  });

  it("kills a command and its children on abort", async () => {
    const { command, countProcesses } = createSleepCommand();
    const controller = new AbortController();
    const resultPromise = sandbox.run(`setsid ${command} & env -i ${command} & ${command}`, {
      signal: controller.signal,
    });
    await expect.poll(countProcesses).toBe(3);
    controller.abort(new Error("stopped"));
    await expect(resultPromise).rejects.toThrow("stopped");
    await expect.poll(countProcesses).toBe(0);
    await expect(sandbox.run("touch late", { signal: controller.signal })).rejects.toThrow("stopped");
    await expect(sandbox.readFile("late")).rejects.toMatchObject({ reason: "missing" });
  });

  it("kills a command whose listener throws", async () => {
    const { command, countProcesses } = createSleepCommand();
    const onLine = () => {
      throw new Error("bad event");
    };
    await expect(sandbox.run(`echo event; ${command}`, { onLine })).rejects.toThrow("bad event");
    await expect.poll(countProcesses).toBe(0);
  });

  it("leaves no background process behind, and survives a script that signals its own group", async () => {
    const { command, countProcesses } = createSleepCommand();
    expect((await sandbox.run(`${command} & setsid ${command} & echo done`)).stdout).toBe("done\n");
    await expect.poll(countProcesses).toBe(0);
    expect((await sandbox.run("kill -KILL 0")).exitCode).toBe(137);
  });

  it("kills a background process that was in exec when the command exited", async () => {
    const { command, countProcesses } = createSleepCommand();
    // Starts with an empty environ, as every process has for an instant during exec.
    const emptyEnvCommand = `setsid env -i sh -c 'touch hidden; sleep 0.3; exec env CLAW_COMMAND="$0" ${command}' "$CLAW_COMMAND"`;
    await sandbox.run(`${emptyEnvCommand} & until [ -e hidden ]; do sleep 0.01; done`);
    await expect.poll(countProcesses).toBe(0);
  });

  it("reads and writes bytes, keeping a file's mode", async () => {
    const bytes = randomBytes(300_000);
    await sandbox.writeFile("new/directory/é $x.bin", bytes);
    expect((await sandbox.readFile(`${HOME}/new/directory/é $x.bin`)).equals(bytes)).toBe(true);
    await sandbox.run("echo old > tool; chmod 755 tool");
    await sandbox.writeFile("tool", "");
    expect(await sandbox.readFile("tool")).toHaveLength(0);
    expect((await sandbox.run("stat -c %a tool")).stdout).toBe("755\n");
  });

  it("reports why a file cannot be read or written", async () => {
    await sandbox.writeFile("five", "12345");
    expect(await sandbox.readFile("five", { maxBytes: 5 })).toHaveLength(5);
    await expect(sandbox.readFile("five", { maxBytes: 4 })).rejects.toMatchObject({ reason: "too-large" });
    await expect(sandbox.readFile("absent")).rejects.toMatchObject({ reason: "missing" });
    await expect(sandbox.readFile(".")).rejects.toMatchObject({ reason: "unusable" });
    await expect(sandbox.writeFile(".", "x")).rejects.toMatchObject({ reason: "unusable" });
  });

  it("does not follow a symlink to the host", async () => {
    const hostDirectory = mkdtempSync(join(tmpdir(), "claw-outside-"));
    writeFileSync(join(hostDirectory, "secret"), "canary");
    await sandbox.run(["ln", "-s", hostDirectory, "out"]);
    await expect(sandbox.readFile("out/secret")).rejects.toMatchObject({ reason: "missing" });
    await expect(sandbox.writeFile("out/planted", "x")).rejects.toThrow();
    expect(readdirSync(hostDirectory)).toEqual(["secret"]);
    rmSync(hostDirectory, { recursive: true });
  });

  it("reaches a host only during a command that lists it", async () => {
    const curlCommand = ["curl", "-fsS", `${server.url}/package`];
    expect((await sandbox.run(curlCommand)).exitCode).not.toBe(0);
    expect((await sandbox.run(curlCommand, { hosts: ["other.test"] })).exitCode).not.toBe(0);
    expect((await sandbox.run(curlCommand, { hosts: [server.host] })).stdout).toBe("registry");
    expect((await sandbox.run(curlCommand)).exitCode).not.toBe(0);
    expect(server.requests.splice(0)).toEqual(["GET /package"]);
  });

  it("reaches Claw's service when given it", async () => {
    const result = await sandbox.run('curl -fsS -d hello "$CLAW_SERVICE_URL/responses"', {
      service: `${server.url}/v1`,
    });
    expect(result.stdout).toBe("registry");
    expect(server.requests.splice(0)).toEqual(["POST /v1/responses hello"]);
  });

  it("restores from an immutable snapshot", async () => {
    expect(await provider.restore("run", "lockfile")).toBeUndefined();
    await sandbox.run("echo clean > dependency; ln -s dependency link");
    await sandbox.saveSnapshot("lockfile");
    await sandbox.writeFile("dependency", "changed by the first");
    for (const _ of [1, 2]) {
      const copy = await provider.restore("run", "lockfile");
      expect((await copy.run("cat link; echo changed > dependency")).stdout).toBe("clean\n");
      await copy.destroy();
    }
    await sandbox.saveSnapshot("lockfile");
    const updatedCopy = await provider.restore("run", "lockfile");
    expect(String(await updatedCopy.readFile("link"))).toBe("changed by the first");
    await updatedCopy.destroy();
  });

  it("throws SandboxTerminatedError after it is destroyed as an orphan", async () => {
    const orphan = await provider.create("dead run");
    const { command, countProcesses } = createSleepCommand();
    const resultPromise = orphan.run(`mkdir -p locked/in; chmod 0 locked; ${command}`).catch((error) => error);
    await expect.poll(countProcesses).toBe(1);
    expect(await destroyOrphanedSandboxes(provider, (owner) => owner === "shared")).toEqual([
      { id: orphan.id, owner: "dead run" },
    ]);
    expect(await resultPromise).toBeInstanceOf(SandboxTerminatedError);
    await expect.poll(countProcesses).toBe(0);
    await expect(orphan.run("true", { hosts: [server.host] })).rejects.toThrow(SandboxTerminatedError);
    await expect(orphan.readFile("x")).rejects.toThrow(SandboxTerminatedError);
    await expect(orphan.writeFile("x", "")).rejects.toThrow(SandboxTerminatedError);
    await expect(orphan.saveSnapshot("x")).rejects.toThrow(SandboxTerminatedError);
    await expect(provider.connect(orphan.id)).rejects.toThrow(SandboxTerminatedError);
    await orphan.destroy();
    expect(await provider.list()).toEqual([{ id: sandbox.id, owner: "shared" }]);
  });

  it("opens a shell with job control from another process's terminal", async () => {
    const { command, countProcesses } = createSleepCommand();
    const attachScript = `process.exitCode = await (await provider.connect("${sandbox.id}")).openShell({ cwd: "/tmp" })`;
    const [flag, , code] = buildSubprocessArgs(kind, fixture.options, attachScript);
    const terminal = spawn("script", ["-qec", `stty cols 91 rows 33; "$NODE" ${flag} -e "$CODE"`, "/dev/null"], {
      env: { PATH: process.env.PATH, NODE: process.execPath, CODE: code },
    });
    let screen = "";
    terminal.stdout.on("data", (chunk) => (screen += chunk));
    await expect.poll(() => screen).toContain("$ ");
    terminal.stdin.write(`stty size > edited; ${command}\n`);
    await expect.poll(countProcesses).toBe(1);
    terminal.stdin.write("\x03");
    await expect.poll(countProcesses).toBe(0);
    terminal.stdin.write("exit 7\n");
    expect((await once(terminal, "close"))[0]).toBe(7);
    expect(String(await sandbox.readFile("/tmp/edited"))).toBe("33 91\n");
  });
});
