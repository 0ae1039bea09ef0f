import { z } from "zod";
import { formatCount } from "../lib/format.ts";
import { redactSecrets } from "../lib/secrets.ts";
import { truncateMiddle } from "../markdown/truncate.ts";
import type { RepoClient } from "./client.ts";
import { createItemSnapshot, itemSnapshotSchema, readDetailedItems } from "./items.ts";

const BRANCH_FIELDS = `headRefName baseRefName isCrossRepository maintainerCanModify
  headRef { target { oid } }
  headRepository { nameWithOwner }
  baseRepository { defaultBranchRef { name } }`;

const detailsSchema = z
  .object({
    headRefName: z.string(),
    baseRefName: z.string(),
    isCrossRepository: z.boolean(),
    maintainerCanModify: z.boolean(),
    headRef: z.object({ target: z.object({ oid: z.string() }) }).nullable(),
    headRepository: z.object({ nameWithOwner: z.string() }).nullable(),
    baseRepository: z.object({ defaultBranchRef: z.object({ name: z.string() }) }),
  })
  .or(z.object({ __typename: z.literal("Issue") }).transform(() => undefined));

export const pullRequestSchema = z.object({
  pin: itemSnapshotSchema,
  state: z.enum(["OPEN", "CLOSED", "MERGED"]),
  author: z.string(),
  labels: z.array(z.string()),
  head: z.string(),
  /** The commit that `branch` points to. Shortly after a push, GitHub still reports the previous commit as `head`. */
  tip: z.string(),
  branch: z.string(),
  baseBranch: z.string(),
  defaultBranch: z.string(),
  /** Absent for a branch of the repository itself. A deleted fork has no `name`. `takesEdits` is GitHub's `maintainerCanModify`. */
  fork: z.object({ name: z.string().optional(), takesEdits: z.boolean() }).optional(),
});

export type PullRequest = z.infer<typeof pullRequestSchema>;

/** Reads the current state of a pull request, with its head and base branches. */
export async function readPullRequest(client: RepoClient, number: number): Promise<PullRequest | undefined> {
  const item = (await readDetailedItems(client, [number], { pullFields: BRANCH_FIELDS, schema: detailsSchema })).get(
    number,
  );
  if (!item?.details || !item.headSha) return undefined;
  const { details, state, author, labels, headSha } = item;
  const fork = { name: details.headRepository?.nameWithOwner, takesEdits: details.maintainerCanModify };
  return {
    pin: createItemSnapshot(item),
    state,
    author,
    labels,
    head: headSha,
    tip: details.headRef?.target.oid ?? headSha,
    branch: details.headRefName,
    baseBranch: details.baseRefName,
    defaultBranch: details.baseRepository.defaultBranchRef.name,
    fork: details.isCrossRepository ? fork : undefined,
  };
}

const listPullRequestsWithCommit = (client: RepoClient, sha: string) =>
  client.paginate("GET /repos/{owner}/{repo}/commits/{commit_sha}/pulls", { ...client.repoParams, commit_sha: sha });

/** Returns the head and the merge commit of each merged pull request that contains commit `sha`. */
export async function listMergedPullRequests(client: RepoClient, sha: string) {
  return (await listPullRequestsWithCommit(client, sha)).flatMap(({ merged_at, head, merge_commit_sha }) =>
    merged_at && merge_commit_sha ? { head: head.sha, mergeCommit: merge_commit_sha } : [],
  );
}

/** Returns Claw's open pull requests whose head is `sha`. Check events do not always list them. */
export async function listOwnPullRequestsByHead(client: RepoClient, sha: string) {
  const pullRequests = await listPullRequestsWithCommit(client, sha);
  return pullRequests
    .filter(({ state, user, head }) => state === "open" && user?.login === client.login && head.sha === sha)
    .map(({ number, title, labels }) => ({ number, title, labels: labels.map(({ name }) => name) }));
}

type ChangedFile = { filename: string; status: string; patch?: string };

/** Gives each file an equal fraction of `maxChars`, so that one generated file cannot displace the others. */
export function formatPatches(files: ChangedFile[], maxChars: number): string {
  const maxCharsPerFile = Math.floor(maxChars / files.length);
  return files
    .map(
      ({ filename, status, patch = "" }) =>
        `--- ${redactSecrets(filename)} (${status})\n${truncateMiddle(redactSecrets(patch), maxCharsPerFile)}`,
    )
    .join("\n");
}

/** Returns the patches of the first 100 files for a model prompt. Using the API avoids cloning a large repository. */
export async function readPullRequestDiff(
  client: RepoClient,
  { number, changedFiles }: { number: number; changedFiles: number },
  maxChars: number,
): Promise<string> {
  const params = { ...client.repoParams, pull_number: number, per_page: 100 };
  const { data: files } = await client.request("GET /repos/{owner}/{repo}/pulls/{pull_number}/files", params);
  const omittedCount = changedFiles - files.length;
  return `${formatPatches(files, maxChars)}${omittedCount > 0 ? `\n[${formatCount(omittedCount, "more file")} not shown]` : ""}`;
}
