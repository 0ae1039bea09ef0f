import { z } from "zod";
import { computeSha256 } from "../lib/ids.ts";
import type { RepoClient } from "./client.ts";
import { isQueryTooExpensive } from "./errors.ts";
import { hasSecurityLabel } from "./labels.ts";

const RECENT_COMMENT_COUNT = 20;
const REVIEWS_PER_QUERY = 10;
const COMMENTS_PER_REVIEW = 10;
const ITEMS_PER_QUERY = 50;

/** Returns a schema that parses a GraphQL connection into an array of its non-null nodes. */
export const createNodeListSchema = <T>(node: z.ZodType<T>) =>
  z
    .object({ nodes: z.array(node.nullable()) })
    .nullish()
    .transform((connection) => connection?.nodes.filter((entry) => entry !== null) ?? []);

export const isBot = (login: string): boolean => login.endsWith("[bot]");

/** GraphQL omits the `[bot]` suffix for every bot, and REST omits it for Copilot. A deleted account has no login. */
const normalizeLogin = (login = "ghost", type?: string): string =>
  type === "Bot" && !isBot(login) ? `${login}[bot]` : login;

export const actorSchema = z
  .object({ __typename: z.string(), login: z.string() })
  .nullable()
  .transform((actor) => normalizeLogin(actor?.login, actor?.__typename));

const commentSchema = z
  .object({ fullDatabaseId: z.coerce.number(), author: actorSchema, body: z.string(), createdAt: z.string() })
  .transform(({ fullDatabaseId, ...comment }) => ({ id: fullDatabaseId, ...comment }));

export type Comment = z.infer<typeof commentSchema>;

const authoredTextSchema = z.object({ author: actorSchema, body: z.string() });
const reviewSchema = authoredTextSchema.extend({ comments: createNodeListSchema(authoredTextSchema) });

const itemSchema = z
  .object({
    __typename: z.enum(["Issue", "PullRequest"]),
    fullDatabaseId: z.coerce.number(),
    number: z.number(),
    title: z.string(),
    body: z.string(),
    createdAt: z.string(),
    locked: z.boolean(),
    author: actorSchema,
    issueState: z.enum(["OPEN", "CLOSED"]).optional(),
    pullState: z.enum(["OPEN", "CLOSED", "MERGED"]).optional(),
    stateReason: z.string().nullish(),
    headRefOid: z.string().optional(),
    labels: createNodeListSchema(z.object({ name: z.string() }).transform(({ name }) => name)),
    assignees: createNodeListSchema(z.object({ login: z.string() }).transform(({ login }) => login)),
    comments: createNodeListSchema(commentSchema),
    firstReviews: createNodeListSchema(reviewSchema),
    lastStateChange: createNodeListSchema(z.object({ actor: actorSchema, createdAt: z.string() })),
  })
  .transform(({ __typename, fullDatabaseId, issueState, pullState, headRefOid, lastStateChange, ...item }) => ({
    ...item,
    id: fullDatabaseId,
    isPull: __typename === "PullRequest",
    state: issueState ?? pullState ?? "OPEN",
    headSha: headRefOid,
    /** The time and actor of the last close or reopen event. */
    stateChangedAt: lastStateChange[0]?.createdAt,
    stateChangedBy: lastStateChange[0]?.actor,
  }));

type ItemNode = z.infer<typeof itemSchema>;

/** The current state of an issue or pull request, with all of its comments in chronological order. */
export type Item = Omit<ItemNode, "firstReviews"> & {
  /** The bodies of all reviews and inline review comments. */
  reviewTexts: z.infer<typeof authoredTextSchema>[];
};

const ACTOR_FIELDS = "{ __typename login }";
const COMMON_FIELDS = `fullDatabaseId number title body createdAt locked author ${ACTOR_FIELDS}
  labels(first: 100) { nodes { name } }
  assignees(first: 10) { nodes { login } }
  comments(last: ${RECENT_COMMENT_COUNT}) { nodes { fullDatabaseId author ${ACTOR_FIELDS} body createdAt } }
  lastStateChange: timelineItems(last: 1, itemTypes: [CLOSED_EVENT, REOPENED_EVENT]) {
    nodes { ... on ClosedEvent { createdAt actor ${ACTOR_FIELDS} } ... on ReopenedEvent { createdAt actor ${ACTOR_FIELDS} } }
  }`;

const REVIEW_FIELDS = `firstReviews: reviews(first: ${REVIEWS_PER_QUERY}) {
  nodes { author ${ACTOR_FIELDS} body comments(first: ${COMMENTS_PER_REVIEW}) { nodes { author ${ACTOR_FIELDS} body } } }
}`;

/** Additional GraphQL fields to read for each item in the same request, and the schema that parses them. */
export interface ItemDetailsQuery<T> {
  issueFields?: string;
  pullFields?: string;
  schema: z.ZodType<T>;
  itemsPerQuery?: number;
}

const NO_DETAILS: ItemDetailsQuery<unknown> = { schema: z.unknown() };
const responseSchema = z.object({ repository: z.record(z.string(), z.unknown()).nullable() });

