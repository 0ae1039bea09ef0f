import { computePercentile } from "../backlogs/sources.ts";
import type { LoadEnvironment } from "./environment.ts";

/**
 * Posts a maintainer's comment and returns, for each predicate, the milliseconds until a matching request reaches GitHub.
 * The time that the fake GitHub spends on the comment and on requests for that repository is excluded.
 */
export async function measureAppLatency(
  environment: LoadEnvironment,
  { repo, number, body }: { repo: string; number: number; body: string },
  predicates: ((request) => boolean)[],
): Promise<number[]> {
  const [owner] = repo.split("/");
  const repoRequests = [];
  const recordRequest = (request) => {
    const isForRepo = request.path.startsWith(`/repos/${owner}/`) || request.body?.variables?.owner === owner;
    if (isForRepo) repoRequests.push(request);
  };
  environment.traffic.on("github", recordRequest);
  const requestsPromise = Promise.all(predicates.map((predicate) => environment.waitForRequest(predicate)));
  const commentPromise = environment.maintainer.createComment(repo, number, body);
  const startedAt = performance.now();
  const [matchedRequests] = await Promise.all([requestsPromise, commentPromise]);
  environment.traffic.off("github", recordRequest);

  repoRequests.sort((left, right) => left.receivedAt - right.receivedAt);
  return matchedRequests.map(({ receivedAt: endedAt }) => {
    let latencyMs = endedAt - startedAt;
    // Concurrent requests overlap, and each interval must be subtracted only once.
    let subtractedUntil = startedAt;
    for (const { receivedAt, respondedAt } of repoRequests) {
      latencyMs -= Math.max(0, Math.min(respondedAt, endedAt) - Math.max(receivedAt, subtractedUntil));
      subtractedUntil = Math.max(subtractedUntil, respondedAt);
    }
    return latencyMs;
  });
}

/** Returns the median as the figure `name`, and the 95th percentile as `name-p95`. */
export const summarizeLatencies = (name: string, ours: number[], baseline: number[]) => [
  { name, ours: computePercentile(ours, 0.5), baseline: computePercentile(baseline, 0.5), unit: "ms" },
  { name: `${name}-p95`, ours: computePercentile(ours, 0.95), baseline: computePercentile(baseline, 0.95), unit: "ms" },
];
