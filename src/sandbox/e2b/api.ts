import { RateLimitError, SandboxError, ServiceBusyError } from "e2b";
import pRetry from "p-retry";

/** E2B kills a sandbox this long after its last renewal, so the sandboxes of a crashed worker expire. */
export const SANDBOX_TTL_MS = 5 * 60_000;

/** Retries rate-limit and capacity errors for two to three minutes. The SDK retries only when given a retry delay. */
export const retryOnRateLimit = <T>(request: () => Promise<T>): Promise<T> =>
  pRetry(request, {
    retries: 10,
    minTimeout: 300,
    maxTimeout: 30_000,
    randomize: true,
    shouldRetry: ({ error }) => error instanceof RateLimitError || error instanceof ServiceBusyError,
  });

export const hasStatus = (error: unknown, status: number): boolean =>
  error instanceof SandboxError && error.statusCode === status;

export async function fetchAllPages<T>(pages: { hasNext: boolean; nextItems(): Promise<T[]> }): Promise<T[]> {
  const items: T[] = [];
  while (pages.hasNext) items.push(...(await retryOnRateLimit(() => pages.nextItems())));
  return items;
}
