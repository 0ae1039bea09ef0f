import { z } from "zod";
import type { Run } from "../engine/run.ts";
import { formatUsage } from "../engine/usage-store.ts";
import { createShortId } from "../lib/ids.ts";
import { joinMarkdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { DAY_MS } from "../lib/time.ts";
import { UserError } from "../lib/user-error.ts";
import { truncateMiddle } from "../markdown/truncate.ts";
import { renderClosingComment } from "./actions/messages.ts";
import type { Action, Outcome } from "./actions/schemas.ts";
import { approveProposals } from "./decisions.ts";
import type { LifecycleDependencies } from "./lifecycle.ts";
import { getDecisionKey, PENDING_REFRESH_DELAY_MS, publishProposalState } from "./lifecycle.ts";
import * as messages from "./messages.ts";
import type { PageLinks } from "./page-links.ts";
import {
  type DecisionSource,
  getEndingDecision,
  listProposalSteps,
  PROPOSAL_ID_PREFIX,
  type Proposal,
  serializeContent,
} from "./proposal.ts";
import type { ProposalStore } from "./proposal-store.ts";
import { readStaleReason } from "./stale-proposals.ts";

/** The action list must fit in one comment, because the approver must see every action. */
const MAX_ACTION_LIST_LENGTH = 55_000;
const MAX_DIFF_LENGTH = 2_000_000;

export interface ProposeDependencies extends LifecycleDependencies {
  /** Undefined unless Claw has a public URL. */
  pageLinks: PageLinks | undefined;
}

export interface ProposalDraft {
  /** Plain text. */
  title: string;
  actions: Action[];
  evidence: SafeMarkdown;
  /** An unescaped unified diff. */
  diff?: string | undefined;
  /** The usage to show if another run produced the actions. The default is this run's usage. */
  usage?: SafeMarkdown | undefined;
}

export interface ProposalDecision {
  /** After `revised`, the requested changes are in the run's steering messages. */
  outcome: "applied" | "rejected" | "revised";
  /** The login of the maintainer who decided. */
  by: string;
  /** The maintainer's unescaped reason for a rejection or revision. */
  reason: string;
  /** The final outcome of each action, over all rounds. */
  results: (Outcome & { action: Action })[];
  /** A report of `results` that the workflow can return as the run's result. */
  summary: SafeMarkdown;
}

/**
 * Proposes `initialDraft` and suspends the run until a maintainer has decided and the gate has applied the actions.
 * Actions that need confirmation, or that `stop` or expiry interrupted, are proposed again under a new id.
 * `explicitCommand` is a command that named exactly these actions, and therefore counts as their approval.
 */
export async function proposeActions(
  dependencies: ProposeDependencies,
  run: Run,
  key: string,
  initialDraft: ProposalDraft,
  explicitCommand?: DecisionSource,
): Promise<ProposalDecision> {
  const rounds: Proposal[] = [];
  for (let draft = applyClosingComment(initialDraft, run.settings.closing_comment); ; ) {
    const id = createShortId(PROPOSAL_ID_PREFIX, `${run.id}/${key}/${rounds.length}`);
    const approval = rounds.length === 0 ? explicitCommand : undefined;
    await run.step(`offer/${id}`, z.unknown(), async () => {
      const isNewRound = rounds.length > 0 && !(await dependencies.proposals.get(id));
      const staleReason = isNewRound && (await readStaleReason(run.client, draft.actions));
      if (staleReason) throw new UserError(staleReason);
      await createProposal(dependencies, run, id, draft, approval);
    });
    const wait = { key: getDecisionKey(id), on: "proposal" } as const;
    await run.waitForSignal(wait, z.string(), messages.formatWaitingForDecision(id));
    const proposal = await loadProposal(dependencies.proposals, id);
    rounds.push(proposal);
    const nextDraft = buildNextDraft(proposal, initialDraft);
    if (!nextDraft) return buildDecision(proposal, rounds);
    draft = nextDraft;
  }
}

/** Proposes actions that no model generated. They cannot be revised, so `/claw steer` proposes them again unchanged. */
export async function proposeWithoutRevision(
  dependencies: ProposeDependencies,
  run: Run,
  key: string,
  draft: ProposalDraft,
  explicitCommand?: DecisionSource,
): Promise<ProposalDecision> {
  let decision = await proposeActions(dependencies, run, key, draft, explicitCommand);
  const evidence = messages.formatUnrevisableEvidence(draft.evidence);
  for (let round = 1; decision.outcome === "revised"; round++) {
    decision = await proposeActions(dependencies, run, `${key}/again-${round}`, { ...draft, evidence });
  }
  return decision;
}

function applyClosingComment(draft: ProposalDraft, template: string | undefined): ProposalDraft {
  if (template === undefined) return draft;
  const actions = draft.actions.map((action) =>
    action.kind === "close" ? { ...action, comment: renderClosingComment(template, action) } : action,
  );
  return { ...draft, actions };
}

async function createProposal(
  dependencies: ProposeDependencies,
  run: Run,
  id: string,
  draft: ProposalDraft,
  approval: DecisionSource | undefined,
): Promise<void> {
  const { proposals, runs, pageLinks } = dependencies;
  if (messages.formatActionList(draft).length > MAX_ACTION_LIST_LENGTH) {
    throw new UserError(messages.formatTooManyActions(draft.actions.length));
  }
  const { repoId, repoName, thread } = run.record;
  const diff = draft.diff && truncateMiddle(draft.diff, MAX_DIFF_LENGTH);
  await proposals.create({
    id,
    runId: run.id,
    repoId,
    repoName,
    thread,
    ...serializeContent({ ...draft, id, repoId, diff }),
    spent: draft.usage ?? formatUsage(await run.getUsage()),
    createdAt: Date.now(),
    lifetimeMs: run.settings.approval_days * DAY_MS,
    status: "pending",
    outcomes: {},
  });
  // An earlier attempt at this step may have created the proposal, so continue with the stored one.
  const proposal = await loadProposal(proposals, id);
  if (approval && proposal.status === "pending") return approveProposals(dependencies, [proposal], approval);
  await publishProposalState(dependencies, proposal);
  if (proposal.status !== "pending") return;
  const markdown = messages.formatProposalComment(proposal, pageLinks?.createUrl(proposal));
  const notice = { type: "notice", kind: "proposal", key: id, markdown, proposalId: id } as const;
  await runs.appendToJournal(run.id, notice, `notice/${id}`, PENDING_REFRESH_DELAY_MS);
}

async function loadProposal(proposals: ProposalStore, id: string): Promise<Proposal> {
  const proposal = await proposals.get(id);
  if (!proposal) throw new Error(`Proposal ${id} is missing from the store.`);
  return proposal;
}

/** Returns a draft with the actions of `proposal` that are held or have no outcome, or undefined if there are none. */
function buildNextDraft(proposal: Proposal, initialDraft: ProposalDraft): ProposalDraft | undefined {
  if (proposal.status === "rejected" || proposal.status === "revised") return undefined;
  const remainingSteps = listProposalSteps(proposal).filter(({ outcome }) => !outcome || outcome.again);
  if (remainingSteps.length === 0) return undefined;
  const remainingIndexes = new Set(remainingSteps.map(({ index }) => index));
  const actions = remainingSteps.map(({ index, action, outcome }) => ({
    ...(outcome?.again ?? action),
    chained: remainingIndexes.has(index - 1) ? action.chained : undefined,
  }));
  const holdReasons = remainingSteps.flatMap(({ outcome }) => (outcome ? [outcome.markdown] : []));
  const evidence = messages.formatRepeatedEvidence(proposal, holdReasons, initialDraft.evidence);
  return { ...initialDraft, actions, evidence };
}

function buildDecision(lastRound: Proposal, rounds: Proposal[]): ProposalDecision {
  const { status, approval, ended } = lastRound;
  return {
    outcome: status === "rejected" || status === "revised" ? status : "applied",
    by: (getEndingDecision(lastRound) ?? approval)?.by ?? "",
    reason: ended?.reason ?? "",
    results: rounds
      .flatMap(listProposalSteps)
      .flatMap(({ action, outcome }) => (outcome && !outcome.again ? [{ ...outcome, action }] : [])),
    summary: joinMarkdown(rounds.map(messages.formatOutcomes)) || messages.NOTHING_CHANGED,
  };
}
