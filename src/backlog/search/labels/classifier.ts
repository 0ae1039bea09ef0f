import type { IndexEntry } from "../index/entry.ts";
import { FIELD, type Field } from "../index/fields.ts";
import { tokenizeText } from "../index/tokenizer.ts";
import type { Vocabulary } from "../index/vocabulary.ts";
import { compareByScoreDescending } from "../ranker.ts";
import { compareEntriesByAge } from "../scoring/history.ts";
import { LinearLayer } from "./linear-layer.ts";
import { type SparseVector, Vectorizer } from "./vectorizer.ts";

export interface LabelScore {
  name: string;
  /** From 0 to 1. */
  score: number;
}

interface Label {
  name: string;
  /** The fraction of the training issues that have the label. */
  frequency: number;
  /** The same as an exponential moving average, in which the last `RECENT_ISSUE_COUNT` issues dominate. */
  recentFrequency: number;
}

interface Input {
  vector: SparseVector;
  /** Per label: the logit before the learned weights are applied. */
  priorLogits: Float32Array;
}

const LIMITS = { issues: 20_000, labels: 300, weights: 2 ** 24 };
const MIN_LABEL_COUNT = 3;
const RECENT_ISSUE_COUNT = 300;
const FREQUENCY_SMOOTHING = 0.001;
/** The logit that a label gains when the words of its name occur in a field. It helps labels with few examples. */
const NAME_MATCH_LOGITS: [Field, number][] = [
  [FIELD.title, 1],
  [FIELD.text, 0.5],
];
const LEARNING_RATE = 0.4;
/** The number of passes with a decaying learning rate, after the chronological pass. */
const ANNEALING_EPOCHS = 2;
/** A positive example has the weight frequency ** -IMBALANCE_EXPONENT, so that rare labels are learned. */
const IMBALANCE_EXPONENT = 0.3;
/** A label's odds are multiplied by (recentFrequency / frequency) ** DRIFT_EXPONENT, which demotes retired labels. */
const DRIFT_EXPONENT = 0.5;
/** Smaller errors are not propagated, which makes most updates sparse. */
const MIN_ERROR = 0.01;
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

const computeSigmoid = (logit: number): number => 1 / (1 + Math.exp(-logit));

/** `claw:*` labels are commands and run states. */
export const listLearnableLabels = ({ labels }: IndexEntry): string[] => labels.filter((name) => !/^claw:/i.test(name));

/** Returns the most recent issues that have a label, oldest first. An unlabelled issue may just await triage. */
export const selectTrainingIssues = (entries: IndexEntry[]): IndexEntry[] =>
  entries
    .filter((entry) => entry.item.kind === "issue" && listLearnableLabels(entry).length > 0)
    .sort(compareEntriesByAge)
    .slice(-LIMITS.issues);

function collectLabels(issues: IndexEntry[]): Label[] {
  const positions = new Map<string, number[]>();
  for (const [position, issue] of issues.entries()) {
    for (const name of listLearnableLabels(issue)) positions.getOrInsert(name, []).push(position);
  }
  const getRecency = (position: number) => Math.exp((position - issues.length) / RECENT_ISSUE_COUNT);
  const totalRecency = issues.reduce((sum, _, position) => sum + getRecency(position), 0);
  return [...positions]
    .filter(([, { length }]) => length >= MIN_LABEL_COUNT)
    .map(([name, labelPositions]) => ({
      name,
      frequency: labelPositions.length / issues.length,
      recentFrequency: labelPositions.reduce((sum, position) => sum + getRecency(position), 0) / totalRecency,
    }))
    .sort((a, b) => b.recentFrequency - a.recentFrequency)
    .slice(0, LIMITS.labels);
}

/** Yields a chronological pass, then a deterministic low-discrepancy sample that favours recent positions. */
function* generateSchedule(count: number): Generator<{ position: number; learningRate: number }> {
  for (let position = 0; position < count; position++) yield { position, learningRate: LEARNING_RATE };
  const stepCount = ANNEALING_EPOCHS * count;
  for (let step = 1; step <= stepCount; step++) {
    const position = Math.floor(count * (1 - ((step * GOLDEN_RATIO) % 1) ** 2));
    yield { position, learningRate: LEARNING_RATE * (1 - step / stepCount) };
  }
}

