import { z } from "zod";
import { itemSnapshotSchema } from "../../../github/items.ts";
import { DAY_MS } from "../../../lib/time.ts";

/** A maintainer's comment protects an item from being closed for this long. */
export const ACTIVE_DISCUSSION_MS = 7 * DAY_MS;

const commentSchema = z.object({
  author: z.string(),
  body: z.string(),
  createdAt: z.string(),
  /** N, if the comment says "dup of #N" in any spelling. */
  duplicateMark: z.number().optional(),
});

const pullRequestSchema = z.object({
  isDraft: z.boolean(),
  base: z.string(),
  targetsDefaultBranch: z.boolean(),
  /** Undefined until GitHub has computed mergeability, which it starts doing on the first request. */
  hasConflicts: z.boolean().optional(),
  changedFiles: z.number(),
  changedLines: z.number(),
  files: z.array(z.string()),
  checks: z.enum(["passing", "failing", "pending", "none"]),
  failingChecks: z.array(z.string()),
  /** Unresolved review threads whose last comment is from a bot. */
  openFindings: z.array(z.object({ author: z.string(), path: z.string(), body: z.string() })),
  /** The issues that the pull request is linked to close. */
  closes: z.array(z.number()),
});

export const clusterItemSchema = z.object({
  number: z.number(),
  title: z.string(),
  body: z.string(),
  author: z.string(),
  createdAt: z.string(),
  state: z.enum(["OPEN", "CLOSED", "MERGED"]),
  closedAt: z.string().nullish(),
  stateReason: z.string().nullish(),
  duplicateOf: z.number().optional(),
  closedBy: z.string().optional(),
  isClosedByClaw: z.boolean().optional(),
  /** The commit that closed the issue, and the first tag that contains it. */
  fix: z.object({ commit: z.string(), release: z.string().optional() }).optional(),
  reactionCount: z.number().optional(),
  locked: z.boolean(),
  labels: z.array(z.string()),
  assignees: z.array(z.string()),
  /** Comments and reviews, oldest first, excluding commands and bots. */
  comments: z.array(commentSchema),
  /** The items that reference this one or that it references, most relevant first. */
  links: z.array(z.number()),
  /** The SHAs of the commits that reference this item. */
  commits: z.array(z.string()),
  looksSensitive: z.boolean(),
  pull: pullRequestSchema.optional(),
  pin: itemSnapshotSchema,
});

export type ClusterItem = z.infer<typeof clusterItemSchema>;
export type ItemComment = z.infer<typeof commentSchema>;
export type PullRequestFacts = z.infer<typeof pullRequestSchema>;

const releaseSchema = z.object({ name: z.string(), date: z.string() });
export type Release = z.infer<typeof releaseSchema>;

export const clusterSchema = z.object({
  /** The requested items that exist, oldest first. Only these, and items that the model reads, can be closed. */
  subjects: z.array(z.number()),
  missing: z.array(z.number()),
  /** The subjects, and the items that they link to. */
  items: z.array(clusterItemSchema),
  maintainers: z.array(z.string()),
  distinct: z.array(z.tuple([z.number(), z.number()])),
  /** For each subject, the items that the screen matched with it. The model sees them in full. */
  matches: z.array(z.object({ number: z.number(), candidates: z.array(z.number()) })).optional(),
  /** The repository's version tags, newest first. Only read if `items` has a closed issue. */
  releases: z.array(releaseSchema).optional(),
  readAt: z.number(),
});

export type Cluster = z.infer<typeof clusterSchema>;

export const findItem = (
  { items }: Pick<Cluster, "items">,
  number: number | null | undefined,
): ClusterItem | undefined => items.find((item) => item.number === number);

export const listSubjects = (cluster: Cluster): ClusterItem[] =>
  cluster.subjects.flatMap((number) => findItem(cluster, number) ?? []);

export const getKindName = ({ pull }: ClusterItem): string => (pull ? "pull request" : "issue");

export const isSameKind = (a: ClusterItem, b: ClusterItem): boolean => !a.pull === !b.pull;

export const areDistinct = ({ distinct }: Pick<Cluster, "distinct">, a: number, b: number): boolean =>
  a !== b && distinct.some((pair) => pair.includes(a) && pair.includes(b));

/** Removes the `excluded` items and all references to them, so that no later stage can mention them. */
export function excludeItems(cluster: Cluster, excluded: number[]): Cluster {
  const isIncluded = (number: number) => !excluded.includes(number);
  return {
    ...cluster,
    subjects: cluster.subjects.filter(isIncluded),
    distinct: cluster.distinct.filter((pair) => pair.every(isIncluded)),
    matches: cluster.matches
      ?.filter(({ number }) => isIncluded(number))
      .map(({ number, candidates }) => ({ number, candidates: candidates.filter(isIncluded) })),
    items: cluster.items
      .filter(({ number }) => isIncluded(number))
      .map(({ links, duplicateOf, pull, ...item }) => ({
        ...item,
        links: links.filter(isIncluded),
        duplicateOf: duplicateOf && isIncluded(duplicateOf) ? duplicateOf : undefined,
        pull: pull && { ...pull, closes: pull.closes.filter(isIncluded) },
      })),
  };
}
