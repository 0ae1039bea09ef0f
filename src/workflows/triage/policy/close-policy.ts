// The close policy: a pure function from judgments, cluster facts and restrictions to a decision per item.
import type { CloseAction, Resolution } from "../../../approvals/actions/schemas.ts";
import type { SafeMarkdown } from "../../../lib/safe-markdown.ts";
import { escapeText } from "../../../markdown/sanitize.ts";
import { areDistinct, type Cluster, type ClusterItem, findItem, isSameKind } from "../cluster/cluster.ts";
import { getResolution } from "../cluster/resolution.ts";
import type { Restrictions } from "../job-spec/restrictions.ts";
import { isClosingVerdict, type Judgment } from "../judging/answer.ts";
import { getIneligibilityReason, getMaintainerQuestion, getProtectionReason } from "./eligibility.ts";
import * as messages from "./messages.ts";
import { findPathsToRoots } from "./roots.ts";

export interface PlannedClose {
  reason: Exclude<CloseAction["reason"], "not_planned">;
  canonical?: ClusterItem | undefined;
  /** Set if `canonical` is a closed issue. */
  resolution?: Resolution | undefined;
  commit?: string | undefined;
  whenMerged: boolean;
}

/** At most one of `close`, `keepOpenReason` and `question` is set. */
interface Outcome {
  close?: PlannedClose;
  /** Why the item stays open despite a closing verdict. */
  keepOpenReason?: SafeMarkdown;
  question?: SafeMarkdown;
  /** Whether `keepOpenReason` applies only until a pull request fixes the item. */
  isAwaitingFix?: boolean;
}

export interface Decision extends Outcome {
  item: ClusterItem;
  /** `judgment.target` is the root of the item's duplicate chain. */
  judgment: Judgment;
}

interface PolicyContext {
  cluster: Cluster;
  judgments: Judgment[];
  restrictions: Restrictions;
  paths: Map<number, ClusterItem[]>;
}

/** `expectedCanonicals` are the job spec's `canonical` items, which are preferred when breaking a cycle. */
export function applyClosePolicy(
  cluster: Cluster,
  modelJudgments: Judgment[],
  restrictions: Restrictions,
  expectedCanonicals: number[] = [],
): Decision[] {
  const paths = findPathsToRoots(cluster, modelJudgments, expectedCanonicals);
  for (const [number, path] of paths) paths.set(number, trimIneligibleRoot(path, cluster));
  const judgments = modelJudgments.map((judgment) => resolveToRoot(judgment, modelJudgments, paths));
  return judgments.flatMap((judgment) => {
    const item = findItem(cluster, judgment.number);
    return item
      ? [{ item, judgment, ...decideOutcome(item, judgment, { cluster, judgments, restrictions, paths }) }]
      : [];
  });
}

/** Ends `path` at its last open item if that item may not be closed in favour of the closed root. */
function trimIneligibleRoot(path: ClusterItem[], cluster: Cluster): ClusterItem[] {
  const root = path.at(-1);
  const lastOpen = path.findLast(({ state }) => state === "OPEN");
  const isBlocked = root?.state === "CLOSED" && lastOpen && getIneligibilityReason(lastOpen, root, cluster);
  return isBlocked ? path.slice(0, path.indexOf(lastOpen) + 1) : path;
}

/** Returns the numbers of `item`'s chain, and of the other items whose chain has the same root. */
function listGroupNumbers({ number }: ClusterItem, { paths }: PolicyContext): number[] {
  const path = paths.get(number) ?? [];
  const siblings = [...paths].filter(([, otherPath]) => otherPath.at(-1) === path.at(-1));
  return path.length > 0 ? [...path.map((step) => step.number), ...siblings.map(([sibling]) => sibling)] : [];
}

/** Retargets `judgment` at the root of its chain. If the item is itself a root, marks it as canonical. */
function resolveToRoot(judgment: Judgment, allJudgments: Judgment[], paths: PolicyContext["paths"]): Judgment {
  const { number, verdict, target } = judgment;
  const path = (paths.get(number) ?? []).map((step) => step.number);
  const root = path.pop();
  if (root) {
    // A duplicate of a superseded item is also superseded, and inherits any wait for a merge along the chain.
    const steps = allJudgments.filter((step) => path.includes(step.number));
    const isSuperseded = verdict === "duplicate" && steps.some((step) => step.verdict === "superseded");
    const when_merged = [judgment, ...steps].some((step) => step.when_merged);
    return { ...judgment, verdict: isSuperseded ? "superseded" : verdict, target: root, when_merged };
  }
  const isCycleRoot = isClosingVerdict(verdict) && target !== null;
  const isPathTarget = [...paths.values()].some((path) => path.at(-1)?.number === number);
  const isRoot = isCycleRoot || (isPathTarget && (verdict === "related" || verdict === "independent"));
  return isRoot ? { ...judgment, verdict: "canonical", target: null, reason: "", evidence: [] } : judgment;
}

