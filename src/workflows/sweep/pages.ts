// Splits a sweep's decisions into pages that each fit one comment.
import { z } from "zod";
import { actionSchema } from "../../approvals/actions/schemas.ts";
import { formatActionList } from "../../approvals/messages.ts";
import { joinMarkdown, type SafeMarkdown, safeMarkdownSchema } from "../../lib/safe-markdown.ts";
import { buildCloseActions, buildConsolidateActions } from "../triage/actions.ts";
import { type Cluster, findItem } from "../triage/cluster/cluster.ts";
import { formatCloseCommand, formatConsolidations } from "../triage/messages.ts";
import type { Decision } from "../triage/policy/close-policy.ts";
import * as messages from "./messages.ts";

/** Below the limit on a proposal's action list, which also leaves room for the heading and the instructions. */
const MAX_PAGE_LENGTH = 54_000;

export const pageSchema = z.object({ title: z.string(), actions: z.array(actionSchema), evidence: safeMarkdownSchema });
export type Page = z.infer<typeof pageSchema>;

/** Fills each page in order, with as many entries as fit. */
export function paginate<Entry>(entries: Entry[], getLength: (entry: Entry) => number): Entry[][] {
  const pages: Entry[][] = [];
  let remainingLength = 0;
  for (const entry of entries) {
    const length = getLength(entry);
    if (length > remainingLength) {
      pages.push([]);
      remainingLength = MAX_PAGE_LENGTH;
    }
    pages.at(-1)?.push(entry);
    remainingLength -= length;
  }
  return pages;
}

function buildActions(decisions: Decision[]) {
  const closes = decisions.flatMap((decision) =>
    buildCloseActions([decision]).map((action) => ({
      ...action,
      rationale: messages.formatRationale(decision.judgment),
    })),
  );
  return { closes, consolidations: buildConsolidateActions(decisions) };
}

function measureClose(decision: Decision): number {
  const { closes, consolidations } = buildActions([decision]);
  const actionList = formatActionList({ actions: [...closes, ...consolidations] });
  return joinMarkdown([actionList, messages.formatQuotes(decision.judgment), ...formatConsolidations(consolidations)])
    .length;
}

export function buildPage(title: string, decisions: Decision[]): Page {
  const { closes, consolidations } = buildActions(decisions);
  const quotes = decisions.flatMap(({ close, judgment }) => (close ? [messages.formatQuotes(judgment)] : []));
  return {
    title,
    actions: [...closes, ...consolidations],
    evidence: joinMarkdown([
      ...formatConsolidations(consolidations),
      messages.formatEvidenceDetails(joinMarkdown(quotes, "\n")),
    ]),
  };
}

/** Returns the pages of closes, in the order of `decisions`. Each page becomes one proposal. */
export function buildClosePages(decisions: Decision[]): Page[] {
  const pages = paginate(
    decisions.filter(({ close }) => close),
    measureClose,
  );
  return pages.map((page, index) => buildPage(messages.formatPageTitle(page.length, index, pages.length), page));
}

/** Returns the comments that list the questions and protected items, each with the command that closes it. */
export function formatOpenItemPages(cluster: Cluster, decisions: Decision[]): SafeMarkdown[] {
  const entries = decisions
    .toSorted((a, b) => Number(!a.question) - Number(!b.question))
    .flatMap((decision) => {
      const command = formatCloseCommand(decision, findItem(cluster, decision.judgment.target));
      return command ? [messages.formatOpenItem(decision, command)] : [];
    });
  return paginate(entries, ({ length }) => length + 2).map(messages.formatOpenItems);
}
