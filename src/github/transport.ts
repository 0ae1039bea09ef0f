import { createAppAuth } from "@octokit/auth-app";
import { Octokit } from "@octokit/core";
import { paginateRest } from "@octokit/plugin-paginate-rest";
import { LRUCache } from "lru-cache";
import pRetry from "p-retry";
import { z } from "zod";
import { RetryLaterError } from "../lib/retry-later.ts";
import { type HealthReporter, reportCallResult } from "../storage/service-health.ts";
import { getRateLimitWaitMs, hasStatus, isRateLimitError } from "./errors.ts";
import * as messages from "./messages.ts";
import type { Repo } from "./repo.ts";

/** The REST API version that both github.com and every supported Enterprise Server provide. */
const API_VERSION = "2022-11-28";
const REQUEST_TIMEOUT_MS = 60_000;
/** A cached App JWT is still valid for nine minutes at the end of this period. */
const JWT_CACHE_TTL_MS = 30_000;

/** Reads the whole body first: Octokit treats a truncated body as empty, which looks like a missing file or no results. */
async function fetchBuffered(url: string, init: RequestInit): Promise<Response> {
  // `AbortSignal.timeout` would keep the signal of each completed request in memory until it expired.
  const controller = new AbortController();
  const abortRequest = () => controller.abort(new Error(`GitHub did not respond within ${REQUEST_TIMEOUT_MS} ms.`));
  using _timer = setTimeout(abortRequest, REQUEST_TIMEOUT_MS);
  const headers = { ...init.headers, "x-github-api-version": API_VERSION };
  const response = await fetch(url, { ...init, headers, signal: controller.signal });
  const bytes = await response.arrayBuffer();
  // Octokit reads a body only through these two methods. A new Response would allocate a second stream.
  return Object.assign(response, {
    arrayBuffer: async () => bytes,
    text: async () => new TextDecoder().decode(bytes),
  });
}

export const PagingOctokit = Octokit.plugin(paginateRest).defaults({
  userAgent: "claw",
  request: { fetch: fetchBuffered },
});
export type PagingOctokit = InstanceType<typeof PagingOctokit>;

/** GitHub's REST API, authenticated for one repository. */
export interface RestClient extends Pick<PagingOctokit, "request" | "paginate"> {
  repo: Repo;
  /** The `owner` and `repo` route parameters, to spread into a request. */
  repoParams: { owner: string; repo: string };
  /** The App's login, such as `claw[bot]`. */
  login: string;
}

/** Returns an Octokit that is authenticated as the App, not as an installation. */
export function createAppOctokit({
  appId,
  privateKey,
  apiUrl,
}: {
  appId: number;
  privateKey: string;
  apiUrl: string;
}): PagingOctokit {
  // Octokit would sign a JWT for each request, which is slow. The key is the clock skew that Octokit has detected.
  const jwtCache = new LRUCache<number, { jwt: string; expiresAt: string }>({
    max: 4,
    ttl: JWT_CACHE_TTL_MS,
    // A JWT expires by the wall clock, which jumps when a machine resumes from sleep.
    perf: Date,
    ignoreFetchAbort: true,
    async fetchMethod(timeDifference) {
      const { token, expiresAt } = await createAppAuth({ appId, privateKey, timeDifference })({ type: "app" });
      return { jwt: token, expiresAt };
    },
  });
  const createJwt = (_: unknown, timeDifference = 0) => jwtCache.forceFetch(timeDifference);
  return new PagingOctokit({ baseUrl: apiUrl, authStrategy: createAppAuth, auth: { appId, createJwt } });
}

export interface TransportHooks {
  getToken(options: { forceRefresh: boolean }): Promise<string>;
  /** Throws if the write is forbidden or must be delayed. */
  beforeWrite(request: { method: string; url: string; body?: unknown }): Promise<void>;
  onWriteRateLimited(waitMs: number): Promise<void>;
  reportHealth: HealthReporter | undefined;
}

const graphqlBodySchema = z.object({ query: z.string() });
const graphqlRateLimitSchema = z.object({
  errors: z.array(z.object({ type: z.string().regex(/^RATE_LIMIT/) })).min(1),
});

/** A refusal of one request, such as a 404, is a normal response. */
const isServiceFailure = (error: unknown) => !hasStatus(error, 403, 404, 405, 409, 410, 422) || isRateLimitError(error);

function isReadRequest({ method, url, body }: { method: string; url: string; body?: unknown }): boolean {
  if (!url.endsWith("/graphql")) return method === "GET" || method === "HEAD";
  const query = graphqlBodySchema.safeParse(body).data?.query;
  return query !== undefined && !/\bmutation\b/.test(query);
}

/**
 * Returns an Octokit for one installation. Reads are retried. Writes are not, because a failed write may have taken
 * effect: the caller's job runs again and checks for that first. A rate limit response throws `RetryLaterError`.
 */
export function createTransport(baseUrl: string, hooks: TransportHooks): PagingOctokit {
  const octokit = new PagingOctokit({ baseUrl });
  octokit.hook.wrap("request", async (request, options) => {
    const endpoint = octokit.request.endpoint.parse(options);
    const isRead = isReadRequest(endpoint);
    if (!isRead) await hooks.beforeWrite(endpoint);

    const sendRequest = async (forceRefresh: boolean) =>
      request({
        ...options,
        headers: { ...options.headers, authorization: `token ${await hooks.getToken({ forceRefresh })}` },
      });
    const sendWithTokenRefresh = () =>
      sendRequest(false).catch((error) => (hasStatus(error, 401) ? sendRequest(true) : Promise.reject(error)));
    const handleRateLimit = async (headers: Parameters<typeof getRateLimitWaitMs>[0]) => {
      const waitMs = getRateLimitWaitMs(headers);
      if (!isRead) await hooks.onWriteRateLimited(waitMs);
      return new RetryLaterError(messages.WAITING_FOR_RATE_LIMIT, waitMs);
    };

    try {
      const response = await pRetry(
        () => reportCallResult(hooks.reportHealth, sendWithTokenRefresh(), isServiceFailure),
        {
          retries: isRead ? 2 : 0,
          minTimeout: 200,
          // A query that timed out would time out again. Its caller must request less.
          shouldRetry: ({ error }) =>
            hasStatus(error, 500, 503) || (hasStatus(error, 502, 504) && !endpoint.url.endsWith("/graphql")),
        },
      );
      // The GraphQL API reports a rate limit with status 200.
      if (response.data?.errors && graphqlRateLimitSchema.safeParse(response.data).success)
        throw await handleRateLimit(response.headers);
      return response;
    } catch (error) {
      throw isRateLimitError(error) ? await handleRateLimit(error.response?.headers ?? {}) : error;
    }
  });
  return octokit;
}
