import { z } from "zod";
import { actorSchema, createNodeListSchema, type ItemDetailsQuery } from "../../../github/items.ts";

const AUTHOR_FIELD = "author { __typename login }";
const LINKED_ITEM_FIELDS = "number repository { databaseId }";

const MENTIONS_FIELD = `mentions: timelineItems(last: 20, itemTypes: [CROSS_REFERENCED_EVENT, REFERENCED_EVENT]) {
  nodes {
    ... on CrossReferencedEvent { actor { __typename login } willCloseTarget source { ... on Issue { ${LINKED_ITEM_FIELDS} } ... on PullRequest { ${LINKED_ITEM_FIELDS} } } }
    ... on ReferencedEvent { commit { oid } }
  }
}`;

const CLOSER_FIELD = `closeEvents: timelineItems(last: 1, itemTypes: [CLOSED_EVENT]) {
  nodes { ... on ClosedEvent { closer { ... on Commit { oid } ... on PullRequest { mergeCommit { oid } } } } }
}`;

const COMMON_FIELDS = `closedAt reactions { totalCount } ${MENTIONS_FIELD}`;

const PULL_REQUEST_FIELDS = `isDraft mergeable baseRefName additions deletions changedFiles
  repository { defaultBranchRef { name } }
  files(first: 100) { nodes { path } }
  closingIssuesReferences(first: 20) { nodes { ${LINKED_ITEM_FIELDS} } }
  reviews(last: 10) { nodes { ${AUTHOR_FIELD} state body createdAt } }
  reviewThreads(last: 30) { nodes { isResolved isOutdated path comments(last: 1) { nodes { ${AUTHOR_FIELD} body } } } }
  commits(last: 1) {
    nodes { commit { statusCheckRollup { state contexts(first: 50) {
      nodes { ... on CheckRun { name conclusion } ... on StatusContext { context state } }
    } } } }
  }`;

const linkedItemSchema = z.object({ number: z.number(), repository: z.object({ databaseId: z.number() }) });

const commitSchema = z.object({ oid: z.string() });

const checkSchema = z.object({
  name: z.string().optional(),
  conclusion: z.string().nullish(),
  context: z.string().optional(),
  state: z.string().optional(),
});

const commonDetailsSchema = z.object({
  closedAt: z.string().nullable(),
  reactions: z.object({ totalCount: z.number() }),
  mentions: createNodeListSchema(
    z.object({
      actor: actorSchema.optional(),
      willCloseTarget: z.boolean().optional(),
      source: linkedItemSchema.optional(),
      commit: commitSchema.nullish(),
    }),
  ),
});

const issueDetailsSchema = commonDetailsSchema.extend({
  __typename: z.literal("Issue"),
  duplicateOf: linkedItemSchema.nullable(),
  closeEvents: createNodeListSchema(
    z.object({ closer: z.object({ oid: z.string().optional(), mergeCommit: commitSchema.nullish() }).nullable() }),
  ),
});

const pullRequestDetailsSchema = commonDetailsSchema.extend({
  __typename: z.literal("PullRequest"),
  isDraft: z.boolean(),
  mergeable: z.string(),
  baseRefName: z.string(),
  additions: z.number(),
  deletions: z.number(),
  changedFiles: z.number(),
  repository: z.object({ defaultBranchRef: z.object({ name: z.string() }).nullable() }),
  files: createNodeListSchema(z.object({ path: z.string() })),
  closingIssuesReferences: createNodeListSchema(linkedItemSchema),
  reviews: createNodeListSchema(
    z.object({ author: actorSchema, state: z.string(), body: z.string(), createdAt: z.string() }),
  ),
  reviewThreads: createNodeListSchema(
    z.object({
      isResolved: z.boolean(),
      isOutdated: z.boolean(),
      path: z.string(),
      comments: createNodeListSchema(z.object({ author: actorSchema, body: z.string() })),
    }),
  ),
  commits: createNodeListSchema(
    z.object({
      commit: z.object({
        statusCheckRollup: z.object({ state: z.string(), contexts: createNodeListSchema(checkSchema) }).nullable(),
      }),
    }),
  ),
});

export type LinkedItem = z.infer<typeof linkedItemSchema>;
export type PullRequestDetails = z.infer<typeof pullRequestDetailsSchema>;
export type ItemDetails = PullRequestDetails | z.infer<typeof issueDetailsSchema>;

/**
 * The extra fields that triage reads. At about 400 nodes per pull request, 25 items stay within GitHub's 10 s limit.
 */
export const TRIAGE_DETAILS = {
  issueFields: `${COMMON_FIELDS} ${CLOSER_FIELD} duplicateOf { ${LINKED_ITEM_FIELDS} }`,
  pullFields: `${COMMON_FIELDS} ${PULL_REQUEST_FIELDS}`,
  schema: z.discriminatedUnion("__typename", [issueDetailsSchema, pullRequestDetailsSchema]),
  itemsPerQuery: 25,
} satisfies ItemDetailsQuery<ItemDetails>;
