import type { Redis } from "ioredis";
import { z } from "zod";
import { getErrorMessage } from "../lib/errors.ts";
import { redactSecrets } from "../lib/secrets.ts";
import { DAY_MS } from "../lib/time.ts";

const STATUS_TTL_MS = 7 * DAY_MS;
/** While a service stays healthy, each process records one success per interval. */
const SUCCESS_INTERVAL_MS = 10_000;
const MAX_ERROR_LENGTH = 300;

export type ServiceName = "github" | "model" | "telegram";

/** Reports the result of one call to a service: its error, or nothing after a success. */
export type HealthReporter = (error?: unknown) => void;

const statusSchema = z.object({
  state: z.enum(["ok", "failing", "unused"]).default("unused"),
  lastError: z.string().optional(),
  lastErrorAt: z.coerce.number().optional(),
  lastSuccessAt: z.coerce.number().optional(),
});
export type ServiceStatus = z.infer<typeof statusSchema>;

const getStatusKey = (service: ServiceName) => `health:${service}`;

/** The result of the latest call that any process made to each external service. */
export class ServiceHealth {
  readonly #redis: Redis;
  readonly #secrets: string[];

  constructor(redis: Redis, secrets: string[]) {
    this.#redis = redis;
    this.#secrets = secrets;
  }

  createReporter(service: ServiceName): HealthReporter {
    let nextSuccessWriteAt = 0;
    return (error) => {
      const now = Date.now();
      if (error !== undefined) {
        nextSuccessWriteAt = 0;
        const lastError = redactSecrets(getErrorMessage(error), this.#secrets).slice(0, MAX_ERROR_LENGTH);
        this.#updateStatus(service, { state: "failing", lastError, lastErrorAt: now });
      } else if (now >= nextSuccessWriteAt) {
        nextSuccessWriteAt = now + SUCCESS_INTERVAL_MS;
        this.#updateStatus(service, { state: "ok", lastSuccessAt: now });
      }
    };
  }

  async getStatus(service: ServiceName): Promise<ServiceStatus> {
    return statusSchema.parse(await this.#redis.hgetall(getStatusKey(service)));
  }

  /** The status is only displayed, so a failed write must neither delay nor fail the reported call. */
  #updateStatus(service: ServiceName, fields: ServiceStatus): void {
    const key = getStatusKey(service);
    void Promise.allSettled([this.#redis.hset(key, fields), this.#redis.pexpire(key, STATUS_TTL_MS)]);
  }
}

/** Reports the result of `call`. An error for which `isServiceFailure` is false shows that the service responded. */
export async function reportCallResult<T>(
  report: HealthReporter | undefined,
  call: Promise<T>,
  isServiceFailure: (error: unknown) => boolean,
): Promise<T> {
  try {
    const result = await call;
    report?.();
    return result;
  } catch (error) {
    report?.(isServiceFailure(error) ? error : undefined);
    throw error;
  }
}
