import { ApiError } from "./errors.ts";

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

/** Tracks API usage per installation. Response headers always report it, but limits are enforced only if enabled. */
export class RateLimiter {
  readonly #github;
  readonly #isEnforced: boolean;
  readonly #limits: { requests: number; perMinute: number; perHour: number };
  readonly #windows = new Map<string, { used: number; reset: number }>();
  readonly #writeTimes = new Map<number, number[]>();

  constructor(github, limits?: boolean | object) {
    this.#github = github;
    this.#isEnforced = Boolean(limits);
    this.#limits = { requests: 5000, perMinute: 80, perHour: 500, ...(limits as object) };
  }

  getUsage(actor, resource: "core" | "graphql") {
    const { used, reset } = this.#getWindow(actor, resource);
    const limit = this.#limits.requests;
    // When limits are not enforced, reported usage wraps around so that clients never wait for a reset.
    const reportedUsage = this.#isEnforced ? used : used % (limit / 2);
    return {
      limit,
      used: reportedUsage,
      remaining: Math.max(0, limit - reportedUsage),
      reset: Math.ceil(reset / 1000),
      resource,
    };
  }

  getHeaders(actor, resource: "core" | "graphql"): Record<string, string> {
    const entries = Object.entries(this.getUsage(actor, resource));
    return Object.fromEntries(entries.map(([name, value]) => [`x-ratelimit-${name}`, String(value)]));
  }

  /** Returns false if the hourly quota of `resource` is exhausted. */
  consumePoints(actor, resource: "core" | "graphql", cost = 1) {
    const window = this.#getWindow(actor, resource);
    if (this.#isEnforced && actor.token && window.used >= this.#limits.requests) return false;
    window.used += cost;
    return true;
  }

  /** Enforces the secondary rate limit on content creation. */
  consumeWrite(actor) {
    if (!this.#isEnforced || !actor.token) return;
    const now = this.#github.getTimeMs();
    const { id } = actor.token.installation;
    const times = (this.#writeTimes.get(id) ?? []).filter((time) => time > now - HOUR_MS);
    this.#writeTimes.set(id, times);
    const retryAt = Math.max(
      (times.at(-this.#limits.perMinute) ?? 0) + MINUTE_MS,
      (times.at(-this.#limits.perHour) ?? 0) + HOUR_MS,
    );
    if (retryAt > now) {
      const message =
        "You have exceeded a secondary rate limit and have been temporarily blocked from content creation.";
      throw new ApiError(403, message, { headers: { "retry-after": String(Math.ceil((retryAt - now) / 1000)) } });
    }
    times.push(now);
  }

  #getWindow(actor, resource: string) {
    const key = `${actor.token?.installation.id ?? actor.user?.id} ${resource}`;
    const now = this.#github.getTimeMs();
    if (!(this.#windows.get(key)?.reset > now)) this.#windows.set(key, { used: 0, reset: now + HOUR_MS });
    return this.#windows.get(key);
  }
}
