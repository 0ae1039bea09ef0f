import type { BacklogService } from "../../../backlog/sync/backlog-service.ts";
import type { RepoClient } from "../../../github/client.ts";
import { ignoreNotFound } from "../../../github/errors.ts";
import { readMaintainers } from "../../../github/roles.ts";
import type { Release } from "../cluster/cluster.ts";
import { type ReadClusterDependencies, readClusterItems } from "../cluster/read.ts";
import { readCommit, readDiff } from "../judging/changes.ts";
import { findFirstRelease, readVersionTags } from "./releases.ts";
import type { TriageSource } from "./source.ts";

export type SourceDependencies = ReadClusterDependencies & { backlogs: BacklogService };

/** Reads from GitHub and the backlog mirror. Tags are cached, so create one source for each execution of a run. */
export function createRepositorySource(
  { backlogs, redis, pairs }: SourceDependencies,
  client: RepoClient,
): TriageSource {
  const releasesByCommit = new Map<string, Promise<string | undefined>>();
  let releases: Promise<Release[]> | undefined;
  const listReleases = () => {
    releases ??= readVersionTags(client);
    return releases;
  };
  return {
    repoName: client.repo.fullName,
    listItems: () => backlogs.listItems(client),
    findCandidates: (numbers, limit) => backlogs.findCandidates(client, numbers, limit),
    searchItems: async (text, limit) => (await backlogs.searchItems(client, text, limit)).map(({ number }) => number),
    readItems: (numbers) => readClusterItems(client, numbers),
    readDiff: (number, pull) => ignoreNotFound(readDiff(client, number, pull)),
    readCommit: (sha) => readCommit(client, sha),
    readPolicyFacts: async () => ({
      maintainers: await readMaintainers(client, redis),
      distinct: (await pairs.listDistinctPairs(client.repo.id)).map((pair) => [...pair]),
    }),
    listReleases,
    findRelease: (commit, mergedAt) =>
      releasesByCommit.getOrInsertComputed(commit, async () =>
        findFirstRelease(client, await listReleases(), commit, mergedAt),
      ),
  };
}
