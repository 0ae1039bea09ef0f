import { joinMarkdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import type { Review } from "./change-review.ts";
import { createMajorFinding } from "./findings.ts";
import * as messages from "./messages.ts";
import type { Plan } from "./plan.ts";
import type { Deadlock } from "./review-rounds.ts";
import { listSpecialistReviewers, PRIMARY_REVIEWER } from "./reviewers.ts";
import { formatRequirementId } from "./spec.ts";

const MAX_LISTED_FINDINGS = 8;

type Findings = Review["findings"];

export interface ReviewConclusion {
  plan: Plan;
  lastReview: Review;
  roundCount: number;
  deadlock: Deadlock | undefined;
  rebuttal: string | null;
  /** Whether any round had a security objection, which `rebuttal` could disclose. */
  hasSecurityObjection: boolean;
}

/**
 * A pre-existing defect is never an objection: fixing it would be scope creep, and anything that the implementer reads
 * can appear in a public diff or description.
 */
const isObjection = ({ severity, preexisting }: Findings[number]) => severity !== "minor" && !preexisting;

/** Returns what the implementer must address: blocker and major findings, and unmet requirements. */
export function listObjections({ findings, requirements }: Review): Findings {
  const unmetRequirements = Object.entries(requirements)
    .filter(([, { status }]) => status !== "met")
    .map(([id, { evidence }]) =>
      createMajorFinding({
        path: "",
        line: 0,
        title: `Gap in ${id}`,
        explanation: evidence,
        by: PRIMARY_REVIEWER.title,
      }),
    );
  return [...findings.filter(isObjection), ...unmetRequirements];
}

/** With `withholding`, omits security findings. It still reports how many of them are objections to this change. */
export function formatConclusion(conclusion: ReviewConclusion, withholding?: { runId: string }): SafeMarkdown {
  const { lastReview, deadlock, rebuttal, hasSecurityObjection } = conclusion;
  const isDisclosed = ({ security }: Findings[number]) => !(withholding && security);
  const objections = listObjections(lastReview);
  const disclosedObjections = objections.filter(isDisclosed);
  const response =
    withholding && hasSecurityObjection
      ? messages.formatWithheldObjections(objections.length - disclosedObjections.length, withholding.runId)
      : messages.formatRebuttal("implementer", rebuttal);
  const remarks = lastReview.findings.filter((finding) => !isObjection(finding) && isDisclosed(finding));
  return joinMarkdown([
    deadlock &&
      messages.formatDeadlock(deadlock, [
        messages.formatFindingList(disclosedObjections, MAX_LISTED_FINDINGS),
        response,
      ]),
    formatReviewSummary(conclusion),
    remarks.length > 0 && messages.formatRemarks(remarks, MAX_LISTED_FINDINGS),
    formatSpecCoverage(conclusion),
  ]);
}

function formatReviewSummary({ plan, lastReview, roundCount, deadlock }: ReviewConclusion): SafeMarkdown {
  const { tier, lines: lineCount, unread: skippedPaths } = lastReview;
  const reviewerTitles = [PRIMARY_REVIEWER, ...listSpecialistReviewers(tier)].map(({ title }) => title);
  return joinMarkdown(
    [
      messages.formatReviewRounds(reviewerTitles, roundCount, deadlock),
      messages.formatTierSummary(tier, plan.tier, lineCount),
      skippedPaths.length > 0 && messages.formatUnreadDiffs(skippedPaths),
    ],
    " ",
  );
}

function formatSpecCoverage({ plan: { approvedSpec }, lastReview }: ReviewConclusion): SafeMarkdown | undefined {
  const { requirements, unasked: extraChanges } = lastReview;
  if (!approvedSpec) return extraChanges.length > 0 ? messages.formatScopeCreep(extraChanges) : undefined;
  const rows = approvedSpec.spec.requirements.map(({ statement }, index) => {
    const id = formatRequirementId(index);
    return { id, statement, ...(requirements[id] ?? { status: "not met" as const, evidence: "" }) };
  });
  return joinMarkdown([
    messages.formatRequirementTable(approvedSpec.by, rows),
    messages.formatScopeCreep(extraChanges),
  ]);
}
