import { once } from "node:events";
import { createServer } from "node:net";

/** Returns a currently unused loopback port, for a server that must know its URL before it listens. */
export async function findFreePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as any;
  await once(server.close(), "close");
  return port;
}
