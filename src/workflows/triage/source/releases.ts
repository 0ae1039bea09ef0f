import { z } from "zod";
import type { RepoClient } from "../../../github/client.ts";
import { ignoreNotFound } from "../../../github/errors.ts";
import { HOUR_MS } from "../../../lib/time.ts";
import type { Release } from "../cluster/cluster.ts";
import { VERSION_PATTERN } from "../cluster/resolution.ts";

const MAX_TAG_PAGES = 10;
/** Tags of maintenance branches may come between a fix and the first release that contains it. */
const MAX_COMPARED_TAGS = 4;
/** An issue closes shortly after the commit that fixes it, which may itself be tagged. */
const CLOSE_DELAY_MS = HOUR_MS;

const TAGS_QUERY = `query VersionTags($owner: String!, $repo: String!, $cursor: String) {
  repository(owner: $owner, name: $repo) {
    refs(refPrefix: "refs/tags/", first: 100, after: $cursor, orderBy: { field: TAG_COMMIT_DATE, direction: DESC }) {
      pageInfo { hasNextPage endCursor }
      nodes { name target { ... on Commit { committedDate } ... on Tag { target { ... on Commit { committedDate } } } } }
    }
  }
}`;

const commitSchema = z.object({ committedDate: z.string().optional() });
const tagSchema = z.object({ name: z.string(), target: commitSchema.extend({ target: commitSchema.optional() }) });
const responseSchema = z.object({
  repository: z.object({
    refs: z.object({
      pageInfo: z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullable() }),
      nodes: z.array(tagSchema),
    }),
  }),
});

/** Returns the tags whose name contains a version number, with the date of their commit, newest first. */
export async function readVersionTags(client: RepoClient): Promise<Release[]> {
  const releases: Release[] = [];
  let cursor: string | null = null;
  for (let pageCount = 0; pageCount < MAX_TAG_PAGES; pageCount++) {
    const response: z.infer<typeof responseSchema> = await client.queryGraphql(TAGS_QUERY, { cursor }, responseSchema);
    const { nodes, pageInfo } = response.repository.refs;
    for (const { name, target } of nodes) {
      const date = target.committedDate ?? target.target?.committedDate;
      if (date && name.match(VERSION_PATTERN)) releases.push({ name, date });
    }
    if (!pageInfo.hasNextPage) break;
    cursor = pageInfo.endCursor;
  }
  // `sort` is stable, so tags with equal dates end up in descending order of version.
  return releases
    .sort((a, b) => b.name.localeCompare(a.name, "en", { numeric: true }))
    .sort((a, b) => Date.parse(b.date) - Date.parse(a.date));
}

/** Returns the oldest of `releases` that has `commit` as an ancestor. */
export async function findFirstRelease(
  client: RepoClient,
  releases: Release[],
  commit: string,
  mergedAt: string,
): Promise<string | undefined> {
  const laterReleases = releases.filter(({ date }) => Date.parse(date) >= Date.parse(mergedAt) - CLOSE_DELAY_MS);
  for (const { name } of laterReleases.reverse().slice(0, MAX_COMPARED_TAGS)) {
    const params = { ...client.repoParams, basehead: `${name}...${commit}`, per_page: 1 };
    const comparison = await ignoreNotFound(client.request("GET /repos/{owner}/{repo}/compare/{basehead}", params));
    if (comparison?.data.ahead_by === 0) return name;
  }
  return undefined;
}
