import { type BacklogItem, type DistinctPair, UNKNOWN_CREATED_AT } from "../item.ts";
import type { BacklogIndex } from "./index/backlog-index.ts";
import type { IndexEntry } from "./index/entry.ts";
import type { SearchLimits } from "./index/postings.ts";
import {
  collectEvidence,
  computeDuplicateProbability,
  computeSimilarity,
  type Evidence,
  scoreInIsolation,
} from "./scoring/evidence.ts";
import { computeHistoryFeatures, getDaysBetween } from "./scoring/features.ts";
import { getDaysClosed, getHistory } from "./scoring/history.ts";
import { computeDotProduct, computeLogSumExp, FILING_MODEL, PAIR_MODEL, type RankingModel } from "./scoring/model.ts";

/** A possible duplicate of the query. `score` is a probability. */
export type Match = IndexEntry["item"] & { score: number };

/** Matches that score below this are not reported as similar. */
export const MIN_DISPLAY_SCORE = 0.1;

export interface SimilarOptions {
  limit?: number;
  distinct?: readonly DistinctPair[];
}

/** Evidence that includes the candidate's history up to the query's creation time. */
export interface FilingEvidence extends Evidence {
  canonical: IndexEntry;
}

interface ScoredEvidence {
  evidence: FilingEvidence;
  score: number;
}

const DEFAULT_LIMIT = 10;
const SEARCH_LIMITS: SearchLimits = { maxCandidates: 150, maxPostings: 40_000 };
const OTHER_KIND_PRIOR = 0.3;
/** The time scale over which a candidate's prior decays with age, or with time since it was closed. */
const DECAY_DAYS = 10;

/** Returns the items that `number` most likely duplicates, in descending order of score, with no minimum score. */
export function findSimilarItems(
  index: BacklogIndex,
  number: number,
  { limit, distinct = [] }: SimilarOptions = {},
): Match[] {
  const query = index.get(number);
  const excluded = new Set(distinct.filter((pair) => pair.includes(number)).flat());
  const evidence = collectFilingEvidence(index, query).filter(({ candidate }) => !excluded.has(candidate.item.number));
  return rankCandidates(query, evidence, FILING_MODEL, limit);
}

export function collectFilingEvidence(index: BacklogIndex, query: IndexEntry): FilingEvidence[] {
  const retrieved = index.finder.findCandidates(query, SEARCH_LIMITS, (entry) => computeFilingPrior(query, entry));
  // Pads the list with the most recently indexed items if the query shares too few terms with any other.
  const candidates =
    retrieved.length < DEFAULT_LIMIT
      ? [...new Set([...retrieved, ...index.listEntries().slice(-DEFAULT_LIMIT - 1)])]
      : retrieved;
  const others = candidates.filter((candidate) => candidate !== query);
  return collectEvidence(index, query, others).map(({ candidate, features, adjustment }, rank) => {
    const history = getHistory(index, candidate, query);
    features.push(...computeHistoryFeatures(candidate, history), Math.log(1 + rank));
    return { candidate, features, adjustment, canonical: history.canonical };
  });
}

/** Most duplicates refer to items that are recent, and either open or recently closed. */
function computeFilingPrior(query: IndexEntry, entry: IndexEntry): number {
  const kindPrior = entry.item.kind === query.item.kind ? 1 : OTHER_KIND_PRIOR;
  const openness = 1 / (1 + (getDaysClosed(entry, query) ?? 0) / DECAY_DAYS);
  return kindPrior * ((1 + openness) / 2) * computeRecency(query, entry);
}

/** Decays from 1 as the inverse eighth root of the time between `a` and `b`. `Math.sqrt` is much faster than `**`. */
export const computeRecency = (a: IndexEntry, b: IndexEntry): number =>
  1 / Math.sqrt(Math.sqrt(Math.sqrt(1 + getDaysBetween(a, b) / DECAY_DAYS)));

/** Ranks one representative per known duplicate group. Other members only fill the list up to `limit`. */
export function rankCandidates(
  query: IndexEntry,
  evidence: FilingEvidence[],
  model: RankingModel,
  limit = DEFAULT_LIMIT,
): Match[] {
  const scored = evidence.map((candidateEvidence) => ({
    evidence: candidateEvidence,
    score: computeDotProduct(model.ranking, candidateEvidence.features),
  }));
  const logTotalOdds = computeLogSumExp(scored.map(({ score }) => score));
  const selectTopMatches = (members: ScoredEvidence[], count: number): Match[] =>
    members
      .map(({ evidence, score }) => ({
        item: evidence.candidate.item,
        score: computeDuplicateProbability(query, evidence, { score, logSoftmax: score - logTotalOdds }, model),
      }))
      .sort(compareByScoreDescending)
      .slice(0, count)
      .map(({ item, score }) => ({ ...item, score }));

  const { representatives, otherMembers } = poolDuplicateGroups(scored);
  const matches = selectTopMatches(representatives, limit);
  return [...matches, ...selectTopMatches(otherMembers, limit - matches.length)].sort(compareByScoreDescending);
}

/** Selects each known duplicate group's top-scoring member as its representative, with the group's total odds. */
function poolDuplicateGroups(scored: ScoredEvidence[]): {
  representatives: ScoredEvidence[];
  otherMembers: ScoredEvidence[];
} {
  const representatives = new Map<IndexEntry, ScoredEvidence>();
  const otherMembers: ScoredEvidence[] = [];
  for (const member of scored.toSorted(compareByScoreDescending)) {
    const representative = representatives.get(member.evidence.canonical);
    if (representative) {
      representative.score = computeLogSumExp([representative.score, member.score]);
      otherMembers.push(member);
    } else {
      representatives.set(member.evidence.canonical, member);
    }
  }
  return { representatives: [...representatives.values()], otherMembers };
}

/** Returns the issues and pull requests that best match `text`, regardless of age or state. */
export function searchItems(index: BacklogIndex, text: string, limit = DEFAULT_LIMIT): Match[] {
  // Indexing `text` temporarily gives it the same term weights that the model was fitted on.
  const query = index.upsert(createQueryItem(text));
  try {
    const candidates = index.finder.findCandidates(query, SEARCH_LIMITS, () => 1);
    return collectEvidence(index, query, candidates)
      .map((candidateEvidence) => ({
        ...candidateEvidence.candidate.item,
        score: computeSimilarity(query, candidateEvidence, scoreInIsolation(candidateEvidence, PAIR_MODEL), PAIR_MODEL),
      }))
      .sort(compareByScoreDescending)
      .slice(0, limit);
  } finally {
    index.remove(query.item.number);
  }
}

function createQueryItem(text: string): BacklogItem {
  const [title = "", ...body] = text.trim().split("\n");
  const defaults = { number: 0, createdAt: UNKNOWN_CREATED_AT, closedAt: null, labels: [], duplicateOf: null };
  return { ...defaults, kind: "issue", state: "open", title, body: body.join("\n") };
}

export const compareByScoreDescending = (a: { score: number }, b: { score: number }): number => b.score - a.score;
