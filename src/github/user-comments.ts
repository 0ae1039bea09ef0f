// Reads the three kinds of text that can hold a command: issue comments, review comments and reviews.
import { z } from "zod";
import type { RepoClient } from "./client.ts";
import { ignoreNotFound } from "./errors.ts";

const EDIT_TIME_QUERY = "query EditTime($id: ID!) { node(id: $id) { ... on Comment { lastEditedAt } } }";
const editTimeSchema = z.object({ node: z.object({ lastEditedAt: z.string().nullable() }).nullable() });

export interface UserComment {
  /** `comment/ID`, `review-comment/ID` or `review/ID`, which is also the idempotency key of the comment's command. */
  source: string;
  nodeId: string;
  /** The issue or pull request. */
  number: number;
  /** Undefined for a deleted account. */
  author: { login: string; accountId: number } | undefined;
  body: string;
  createdAt: number;
  updatedAt: number;
}

const restCommentSchema = z.object({
  id: z.coerce.number(),
  node_id: z.string(),
  user: z.object({ login: z.string(), id: z.coerce.number() }).nullable(),
  body: z.string().nullish(),
  issue_url: z.string().optional(),
  pull_request_url: z.string().optional(),
  created_at: z.string().optional(),
  updated_at: z.string().optional(),
  submitted_at: z.string().nullish(),
});

function parseComment(type: string, data: unknown): UserComment {
  const { id, node_id, user, body, created_at, updated_at, submitted_at, ...urls } = restCommentSchema.parse(data);
  const createdAt = Date.parse(submitted_at ?? created_at ?? "");
  return {
    source: `${type}/${id}`,
    nodeId: node_id,
    number: Number((urls.issue_url ?? urls.pull_request_url)?.split("/").at(-1)),
    author: user ? { login: user.login, accountId: user.id } : undefined,
    body: body ?? "",
    createdAt,
    updatedAt: updated_at ? Date.parse(updated_at) : createdAt,
  };
}

/** Returns the comment that `source` identifies, or undefined if it was deleted. Only a review needs `pullNumber`. */
export async function readUserComment(
  client: RepoClient,
  source: string,
  pullNumber: number | undefined,
): Promise<(UserComment & { isEdited: boolean }) | undefined> {
  const [type = "", id] = source.split("/");
  const path = {
    comment: `issues/comments/${id}`,
    "review-comment": `pulls/comments/${id}`,
    review: `pulls/${pullNumber}/reviews/${id}`,
  }[type];
  if (!path) throw new Error(`The source "${source}" does not identify a comment or a review.`);
  const response = await ignoreNotFound(client.request(`GET /repos/{owner}/{repo}/${path}`, client.repoParams));
  if (!response) return undefined;
  const comment = parseComment(type, response.data);
  // `updated_at` is unusable: it has a resolution of one second, and can change without an edit.
  const { node } = await client.queryGraphql(EDIT_TIME_QUERY, { id: comment.nodeId }, editTimeSchema);
  return node ? { ...comment, isEdited: node.lastEditedAt !== null } : undefined;
}

/**
 * Returns the issue comments and review comments of the whole repository that were updated at or after `sinceMs`, and
 * all submitted reviews of `pullNumbers`. GitHub has no repository-wide list of reviews.
 */
export async function listUserComments(
  client: RepoClient,
  sinceMs: number,
  pullNumbers: number[],
): Promise<UserComment[]> {
  const params = { ...client.repoParams, per_page: 100 };
  const sinceParams = { ...params, since: new Date(sinceMs).toISOString() };
  const [comments, reviewComments = [], ...reviewLists] = await Promise.all([
    client.paginate("GET /repos/{owner}/{repo}/issues/comments", sinceParams),
    // A repository can disable pull requests.
    ignoreNotFound(client.paginate("GET /repos/{owner}/{repo}/pulls/comments", sinceParams)),
    ...pullNumbers.map((pull_number) =>
      client.paginate("GET /repos/{owner}/{repo}/pulls/{pull_number}/reviews", { ...params, pull_number }),
    ),
  ]);
  return [
    ...comments.map((data) => parseComment("comment", data)),
    ...reviewComments.map((data) => parseComment("review-comment", data)),
    ...reviewLists.flat().flatMap((data) => (data.submitted_at ? parseComment("review", data) : [])),
  ];
}
