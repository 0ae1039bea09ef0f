import { LRUCache } from "lru-cache";
import { z } from "zod";
import { threadSchema } from "../github/repo.ts";
import { computeSha256 } from "../lib/ids.ts";
import { safeMarkdownSchema } from "../lib/safe-markdown.ts";
import { type Action, actionSchema, type Outcome, outcomeSchema } from "./actions/schemas.ts";

export const PROPOSAL_ID_PREFIX = "p";

/** The maintainer's comment or Telegram update that decided on a proposal. No other channel can decide. */
export const decisionSourceSchema = z.object({
  by: z.string(),
  /** The GitHub account that `by` must still resolve to. A login can be released and registered by another user. */
  accountId: z.number().optional(),
  channel: z.enum(["comment", "telegram"]),
  /** The id of the comment or callback query, which deduplicates repeated deliveries. */
  source: z.string(),
  /** The issue or pull request that the command was given on. */
  thread: threadSchema.optional(),
  at: z.number(),
});
export type DecisionSource = z.infer<typeof decisionSourceSchema>;

const approvalSchema = decisionSourceSchema.extend({ digest: z.string() });
export type Approval = z.infer<typeof approvalSchema>;

/** `void` means that the approval became invalid, as when the approver lost access, before all actions were applied. */
const finalStatusSchema = z.enum(["applied", "rejected", "revised", "stopped", "expired", "void"]);
export type FinalStatus = z.infer<typeof finalStatusSchema>;

/** The parsed form of `canonicalJson`: everything that an approval covers. */
const contentSchema = z
  .tuple([z.string(), z.number(), z.string(), z.array(actionSchema), safeMarkdownSchema, z.string().nullable()])
  .transform(([id, repoId, title, actions, evidence, diff]) => ({
    id,
    repoId,
    /** Plain text. */
    title,
    actions,
    evidence,
    /** The complete diff of a code change. */
    diff: diff ?? undefined,
  }));
export type ProposalContent = z.infer<typeof contentSchema>;

/** The fields that change after a proposal is created. */
const stateSchema = z.object({
  status: z.enum(["pending", "approved", ...finalStatusSchema.options]),
  approval: approvalSchema.optional(),
  /** Keyed by the index in `actions`. */
  outcomes: z.record(z.string(), outcomeSchema),
  /** When the gate next evaluates the waiting actions, unless a webhook triggers that earlier. */
  recheckAt: z.number().optional(),
  /** The last search for withdrawals on GitHub. The next one lists the comments that were updated since `cursor`. */
  withdrawalCheck: z.object({ cursor: z.number(), checkedAt: z.number() }).optional(),
  /** The actions whose writes have started. One that has no outcome may have taken effect. */
  startedIndexes: z.array(z.number()).optional(),
  /** When the proposal was restored from a backup. An earlier approval may have been withdrawn, and is refused. */
  restoredAt: z.number().optional(),
  ended: z.object({ at: z.number(), voice: decisionSourceSchema.optional(), reason: z.string() }).optional(),
});
export type ProposalState = z.infer<typeof stateSchema>;

export const proposalRecordSchema = z.object({
  id: z.string(),
  runId: z.string(),
  repoId: z.number(),
  repoName: z.string(),
  thread: threadSchema.optional(),
  /** The serialized content. It is never serialized again, so a schema change cannot invalidate `digest`. */
  canonicalJson: z.string(),
  /** The SHA-256 of `canonicalJson`. */
  digest: z.string(),
  /** The run's formatted usage when it created the proposal. */
  spent: safeMarkdownSchema,
  createdAt: z.number(),
  /** How long the proposal can be approved, and how long an approval then stays valid. */
  lifetimeMs: z.number(),
  ...stateSchema.shape,
});
export type ProposalRecord = z.infer<typeof proposalRecordSchema>;

export type Proposal = ProposalRecord & ProposalContent;

export interface ProposalStep {
  index: number;
  action: Action;
  outcome: Outcome | undefined;
}

/** Validates `content` and returns the two record fields that represent it. */
export function serializeContent(content: ProposalContent): Pick<ProposalRecord, "canonicalJson" | "digest"> {
  const { id, repoId, title, actions, evidence, diff } = content;
  const canonicalJson = JSON.stringify([id, repoId, title, z.array(actionSchema).parse(actions), evidence, diff]);
  return { canonicalJson, digest: computeSha256(canonicalJson) };
}

/** The gate reads a proposal several times for each action, and a sweep's page has about 200 actions. */
const contentCache = new LRUCache<string, ProposalContent>({
  max: 20,
  maxSize: 4_000_000,
  sizeCalculation: (_, canonicalJson) => canonicalJson.length,
  memoMethod: (canonicalJson) => contentSchema.parse(JSON.parse(canonicalJson)),
});

/** Callers share the result, and must not modify it. */
const parseContent = (canonicalJson: string): ProposalContent => contentCache.memo(canonicalJson);

export const parseProposal = (record: ProposalRecord): Proposal => ({
  ...parseContent(record.canonicalJson),
  ...record,
});

/** Whether the stored content hashes to `digest` and was created for this record's `id` and `repoId`. */
export function isDigestValid({ id, repoId, canonicalJson }: ProposalRecord, digest: string): boolean {
  if (computeSha256(canonicalJson) !== digest) return false;
  const content = parseContent(canonicalJson);
  return content.id === id && content.repoId === repoId;
}

export const isOpen = ({ status }: Pick<Proposal, "status">): boolean => status === "pending" || status === "approved";

/** Returns the time after which a pending proposal can no longer be approved. */
export const getExpiryTime = ({ createdAt, lifetimeMs }: Pick<Proposal, "createdAt" | "lifetimeMs">): number =>
  createdAt + lifetimeMs;

/** Returns the decision that ended the proposal, if a maintainer ended it. */
export const getEndingDecision = ({ ended }: ProposalState): DecisionSource | undefined => ended?.voice;

export const listProposalSteps = ({ actions, outcomes }: Proposal): ProposalStep[] =>
  actions.map((action, index) => ({ index, action, outcome: outcomes[index] }));

/** Returns the steps whose write has started but has no recorded outcome. */
export const listUnconfirmedSteps = (proposal: Proposal): ProposalStep[] =>
  listProposalSteps(proposal).filter(({ index, outcome }) => !outcome && proposal.startedIndexes?.includes(index));
