// Converts policy decisions into actions for the approval gate.

import type { CloseAction, ConsolidateAction } from "../../approvals/actions/schemas.ts";
import { compareByCreation } from "../../backlog/item.ts";
import { hasHoldLabel } from "../../github/labels.ts";
import { joinMarkdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { formatQuote } from "../../markdown/sanitize.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";
import type { ClusterItem } from "./cluster/cluster.ts";
import * as messages from "./messages.ts";
import type { Decision } from "./policy/close-policy.ts";

const MAX_PASSAGES = 3;
const MAX_PASSAGE_LENGTH = 1_500;

export function buildCloseActions(decisions: Decision[]): CloseAction[] {
  return decisions.flatMap(({ item, close }) => {
    if (!close) return [];
    const { reason, canonical, resolution, commit, whenMerged } = close;
    const comment = messages.formatCloseComment(item, close);
    return [
      { kind: "close", item: item.pin, reason, survivor: canonical?.pin, resolution, commit, whenMerged, comment },
    ];
  });
}

function buildConsolidationNote({ item, judgment }: Decision, canonical: ClusterItem): SafeMarkdown {
  const passages = judgment.carry
    .slice(0, MAX_PASSAGES)
    .map((passage) => formatQuote(truncateMiddle(passage, MAX_PASSAGE_LENGTH)));
  const isEarlierWork = item.pull && item.author !== canonical.author && compareByCreation(item, canonical) < 0;
  return joinMarkdown([
    isEarlierWork && messages.formatAuthorCredit(item),
    passages.length > 0 && messages.formatPassageSource(item),
    ...passages,
  ]);
}

/** Builds one comment per canonical item, with facts that only its duplicates had and credit for earlier authors. */
export function buildConsolidateActions(decisions: Decision[]): ConsolidateAction[] {
  const notesByCanonical = new Map<number, ConsolidateAction["notes"]>();
  for (const decision of decisions) {
    const { canonical, reason, resolution } = decision.close ?? {};
    if (!canonical || resolution || reason === "fixed" || canonical.locked || hasHoldLabel(canonical.labels)) continue;
    const markdown = buildConsolidationNote(decision, canonical);
    if (markdown) notesByCanonical.getOrInsert(canonical.number, []).push({ from: decision.item.number, markdown });
  }
  return [...notesByCanonical].map(([number, notes]) => ({ kind: "carry", number, notes }));
}
