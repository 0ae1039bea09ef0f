import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import type { Redis } from "ioredis";
import type { Logger } from "pino";
import { z } from "zod";
import { UserError } from "../../lib/user-error.ts";
import type { SandboxProvider } from "../../sandbox/sandbox.ts";
import * as messages from "./messages.ts";

import {
  createErrorReply,
  createRelayApp,
  createSubscriber,
  getRelayChannel,
  HEARTBEAT_INTERVAL_MS,
  RELAY_PATH,
  type RelayCall,
  type RelayReply,
  relayCallSchema,
} from "./relay-endpoint.ts";

const MAX_PENDING_CALLS = 4;

export interface RelayDependencies {
  redis: Redis;
  log: Logger;
  sandboxes: Pick<SandboxProvider, "kind">;
  /** Claw's public base URL, if it has one. */
  publicUrl: string | undefined;
}

export interface Relay {
  url: string;
  token: string;
  /** Revokes the token, and waits for calls in progress so that their usage is recorded. */
  close(): Promise<void>;
}

/** Throws if sandboxes are remote and there is no `publicUrl` at which they can reach the relay. */
export function requireReachableRelay({ sandboxes, publicUrl }: RelayDependencies): void {
  if (sandboxes.kind === "local" || publicUrl) return;
  throw new UserError(messages.RELAY_UNREACHABLE);
}

/** Issues a token and serializes its calls, so that each budget check includes the previous call's usage. */
export async function openRelay(
  dependencies: RelayDependencies,
  handleCall: (call: RelayCall) => Promise<RelayReply>,
): Promise<Relay> {
  requireReachableRelay(dependencies);
  const { redis, log, sandboxes, publicUrl } = dependencies;
  const endpoint =
    sandboxes.kind === "local" ? await openLocalEndpoint(redis) : { url: publicUrl + RELAY_PATH, close() {} };
  const token = randomBytes(32).toString("hex");
  const subscriber = createSubscriber(redis);
  const logError = (error: unknown) => log.warn({ err: error }, "Could not relay a Codex model call");
  let queue: Promise<unknown> = Promise.resolve();
  let pendingCount = 0;

  async function handleMessage(message: string): Promise<unknown> {
    const call = relayCallSchema.parse(JSON.parse(message));
    const publishReply = (reply?: RelayReply) =>
      redis.publish(call.replyTo, reply ? JSON.stringify(reply) : "").catch(logError);
    if (pendingCount >= MAX_PENDING_CALLS) return publishReply(createErrorReply(429, "Send one request at a time."));
    pendingCount++;
    const heartbeat = setInterval(publishReply, HEARTBEAT_INTERVAL_MS);
    queue = queue
      .then(() => handleCall(call))
      .then(publishReply, logError)
      .finally(() => {
        pendingCount--;
        clearInterval(heartbeat);
      });
    return queue;
  }

  await subscriber
    .on("message", (_, message) => handleMessage(message).catch(logError))
    .subscribe(getRelayChannel(token));
  return {
    url: endpoint.url,
    token,
    async close() {
      subscriber.disconnect();
      endpoint.close();
      await queue;
    },
  };
}

async function openLocalEndpoint(redis: Redis): Promise<{ url: string; close(): void }> {
  const server = createServer(getRequestListener(createRelayApp(redis).fetch, { overrideGlobalObjects: false }));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = z.object({ port: z.number() }).parse(server.address());
  return { url: `http://127.0.0.1:${port}${RELAY_PATH}`, close: () => server.close().closeAllConnections() };
}
