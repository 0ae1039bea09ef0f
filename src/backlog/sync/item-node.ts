import { z } from "zod";
import type { RepoClient } from "../../github/client.ts";
import { actorSchema, createNodeListSchema } from "../../github/items.ts";
import { hasSensitiveComment } from "../../github/security.ts";
import { findMarkedCanonical } from "../duplicate-marks.ts";
import type { BacklogItem } from "../item.ts";

/** Exceeds the body length that the index uses. */
const MAX_BODY_LENGTH = 20_000;
const MAX_COMMENT_COUNT = 30;

const REFERENCE_SELECTION = "{ number repository { databaseId } }";
const ITEM_REFERENCE_SELECTION = `{ ... on Issue ${REFERENCE_SELECTION} ... on PullRequest ${REFERENCE_SELECTION} }`;
const DUPLICATE_EVENT_SELECTION = `{ canonical ${ITEM_REFERENCE_SELECTION} duplicate ${ITEM_REFERENCE_SELECTION} }`;
const COMMON_FIELDS = `number title body createdAt updatedAt closed closedAt
  labels(first: 30) { nodes { name } }
  comments(last: ${MAX_COMMENT_COUNT}) { nodes { author { __typename login } body authorAssociation } }`;
const DUPLICATE_EVENTS_FIELD = `duplicateEvents: timelineItems(last: 10, itemTypes: [MARKED_AS_DUPLICATE_EVENT, UNMARKED_AS_DUPLICATE_EVENT]) {
    nodes { __typename ... on MarkedAsDuplicateEvent ${DUPLICATE_EVENT_SELECTION} ... on UnmarkedAsDuplicateEvent ${DUPLICATE_EVENT_SELECTION} }
  }`;

export const FULL_ITEM_FRAGMENT = `fragment item on IssueOrPullRequest {
  __typename
  ... on Issue { ${COMMON_FIELDS} ${DUPLICATE_EVENTS_FIELD} stateReason duplicateOf ${REFERENCE_SELECTION} }
  ... on PullRequest {
    ${COMMON_FIELDS} ${DUPLICATE_EVENTS_FIELD}
    files(first: 100) { nodes { path } }
    totalCommentsCount
    closingIssuesReferences(first: 10) { nodes ${REFERENCE_SELECTION} }
  }
}`;

/** The fallback for an item whose full query fails, such as a pull request with a very large diff. */
export const MINIMAL_ITEM_FRAGMENT = `fragment item on IssueOrPullRequest {
  __typename ... on Issue { ${COMMON_FIELDS} } ... on PullRequest { ${COMMON_FIELDS} }
}`;

const referenceSchema = z.object({ number: z.number(), repository: z.object({ databaseId: z.number() }) }).nullish();
type Reference = z.infer<typeof referenceSchema>;

export const timestampSchema = z.string().transform((text) => Date.parse(text));

export const itemNodeSchema = z.object({
  __typename: z.enum(["Issue", "PullRequest"]),
  number: z.number(),
  title: z.string(),
  body: z.string(),
  createdAt: z.string(),
  updatedAt: timestampSchema,
  closed: z.boolean(),
  closedAt: z.string().nullable(),
  stateReason: z.string().nullish(),
  labels: createNodeListSchema(z.object({ name: z.string() })),
  comments: createNodeListSchema(z.object({ author: actorSchema, body: z.string(), authorAssociation: z.string() })),
  /** Includes a pull request's reviews and review comments. */
  totalCommentsCount: z.number().nullish(),
  duplicateEvents: createNodeListSchema(
    z.object({ __typename: z.string(), canonical: referenceSchema, duplicate: referenceSchema }),
  ),
  duplicateOf: referenceSchema,
  files: createNodeListSchema(z.object({ path: z.string() })),
  closingIssuesReferences: createNodeListSchema(referenceSchema),
});

type Repository = Pick<RepoClient["repo"], "id" | "fullName">;
type ItemNode = z.infer<typeof itemNodeSchema>;

/** Returns the number of `item`, or null if it belongs to another repository. */
const getLocalNumber = (repoId: number, item: Reference) =>
  item?.repository.databaseId === repoId ? item.number : null;

function findCanonicalNumber(node: ItemNode, { id: repoId, fullName }: Repository): number | null {
  if (!node.closed) return null;
  if (node.duplicateOf) return getLocalNumber(repoId, node.duplicateOf);
  // The canonical item's timeline has these events too.
  const event = node.duplicateEvents.findLast(({ duplicate }) => getLocalNumber(repoId, duplicate) === node.number);
  if (!event) return findMarkedCanonical(node, fullName);
  return event.__typename === "MarkedAsDuplicateEvent" ? getLocalNumber(repoId, event.canonical) : null;
}

/** Returns undefined if no text in `node` is sensitive, but the item may have comments that `node` lacks. */
function detectSensitiveComment({ __typename, comments, totalCommentsCount }: ItemNode): boolean | undefined {
  if (hasSensitiveComment(comments)) return true;
  const hasAllComments =
    __typename === "Issue" ? comments.length < MAX_COMMENT_COUNT : comments.length === totalCommentsCount;
  return hasAllComments ? false : undefined;
}

export function toBacklogItem(node: ItemNode, repo: Repository): BacklogItem {
  const isPullRequest = node.__typename === "PullRequest";
  return {
    number: node.number,
    kind: isPullRequest ? "pr" : "issue",
    title: node.title,
    body: node.body.slice(0, MAX_BODY_LENGTH),
    createdAt: node.createdAt,
    closedAt: node.closed ? node.closedAt : null,
    state: node.closed ? "closed" : "open",
    labels: node.labels.map(({ name }) => name),
    duplicateOf: findCanonicalNumber(node, repo),
    hasSensitiveComment: detectSensitiveComment(node),
    ...(isPullRequest && {
      files: node.files.map(({ path }) => path),
      closes: node.closingIssuesReferences.flatMap((issue) => getLocalNumber(repo.id, issue) ?? []),
    }),
  };
}
