import { pino } from "pino";
import { expect, it, vi } from "vitest";
import { createWebhookRoutes } from "../../../src/channels/github/webhook-routes.ts";

const HEADERS = { "x-github-event": "issues", "x-github-delivery": "guid", "x-hub-signature-256": "valid" };
const STORE_TIMEOUT_MS = 20;

function createEndpoint(storeDelivery = async () => {}) {
  const dispatchDelivery = vi.fn(storeDelivery);
  const webhooks = { dispatchDelivery, verifySignature: async (_: string, signature: string) => signature === "valid" };
  const dependencies: any = { webhooks, log: pino({ enabled: false }), isRelayed: false };
  const routes = createWebhookRoutes(dependencies, STORE_TIMEOUT_MS).onError((_, c) => c.body(null, 500));
  const postDelivery = async (headers: Record<string, string> = HEADERS, body = "{}") =>
    (await routes.request("/", { method: "POST", headers, body })).status;
  return { dispatchDelivery, postDelivery };
}

it("acknowledges a delivery after dispatching it", async () => {
  const { dispatchDelivery, postDelivery } = createEndpoint();
  expect(await postDelivery()).toBe(200);
  expect(dispatchDelivery).toHaveBeenCalledExactlyOnceWith({ id: "guid", name: "issues", payload: {} });
});

it("fails a delivery that is not stored within the timeout", async () => {
  const { postDelivery } = createEndpoint(() => Promise.withResolvers<void>().promise);
  expect(await postDelivery()).toBe(500);
});

it.each([
  ["missing headers", {}, "{}", 400],
  ["an invalid signature", { ...HEADERS, "x-hub-signature-256": "invalid" }, "{}", 400],
  ["an empty body", HEADERS, "", 400],
  ["a length over 25 MB", { ...HEADERS, "content-length": String(25 * 1024 * 1024 + 1) }, "{}", 413],
])("rejects a delivery with %s", async (_, headers, body, expectedStatus) => {
  const { dispatchDelivery, postDelivery } = createEndpoint();
  expect(await postDelivery(headers, body)).toBe(expectedStatus);
  expect(dispatchDelivery).not.toHaveBeenCalled();
});
