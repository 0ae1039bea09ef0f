import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import { ModelUnavailableError, translateApiError } from "./errors.ts";
import type { ModelTarget } from "./provider.ts";

const MAX_RETRIES = 3;
const MAX_RETRY_DELAY_MS = 60_000;

/** Calls each of `targets` in order, and backs off only when all of them are unavailable. */
export function callWithFallback<T>(
  targets: readonly ModelTarget[],
  signal: AbortSignal | undefined,
  call: (target: ModelTarget, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const tryEachModel = async () => {
    let lastError: unknown;
    for (const target of targets) {
      try {
        return await callWithChildSignal(signal, (child) => call(target, child));
      } catch (error) {
        signal?.throwIfAborted();
        lastError = translateApiError(error, target);
        if (!(lastError instanceof ModelUnavailableError)) break;
      }
    }
    throw lastError;
  };
  return pRetry(tryEachModel, {
    retries: MAX_RETRIES,
    // The delay depends on the server's `Retry-After` header, so `shouldRetry` sleeps instead.
    minTimeout: 0,
    async shouldRetry({ error, attemptNumber }) {
      if (!(error instanceof ModelUnavailableError)) return false;
      const delayMs = Math.min(error.retryAfterMs ?? 250 * 2 ** attemptNumber, MAX_RETRY_DELAY_MS);
      await sleep(delayMs, undefined, { signal }).catch(() => signal?.throwIfAborted());
      return true;
    },
  });
}

/**
 * The SDK never removes its abort listener, so each call gets a child signal. `AbortSignal.any` would leak: Node
 * retains the combined signal while it has a listener.
 */
async function callWithChildSignal<T>(
  signal: AbortSignal | undefined,
  call: (child: AbortSignal) => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  const child = new AbortController();
  const abortChild = () => child.abort(signal?.reason);
  signal?.addEventListener("abort", abortChild);
  try {
    return await call(child.signal);
  } finally {
    signal?.removeEventListener("abort", abortChild);
  }
}
