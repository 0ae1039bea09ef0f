import { z } from "zod";
import type { CodingContext } from "../../coding/context.ts";
import { findFirstTag, listVersionTags } from "./history.ts";

export const commitFactsSchema = z.object({
  sha: z.string(),
  subject: z.string(),
  /** The merged pull request that contains the commit. */
  pullNumber: z.number().optional(),
  /** The first version tag that contains the commit. */
  release: z.string().optional(),
});
export type CommitFacts = z.infer<typeof commitFactsSchema>;

/** `sha` must be in the mirror. */
export async function readCommitFacts({ run: { client }, mirror }: CodingContext, sha: string): Promise<CommitFacts> {
  const [commit] = await mirror.listCommits(sha, { limit: 1 });
  const params = { ...client.repoParams, commit_sha: sha };
  const { data: pulls } = await client.request("GET /repos/{owner}/{repo}/commits/{commit_sha}/pulls", params);
  return {
    sha,
    subject: commit?.message.split("\n", 1)[0] ?? "",
    pullNumber: pulls.find((pull) => pull.merged_at)?.number,
    release: await findFirstTag(mirror, await listVersionTags(mirror), sha),
  };
}
