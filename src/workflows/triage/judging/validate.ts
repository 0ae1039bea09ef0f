// Pure functions that validate the model's answer against the sources that it read.
import { collapseWhitespace } from "../../../lib/format.ts";
import { type ClusterItem, findItem, isSameKind } from "../cluster/cluster.ts";
import { findItemReferences } from "../cluster/item.ts";
import { createDefaultJudgment, isClosingVerdict, type Judgment } from "./answer.ts";
import type { Commit } from "./changes.ts";
import type { CitableSources } from "./context.ts";

interface Assignment {
  repoName: string;
  /** The items in the current batch. */
  items: ClusterItem[];
  securityOverrides: number[];
  isLowSignalReview: boolean;
  /** Whether an item that the model fetched with a tool may get a closing verdict. */
  acceptsFetchedItems: boolean;
}

/** A shorter quote would match almost any text. A complete title is accepted at any length. */
const MIN_QUOTE_LENGTH = 6;

/** Ignores case, whitespace and emphasis, which models often change when quoting. */
const normalizeText = (text: string) => collapseWhitespace(text.toLowerCase().replace(/[*_`]/g, ""));

function isQuoteInItem(quote: string, number: number, { cluster, diffs }: CitableSources): boolean {
  const item = findItem(cluster, number);
  if (!item || (normalizeText(quote).length < MIN_QUOTE_LENGTH && quote.trim() !== item.title.trim())) return false;
  const commentBodies = [...item.comments, ...(item.pull?.openFindings ?? [])].map(({ body }) => body);
  const texts = [item.title, item.body, ...commentBodies, ...(item.pull?.files ?? []), diffs[number] ?? ""];
  return texts.some((text) => normalizeText(text).includes(normalizeText(quote)));
}

const findCitedCommit = ({ commit }: Judgment, { commits }: CitableSources): Commit | undefined =>
  commit && commit.length >= 7 ? commits.find(({ sha }) => sha.startsWith(commit.toLowerCase())) : undefined;

function validateTarget(item: ClusterItem, judgment: Judgment, sources: CitableSources): string | undefined {
  const { verdict, target: number, when_merged } = judgment;
  if (number === null) return `${verdict} needs a target`;
  const target = findItem(sources.cluster, number);
  if (!target) return "its target does not exist or was not read";
  if (target === item) return "it names itself as its target";
  if (verdict === "fixed") {
    if (!target.pull) return `only a pull request or a commit is a fix, and #${number} is an issue`;
    // `superseded` requires both diffs to be read, and credits the earlier author.
    if (item.pull) return "a pull request is superseded by another, and never fixed by it";
    const isAwaitingMerge = target.state === "OPEN" && when_merged;
    return target.state === "MERGED" || isAwaitingMerge ? undefined : `its fix, #${number}, has not merged`;
  }
  if (!isSameKind(item, target)) return "a pull request that fixes an issue is its fix, and never replaces it";
  const areDiffsRead = [item.number, number].every((pull) => sources.diffs[pull] !== undefined);
  return item.pull && !areDiffsRead ? `its diff and that of #${number} were not both read` : undefined;
}

function validateClosingVerdict(
  item: ClusterItem,
  judgment: Judgment,
  sources: CitableSources,
  assignment: Assignment,
): string | undefined {
  const { verdict, target, evidence } = judgment;
  const hasQuoteFrom = (number: number | null) => evidence.some(({ item }) => item === number);
  const diffError = item.pull && sources.diffs[item.number] === undefined ? "its diff was not read" : undefined;
  if (verdict === "low_signal") {
    if (!assignment.isLowSignalReview || !item.pull) return "low_signal is only for a job's review of pull requests";
    return target === null ? diffError : "low_signal takes no target";
  }
  if (verdict === "fixed" && target === null) {
    const commit = findCitedCommit(judgment, sources);
    if (!commit) return "the commit that it cites does not exist or was not read";
    if (!commit.isOnDefaultBranch) return "the commit that it cites is not on the default branch";
    return hasQuoteFrom(item.number) ? diffError : "its evidence quotes nothing from it";
  }
  const quoteError =
    hasQuoteFrom(item.number) && hasQuoteFrom(target) ? undefined : "its evidence does not quote both items";
  return validateTarget(item, judgment, sources) ?? quoteError;
}

/** Returns the error in `judgment` as a clause for both the model and the maintainer. It contains no model text. */
function validateJudgment(
  item: ClusterItem,
  judgment: Judgment,
  sources: CitableSources,
  assignment: Assignment,
): string | undefined {
  const { verdict, reason, question, evidence, carry, target } = judgment;
  if (verdict === "security_sensitive") {
    return assignment.securityOverrides.includes(item.number)
      ? "the job says that it is not security-sensitive"
      : undefined;
  }
  const modelTexts = [reason, question ?? "", ...carry, ...evidence.map(({ quote }) => quote)];
  if (
    findItemReferences(modelTexts.join("\n"), assignment.repoName).some((number) => sources.excluded.includes(number))
  ) {
    return "it mentions an item that was not read";
  }
  const misquoteIndex = evidence.findIndex(({ item, quote }) => !isQuoteInItem(quote, item, sources));
  if (misquoteIndex >= 0) return `quotation ${misquoteIndex + 1} of its evidence is not in the item that it names`;
  if (verdict === "needs_human" && !question?.trim()) return "needs_human needs a question";
  if (isClosingVerdict(verdict)) return validateClosingVerdict(item, judgment, sources, assignment);
  return target !== null && !findItem(sources.cluster, target)
    ? "its target does not exist or was not read"
    : undefined;
}

/** Returns the judgment or the error for each assigned item. Judgments on other items are ignored. */
function validateBatch(answer: Judgment[], sources: CitableSources, assignment: Assignment) {
  return assignment.items.map(({ number }) => {
    const [judgment, extraJudgment] = answer.filter((candidate) => candidate.number === number);
    const item = findItem(sources.cluster, number);
    if (!item || !judgment) return { number, error: "it got no verdict" };
    const error = extraJudgment
      ? "it got more than one verdict"
      : validateJudgment(item, judgment, sources, assignment);
    return error ? { number, error } : { number, judgment };
  });
}

/** Returns the valid closing verdicts on fetched items that are not subjects, if they belong to a subject's group. */
function validateFetchedItems(answer: Judgment[], sources: CitableSources, assignment: Assignment) {
  if (!assignment.acceptsFetchedItems) return [];
  const { cluster, fetchedNumbers } = sources;
  const isAssigned = (number: number) => assignment.items.some((item) => item.number === number);
  const groupNumbers = answer.flatMap(({ number, target }) => (isAssigned(number) ? [number, target ?? number] : []));
  const items = answer
    .filter(({ verdict, target }) => isClosingVerdict(verdict) && target !== null && groupNumbers.includes(target))
    .filter(({ number }) => fetchedNumbers.includes(number) && !cluster.subjects.includes(number))
    .flatMap(({ number }) => findItem(cluster, number) ?? [])
    .filter(({ state }) => state === "OPEN");
  return validateBatch(answer, sources, { ...assignment, items }).filter(({ judgment }) => judgment);
}

/** The flag applies to any item that the model has seen, because a report can also mention linked items. */
const listSecurityJudgments = (answer: Judgment[], { cluster }: CitableSources, { securityOverrides }: Assignment) =>
  answer.filter(
    ({ number, verdict }) =>
      verdict === "security_sensitive" && findItem(cluster, number) && !securityOverrides.includes(number),
  );

export function listAnswerErrors(answer: Judgment[], sources: CitableSources, assignment: Assignment): string[] {
  // The other items are judged again after a flag, and a corrected answer might omit it.
  if (listSecurityJudgments(answer, sources, assignment).length > 0) return [];
  return validateBatch(answer, sources, assignment).flatMap(({ number, error, judgment }) => {
    const hasInvalidPassage = judgment?.carry.some((passage) => !isQuoteInItem(passage, number, sources));
    const message = error ?? (hasInvalidPassage && "a passage in carry is not copied from it");
    return message ? [`#${number}: ${message}.`] : [];
  });
}

/**
 * Returns one judgment per assigned item, with invalid ones replaced by `needs_human`, and the valid ones on fetched
 * items. If the model flagged any item as
 * security-sensitive, returns only those judgments.
 */
export function sanitizeJudgments(answer: Judgment[], sources: CitableSources, assignment: Assignment): Judgment[] {
  const securityJudgments = listSecurityJudgments(answer, sources, assignment);
  if (securityJudgments.length > 0) return securityJudgments;
  const results = [...validateBatch(answer, sources, assignment), ...validateFetchedItems(answer, sources, assignment)];
  return results.map(({ number, error, judgment }) =>
    judgment
      ? {
          ...judgment,
          commit: judgment.target === null ? (findCitedCommit(judgment, sources)?.sha ?? null) : null,
          carry: judgment.carry.filter((passage) => isQuoteInItem(passage, number, sources)),
        }
      : {
          ...createDefaultJudgment(number, "needs_human", `The model's verdict was dropped: ${error}.`),
          question: "Does another item, or a merged fix, cover this one?",
        },
  );
}
