import { setTimeout as sleep } from "node:timers/promises";
import { ApiError, createBadRequestError } from "./validation.ts";

/** Pending updates, delivered by long polling or by webhook. An update stays queued until it is acknowledged. */
export class UpdateQueue {
  pending: any[] = [];
  webhook: { url: string; secret_token?: string } | undefined;
  /** Simulates the operator's reverse proxy: the webhook's path is requested from this origin. */
  proxyOrigin: string | undefined;
  #nextId = 700_000;
  #activePoll: { resolve(): void; reject(error: ApiError): void } | undefined;

  add(update: object) {
    this.pending.push({ update_id: this.#nextId++, ...update });
    this.#activePoll?.resolve();
    return this.pending.at(-1);
  }

  async poll({ offset = 0, limit = 100, timeout = 0 }, disconnectSignal: AbortSignal) {
    if (this.webhook) throw new ApiError(409, "Conflict: can't use getUpdates method while webhook is active");
    this.#activePoll?.reject(new ApiError(409, "Conflict: terminated by other getUpdates request"));
    this.pending = this.pending.filter(({ update_id }) => update_id >= offset);
    if (this.pending.length === 0 && timeout > 0 && !disconnectSignal.aborted) {
      let timer: NodeJS.Timeout;
      await new Promise<void>((resolve, reject) => {
        this.#activePoll = { resolve, reject };
        timer = setTimeout(resolve, timeout * 1000);
        disconnectSignal.addEventListener("abort", () => resolve());
      }).finally(() => clearTimeout(timer));
    }
    return this.pending.slice(0, limit);
  }

  setWebhook({ url, secret_token }) {
    if (!url.startsWith("https://"))
      throw createBadRequestError("bad webhook: An HTTPS URL must be provided for webhook");
    if (secret_token !== undefined && !/^[\w-]{1,256}$/.test(secret_token)) {
      throw createBadRequestError("secret token contains unallowed characters");
    }
    this.webhook = { url, secret_token };
    this.#activePoll?.reject(new ApiError(409, "Conflict: terminated by setWebhook request"));
  }

  /** Sends one update to the webhook, and returns the status. */
  async post(update: object, secret = this.webhook.secret_token): Promise<number> {
    const response = await fetch(this.proxyOrigin + new URL(this.webhook.url).pathname, {
      method: "POST",
      headers: { "content-type": "application/json", ...(secret && { "x-telegram-bot-api-secret-token": secret }) },
      body: JSON.stringify(update),
    });
    await response.arrayBuffer();
    return response.status;
  }

  /** Posts pending updates to the webhook in order, retrying each until it gets a 2xx response. */
  async runDeliveryLoop(shutdownSignal: AbortSignal) {
    while (!shutdownSignal.aborted) {
      const [update] = this.webhook && this.proxyOrigin ? this.pending : [];
      const status = update && (await this.post(update).catch(() => 0));
      if (status >= 200 && status < 300) this.pending.shift();
      else await sleep(25);
    }
  }
}
