import { GraphqlResponseError } from "@octokit/graphql";
import { RequestError } from "@octokit/request-error";

export const hasStatus = (error: unknown, ...statuses: number[]): error is RequestError =>
  error instanceof RequestError && statuses.includes(error.status);

/** Whether retrying the request cannot succeed. That excludes rate limits and a merge that lost a race with another. */
export const isPermanentGitHubError = (error: unknown): error is RequestError =>
  hasStatus(error, 400, 403, 404, 405, 409, 410, 413, 422, 451) &&
  !/base branch was modified/i.test(error.message) &&
  !isRateLimitError(error);

/** GitHub aborts a query after ten seconds, and responds with a gateway error or with partial data. */
export const isQueryTooExpensive = (error: unknown): boolean =>
  hasStatus(error, 500, 502, 504) || error instanceof GraphqlResponseError;

/** The query fields and aliases that can resolve to another repository, which is outside the token's scope. */
const CROSS_REPO_FIELDS = new Set<unknown>([
  "mentions",
  "marks",
  "duplicateOf",
  "closingIssuesReferences",
  "headRef",
  "headRepository",
]);

/** Whether every error in a GraphQL response is for a node that does not exist or is in another repository. */
export const hasOnlyInaccessibleNodeErrors = (error: unknown): error is GraphqlResponseError<unknown> =>
  error instanceof GraphqlResponseError &&
  !!error.errors?.every(
    ({ type, path }) =>
      type === "NOT_FOUND" || (type === "FORBIDDEN" && path?.some((field) => CROSS_REPO_FIELDS.has(field))),
  );

/** Resolves to the response, or to undefined if the status is 404 or 410. */
export async function ignoreNotFound<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, 404, 410)) return undefined;
    throw error;
  }
}

type ResponseHeaders = Record<string, string | number | undefined>;

/** Returns the retry delay for a rate limit response with these `headers`. */
export function getRateLimitWaitMs(headers: ResponseHeaders): number {
  if (headers["retry-after"] !== undefined) return Number(headers["retry-after"]) * 1000;
  if (headers["x-ratelimit-remaining"] !== "0") return 60_000;
  return Math.max(1000, Number(headers["x-ratelimit-reset"]) * 1000 - Date.now());
}

export const isRateLimitError = (error: unknown): error is RequestError =>
  hasStatus(error, 429) ||
  (hasStatus(error, 403, 422) && /rate limit|abuse detection|submitted too quickly/i.test(error.message));