const buildItemsQuery = (numbers: number[], { issueFields = "", pullFields = "" }: ItemDetailsQuery<unknown>) =>
  `query Items($owner: String!, $repo: String!) {
    repository(owner: $owner, name: $repo) {
      ${numbers.map((number) => `item${number}: issueOrPullRequest(number: ${number}) { ...item }`).join("\n")}
    }
  }
  fragment item on IssueOrPullRequest {
    __typename
    ... on Issue { ${COMMON_FIELDS} issueState: state stateReason ${issueFields} }
    ... on PullRequest { ${COMMON_FIELDS} pullState: state headRefOid ${REVIEW_FIELDS} ${pullFields} }
  }`;

/** Reads items in batches. The result omits an item that does not exist, was deleted or was transferred. */
export async function readDetailedItems<T>(
  client: RepoClient,
  numbers: number[],
  details: ItemDetailsQuery<T>,
): Promise<Map<number, Item & { details: T }>> {
  const remainingNumbers = [...new Set(numbers)];
  const items = new Map<number, Item & { details: T }>();
  let batchSize = details.itemsPerQuery ?? ITEMS_PER_QUERY;
  while (remainingNumbers.length > 0) {
    const batch = remainingNumbers.slice(0, batchSize);
    try {
      const { repository } = await client.queryGraphql(buildItemsQuery(batch, details), {}, responseSchema);
      for (const node of Object.values(repository ?? {}).filter((value) => value !== null)) {
        const item = await completeItem(client, itemSchema.parse(node));
        items.set(item.number, { ...item, details: details.schema.parse(node) });
      }
      remainingNumbers.splice(0, batch.length);
    } catch (error) {
      if (!isQueryTooExpensive(error) || batch.length === 1) throw error;
      batchSize = Math.ceil(batch.length / 2);
    }
  }
  return items;
}

export const readItems = (client: RepoClient, numbers: number[]): Promise<Map<number, Item>> =>
  readDetailedItems(client, numbers, NO_DETAILS);

/** Fetches the comments and reviews that did not fit in `node`, because any of them may report a vulnerability. */
async function completeItem(client: RepoClient, { firstReviews, ...node }: ItemNode): Promise<Item> {
  const hasAllReviews =
    firstReviews.length < REVIEWS_PER_QUERY &&
    firstReviews.every(({ comments }) => comments.length < COMMENTS_PER_REVIEW);
  return {
    ...node,
    comments: node.comments.length < RECENT_COMMENT_COUNT ? node.comments : await readComments(client, node.number),
    reviewTexts: hasAllReviews
      ? firstReviews.flatMap(({ comments, ...review }) => [review, ...comments])
      : await readReviewTexts(client, node.number),
  };
}

async function readComments(client: RepoClient, number: number): Promise<Comment[]> {
  const params = { ...client.repoParams, issue_number: number, per_page: 100 };
  const comments = await client.paginate("GET /repos/{owner}/{repo}/issues/{issue_number}/comments", params);
  return comments.map(({ id, user, body = "", created_at }) => ({
    id: Number(id),
    author: normalizeLogin(user?.login, user?.type),
    body,
    createdAt: created_at,
  }));
}

async function readReviewTexts(client: RepoClient, number: number): Promise<Item["reviewTexts"]> {
  const params = { ...client.repoParams, pull_number: number, per_page: 100 };
  const [reviews, comments] = await Promise.all([
    client.paginate("GET /repos/{owner}/{repo}/pulls/{pull_number}/reviews", params),
    client.paginate("GET /repos/{owner}/{repo}/pulls/{pull_number}/comments", params),
  ]);
  return [...reviews, ...comments].map(({ user, body }) => ({ author: normalizeLogin(user?.login, user?.type), body }));
}

export const itemSnapshotSchema = z.object({
  number: z.number(),
  title: z.string(),
  /** The content hash. */
  content: z.string(),
  /** The value of `Item.stateChangedAt`. */
  turnedAt: z.string().optional(),
  assignees: z.array(z.string()),
  lastCommentId: z.number(),
});

/** The state of an item when a proposal was created. */
export type ItemSnapshot = z.infer<typeof itemSnapshotSchema>;

// `updated_at` is unusable, because Claw's own comments and labels change it. A security label restricts what may be posted.
const computeContentHash = ({ title, body, headSha, labels }: Item) =>
  computeSha256(JSON.stringify([title, body, headSha, ...(hasSecurityLabel(labels) ? ["security"] : [])]));

export const createItemSnapshot = (item: Item): ItemSnapshot => ({
  number: item.number,
  title: item.title,
  content: computeContentHash(item),
  turnedAt: item.stateChangedAt,
  assignees: item.assignees,
  lastCommentId: item.comments.at(-1)?.id ?? 0,
});

/** Whether `item` was closed or reopened after `snapshot` was taken. */
export const wasStateChangedSinceSnapshot = (item: Item, snapshot: ItemSnapshot): boolean =>
  item.stateChangedAt !== snapshot.turnedAt;

/** Whether the content hash of `item` matches `snapshot`. It does not compare the open or closed state. */
export const isUnchangedSinceSnapshot = (item: Item, snapshot: ItemSnapshot): boolean =>
  computeContentHash(item) === snapshot.content;

export const listCommentsSinceSnapshot = (item: Item, snapshot: ItemSnapshot): Comment[] =>
  item.comments.filter(({ id }) => id > snapshot.lastCommentId);
