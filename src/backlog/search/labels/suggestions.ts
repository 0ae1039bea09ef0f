import type { BacklogIndex } from "../index/backlog-index.ts";
import type { IndexEntry } from "../index/entry.ts";
import type { Vocabulary } from "../index/vocabulary.ts";
import { findSimilarItems } from "../ranker.ts";
import { runLabelBacktest } from "./backtest.ts";
import { LabelClassifier, type LabelScore } from "./classifier.ts";

export interface LabelSuggestion extends LabelScore {
  /** Whether the label's measured precision at this score is at least `MIN_PRECISION`. */
  isPrecise: boolean;
  /** The most similar other issues that have the label. */
  examples: number[];
}

/** A classifier, with the score from which each label is precise. */
export interface LabelModel {
  classifier: LabelClassifier;
  preciseScores: Map<string, number | undefined>;
}

const LIMITS = { labels: 8, examples: 2, neighbours: 50 };
const MIN_SUGGESTION_SCORE = 0.05;

/** Measures each label's precision in a backtest, then trains on all of `issues`. Yields after each small step. */
export function* trainLabelModel(issues: IndexEntry[], vocabulary: Vocabulary): Generator<number, LabelModel> {
  const { labels } = yield* runLabelBacktest(issues, vocabulary);
  return {
    classifier: yield* LabelClassifier.train(issues, vocabulary),
    preciseScores: new Map(labels.map(({ name, precise }) => [name, precise?.minScore])),
  };
}

export const listLikelyLabels = (classifier: LabelClassifier, issue: IndexEntry): LabelScore[] =>
  classifier
    .predictLabels(issue)
    .filter(({ score }, rank) => rank === 0 || score >= MIN_SUGGESTION_SCORE)
    .slice(0, LIMITS.labels);

/** Returns the likely labels of issue `number`, in descending order of score. */
export function suggestLabels(index: BacklogIndex, model: LabelModel, number: number): LabelSuggestion[] {
  const neighbours = findSimilarItems(index, number, { limit: LIMITS.neighbours })
    .filter(({ kind }) => kind === "issue")
    .map((match) => match.number);
  return listLikelyLabels(model.classifier, index.get(number)).map(({ name, score }) => ({
    name,
    score,
    isPrecise: score >= (model.preciseScores.get(name) ?? Number.POSITIVE_INFINITY),
    examples: neighbours.filter((other) => index.get(other).labels.includes(name)).slice(0, LIMITS.examples),
  }));
}
