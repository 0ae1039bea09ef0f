import type { BacklogIndex } from "../index/backlog-index.ts";
import type { IndexEntry } from "../index/entry.ts";
import { computePairFeatures } from "./features.ts";
import { type Adjustment, computeAdjustment } from "./heuristics.ts";
import { type CandidateScore, computeCalibrationFeatures, computeDotProduct, type RankingModel } from "./model.ts";

/** The inputs for scoring one candidate as a duplicate of the query. */
export interface Evidence {
  candidate: IndexEntry;
  features: number[];
  adjustment: Adjustment;
}

/** A similar issue and pull request are usually a bug and its fix, not duplicates. */
const OTHER_KIND_FACTOR = 0.04;

export function collectEvidence({ comparator }: BacklogIndex, query: IndexEntry, candidates: IndexEntry[]): Evidence[] {
  comparator.setQuery(query);
  return candidates.map((candidate) => {
    const features = computePairFeatures(query, candidate, comparator);
    return { candidate, features, adjustment: computeAdjustment(query, candidate, features, comparator) };
  });
}

/** Scores a candidate without reference to the other candidates. */
export const scoreInIsolation = ({ features }: Evidence, model: RankingModel): CandidateScore => ({
  score: computeDotProduct(model.ranking, features),
  logSoftmax: 0,
});

/** The probability that a candidate is about the same thing as the query. */
export function computeSimilarity(
  query: IndexEntry,
  { features, adjustment }: Evidence,
  candidateScore: CandidateScore,
  model: RankingModel,
): number {
  const modelOdds = Math.exp(
    computeDotProduct(model.calibration, computeCalibrationFeatures(query, features, candidateScore)),
  );
  const { minProbability, oddsFactor } = adjustment;
  const odds = Math.max(modelOdds, minProbability / (1 - minProbability)) * oddsFactor;
  return odds / (1 + odds);
}

/** The probability that the query is a duplicate of the candidate. */
export function computeDuplicateProbability(
  query: IndexEntry,
  evidence: Evidence,
  candidateScore: CandidateScore,
  model: RankingModel,
): number {
  const isSameKind = query.item.kind === evidence.candidate.item.kind;
  return computeSimilarity(query, evidence, candidateScore, model) * (isSameKind ? 1 : OTHER_KIND_FACTOR);
}
