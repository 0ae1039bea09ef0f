import { z } from "zod";
import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import type { RepoClient } from "./client.ts";
import { appendMarker, createMarker } from "./comments.ts";
import { ignoreNotFound } from "./errors.ts";
import { actorSchema, createNodeListSchema } from "./items.ts";
import { createPageSchema, readAllPages } from "./pagination.ts";

const REVIEW_THREADS_QUERY = `query Threads($owner: String!, $repo: String!, $number: Int!, $pageSize: Int!, $after: String) {
  repository(owner: $owner, name: $repo) { pullRequest(number: $number) {
    reviewThreads(first: $pageSize, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes {
        isResolved path line
        comments(first: 100) {
          nodes { fullDatabaseId author { __typename login } body diffHunk createdAt lastEditedAt isMinimized }
        }
      }
    }
  } }
}`;

const reviewThreadSchema = z.object({
  isResolved: z.boolean(),
  path: z.string(),
  /** Null for a comment on a whole file, or on code that has since changed. */
  line: z.number().nullable(),
  comments: createNodeListSchema(
    z.object({
      fullDatabaseId: z.coerce.number(),
      author: actorSchema,
      body: z.string(),
      diffHunk: z.string(),
      createdAt: z.string(),
      lastEditedAt: z.string().nullish(),
      isMinimized: z.boolean(),
    }),
  ),
});

export type ReviewThread = z.infer<typeof reviewThreadSchema>;

const responseSchema = z
  .object({
    repository: z.object({ pullRequest: z.object({ reviewThreads: createPageSchema(reviewThreadSchema) }).nullable() }),
  })
  .transform(({ repository }) => repository.pullRequest?.reviewThreads);

export const readReviewThreads = (client: RepoClient, number: number): Promise<ReviewThread[]> =>
  readAllPages(client, REVIEW_THREADS_QUERY, { number, pageSize: 50 }, responseSchema);

export interface Review {
  key: string;
  commit: string;
  body: SafeMarkdown;
  comments: { path: string; startLine: number; line: number; body: SafeMarkdown }[];
}

const isPosted = (client: RepoClient, posts: { user: { login: string } | null; body: string }[], key: string) =>
  posts.some(({ user, body }) => user?.login === client.login && body.endsWith(createMarker(key)));

/** Posts a review with the event `COMMENT`, at most once per `review.key`. */
export async function postReview(client: RepoClient, number: number, review: Review): Promise<void> {
  const params = { ...client.repoParams, pull_number: number };
  const existingPosts = await client.paginate("GET /repos/{owner}/{repo}/pulls/{pull_number}/reviews", {
    ...params,
    per_page: 100,
  });
  if (isPosted(client, existingPosts, review.key)) return;
  await client.request("POST /repos/{owner}/{repo}/pulls/{pull_number}/reviews", {
    ...params,
    event: "COMMENT",
    commit_id: review.commit,
    body: appendMarker(review.body, review.key),
    comments: review.comments.map(({ startLine, ...comment }) => ({
      ...comment,
      side: "RIGHT",
      ...(startLine < comment.line && { start_line: startLine, start_side: "RIGHT" }),
    })),
  });
}

export interface ThreadReply {
  key: string;
  /** The id of the thread's first comment. */
  thread: number;
  markdown: SafeMarkdown;
}

/** Posts each reply at most once per `key`. A reply to a deleted thread is dropped. */
export async function postThreadReplies(client: RepoClient, number: number, replies: ThreadReply[]): Promise<void> {
  if (replies.length === 0) return;
  const params = { ...client.repoParams, pull_number: number };
  const existingPosts = await client.paginate("GET /repos/{owner}/{repo}/pulls/{pull_number}/comments", {
    ...params,
    per_page: 100,
  });
  for (const { key, thread, markdown } of replies.filter(({ key }) => !isPosted(client, existingPosts, key))) {
    const reply = { ...params, comment_id: thread, body: appendMarker(markdown, key) };
    await ignoreNotFound(
      client.request("POST /repos/{owner}/{repo}/pulls/{pull_number}/comments/{comment_id}/replies", reply),
    );
  }
}
