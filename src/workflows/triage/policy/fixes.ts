// Selects the issues for which an autonomous triage starts a fix run.
import { hasHoldLabel } from "../../../github/labels.ts";
import type { SafeMarkdown } from "../../../lib/safe-markdown.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { Restrictions } from "../job-spec/restrictions.ts";
import type { Decision } from "./close-policy.ts";
import * as messages from "./messages.ts";

const MAX_FIXES = 3;

interface FixPlan {
  numbers: number[];
  /** Why each other canonical issue gets no fix. */
  notes: SafeMarkdown[];
}

/** Items in `requested` are treated as canonical even if they have no duplicates. */
export function planFixes(
  cluster: Cluster,
  decisions: Decision[],
  restrictions: Restrictions,
  requested: number[],
): FixPlan {
  const plan: FixPlan = { numbers: [], notes: [] };
  for (const decision of restrictions.canFix ? decisions : []) {
    const { item, judgment } = decision;
    const hasNoDuplicates = judgment.verdict === "independent" || judgment.verdict === "related";
    if (item.pull || !(judgment.verdict === "canonical" || (hasNoDuplicates && requested.includes(item.number))))
      continue;
    const isLimitReached = plan.numbers.length === MAX_FIXES;
    const blocker =
      findFixBlocker(decision, cluster, restrictions) ?? (isLimitReached && messages.formatFixLimitReached(MAX_FIXES));
    if (blocker) plan.notes.push(messages.formatFixSkipped(item.number, blocker));
    else plan.numbers.push(item.number);
  }
  return plan;
}

function findFixBlocker(
  { item, judgment }: Decision,
  { items }: Cluster,
  { canFixBroadly }: Restrictions,
): SafeMarkdown | undefined {
  const pullRequests = items.filter(({ state, pull }) => state === "OPEN" && pull?.closes.includes(item.number));
  if (pullRequests.length > 0) return messages.formatFixInProgress(pullRequests.map(({ number }) => number));
  if (hasHoldLabel(item.labels) || item.locked) return messages.FIX_ITEM_ON_HOLD;
  if (item.assignees.length > 0) return messages.FIX_ITEM_ASSIGNED;
  if (judgment.fix === "none") return messages.FIX_UNCLEAR;
  if (judgment.fix === "narrow" || canFixBroadly) return undefined;
  return messages.FIX_TOO_BROAD;
}
