import { z } from "zod";

const itemNumberSchema = z.int().positive();

/** The fields of an issue or pull request that duplicate detection uses. Timestamps are ISO 8601, in UTC. */
export const backlogItemSchema = z.object({
  number: itemNumberSchema,
  kind: z.enum(["issue", "pr"]),
  title: z.string(),
  body: z.string(),
  createdAt: z.string(),
  closedAt: z.string().nullable(),
  /** A merged pull request is closed. */
  state: z.enum(["open", "closed"]),
  labels: z.array(z.string()),
  /** The item that maintainers marked this one as a duplicate of. */
  duplicateOf: itemNumberSchema.nullable(),
  /** The paths that a pull request touches. */
  files: z.array(z.string()).optional(),
  /** The issues that a pull request closes. */
  closes: z.array(itemNumberSchema).optional(),
  /** Whether a comment or review is security-sensitive. Undefined if some of them were not read. */
  hasSensitiveComment: z.boolean().optional(),
});

export type BacklogItem = z.infer<typeof backlogItemSchema>;

/** An unordered pair of items that a maintainer marked as not being duplicates. */
export type DistinctPair = readonly [number, number];

/** The `createdAt` of an item that was saved without one. Such items are ordered by number. */
export const UNKNOWN_CREATED_AT = new Date(0).toISOString();

type DatedItem = Pick<BacklogItem, "number" | "createdAt">;

export const compareByCreation = (a: DatedItem, b: DatedItem): number =>
  Date.parse(a.createdAt) - Date.parse(b.createdAt) || a.number - b.number;
