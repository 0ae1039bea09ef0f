// Renders the results of a sweep's child runs as one comment that fits GitHub's size limit.
import { formatActionList, formatOutcomes, formatProposalStatus } from "../../approvals/messages.ts";
import { isOpen, type Proposal } from "../../approvals/proposal.ts";
import { listUndoActions } from "../../approvals/undo.ts";
import { STATE_ICONS } from "../../engine/messages.ts";
import type { RunRecord } from "../../engine/record.ts";
import { MAX_BODY_LENGTH } from "../../github/comments.ts";
import { indentMarkdown, joinMarkdown, markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { escapeText, formatCode } from "../../markdown/sanitize.ts";
import { truncateMarkdown } from "../../markdown/truncate.ts";
import * as messages from "./messages.ts";

/** Reserved for the report's heading, summary and command hints. */
const REPORT_OVERHEAD_LENGTH = 3000;
/** Reserved for each entry's heading and markup. */
const ENTRY_OVERHEAD_LENGTH = 400;
const MIN_EVIDENCE_LENGTH = 200;
const MAX_RUN_SUMMARY_LENGTH = 600;

export interface ChildRunResult {
  run: RunRecord;
  /** Newest first. */
  proposals: Proposal[];
}

/** `isApprovable` is true only for a pending proposal whose every action is shown, so nothing unseen is approved. */
function formatProposalBody(proposal: Proposal, maxLength: number): { body: SafeMarkdown; isApprovable: boolean } {
  if (proposal.status !== "pending") {
    const details = formatOutcomes(proposal) || (isOpen(proposal) && formatActionList(proposal));
    const body = truncateMarkdown(joinMarkdown([formatProposalStatus(proposal), details]), maxLength);
    return { body, isApprovable: false };
  }
  const actions = formatActionList(proposal);
  const evidenceLength = maxLength - actions.length;
  if (evidenceLength < 0) {
    return { body: messages.formatActionsOmitted(proposal.id, proposal.actions.length), isApprovable: false };
  }
  const evidence =
    evidenceLength >= MIN_EVIDENCE_LENGTH &&
    messages.formatEvidenceDetails(truncateMarkdown(proposal.evidence, evidenceLength));
  return { body: joinMarkdown([actions, evidence]), isApprovable: true };
}

function formatRunEntry({ state, id, summary }: RunRecord, maxLength: number): SafeMarkdown {
  const text = truncateMarkdown(summary, Math.min(maxLength, MAX_RUN_SUMMARY_LENGTH));
  return markdown`- ${STATE_ICONS[state]} ${formatCode(id)}: ${indentMarkdown(text)}`;
}

/** Applied proposals from earlier rounds remain listed, because `/claw undo` needs their ids. */
const listReportedProposals = (results: ChildRunResult[]) =>
  results.flatMap(({ proposals }) =>
    proposals.filter(({ status }, index) => index === 0 || status === "applied").reverse(),
  );

const listUndoableIds = (proposals: Proposal[]) =>
  proposals
    .filter((proposal) => proposal.status !== "pending" && listUndoActions(proposal).length > 0)
    .map(({ id }) => id);

/** Lists the status of each page. The pages themselves, with their approval lines, are separate comments. */
export function formatPageIndex(summary: SafeMarkdown, results: ChildRunResult[]): SafeMarkdown {
  const proposals = listReportedProposals(results);
  const undoableIds = listUndoableIds(proposals);
  const lines = [
    ...proposals.map((proposal) => markdown`- ${escapeText(proposal.title)}. ${formatProposalStatus(proposal)}`),
    ...results.flatMap(({ run, proposals }) =>
      proposals.length === 0 ? [formatRunEntry(run, MAX_RUN_SUMMARY_LENGTH)] : [],
    ),
  ];
  return joinMarkdown([
    messages.SUMMARY_HEADING,
    summary,
    joinMarkdown(lines, "\n"),
    undoableIds.length > 0 && messages.formatUndoHint(undoableIds),
  ]);
}

/** Shows each proposal in full, with one line that approves them all. */
export function formatSweepReport(summary: SafeMarkdown, results: ChildRunResult[]): SafeMarkdown {
  const proposals = listReportedProposals(results);
  const runsWithoutProposal = results.filter((result) => result.proposals.length === 0).map(({ run }) => run);
  const entryCount = proposals.length + runsWithoutProposal.length;
  const maxLength = Math.floor((MAX_BODY_LENGTH - REPORT_OVERHEAD_LENGTH) / entryCount) - ENTRY_OVERHEAD_LENGTH;

  const entries = proposals.map((proposal) => ({ ...proposal, ...formatProposalBody(proposal, maxLength) }));
  const approvableIds = entries.filter(({ isApprovable }) => isApprovable).map(({ id }) => id);
  const undoableIds = listUndoableIds(proposals);
  return joinMarkdown([
    messages.formatReportHeading(proposals.length > 0),
    summary,
    ...entries.map(({ title, id, body }) => markdown`#### ${escapeText(title, 120)} · ${formatCode(id)}\n\n${body}`),
    runsWithoutProposal.length > 0 &&
      messages.formatRunsWithoutProposal(runsWithoutProposal.map((run) => formatRunEntry(run, maxLength))),
    undoableIds.length > 1 && messages.formatUndoHint(undoableIds),
    approvableIds.length > 0 && messages.formatApproveHint(approvableIds),
  ]);
}
