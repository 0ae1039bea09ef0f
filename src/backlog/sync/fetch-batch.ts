import { z } from "zod";
import type { RepoClient } from "../../github/client.ts";
import { createNodeListSchema } from "../../github/items.ts";
import { UserError } from "../../lib/user-error.ts";
import type { BacklogItem } from "../item.ts";
import * as messages from "../messages.ts";
import {
  FULL_ITEM_FRAGMENT,
  itemNodeSchema,
  MINIMAL_ITEM_FRAGMENT,
  timestampSchema,
  toBacklogItem,
} from "./item-node.ts";

export const ITEM_KINDS = ["issues", "pullRequests"] as const;
export type ItemKind = (typeof ITEM_KINDS)[number];
export type Cursors = Partial<Record<ItemKind, string>>;

const itemVersionSchema = z.object({ number: z.number(), updatedAt: timestampSchema });
export type ItemVersion = z.infer<typeof itemVersionSchema>;

const pageSchema = z
  .looseObject({
    totalCount: z.number(),
    pageInfo: z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullable() }),
  })
  .transform((page) => ({
    total: page.totalCount,
    versions: createNodeListSchema(itemVersionSchema).parse(page),
    nextCursor: (page.pageInfo.hasNextPage && page.pageInfo.endCursor) || undefined,
  }));

/** Up to 100 items of one kind, most recently updated first. */
export type Page = z.infer<typeof pageSchema>;

const responseSchema = z.object({
  // Null on a GitHub Enterprise Server that has rate limits disabled.
  rateLimit: z.object({ limit: z.number(), remaining: z.number(), resetAt: timestampSchema }).nullable(),
  repository: z.record(z.string(), z.unknown()).nullable(),
});

/** The response to one sync request. */
export interface SyncBatch {
  newest: Record<ItemKind, Page>;
  /** The pages at the requested cursors. */
  older: Partial<Record<ItemKind, Page>>;
  /** `snapshot` is absent for an item that was deleted or transferred. */
  fetchedItems: { number: number; snapshot?: { item: BacklogItem; updatedAt: number } }[];
  rateLimit: z.infer<typeof responseSchema>["rateLimit"];
}

interface SyncRequest {
  cursors: Cursors;
  numbers: number[];
  isMinimal: boolean;
}

const buildPageSelection = (kind: ItemKind, cursor?: string) =>
  `${kind}(first: 100, after: ${JSON.stringify(cursor ?? null)}, orderBy: { field: UPDATED_AT, direction: DESC }) {
    totalCount pageInfo { hasNextPage endCursor } nodes { number updatedAt }
  }`;

function buildSyncQuery({ cursors, numbers, isMinimal }: SyncRequest): string {
  const fields = [
    ...ITEM_KINDS.map((kind) => buildPageSelection(kind)),
    ...ITEM_KINDS.filter((kind) => cursors[kind]).map(
      (kind) => `older_${kind}: ${buildPageSelection(kind, cursors[kind])}`,
    ),
    ...numbers.map((number) => `item${number}: issueOrPullRequest(number: ${number}) { ...item }`),
  ];
  const fragment = isMinimal ? MINIMAL_ITEM_FRAGMENT : FULL_ITEM_FRAGMENT;
  return `query Backlog($owner: String!, $repo: String!) {
    rateLimit { limit remaining resetAt }
    repository(owner: $owner, name: $repo) { ${fields.join("\n")} }
  }
  ${numbers.length > 0 ? fragment : ""}`;
}

/** Fetches the newest pages, the pages at `request.cursors` and the items in `request.numbers` in one request. */
export async function fetchSyncBatch(client: RepoClient, request: SyncRequest): Promise<SyncBatch> {
  const { repository, rateLimit } = await client.queryGraphql(buildSyncQuery(request), {}, responseSchema);
  if (!repository) throw new UserError(messages.REPOSITORY_UNREADABLE);
  return {
    newest: { issues: pageSchema.parse(repository.issues), pullRequests: pageSchema.parse(repository.pullRequests) },
    older: Object.fromEntries(
      ITEM_KINDS.filter((kind) => request.cursors[kind]).map((kind) => [
        kind,
        pageSchema.parse(repository[`older_${kind}`]),
      ]),
    ),
    fetchedItems: request.numbers.map((number) => {
      const node = itemNodeSchema.nullable().parse(repository[`item${number}`]);
      if (node?.number !== number) return { number };
      return { number, snapshot: { item: toBacklogItem(node, client.repo), updatedAt: node.updatedAt } };
    }),
    rateLimit,
  };
}
