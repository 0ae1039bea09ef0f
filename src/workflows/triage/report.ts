// Renders the decisions on a cluster as a report for maintainers.
import { joinMarkdown, markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { escapeText } from "../../markdown/sanitize.ts";
import { type Cluster, findItem, listSubjects } from "./cluster/cluster.ts";
import * as messages from "./messages.ts";
import type { Decision } from "./policy/close-policy.ts";

const MAX_QUOTES = 4;
/** With more entries than this, a report with titles and quotations would exceed the comment size limit. */
const MAX_DETAILED_ENTRIES = 25;

function formatDecision(cluster: Cluster, decision: Decision, isBrief: boolean): SafeMarkdown {
  const { item, judgment } = decision;
  const title = isBrief ? "" : markdown` “${escapeText(item.title, 80)}”`;
  const heading = markdown`- #${item.number}${title}: **${messages.formatVerdict(judgment)}**.`;
  const reason = escapeText(judgment.reason, isBrief ? 120 : 600);
  const quotes = judgment.evidence
    .slice(0, isBrief ? 0 : MAX_QUOTES)
    .map(({ item, quote }) => markdown`#${item}: “${escapeText(quote, 240)}”`);
  const command = messages.formatCloseCommand(decision, findItem(cluster, judgment.target));
  const outcome = joinMarkdown(
    [messages.formatOutcome(decision), !!command && messages.formatOverruleHint(command, decision.item)],
    " ",
  );
  const details = [outcome, ...quotes].map((line) => line && markdown`  - ${line}`);
  return joinMarkdown([joinMarkdown([heading, reason], " "), ...details], "\n");
}

const getSortOrder = ({ question, keepOpenReason }: Decision) => (question ? 0 : keepOpenReason ? 1 : 2);

/** Lists the entries that need attention first, because a long report is truncated at the end. */
export function formatDecisions(cluster: Cluster, decisions: Decision[]): SafeMarkdown {
  const lines = [
    ...cluster.missing.map(messages.formatMissingItem),
    ...decisions
      .toSorted((a, b) => getSortOrder(a) - getSortOrder(b))
      .map((decision) => formatDecision(cluster, decision, decisions.length > MAX_DETAILED_ENTRIES)),
    ...listSubjects(cluster)
      .filter(({ state }) => state !== "OPEN")
      .map(messages.formatClosedItem),
  ];
  return joinMarkdown(lines, "\n");
}
