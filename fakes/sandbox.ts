import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { resolvePackagePath } from "../src/lib/package-path.ts";
import { type LocalOptions, LocalSandboxProvider } from "../src/sandbox/local/provider.ts";
import { destroyOrphanedSandboxes } from "../src/sandbox/sandbox.ts";

/** Creates a provider of real bubblewrap sandboxes in a temporary directory. */
export function createTestSandboxProvider(options: Partial<LocalOptions> = {}) {
  const directory = mkdtempSync(join(tmpdir(), "claw-sandboxes-"));
  const provider = new LocalSandboxProvider({ directory, ...options });
  async function close() {
    await destroyOrphanedSandboxes(provider, () => false);
    // Waits for the background deletion of the destroyed sandboxes.
    await provider.pruneSnapshots();
    rmSync(directory, { recursive: true, force: true });
  }
  return { provider, directory, close };
}

/** Starts a loopback server that responds with `name` and records each request. */
export async function startRecordingServer(name: string) {
  const requests: string[] = [];
  const server = createServer(async (request, response) => {
    requests.push(`${request.method} ${request.url} ${await text(request)}`.trim());
    response.end(name);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  function close() {
    server.closeAllConnections();
    server.close();
  }
  return { host, url: `http://${host}`, requests, close };
}

/** Returns a unique long-running command, and a function that counts its processes on the host. */
export function createSleepCommand() {
  const seconds = `600.${randomInt(1e9)}`;
  const isSleepProcess = (pid: string) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  };
  return { command: `sleep ${seconds}`, countProcesses: () => readdirSync("/proc").filter(isSleepProcess).length };
}

/** Returns Node arguments that run `script` with a `provider` variable constructed from `options`. */
export function buildSubprocessArgs(kind: "local" | "e2b", options: object, script: string) {
  const module = pathToFileURL(resolvePackagePath(`src/sandbox/${kind}/provider.ts`));
  const provider = `new (await import("${module}")).${kind === "e2b" ? "E2b" : "Local"}SandboxProvider(${JSON.stringify(options)})`;
  return ["--input-type=module", "-e", `const provider = ${provider}; ${script}`];
}
