import { once } from "node:events";
import { connect, createServer, type NetConnectOpts } from "node:net";
import { pipeline } from "node:stream";
import { onTestFinished } from "vitest";

/** Starts a TCP proxy and returns its loopback `host:port`. `getTarget` is called for each connection. */
export async function startTcpProxy(getTarget: () => NetConnectOpts): Promise<string> {
  const server = createServer((client) => pipeline(client, connect(getTarget()), client, () => {}));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${(server.address() as any).port}`;
}
