import { z } from "zod";
import type { RepoClient } from "./client.ts";

const TARGET_FIELDS = "target { oid ... on Tag { target { oid } } }";

/** An annotated tag points at a tag object, which points at the commit. */
const tagSchema = z
  .object({ name: z.string(), target: z.object({ oid: z.string(), target: z.object({ oid: z.string() }).optional() }) })
  .transform(({ name, target }) => ({ name, commit: target.target?.oid ?? target.oid }));

export type Tag = z.infer<typeof tagSchema>;

export async function readTag(client: RepoClient, name: string): Promise<Tag | undefined> {
  const query = `query Tag($owner: String!, $repo: String!, $ref: String!) {
    repository(owner: $owner, name: $repo) { ref(qualifiedName: $ref) { name ${TARGET_FIELDS} } }
  }`;
  const responseSchema = z.object({ repository: z.object({ ref: tagSchema.nullable() }) });
  return (await client.queryGraphql(query, { ref: `refs/tags/${name}` }, responseSchema)).repository.ref ?? undefined;
}

/** Returns the 50 most recent tags, newest first. */
export async function readRecentTags(client: RepoClient): Promise<Tag[]> {
  const query = `query Tags($owner: String!, $repo: String!) {
    repository(owner: $owner, name: $repo) {
      refs(refPrefix: "refs/tags/", first: 50, orderBy: { field: TAG_COMMIT_DATE, direction: DESC }) { nodes { name ${TARGET_FIELDS} } }
    }
  }`;
  const responseSchema = z.object({ repository: z.object({ refs: z.object({ nodes: z.array(tagSchema) }) }) });
  return (await client.queryGraphql(query, {}, responseSchema)).repository.refs.nodes;
}

export const workflowRunSchema = z.object({ name: z.string(), url: z.string(), conclusion: z.string().nullable() });

/** Returns the GitHub Actions runs that the release, or the push of `tag`, triggered. */
export async function readReleaseRuns(client: RepoClient, tag: Tag): Promise<z.infer<typeof workflowRunSchema>[]> {
  const params = { ...client.repoParams, head_sha: tag.commit, per_page: 100 };
  const { data } = await client.request("GET /repos/{owner}/{repo}/actions/runs", params);
  return data.workflow_runs
    .filter(({ event, head_branch }) => event === "release" || head_branch === tag.name)
    .map(({ name, html_url, conclusion }) => ({ name: name ?? "Workflow", url: html_url, conclusion }));
}