/** One-vs-rest logistic regression from an issue's text to its labels, trained by stochastic gradient descent. */
export class LabelClassifier {
  readonly #labels: Label[];
  /** For each term of a label's name: the label's index, and the term's fraction of that name. */
  readonly #nameTerms = new Map<number, { labelIndex: number; fraction: number }[]>();
  readonly #vectorizer: Vectorizer;
  readonly #layer: LinearLayer;

  private constructor(issues: IndexEntry[], vocabulary: Vocabulary) {
    this.#labels = collectLabels(issues);
    for (const [labelIndex, { name }] of this.#labels.entries()) {
      const hashes = new Set(tokenizeText(name).flatMap((word) => word.parts));
      for (const hash of hashes) {
        this.#nameTerms.getOrInsert(vocabulary.internTerm(hash), []).push({ labelIndex, fraction: 1 / hashes.size });
      }
    }
    this.#vectorizer = new Vectorizer(issues, vocabulary.size, LIMITS.weights / this.#labels.length);
    this.#layer = new LinearLayer(this.#vectorizer.featureCount, this.#labels.length);
  }

  /** `issues` must be sorted oldest first. Yields the fraction completed after each step. */
  static *train(issues: IndexEntry[], vocabulary: Vocabulary): Generator<number, LabelClassifier> {
    const classifier = new LabelClassifier(issues, vocabulary);
    const inputs: Input[] = [];
    let stepCount = 0;
    for (const { position, learningRate } of generateSchedule(issues.length)) {
      const issue = issues[position];
      if (!issue) continue;
      inputs[position] ??= classifier.#createInput(issue);
      classifier.#runTrainingStep(inputs[position], issue.labels, learningRate);
      yield ++stepCount / ((1 + ANNEALING_EPOCHS) * issues.length);
    }
    return classifier;
  }

  /** Scores every learned label, in descending order of score. */
  predictLabels(entry: IndexEntry): LabelScore[] {
    const logits = this.#computeLogits(this.#createInput(entry));
    return this.#labels
      .map(({ name, frequency, recentFrequency }, index) => {
        const drift = (recentFrequency + FREQUENCY_SMOOTHING) / (frequency + FREQUENCY_SMOOTHING);
        return { name, score: computeSigmoid((logits[index] ?? 0) + DRIFT_EXPONENT * Math.log(drift)) };
      })
      .sort(compareByScoreDescending);
  }

  #createInput(entry: IndexEntry): Input {
    const priorLogits = new Float32Array(this.#labels.length).fill(-Math.log(this.#labels.length));
    for (const [field, logit] of NAME_MATCH_LOGITS) {
      for (let index = entry.getFieldStart(field), end = entry.getFieldEnd(field); index < end; index++) {
        for (const { labelIndex, fraction } of this.#nameTerms.get(entry.getTerm(index)) ?? []) {
          priorLogits[labelIndex] = (priorLogits[labelIndex] ?? 0) + logit * fraction;
        }
      }
    }
    return { vector: this.#vectorizer.vectorize(entry), priorLogits };
  }

  #computeLogits({ vector, priorLogits }: Input): Float64Array {
    const logits = new Float64Array(priorLogits);
    this.#layer.addProduct(vector, logits);
    return logits;
  }

  #runTrainingStep(input: Input, expectedLabels: readonly string[], learningRate: number): void {
    const logits = this.#computeLogits(input);
    const steps = new Float64Array(logits.length);
    const updatedIndexes: number[] = [];
    for (const [index, { name, frequency }] of this.#labels.entries()) {
      const error = Number(expectedLabels.includes(name)) - computeSigmoid(logits[index] ?? 0);
      if (Math.abs(error) < MIN_ERROR) continue;
      steps[index] = learningRate * error * (error > 0 ? frequency ** -IMBALANCE_EXPONENT : 1);
      updatedIndexes.push(index);
    }
    this.#layer.updateWeights(input.vector, updatedIndexes, steps);
  }
}
