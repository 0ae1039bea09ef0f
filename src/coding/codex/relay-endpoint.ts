// The relay's HTTP endpoint. An E2B sandbox connects to whichever process serves the public URL, while its run may be
// on any worker, so calls are forwarded over Redis pub/sub. A token is valid while that worker subscribes to its channel.
import { randomUUID } from "node:crypto";
import { on } from "node:events";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { stream } from "hono/streaming";
import type { Redis } from "ioredis";
import { z } from "zod";
import { computeSha256 } from "../../lib/ids.ts";

export const RELAY_PATH = "/api/codex/v1";
/** The interval at which a worker publishes an empty message while it handles a call. */
export const HEARTBEAT_INTERVAL_MS = 10_000;
const HEARTBEAT_TIMEOUT_MS = 6 * HEARTBEAT_INTERVAL_MS;

/** Redis disconnects a subscriber whose output buffer exceeds 8 MB. */
const MAX_REQUEST_BYTES = 7 * 1024 * 1024;
const EVENT_STREAM_HEADERS = { "content-type": "text/event-stream", "cache-control": "no-store" };
const JSON_HEADERS = { "content-type": "application/json" };
const EVENT_STREAM_COMMENT = ":\n\n";

/** The headers that the model server needs to interpret Codex's request. All others are dropped. */
const forwardedHeadersSchema = z
  .object({
    "x-openai-internal-codex-responses-lite": z.string(),
    "x-codex-beta-features": z.string(),
    "session-id": z.string(),
  })
  .partial();

export const relayCallSchema = z.object({ replyTo: z.string(), headers: forwardedHeadersSchema, body: z.string() });
export type RelayCall = z.infer<typeof relayCallSchema>;

const relayReplySchema = z.object({ status: z.number(), body: z.string() });
export type RelayReply = z.infer<typeof relayReplySchema>;

export const getRelayChannel = (token: string): string => `claw:relay:${computeSha256(token)}`;

/** Uses the API's error format, which Codex can parse. */
export const createErrorReply = (status: number, message: string): RelayReply => ({
  status,
  body: JSON.stringify({ error: { type: "invalid_request_error", message } }),
});

/** Opens a connection for `subscribe`. Its errors are ignored, because both ends detect them by timeout. */
export const createSubscriber = (redis: Redis): Redis => redis.duplicate().on("error", () => {});

/** Serves `POST RELAY_PATH/responses`. The routes include `RELAY_PATH`, so mount the app at `/`. */
export function createRelayApp(redis: Redis) {
  return new Hono<{ Variables: { channel: string } }>()
    .basePath(RELAY_PATH)
    .use(async (context, next) => {
      const channel = getRelayChannel(context.req.header("authorization")?.replace(/^Bearer /, "") ?? "");
      const [, subscriberCount] = await redis.pubsub("NUMSUB", channel);
      if (!subscriberCount) return createErrorResponse(401, "This token does not belong to an active run.");
      context.set("channel", channel);
      return next();
    })
    .post(
      "/responses",
      bodyLimit({ maxSize: MAX_REQUEST_BYTES, onError: () => createErrorResponse(413, "The request is over 7 MB.") }),
      async (context) => {
        const request = { headers: forwardedHeadersSchema.parse(context.req.header()), body: await context.req.text() };
        const firstHeartbeat = Promise.withResolvers<undefined>();
        let onHeartbeat = () => firstHeartbeat.resolve(undefined);
        const reply = forwardCall(redis, context.var.channel, request, context.req.raw.signal, () => onHeartbeat());
        const immediateReply = await Promise.race([reply, firstHeartbeat.promise]);
        if (immediateReply) return createResponse(immediateReply);

        // A model call can outlast the idle timeout of a proxy, so each heartbeat is sent on as a comment line.
        for (const [name, value] of Object.entries(EVENT_STREAM_HEADERS)) context.header(name, value);
        return stream(context, async (output) => {
          onHeartbeat = () => void output.write(EVENT_STREAM_COMMENT);
          onHeartbeat();
          await output.write((await reply).body);
        });
      },
    )
    .all("*", () => createErrorResponse(404, "Only POST /responses is relayed."));
}

/** Publishes `request` on `channel` and waits for the worker's reply, until `signal` aborts or the heartbeats stop. */
async function forwardCall(
  redis: Redis,
  channel: string,
  request: Omit<RelayCall, "replyTo">,
  signal: AbortSignal,
  onHeartbeat: () => void,
): Promise<RelayReply> {
  const call: RelayCall = { ...request, replyTo: `${channel}:${randomUUID()}` };
  const timeout = new AbortController();
  const stopSignal = AbortSignal.any([signal, timeout.signal]);
  using cleanup = new DisposableStack();
  const heartbeatTimer = cleanup.use(setTimeout(() => timeout.abort(), HEARTBEAT_TIMEOUT_MS));
  const subscriber = cleanup.adopt(createSubscriber(redis), (connection) => connection.disconnect());
  try {
    await subscriber.subscribe(call.replyTo);
    const messages = on(subscriber, "message", { signal: stopSignal });
    await redis.publish(channel, JSON.stringify(call));
    for await (const [, message] of messages) {
      if (message) return relayReplySchema.parse(JSON.parse(message));
      onHeartbeat();
      heartbeatTimer.refresh();
    }
  } catch (error) {
    if (!stopSignal.aborted) throw error;
  }
  return createErrorReply(502, "The run's worker did not reply.");
}

const createResponse = ({ status, body }: RelayReply): Response =>
  new Response(body, { status, headers: status === 200 ? EVENT_STREAM_HEADERS : JSON_HEADERS });

const createErrorResponse = (status: number, message: string): Response =>
  createResponse(createErrorReply(status, message));
