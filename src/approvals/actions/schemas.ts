// The stored form of every action and outcome. Renaming a key or an enum value requires a storage migration.
import { z } from "zod";
import { shaSchema } from "../../git/change-set.ts";
import { itemSnapshotSchema } from "../../github/items.ts";
import { mergeMethodSchema } from "../../github/mergeability.ts";
import { safeMarkdownSchema } from "../../lib/safe-markdown.ts";

const baseActionSchema = z.object({
  /** If true, the action is applied only if the outcome of the preceding action is `done`. */
  chained: z.boolean().optional(),
});

/** Identifies a change set by its hashes. The pack stays in the run's state, which keeps proposals small. */
const changeRefSchema = z.object({ base: z.string(), tree: z.string() });
export type ChangeRef = z.infer<typeof changeRefSchema>;

/** Why a closed issue may still be a canonical item. `release` is the first tag that contains the fix. */
export const resolutionSchema = z.object({ type: z.enum(["fixed", "declined"]), release: z.string().optional() });
export type Resolution = z.infer<typeof resolutionSchema>;

export const closeSchema = baseActionSchema.extend({
  kind: z.literal("close"),
  item: itemSnapshotSchema,
  reason: z.enum(["duplicate", "superseded", "fixed", "low_signal", "not_planned"]),
  /** The canonical item, or the pull request that supersedes or fixes `item`. */
  survivor: itemSnapshotSchema.optional(),
  /** Set if the canonical item was already closed when the close was proposed. */
  resolution: resolutionSchema.optional(),
  /** One sentence for the approver, shown on the action's line. */
  rationale: safeMarkdownSchema.optional(),
  /** The commit that fixed `item`, if no pull request did. */
  commit: z.string().optional(),
  /** If true, the close waits for the canonical item to merge. */
  whenMerged: z.boolean().optional(),
  /** Set by `/claw close`, which accepts a canonical item in any state. */
  isMaintainerDecision: z.boolean().optional(),
  /** If true, the pair was marked distinct when the maintainer decided, and the close removes that mark. */
  overrulesDistinct: z.boolean().optional(),
  /** The explanation to post on `item`. */
  comment: safeMarkdownSchema,
});
export type CloseAction = z.infer<typeof closeSchema>;

const consentSchema = baseActionSchema.extend({
  kind: z.literal("consent"),
  /** One line that describes the permitted work, such as "Write the code for this spec". */
  markdown: safeMarkdownSchema,
});
export type ConsentAction = z.infer<typeof consentSchema>;

const consolidateSchema = baseActionSchema.extend({
  kind: z.literal("carry"),
  /** The canonical item. */
  number: z.number(),
  /** The details that each duplicate adds to the canonical item. */
  notes: z.array(z.object({ from: z.number(), markdown: safeMarkdownSchema })),
});
export type ConsolidateAction = z.infer<typeof consolidateSchema>;

const mergeSchema = baseActionSchema.extend({
  kind: z.literal("merge"),
  pull: itemSnapshotSchema,
  head: z.string(),
  baseBranch: z.string(),
  method: mergeMethodSchema,
  /** The checks that are not required and had failed when the merge was proposed. They do not block it. */
  failedChecks: z.array(z.string()).optional(),
  /** If true, the pull request is added to the merge queue, which has its own method. */
  usesQueue: z.boolean().optional(),
});
export type MergeAction = z.infer<typeof mergeSchema>;

const openIssueSchema = baseActionSchema.extend({
  kind: z.literal("open_issue"),
  /** The target: another repository that Claw serves. */
  repoId: z.number(),
  repoName: z.string(),
  /** Posted unchanged, so the caller must sanitize it. */
  title: z.string().max(256),
  body: safeMarkdownSchema,
});
export type OpenIssueAction = z.infer<typeof openIssueSchema>;

/** Claw's branches are under `claw/`, unless a branch named `claw` makes that impossible. */
export const OWN_BRANCH = /^claw[/-]/;

/** Whether the approver signs off the commit, which certifies the Developer Certificate of Origin. */
const signOffSchema = z.boolean().optional();

const openPullRequestSchema = baseActionSchema.extend({
  kind: z.literal("open_pull"),
  change: changeRefSchema,
  /** A new branch. The prefix excludes the default branch. */
  branch: z.string().regex(OWN_BRANCH),
  baseBranch: z.string(),
  /** `title` and `commitMessage` are posted unchanged, so the caller must sanitize them. */
  title: z.string().max(256),
  body: safeMarkdownSchema,
  commitMessage: z.string(),
  signOff: signOffSchema,
  /** The issue that the pull request fixes, or the pull request that it replaces. */
  issue: itemSnapshotSchema.optional(),
});
export type OpenPullRequestAction = z.infer<typeof openPullRequestSchema>;

/** One new commit that GitHub creates and signs. `message` is used unchanged, so the caller must sanitize it. */
const signedContentSchema = z.object({ change: changeRefSchema, message: z.string(), signOff: signOffSchema });
export type SignedContent = z.infer<typeof signedContentSchema>;

/** Commits that Claw creates with git, because the API can neither preserve authorship nor write to a fork. */
const unsignedContentSchema = z.object({ commit: shaSchema });

const pushSchema = baseActionSchema.extend({
  kind: z.literal("push"),
  pull: z.number(),
  /** The full name of the fork that contains `branch`. Absent for a branch of the repository itself. */
  fork: z.string().optional(),
  branch: z.string(),
  /** The commit that `branch` must still point to. */
  head: shaSchema,
  content: z.union([signedContentSchema, unsignedContentSchema]),
});
export type PushAction = z.infer<typeof pushSchema>;

const releaseSchema = baseActionSchema.extend({
  kind: z.literal("release"),
  tag: z.string(),
  commit: z.string(),
  prerelease: z.boolean(),
  notes: safeMarkdownSchema,
});
export type ReleaseAction = z.infer<typeof releaseSchema>;

export const reopenSchema = baseActionSchema.extend({
  kind: z.literal("reopen"),
  number: z.number(),
  /** `number` is never again proposed as a duplicate of this item. */
  distinctFrom: z.number().optional(),
  /** The explanation to post on the item. */
  comment: safeMarkdownSchema,
});
export type ReopenAction = z.infer<typeof reopenSchema>;

export const actionSchema = z.discriminatedUnion("kind", [
  closeSchema,
  consentSchema,
  consolidateSchema,
  mergeSchema,
  openIssueSchema,
  openPullRequestSchema,
  pushSchema,
  releaseSchema,
  reopenSchema,
]);
export type Action = z.infer<typeof actionSchema>;

/** The stored value of each outcome status. */
export const OUTCOME_STATUS = {
  done: "done",
  /** The approver listed the action's target after `except`. */
  excluded: "left out",
  /** A precondition no longer holds. */
  skipped: "set aside",
  /** The action needs another approval, and is proposed again as `Outcome.again`. */
  held: "held",
  failed: "failed",
} as const;

export const outcomeSchema = z.object({
  status: z.enum(OUTCOME_STATUS),
  markdown: safeMarkdownSchema,
  /** The issue or pull request that the action created or merged. */
  number: z.number().optional(),
  /** The commit that the action created or tagged. */
  sha: z.string().optional(),
  /** Why the action was skipped, as a code that a workflow can handle. */
  cause: z.string().optional(),
  again: actionSchema.optional(),
});
export type Outcome = z.infer<typeof outcomeSchema>;
