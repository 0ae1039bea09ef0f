import { closeSync, openSync, readFileSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import type { Sandbox } from "../../src/sandbox/sandbox.ts";

const ENVD_SOURCE = readFileSync(new URL("envd.mjs", import.meta.url), "utf8");

export interface NetworkRules {
  allowOut?: string[];
  denyOut?: string[];
  allow_internet_access?: boolean;
}

/** Simulates a virtual machine with one long-running bubblewrap command. `internet` lists the reachable `host:port`s. */
export async function bootMachine(localSandbox: Sandbox, directory: string, internet: string[]) {
  // The local sandbox reads this array on each connection, so mutating it updates the rules of a running machine.
  const reachableHosts = [...internet];
  // Addressing the socket through this descriptor keeps its path under the length limit for Unix sockets.
  const tmpFd = openSync(join(directory, "boxes", localSandbox.id, "tmp"), "r");
  let exited: Promise<unknown>;
  await new Promise((onLine, reject) => {
    const options = { onLine, hosts: reachableHosts, timeoutMs: 24 * 3_600_000 };
    exited = localSandbox
      .run(["node", "--input-type=module", "-e", ENVD_SOURCE], options)
      .then(({ stderr }) => new Error(stderr), reject);
    void exited.then(reject);
  });

  return {
    localSandbox,
    setRules({ allowOut = [], denyOut = [], allow_internet_access = true }: NetworkRules) {
      const isUnrestricted = allow_internet_access && !denyOut.includes("0.0.0.0/0");
      reachableHosts.splice(
        0,
        Infinity,
        ...internet.filter((entry) => isUnrestricted || allowOut.includes(entry.split(":")[0])),
      );
    },
    sendRequest: (method: string, path: string, headers: Record<string, string>, body: Buffer) =>
      new Promise<IncomingMessage>((resolve, reject) => {
        const socketPath = `/proc/self/fd/${tmpFd}/.envd.sock`;
        request({ socketPath, method, path, headers, agent: false }, resolve).on("error", reject).end(body);
      }),
    async shutDown() {
      await localSandbox.destroy();
      await exited;
      closeSync(tmpFd);
    },
  };
}
