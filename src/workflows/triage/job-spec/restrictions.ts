import type { SafeMarkdown } from "../../../lib/safe-markdown.ts";
import * as messages from "./messages.ts";
import { type FrontMatter, type JobAction, listJobSpecItems } from "./schema.ts";

/** Limits on what a run may propose. Every allowed action still requires a maintainer's approval. */
export type Restrictions = {
  /** The only items that may be closed. The rest of the cluster is evidence. */
  closableItems: number[];
  /** Items that may be closed although a maintainer opened them. */
  closableMaintainerItems: number[];
  /** Applies to comments on the cluster's items. The run's own reports are always allowed. */
  canComment: boolean;
  canLabel: boolean;
  /** Closes that happen on approval. */
  canCloseNow: boolean;
  /** Closes that are approved now and happen when a pull request merges. */
  canCloseAfterMerge: boolean;
  /** Closes of blank, churn-only or spam pull requests. */
  canCloseLowSignal: boolean;
  /** An item may close as superseded or fixed only once the fix has merged. Duplicates need no fix. */
  requiresFixBeforeClose: boolean;
  /** Whether a fix run may be started for the canonical issue. */
  canFix: boolean;
  /** Whether a fix that the model rates as broad may start without asking a maintainer. */
  canFixBroadly: boolean;
};

/** Denies by default. If two keys conflict, the stricter one applies. */
export function deriveRestrictions(job: FrontMatter): Restrictions {
  const humanRequiredFor = job.require_human_for.map((name) => name.toLowerCase().replace(/[\s-]+/g, "_"));
  const isAllowed = (action: JobAction) =>
    job.mode !== "plan" &&
    !job.security_sensitive &&
    job.allowed_actions.includes(action) &&
    !job.blocked_actions.includes(action) &&
    !humanRequiredFor.includes(action);
  // Every close posts an explanatory comment.
  const canClose = isAllowed("close") && isAllowed("comment");
  const canFix = job.mode === "autonomous" && isAllowed("fix") && isAllowed("raise_pr") && job.allow_fix_pr;
  return {
    closableItems: job.candidates,
    closableMaintainerItems: job.maintainer_close_refs,
    canComment: isAllowed("comment"),
    canLabel: isAllowed("label"),
    canCloseNow: canClose && job.allow_instant_close,
    canCloseAfterMerge: canClose && job.allow_post_merge_close,
    canCloseLowSignal: canClose && job.allow_low_signal_pr_close && job.triage_policy === "low_signal_prs",
    requiresFixBeforeClose: job.require_fix_before_close && !job.allow_unmerged_fix_close,
    canFix,
    canFixBroadly: canFix && job.allow_broad_fix_artifacts && !humanRequiredFor.includes("broad_code_delta"),
  };
}

/** Lists the ways in which a valid job spec will do less than its author may expect. */
export function listJobSpecNotices(job: FrontMatter): SafeMarkdown[] {
  const notices = job.allowed_actions
    .filter((action) => job.blocked_actions.includes(action))
    .map(messages.formatConflictingAction);
  const noCloseReason = getNoCloseReason(job);
  if (noCloseReason) notices.push(noCloseReason);
  const items = listJobSpecItems(job);
  for (const key of ["maintainer_close_refs", "security_override_refs"] as const) {
    const unlisted = job[key].filter((number) => !items.includes(number));
    if (unlisted.length > 0) notices.push(messages.formatUnlistedItems(key, unlisted));
  }
  return notices;
}

function getNoCloseReason(job: FrontMatter): SafeMarkdown | undefined {
  if (job.mode === "plan" || !job.allowed_actions.includes("close")) return undefined;
  if (job.security_sensitive) return messages.NO_CLOSE_SECURITY_SENSITIVE;
  if (job.candidates.length === 0) return messages.NO_CLOSE_WITHOUT_CANDIDATES;
  if (!job.allowed_actions.includes("comment")) return messages.NO_CLOSE_WITHOUT_COMMENT;
  const { canCloseNow, canCloseAfterMerge, canCloseLowSignal } = deriveRestrictions(job);
  if (canCloseNow || canCloseAfterMerge || canCloseLowSignal) return undefined;
  return job.allow_instant_close || job.allow_post_merge_close
    ? messages.NO_CLOSE_BLOCKED
    : messages.NO_CLOSE_NOT_ENABLED;
}
