// A triage source for a saved backlog, which needs neither GitHub nor Redis.

import { z } from "zod";
import { toModelText } from "../../../agent/prompts.ts";
import type { BacklogItem, DistinctPair } from "../../../backlog/item.ts";
import { compareByCreation } from "../../../backlog/item.ts";
import { findCandidates } from "../../../backlog/search/candidates.ts";
import type { BacklogIndex } from "../../../backlog/search/index/backlog-index.ts";
import { searchItems } from "../../../backlog/search/ranker.ts";
import { hasSensitiveComment, isSecuritySensitive } from "../../../github/security.ts";
import { computeSha256 } from "../../../lib/ids.ts";
import { redactSecrets } from "../../../lib/secrets.ts";
import type { ClusterItem, PullRequestFacts } from "../cluster/cluster.ts";
import { MAX_LENGTHS, selectUserComments } from "../cluster/item.ts";
import type { TriageSource } from "./source.ts";

/** A saved backlog does not name its repository. */
const REPO_NAME = "saved/backlog";
/** A saved backlog does not say who closed an item, so each close counts as a maintainer's decision. */
const UNKNOWN_CLOSER = "(unknown)";
const MAINTAINER_ASSOCIATIONS = ["OWNER", "MEMBER", "COLLABORATOR"];

const loginSchema = z
  .object({ login: z.string() })
  .transform(({ login }) => login)
  .catch("ghost");

/** The fields that `gh` saves beyond a `BacklogItem`. All are optional. */
export const savedDetailsSchema = z.object({
  author: loginSchema,
  assignees: z.array(loginSchema).catch([]),
  state: z.string().toUpperCase().catch(""),
  stateReason: z.string().toUpperCase().catch(""),
  comments: z
    .array(
      z.object({
        author: loginSchema,
        authorAssociation: z.string().catch(""),
        body: z.string(),
        createdAt: z.string().catch(""),
      }),
    )
    .catch([]),
});

export type SavedDetails = z.infer<typeof savedDetailsSchema>;

export interface SavedBacklog {
  /** Oldest first. */
  items: BacklogItem[];
  details: Map<number, SavedDetails>;
  distinct: DistinctPair[];
}

const toPullRequestFacts = ({ files = [], closes = [] }: BacklogItem): PullRequestFacts => ({
  isDraft: false,
  base: "the default branch",
  targetsDefaultBranch: true,
  hasConflicts: false,
  changedFiles: files.length,
  changedLines: 0,
  files,
  checks: "none",
  failingChecks: [],
  openFindings: [],
  closes,
});

async function toClusterItem(item: BacklogItem, details = savedDetailsSchema.parse({})): Promise<ClusterItem> {
  const { number, title, body, createdAt, closedAt, labels, duplicateOf } = item;
  const { author, assignees, stateReason, comments } = details;
  const isOpen = item.state === "open";
  return {
    ...{ number, author, assignees, createdAt, closedAt, labels },
    title: redactSecrets(title),
    body: toModelText(body, MAX_LENGTHS.body),
    state: isOpen ? "OPEN" : details.state === "MERGED" ? "MERGED" : "CLOSED",
    stateReason: isOpen ? null : stateReason,
    closedBy: isOpen ? undefined : UNKNOWN_CLOSER,
    duplicateOf: (!isOpen && duplicateOf) || undefined,
    locked: false,
    comments: await selectUserComments(comments, REPO_NAME),
    links: [],
    commits: [],
    looksSensitive: isSecuritySensitive({ ...item, comments }),
    pull: item.kind === "pr" ? toPullRequestFacts(item) : undefined,
    pin: { number, title, assignees, content: computeSha256(JSON.stringify([title, body])), lastCommentId: 0 },
  };
}

/** `index` may hold more than `items`, but only `items` can be read. */
export function createSavedSource({ items, details, distinct }: SavedBacklog, index: BacklogIndex): TriageSource {
  const itemsByNumber = new Map(items.map((item) => [item.number, item]));
  const maintainers = [...details.values()]
    .flatMap(({ comments }) => comments)
    .filter(
      ({ author, authorAssociation }) => author !== "ghost" && MAINTAINER_ASSOCIATIONS.includes(authorAssociation),
    )
    .map(({ author }) => author);
  const facts = {
    maintainers: [...new Set(maintainers)],
    distinct: distinct.map((pair): [number, number] => [...pair]),
  };
  return {
    repoName: REPO_NAME,
    listItems: async () =>
      items.map((item) => ({
        ...item,
        hasSensitiveComment: hasSensitiveComment(details.get(item.number)?.comments ?? []),
      })),
    findCandidates: async (numbers, limit) => numbers.map((number) => findCandidates(index, number, limit, distinct)),
    searchItems: async (text, limit) => searchItems(index, text, limit).map(({ number }) => number),
    async readItems(numbers) {
      const found = [...new Set(numbers)].flatMap((number) => itemsByNumber.get(number) ?? []);
      return (await Promise.all(found.map((item) => toClusterItem(item, details.get(item.number))))).sort(
        compareByCreation,
      );
    },
    readDiff: async (_number, { files }) => `The diff was not saved. The changed files are:\n${files.join("\n")}`,
    readCommit: async () => undefined,
    readPolicyFacts: async () => facts,
    listReleases: async () => [],
    findRelease: async () => undefined,
  };
}
