// Pure functions that render runs, notices and proposals as Telegram posts.
import { getTargetNumber } from "../../approvals/actions/index.ts";
import { formatActionList, formatOutcomes, formatPageLink, formatProposalStatus } from "../../approvals/messages.ts";
import type { Proposal } from "../../approvals/proposal.ts";
import type { Notice, StoredJournalEntry } from "../../engine/journal.ts";
import { formatRunHeadline, formatRunStatus } from "../../engine/messages.ts";
import { isActive, type RunRecord } from "../../engine/record.ts";
import { computeSha256 } from "../../lib/ids.ts";
import { joinMarkdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { formatCodeBlock } from "../../markdown/sanitize.ts";
import { truncateMarkdown } from "../../markdown/truncate.ts";
import { arrangeInRows, type Button, createButton } from "./buttons.ts";
import { MAX_MESSAGE_LENGTH, renderHtmlPages } from "./html.ts";
import * as messages from "./messages.ts";
import type { Post, PostPart } from "./outbox.ts";

const MAX_INLINE_DIFF_LENGTH = 1500;
const MAX_EVIDENCE_LENGTH = 6000;
const MAX_TEXT_LENGTH = 5 * MAX_MESSAGE_LENGTH;
/** Reserved for an approval card's footer, so that a status change never repaginates the body. */
const MAX_FOOTER_LENGTH = 900;
const FOOTER_SEPARATOR = "\n\n";
const MAX_BODY_PAGE_LENGTH = MAX_MESSAGE_LENGTH - MAX_FOOTER_LENGTH - FOOTER_SEPARATOR.length;
/** Telegram displays at most 100 buttons, including Approve and Reject. */
const MAX_TOGGLE_COUNT = 96;
const TOGGLE_COLUMN_COUNT = 4;

/** Splits `markdown` into messages, with `buttons` below the last one. */
export function renderTextParts(markdown: SafeMarkdown, repoUrl?: string, buttons: Button[][] = []): PostPart[] {
  return attachButtons(renderHtmlPages(truncateMarkdown(markdown, MAX_TEXT_LENGTH), repoUrl), buttons);
}

const attachButtons = (pages: string[], buttons: Button[][]): PostPart[] =>
  pages.map((html, index) => (index === pages.length - 1 ? { html, buttons } : { html }));

const renderSinglePage = (markdown: SafeMarkdown, repoUrl: string, maxLength: number): string =>
  renderHtmlPages(truncateMarkdown(markdown, maxLength), repoUrl, maxLength)[0] ?? "";

export function renderRunCard(run: RunRecord, journal: StoredJournalEntry[], repoUrl: string): Post {
  const text = joinMarkdown([
    messages.formatLocation(run.repoName, run.thread?.number),
    joinMarkdown([formatRunStatus(run, journal), isActive(run) && messages.STEER_HINT], " "),
  ]);
  const html = renderSinglePage(text, repoUrl, MAX_MESSAGE_LENGTH);
  const button = isActive(run) ? createButton("⏹ Stop", "stop", run.id) : createButton("▶️ Resume", "resume", run.id);
  return {
    parts: [{ html, buttons: run.state === "done" ? [] : [[button]] }],
    topic: { repoId: run.repoId, runId: run.id },
    silent: true,
  };
}

export function renderNotice(run: RunRecord, { kind, markdown }: Notice, repoUrl: string): Post {
  const location = messages.formatLocation(run.repoName, run.thread?.number);
  const header = joinMarkdown(
    [
      joinMarkdown([kind === "private" && messages.PRIVATE_NOTICE_LABEL, location], " · "),
      (kind === "question" || kind === "failure") && formatRunHeadline(run),
    ],
    "\n",
  );
  return {
    parts: renderTextParts(joinMarkdown([header, markdown, kind === "question" && messages.ANSWER_HINT]), repoUrl),
    topic: { repoId: run.repoId, runId: run.id },
  };
}

/** The item numbers that get an include/exclude button. Empty for a single item or more than `MAX_TOGGLE_COUNT`. */
export function listToggleableItems({ actions }: Proposal): number[] {
  const numbers = [...new Set(actions.flatMap((action) => getTargetNumber(action) ?? []))];
  return numbers.length > 1 && numbers.length <= MAX_TOGGLE_COUNT ? numbers : [];
}

/** The Approve button includes this hash, so that it approves only the selection that its card displayed. */
export const hashSelection = (excludedItems: number[]): string =>
  excludedItems.length > 0 ? computeSha256(excludedItems.join()).slice(0, 12) : "";

/** Only a sweep's closes have a rationale. */
const isSweepPage = ({ actions }: Proposal) =>
  actions.some((action) => action.kind === "close" && action.rationale !== undefined);

/**
 * The action list is never truncated, nor is the evidence of a consent request. A sweep's page that does not fit one
 * message is attached as a file.
 */
export function renderApprovalCard(
  proposal: Proposal,
  excludedItems: number[],
  repoUrl: string,
  pageUrl?: string,
): Post {
  const { id, repoId, repoName, runId, thread, title, actions, evidence, diff = "", spent: usage } = proposal;
  const isDiffAttached = diff.length > MAX_INLINE_DIFF_LENGTH;
  const isListAttached =
    isSweepPage(proposal) && formatActionList(proposal).length + evidence.length > MAX_BODY_PAGE_LENGTH;
  const details = isListAttached
    ? [messages.formatActionsAttached(actions.length)]
    : [
        messages.ACTION_LIST_INTRO,
        formatActionList(proposal),
        actions.some(({ kind }) => kind === "consent") ? evidence : truncateMarkdown(evidence, MAX_EVIDENCE_LENGTH),
      ];
  const body = joinMarkdown([
    messages.formatProposalHeading(title, messages.formatLocation(repoName, thread?.number), id),
    ...details,
    diff !== "" && (isDiffAttached ? messages.DIFF_ATTACHED : formatCodeBlock(diff, "diff")),
    pageUrl !== undefined && formatPageLink(pageUrl),
    messages.formatUsageLine(usage),
  ]);
  const pages = renderHtmlPages(body, repoUrl, MAX_BODY_PAGE_LENGTH);
  const footer = renderSinglePage(formatFooter(proposal, excludedItems), repoUrl, MAX_FOOTER_LENGTH);
  pages.push(`${pages.pop()}${FOOTER_SEPARATOR}${footer}`);
  const textParts = attachButtons(pages, createApprovalButtons(proposal, excludedItems));
  const diffPart = { html: `The diff of proposal <code>${id}</code>`, file: { name: `${id}.diff`, text: diff } };
  const listFile = { name: `${id}.md`, text: joinMarkdown([formatActionList(proposal), evidence]) };
  const listPart = { html: `The actions of proposal <code>${id}</code>`, file: listFile };
  const attachments = [...(isDiffAttached ? [diffPart] : []), ...(isListAttached ? [listPart] : [])];
  return { parts: [...attachments, ...textParts], topic: { repoId, runId, proposalId: id } };
}

function formatFooter(proposal: Proposal, excludedItems: number[]): SafeMarkdown {
  if (proposal.status !== "pending") return joinMarkdown([formatProposalStatus(proposal), formatOutcomes(proposal)]);
  const { id, actions, lifetimeMs } = proposal;
  const hasToggles = listToggleableItems(proposal).length > 0;
  return joinMarkdown(
    [
      excludedItems.length > 0 && messages.formatExcludedCount(excludedItems.length),
      hasToggles && messages.TOGGLE_HINT,
      !hasToggles && actions.length > MAX_TOGGLE_COUNT && messages.formatExceptHint(id),
      messages.formatRevisionHint(lifetimeMs),
    ],
    " ",
  );
}

function createApprovalButtons(proposal: Proposal, excludedItems: number[]): Button[][] {
  const { id, status } = proposal;
  if (status === "approved") return [[createButton("Withdraw", "reject", id)]];
  if (status !== "pending") return [];
  const toggles = listToggleableItems(proposal).map((number) =>
    excludedItems.includes(number)
      ? createButton(`☐ #${number}`, "include", id, number)
      : createButton(`☑ #${number}`, "omit", id, number),
  );
  const approveLabel = excludedItems.length > 0 ? "✅ Approve the rest" : "✅ Approve";
  return [
    ...arrangeInRows(TOGGLE_COLUMN_COUNT, toggles),
    [createButton(approveLabel, "approve", id, hashSelection(excludedItems)), createButton("❌ Reject", "reject", id)],
  ];
}
