import { z } from "zod";
import { type Check, readChecks } from "./checks.ts";
import type { RepoClient } from "./client.ts";
import { actorSchema, createNodeListSchema, type Item, readDetailedItems } from "./items.ts";
import { readReviewThreads } from "./reviews.ts";

export const mergeMethodSchema = z.enum(["squash", "merge", "rebase"]);

const MERGEABILITY_FIELDS = `nodeId: id baseRefName isDraft mergeable mergeStateStatus reviewDecision
  isMergeQueueEnabled isInMergeQueue
  queueRemovals: timelineItems(last: 1, itemTypes: [REMOVED_FROM_MERGE_QUEUE_EVENT]) {
    nodes { ... on RemovedFromMergeQueueEvent { reason } }
  }
  mergedBy { __typename login }
  mergeCommit { oid }
  latestOpinionatedReviews(first: 100, writersOnly: true) { nodes { state } }
  closingIssuesReferences(first: 50) { nodes { number repository { nameWithOwner } } }
  baseRepository { squashMergeAllowed mergeCommitAllowed rebaseMergeAllowed }`;

const detailsSchema = z
  .object({
    nodeId: z.string(),
    baseRefName: z.string(),
    isMergeQueueEnabled: z.boolean(),
    isInMergeQueue: z.boolean(),
    queueRemovals: createNodeListSchema(z.object({ reason: z.string().nullable() })),
    isDraft: z.boolean(),
    mergeable: z.enum(["MERGEABLE", "CONFLICTING", "UNKNOWN"]),
    mergeStateStatus: z.string(),
    reviewDecision: z.string().nullable(),
    mergedBy: actorSchema,
    mergeCommit: z.object({ oid: z.string() }).nullable(),
    latestOpinionatedReviews: createNodeListSchema(z.object({ state: z.string() })),
    closingIssuesReferences: createNodeListSchema(
      z.object({ number: z.number(), repository: z.object({ nameWithOwner: z.string() }) }),
    ),
    baseRepository: z.object({
      squashMergeAllowed: z.boolean(),
      mergeCommitAllowed: z.boolean(),
      rebaseMergeAllowed: z.boolean(),
    }),
  })
  .transform(
    ({ baseRepository, latestOpinionatedReviews, closingIssuesReferences, mergeCommit, queueRemovals, ...details }) => {
      const isMethodAllowed = {
        squash: baseRepository.squashMergeAllowed,
        merge: baseRepository.mergeCommitAllowed,
        rebase: baseRepository.rebaseMergeAllowed,
      };
      return {
        ...details,
        mergeSha: mergeCommit?.oid,
        queueRemovalReason: queueRemovals[0]?.reason,
        // `reviewDecision` is null where no review is required, even if a maintainer has requested changes.
        changesRequested: latestOpinionatedReviews.some(({ state }) => state === "CHANGES_REQUESTED"),
        closes: closingIssuesReferences.map(({ number, repository }) => `${repository.nameWithOwner}#${number}`),
        methods: mergeMethodSchema.options.filter((method) => isMethodAllowed[method]),
      };
    },
  )
  .or(z.object({ __typename: z.literal("Issue") }).transform(() => undefined));

export interface Mergeability extends NonNullable<z.infer<typeof detailsSchema>> {
  item: Item;
  head: string;
  checks: Check[];
  unresolvedThreads: number;
}

const ENQUEUE_MUTATION = `mutation Enqueue($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: { pullRequestId: $id, expectedHeadOid: $head }) { clientMutationId }
}`;

/** Adds the pull request to its base branch's merge queue, if `head` is still its head. Only the gate's client may. */
export async function addToMergeQueue(client: RepoClient, nodeId: string, head: string): Promise<void> {
  await client.graphql(ENQUEUE_MUTATION, { id: nodeId, head });
}

/** Reads everything that determines whether pull request `number` can merge. */
export async function readMergeability(client: RepoClient, number: number): Promise<Mergeability | undefined> {
  const detailedItem = (
    await readDetailedItems(client, [number], { pullFields: MERGEABILITY_FIELDS, schema: detailsSchema })
  ).get(number);
  if (!detailedItem?.details || !detailedItem.headSha) return undefined;
  const { details, ...item } = detailedItem;
  const [checks, threads] =
    item.state === "OPEN"
      ? await Promise.all([readChecks(client, detailedItem.headSha, number), readReviewThreads(client, number)])
      : [[], []];
  return {
    ...details,
    item,
    head: detailedItem.headSha,
    checks,
    unresolvedThreads: threads.filter(({ isResolved }) => !isResolved).length,
  };
}
