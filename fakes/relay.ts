import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import { json } from "node:stream/consumers";

/** Starts a fake smee channel. Like smee.io, it parses each body, responds with 200 and stores nothing. */
export async function startRelayServer() {
  const listeners = new Set<ServerResponse>();
  const server = createServer(async (request, response) => {
    if (request.method === "POST") {
      const event = { ...request.headers, body: await json(request), query: {}, timestamp: Date.now() };
      for (const listener of listeners) listener.write(`data: ${JSON.stringify(event)}\n\n`);
      return response.end();
    }
    if (request.headers.accept !== "text/event-stream") return response.end("<html>");
    response.writeHead(200, { "content-type": "text/event-stream" }).write("retry: 20\nevent: ready\ndata: {}\n\n");
    listeners.add(response.on("close", () => listeners.delete(response)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as any).port}/channel`,
    listeners,
    close() {
      server.close().closeAllConnections();
    },
  };
}
