import { Hono, type MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import pTimeout from "p-timeout";
import { markDeliveryStored, type RecoveryDependencies, recoverMissedDeliveries } from "./delivery-recovery.ts";
import type { Delivery } from "./intake.ts";
import { isPossibleApproval } from "./listeners/commands.ts";

/** Below GitHub's timeout of 10 seconds. */
const STORE_TIMEOUT_MS = 7000;
/** GitHub's own limit. It applies before the signature check, which needs the whole body in memory. */
const MAX_DELIVERY_BYTES = 25 * 1024 * 1024;

export interface WebhookReceiver {
  verifySignature(body: string, signature: string): Promise<boolean>;
}

const limitBodyStream = bodyLimit({
  maxSize: MAX_DELIVERY_BYTES,
  onError: (c) => c.body(null, 413, { connection: "close" }),
});

/**
 * `bodyLimit` converts the request to a web stream, which doubles the CPU time of the HTTP layer. A request whose
 * Content-Length is within the limit skips it, because Node reads no more than that length.
 */
const limitBody: MiddlewareHandler = (c, next) =>
  Number(c.req.header("content-length")) <= MAX_DELIVERY_BYTES ? next() : limitBodyStream(c, next);

async function storeDelivery(dependencies: RecoveryDependencies, delivery: Delivery): Promise<void> {
  // An approval must not be handled before an earlier `stop` or `reject` whose delivery failed.
  if (isPossibleApproval(delivery.payload)) await recoverMissedDeliveries(dependencies);
  await dependencies.webhooks.dispatchDelivery(delivery);
  if (dependencies.isRelayed) await markDeliveryStored(dependencies.redis, delivery.id);
}

/**
 * Acknowledges a delivery only after it is stored. Probot's own middleware responds with 202 after 9 seconds even if
 * its handlers have not finished, and GitHub would then record a lost delivery as successful.
 */
export function createWebhookRoutes(
  dependencies: RecoveryDependencies & { webhooks: WebhookReceiver },
  storeTimeoutMs = STORE_TIMEOUT_MS,
): Hono {
  const { webhooks, log } = dependencies;
  return new Hono().post("/", limitBody, async (c) => {
    const id = c.req.header("x-github-delivery");
    const name = c.req.header("x-github-event");
    const signature = c.req.header("x-hub-signature-256");
    if (!id || !name || !signature) return c.text("A required webhook header is missing.\n", 400);
    const body = await c.req.text();
    if (!body || !(await webhooks.verifySignature(body, signature))) {
      log.warn({ id, event: name }, "Rejected a delivery whose signature does not match WEBHOOK_SECRET");
      return c.text("The signature does not match the payload and the webhook secret.\n", 400);
    }
    await pTimeout(storeDelivery(dependencies, { id, name, payload: JSON.parse(body) }), {
      milliseconds: storeTimeoutMs,
      message: `Storing delivery ${id} timed out after ${storeTimeoutMs} ms.`,
    });
    return c.body(null, 200);
  });
}
