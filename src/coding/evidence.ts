// Describes verified work for a proposal, a pull request and a commit.

import type { ProposalDraft } from "../approvals/propose.ts";
import { joinMarkdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { redactSecrets } from "../lib/secrets.ts";
import { sanitizeCommitMessage, sanitizeModelMarkdown } from "../markdown/sanitize.ts";
import { truncateMiddle } from "../markdown/truncate.ts";
import type { CodingContext } from "./context.ts";
import { type Conventions, wrapCommitBody } from "./conventions.ts";
import { describeFiles, formatPatch, readDiff } from "./diffs.ts";
import type { ImplementerAnswer, VerifiedWork } from "./implementer.ts";
import * as messages from "./messages.ts";
import { describeVerification, orderByRelevance } from "./verification/messages.ts";

const MAX_SUMMARY_LENGTH = 6_000;
const MAX_TITLE_LENGTH = 120;

/** Builds the evidence and diff for a proposal that pushes the work. */
export async function buildEvidence(
  { run, mirror }: CodingContext,
  { change, verification, answer }: VerifiedWork,
  notes: readonly SafeMarkdown[],
): Promise<Pick<ProposalDraft, "evidence" | "diff">> {
  const files = await readDiff(mirror, change);
  const workflowPaths = verification.inspection.changesWorkflows;
  const lacksPermission = workflowPaths.length > 0 && !(await run.client.hasPermission("workflows"));
  const parts = [
    lacksPermission && messages.formatWorkflowPermissionWarning(workflowPaths),
    ...orderByRelevance(verification, formatSummary(answer), describeVerification(verification)),
    ...notes,
    describeFiles(files),
  ];
  return { evidence: joinMarkdown(parts), diff: formatPatch(files) };
}

export const formatSummary = ({ summary }: ImplementerAnswer): SafeMarkdown =>
  sanitizeModelMarkdown(summary, MAX_SUMMARY_LENGTH);

/** Converts untrusted text to one short line that is safe as a commit subject or a title. */
export function sanitizeTitle(title: string, fallback: string): string {
  const toSingleLine = (text: string) =>
    [...sanitizeCommitMessage(redactSecrets(text).replace(/\s+/g, " "))].slice(0, MAX_TITLE_LENGTH).join("");
  return toSingleLine(title) || toSingleLine(fallback);
}

export const buildCommitMessage = (conventions: Conventions, title: string, { summary }: ImplementerAnswer): string =>
  `${title}\n\n${sanitizeCommitMessage(wrapCommitBody(conventions, truncateMiddle(redactSecrets(summary), MAX_SUMMARY_LENGTH)))}`.trim();