function decideOutcome(item: ClusterItem, judgment: Judgment, context: PolicyContext): Outcome {
  const { cluster, restrictions } = context;
  const { verdict, question, commit } = judgment;
  if (verdict === "needs_human") return { question: escapeText(question ?? "", 400) };
  if (!isClosingVerdict(verdict)) return {};

  const keepOpenReason = getProtectionReason(item, cluster, restrictions, listGroupNumbers(item, context));
  if (keepOpenReason) return { keepOpenReason };
  if (verdict === "low_signal") {
    return restrictions.canCloseLowSignal
      ? { close: { reason: verdict, whenMerged: false } }
      : { keepOpenReason: messages.LOW_SIGNAL_NOT_ALLOWED };
  }
  const canonical = findItem(cluster, judgment.target);
  const branchMismatch = findBranchMismatch(item, canonical);
  if (branchMismatch) return { keepOpenReason: branchMismatch };
  if (!canonical) {
    return decideCloseTiming({ reason: verdict, commit: commit ?? undefined, whenMerged: false }, restrictions);
  }
  return decideAgainstCanonical(
    canonical,
    item,
    { reason: verdict, canonical, resolution: getResolution(canonical, cluster), whenMerged: judgment.when_merged },
    context,
  );
}

function decideAgainstCanonical(
  canonical: ClusterItem,
  item: ClusterItem,
  close: PlannedClose,
  context: PolicyContext,
): Outcome {
  const { cluster, judgments, restrictions } = context;
  const canonicalJudgment = judgments.find(({ number }) => number === canonical.number);
  const keepOpenReason =
    findDistinctConflict(item, canonical, context) ?? getIneligibilityReason(item, canonical, cluster);
  if (keepOpenReason) return { keepOpenReason };
  if (canonicalJudgment?.verdict === "needs_human") {
    return { keepOpenReason: messages.formatCanonicalUndecided(canonical.number) };
  }
  const question = getMaintainerQuestion(canonical);
  if (question) return { question };

  // If the canonical item is itself being closed, or closes are only allowed after a fix, inherit its judgment.
  const canonicalClose = canonicalJudgment && decideOutcome(canonical, canonicalJudgment, context).close;
  if (canonicalClose?.reason === "low_signal")
    return { keepOpenReason: messages.formatCanonicalClosing(canonical.number) };
  const hasFix = canonicalJudgment?.verdict === "fixed";
  const inheritsFix = restrictions.canCloseNow ? canonicalClose && !canonicalClose.whenMerged : hasFix;
  if (canonicalJudgment && inheritsFix) return decideOutcome(item, canonicalJudgment, context);
  return decideCloseTiming(close, restrictions);
}

/** Finds a distinct pair within the item's chain, or between the item and the canonical item's other duplicates. */
function findDistinctConflict(
  item: ClusterItem,
  canonical: ClusterItem,
  { cluster, paths }: PolicyContext,
): SafeMarkdown | undefined {
  const chain = [item, ...(paths.get(item.number) ?? []), canonical];
  const groupMembers = cluster.items.filter(({ number }) => paths.get(number)?.at(-1) === canonical);
  // One pull request can fix two distinct issues.
  const siblings = isSameKind(item, canonical) ? groupMembers.filter((other) => isSameKind(other, item)) : [];
  for (const step of chain) {
    const others = step === item ? [...chain, ...siblings] : chain;
    const other = others.find(({ number }) => areDistinct(cluster, step.number, number));
    if (other) return messages.formatMarkedDistinct(step === item ? undefined : step.number, other.number);
  }
  return undefined;
}

/** A backport and its original never replace each other. `canonical` is undefined when the fix is a commit. */
function findBranchMismatch(
  { pull: ownPull }: ClusterItem,
  canonical: ClusterItem | undefined,
): SafeMarkdown | undefined {
  if (!canonical) {
    return ownPull && !ownPull.targetsDefaultBranch
      ? messages.formatBranchMismatch(undefined, ownPull.base)
      : undefined;
  }
  const { number, pull } = canonical;
  const isSameBranch = !pull || (ownPull ? ownPull.base === pull.base : pull.targetsDefaultBranch);
  return isSameBranch ? undefined : messages.formatBranchMismatch(number, pull.base);
}

/** Closes immediately if that is allowed and no merge is pending, otherwise when the canonical pull request merges. */
function decideCloseTiming(
  close: PlannedClose,
  { canCloseNow, canCloseAfterMerge, requiresFixBeforeClose }: Restrictions,
): Outcome {
  if (!canCloseNow && !canCloseAfterMerge) return { keepOpenReason: messages.CLOSES_NOT_ALLOWED };
  const { reason, canonical, commit } = close;
  const isMerged = commit !== undefined || canonical?.state === "MERGED";
  const mergeClose: PlannedClose = reason === "duplicate" ? { ...close, reason: "superseded" } : close;
  if (isMerged) return { close: { ...mergeClose, whenMerged: false } };

  const canWait = canonical?.pull !== undefined;
  const needsFix = reason === "fixed" || (reason === "superseded" && requiresFixBeforeClose);
  const mustWait = needsFix || (canWait && (close.whenMerged || canonical.pull?.isDraft));
  if (!mustWait && canCloseNow) return { close: { ...close, whenMerged: false } };
  if (canWait && canCloseAfterMerge) return { close: { ...mergeClose, whenMerged: true } };
  if (canWait) return { keepOpenReason: messages.CLOSE_AFTER_MERGE_NOT_ALLOWED };
  return { keepOpenReason: messages.FIX_REQUIRED, isAwaitingFix: canCloseAfterMerge };
}
