import { createEventSource } from "eventsource-client";
import type { Logger } from "pino";
import { z } from "zod";

/** A smee channel sends each request as one server-sent event, with its headers and its parsed JSON body. */
const relayedDeliverySchema = z.object({
  body: z.unknown(),
  "x-github-event": z.string(),
  "x-github-delivery": z.string(),
  "x-hub-signature-256": z.string(),
});

/**
 * Forwards the deliveries of the smee channel `channelUrl`, in order, to `webhookUrl`. Anyone can post to a channel, so
 * they go through the normal signature check. Returns the stop function.
 */
export function startWebhookRelay(channelUrl: string, webhookUrl: string, log: Logger): () => Promise<void> {
  let forwardingQueue = Promise.resolve();
  let isConnected: boolean | undefined;

  async function forwardDelivery(data: string): Promise<void> {
    const { body, ...headers } = relayedDeliverySchema.parse(JSON.parse(data));
    const response = await fetch(webhookUrl, {
      method: "POST",
      headers: { ...headers, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    const responseText = await response.text();
    if (!response.ok) throw new Error(`The webhook endpoint returned status ${response.status}: ${responseText}`);
  }

  const eventSource = createEventSource({
    url: channelUrl,
    onMessage({ event = "message", data }) {
      if (!isConnected) log.info("Connected to the webhook relay");
      isConnected = true;
      if (event !== "message") return;
      forwardingQueue = forwardingQueue
        .then(() => forwardDelivery(data))
        .catch((error: unknown) => log.warn({ err: error }, "Dropped a relayed delivery"));
    },
    onScheduleReconnect() {
      if (isConnected !== false) log.warn("Cannot reach the webhook relay in WEBHOOK_PROXY_URL; retrying");
      isConnected = false;
    },
  });
  return () => {
    eventSource.close();
    return forwardingQueue;
  };
}
