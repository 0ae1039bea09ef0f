import { z } from "zod";
import type { RepoClient } from "../../../github/client.ts";
import { readDefaultBranch } from "../../../github/contents.ts";
import { hasStatus, ignoreNotFound } from "../../../github/errors.ts";
import { formatPatches, readPullRequestDiff } from "../../../github/pull-requests.ts";
import { redactSecrets } from "../../../lib/secrets.ts";
import { truncateMiddle } from "../../../markdown/truncate.ts";
import type { PullRequestFacts } from "../cluster/cluster.ts";

const MAX_DIFF_LENGTH = 24_000;

export const commitSchema = z.object({ sha: z.string(), text: z.string(), isOnDefaultBranch: z.boolean() });
export type Commit = z.infer<typeof commitSchema>;

export const readDiff = (client: RepoClient, number: number, { changedFiles }: PullRequestFacts): Promise<string> =>
  readPullRequestDiff(client, { number, changedFiles }, MAX_DIFF_LENGTH);

export async function readCommit(client: RepoClient, ref: string): Promise<Commit | undefined> {
  // GitHub returns 422, not 404, for an unknown SHA.
  const response = await client
    .request("GET /repos/{owner}/{repo}/commits/{ref}", { ...client.repoParams, ref })
    .catch((error: unknown) => (hasStatus(error, 404, 422) ? undefined : Promise.reject(error)));
  if (!response) return undefined;
  const { sha, commit, files = [] } = response.data;
  // A fork's commits are also readable through the parent repository, so existence does not imply ancestry.
  const basehead = `${await readDefaultBranch(client)}...${sha}`;
  const comparison = await ignoreNotFound(
    client.request("GET /repos/{owner}/{repo}/compare/{basehead}", { ...client.repoParams, basehead, per_page: 1 }),
  );
  const text = `${redactSecrets(truncateMiddle(commit.message, 4_000))}\n\n${formatPatches(files, MAX_DIFF_LENGTH)}`;
  return { sha, text, isOnDefaultBranch: comparison?.data.ahead_by === 0 };
}
