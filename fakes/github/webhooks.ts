import { createHmac, randomUUID } from "node:crypto";

/** An event ("issues"), an event and action ("issues.closed"), or a predicate. */
type DeliveryMatcher = string | ((delivery: any) => boolean);

const DELIVERY_TIMEOUT_MS = 10_000;
const MAX_UNRECORDED_DELIVERIES = 1000;

/** Sends signed webhooks asynchronously. Like GitHub, it never retries a failed delivery. */
export class WebhookSender {
  /** While this is undefined, events create no deliveries. */
  url?: string;
  /** A value of 1 preserves the order of deliveries. */
  concurrency = 1;
  /** A delivery's `status` is null until its attempt completes, and 0 if the connection failed. */
  readonly deliveries: any[] = [];
  readonly #github;
  readonly #queue: any[] = [];
  readonly #senders = new Set<Promise<void>>();
  readonly #rules: { copyCount: number; status?: number; match?: DeliveryMatcher; times: number }[] = [];
  readonly #attempts = new Set<AbortController>();
  #heldDeliveries?: any[];
  #lastId = 3_800_000_000_000_000_000n;

  constructor(github, url?: string) {
    this.#github = github;
    this.url = url;
  }

  send(event: string, payload) {
    if (!this.url) return;
    const delivery = this.#addDelivery({
      guid: randomUUID(),
      event,
      action: payload.action ?? null,
      payload,
      redelivery: false,
    });
    const rule = this.#rules.find(({ match, times }) => times > 0 && matchesDelivery(delivery, match));
    if (rule) rule.times--;
    const copyCount = rule?.copyCount ?? 1;
    if (copyCount === 0) delivery.status = rule.status ?? 0;
    for (let copy = 0; copy < copyCount; copy++) this.#enqueueDelivery(delivery);
  }

  /** Sends `delivery` again with the same GUID. */
  redeliver(delivery) {
    this.#enqueueDelivery(this.#addDelivery({ ...delivery, redelivery: true }));
  }

  /** Marks the next `times` deliveries that match `match` as failed, without sending them. */
  dropDeliveries(match?: DeliveryMatcher, times = 1) {
    this.#rules.push({ copyCount: 0, match, times });
  }

  /** Lists the next delivery that matches `match` as successful, without sending it, so that it is never recovered. */
  loseDelivery(match: DeliveryMatcher) {
    this.#rules.unshift({ copyCount: 0, status: 200, match, times: 1 });
  }

  duplicateDeliveries(match?: DeliveryMatcher, times = 1) {
    this.#rules.push({ copyCount: 2, match, times });
  }

  holdDeliveries() {
    this.#heldDeliveries ??= [];
  }

  releaseDeliveries(reorder = (held: any[]) => held) {
    const held = this.#heldDeliveries ?? [];
    this.#heldDeliveries = undefined;
    for (const delivery of reorder(held)) this.#enqueueDelivery(delivery);
    return this.waitUntilIdle();
  }

  /** Resolves when every delivery that is not held has completed. */
  async waitUntilIdle() {
    while (this.#senders.size > 0) await Promise.all(this.#senders);
  }

  close() {
    this.url = undefined;
    this.#queue.length = 0;
    for (const attempt of this.#attempts) attempt.abort();
    return this.waitUntilIdle();
  }

  #addDelivery(fields) {
    const delivery = { ...fields, id: ++this.#lastId, at: this.#github.getTimestamp(), status: null };
    this.deliveries.push(delivery);
    if (!this.#github.isRecording && this.deliveries.length > MAX_UNRECORDED_DELIVERIES) this.deliveries.shift();
    return delivery;
  }

  #enqueueDelivery(delivery) {
    (this.#heldDeliveries ?? this.#queue).push(delivery);
    if (this.#heldDeliveries || this.#senders.size >= this.concurrency) return;
    const sender = Promise.resolve().then(async () => {
      while (this.#queue.length > 0) await this.#postDelivery(this.#queue.shift());
      this.#senders.delete(sender);
    });
    this.#senders.add(sender);
  }

  async #postDelivery(delivery) {
    const body = JSON.stringify(delivery.payload);
    const { id, webhookSecret } = this.#github.app;
    delivery.headers = {
      "content-type": "application/json",
      "user-agent": "GitHub-Hookshot/fake",
      "x-github-event": delivery.event,
      "x-github-delivery": delivery.guid,
      "x-github-hook-installation-target-id": String(id),
      "x-github-hook-installation-target-type": "integration",
      "x-hub-signature-256": `sha256=${createHmac("sha256", webhookSecret).update(body).digest("hex")}`,
    };
    const attempt = new AbortController();
    const timer = setTimeout(() => attempt.abort(), DELIVERY_TIMEOUT_MS);
    this.#attempts.add(attempt);
    try {
      const { headers } = delivery;
      const response = await fetch(this.url, {
        method: "POST",
        headers,
        body,
        signal: attempt.signal,
        redirect: "manual",
      });
      delivery.responseBody = await response.text();
      delivery.status = response.status;
    } catch {
      delivery.status = 0;
    } finally {
      clearTimeout(timer);
      this.#attempts.delete(attempt);
    }
  }
}

function matchesDelivery(delivery, match?: DeliveryMatcher) {
  if (typeof match === "function") return match(delivery);
  return !match || match === delivery.event || match === `${delivery.event}.${delivery.action}`;
}
