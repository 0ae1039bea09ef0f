// A sweep for duplicates, from the selection of items to the decisions of the close policy.
import { z } from "zod";
import type { BacklogItem } from "../../../backlog/item.ts";
import { type Cluster, excludeItems } from "../../triage/cluster/cluster.ts";
import { findItemReferences } from "../../triage/cluster/item.ts";
import { resolveRestrictions } from "../../triage/input.ts";
import { isClosingVerdict, type Judgment } from "../../triage/judging/answer.ts";
import { applyClosePolicy, type Decision } from "../../triage/policy/close-policy.ts";
import { addReleaseFacts, refreshConflictStatus } from "../../triage/source/source.ts";
import { type Comparison, comparisonSchema, planComparisons } from "./comparisons.ts";
import type { SweepContext } from "./context.ts";
import { createItemHasher, isRecordCurrent, judgeComparisons, listJudgedNumbers } from "./judging.ts";
import { loadCurrentRecords, ScreeningCorpus, screenBacklog } from "./screening.ts";

export interface SweepFilter {
  label?: string | undefined;
  limit?: number | undefined;
}

const scopeSchema = z.object({
  /** The open items that pass the label filter. */
  openCount: z.number(),
  /** How many of those the sweep checks. */
  selectedCount: z.number(),
  /** How many of the selected items have no stored screening. */
  newCount: z.number(),
});

const screeningStepSchema = z.object({ comparisons: z.array(comparisonSchema), failedNumbers: z.array(z.number()) });

export type SweepScope = z.infer<typeof scopeSchema>;

export interface SweepDecisions {
  cluster: Cluster;
  /** The closes, protected items and questions, surest first. */
  decisions: Decision[];
  flaggedNumbers: number[];
  failedNumbers: number[];
}

export type SweepResult = SweepDecisions & { scope: SweepScope; comparisons: Comparison[] };

/** Every item passes if `name` is undefined. */
export const hasLabel = ({ labels }: BacklogItem, name: string | undefined): boolean =>
  name === undefined || labels.some((label) => label.toLowerCase() === name.toLowerCase());

/** Returns the first `limit` of `numbers`: those without a stored screening first, then by their best search score. */
async function selectSubjects(
  { source }: SweepContext,
  numbers: number[],
  screened: { has(number: number): boolean },
  limit: number,
): Promise<number[]> {
  if (numbers.length <= limit) return numbers;
  const lists = await source.findCandidates(numbers, 1);
  return numbers
    .map((number, index) => ({ number, score: lists[index]?.[0]?.score ?? 0 }))
    .sort(
      (a, b) =>
        Number(screened.has(a.number)) - Number(screened.has(b.number)) || b.score - a.score || b.number - a.number,
    )
    .slice(0, limit)
    .map(({ number }) => number);
}

/** Screens and judges the open items that pass `filter`. `reportScope` is called before any model call. */
export async function sweepBacklog(
  context: SweepContext,
  { label, limit = Number.POSITIVE_INFINITY }: SweepFilter,
  reportScope: (scope: SweepScope) => Promise<void>,
): Promise<SweepResult> {
  const items = await context.source.listItems();
  const corpus = new ScreeningCorpus(context, items);
  const openNumbers = items
    .filter((item) => item.state === "open" && hasLabel(item, label))
    .map(({ number }) => number);
  const screened = await loadCurrentRecords(context, corpus, openNumbers);
  const scope = await context.step("scope", scopeSchema, async () => ({
    openCount: openNumbers.length,
    selectedCount: Math.min(limit, openNumbers.length),
    newCount: Math.min(limit, openNumbers.length - screened.size),
  }));
  await reportScope(scope);

  const numbers = await context.step("subjects", z.array(z.number()), () =>
    selectSubjects(context, openNumbers, screened, limit),
  );
  const { comparisons, failedNumbers } = await context.step("screening", screeningStepSchema, async () => {
    const { subjects, failedNumbers } = await screenBacklog(context, corpus, numbers);
    return { comparisons: planComparisons(subjects, items), failedNumbers };
  });
  const result = await decideComparisons(context, comparisons);
  return { ...result, scope, comparisons, failedNumbers: [...failedNumbers, ...result.failedNumbers] };
}

/** Judges `comparisons`, and applies the close policy to all judgments together, so that each group has one root. */
export async function decideComparisons(context: SweepContext, comparisons: Comparison[]): Promise<SweepDecisions> {
  const { source, cache } = context;
  const hashItem = await createItemHasher(context);
  const { records, flaggedNumbers, failedNumbers } = await judgeComparisons(context, comparisons, hashItem);
  const actionable = records.filter(({ judgments }) => judgments.some(isActionable));
  const items = await cache.read(
    actionable.flatMap(({ judgments }) => judgments.flatMap(({ number, target }) => [number, target ?? number])),
  );
  const excluded = [...flaggedNumbers, ...items.filter((item) => item.looksSensitive).map(({ number }) => number)];
  const mentionsExcluded = (judgment: Judgment) =>
    [
      judgment.number,
      judgment.target,
      ...judgment.evidence.map(({ item }) => item),
      ...findItemReferences(JSON.stringify(judgment), source.repoName),
    ].some((number) => number !== null && excluded.includes(number));
  // A sweep can wait days for its budget, so an item may have changed since it was judged.
  const current = actionable.filter((record) => isRecordCurrent(record, [], items, hashItem));
  // An item's own judgment replaces one that it got as another item's search result.
  const ordered = [
    ...current.flatMap(({ judgments }) => judgments.slice(1)),
    ...current.flatMap(({ judgments }) => judgments.slice(0, 1)),
  ];
  const judgments = [
    ...new Map(ordered.filter(isActionable).map((judgment) => [judgment.number, judgment])).values(),
  ].filter((judgment) => !mentionsExcluded(judgment));

  const subjects = judgments.map(({ number }) => number);
  const targets = listJudgedNumbers(judgments).filter((number) => !subjects.includes(number));
  const facts = { ...(await source.readPolicyFacts()), subjects, missing: [], items, readAt: Date.now() };
  const refreshed = await refreshConflictStatus(source, excludeItems(facts, excluded), targets);
  const cluster = await addReleaseFacts(
    source,
    refreshed,
    items.map(({ number }) => number),
  );
  const scores = new Map(comparisons.map(({ number, score }) => [number, score]));
  const getScore = ({ item }: Decision) => scores.get(item.number) ?? 0;
  const decisions = applyClosePolicy(cluster, judgments, resolveRestrictions({ mode: "execute" }, subjects))
    .filter(({ close, keepOpenReason, question }) => close || keepOpenReason || question)
    .sort((a, b) => getScore(b) - getScore(a) || a.item.number - b.item.number);
  return { cluster, decisions, flaggedNumbers, failedNumbers };
}

const isActionable = ({ verdict }: Judgment) => isClosingVerdict(verdict) || verdict === "needs_human";
