import { IndexEntry } from "../backlog/search/index/entry.ts";
import { Vocabulary } from "../backlog/search/index/vocabulary.ts";
import {
  type LabelBacktestResult,
  LIKELY_SCORE,
  MIN_PRECISION,
  runLabelBacktest,
} from "../backlog/search/labels/backtest.ts";
import { LabelClassifier, listLearnableLabels, selectTrainingIssues } from "../backlog/search/labels/classifier.ts";
import { listLikelyLabels } from "../backlog/search/labels/suggestions.ts";
import { formatCount } from "../lib/format.ts";
import { OperatorError } from "../lib/user-error.ts";
import { loadBacklog } from "./backlog-source.ts";
import { formatPercent, formatTable, printJson, runWithProgress } from "./output.ts";

const MAX_DISPLAYED_LABELS = 3;

async function loadIssues(source: string) {
  const vocabulary = new Vocabulary();
  const issues = (await loadBacklog(source)).items
    .filter(({ kind }) => kind === "issue")
    .map((item) => IndexEntry.fromItem(item, vocabulary));
  const trainingIssues = selectTrainingIssues(issues);
  if (trainingIssues.length === 0) {
    throw new OperatorError(
      `No issue in ${source} has a label to learn from. Save the backlog with \`--state all\` and the \`labels\` field.`,
    );
  }
  return { vocabulary, issues, trainingIssues };
}

/** `claw labels`: predicts the labels of each issue that has none. */
export async function printLabels(source: string, options: { json?: boolean }): Promise<void> {
  const { vocabulary, issues, trainingIssues } = await loadIssues(source);
  const classifier = runWithProgress("Learning", LabelClassifier.train(trainingIssues, vocabulary));
  const predictions = issues
    .filter((issue) => listLearnableLabels(issue).length === 0)
    .map((issue) => ({
      number: issue.item.number,
      title: issue.item.title,
      labels: listLikelyLabels(classifier, issue),
    }));
  if (options.json) return printJson({ issues: predictions });
  const rows = predictions.map(({ number, title, labels }) => [
    `#${number}`,
    labels
      .slice(0, MAX_DISPLAYED_LABELS)
      .map(({ name, score }) => `${name} ${formatPercent(score)}`)
      .join(", "),
    title,
  ]);
  console.log(`Learned from ${formatCount(trainingIssues.length, "labelled issue")}.\n`);
  console.log(rows.length > 0 ? formatTable(["Issue", "Likely labels", "Title"], rows) : "Every issue has a label.");
}

/** `claw backtest --labels`: measures each label's precision and recall on the newest labelled issues. */
export async function printLabelBacktest(source: string, options: { json?: boolean }): Promise<void> {
  const { vocabulary, trainingIssues } = await loadIssues(source);
  const result = runWithProgress("Learning", runLabelBacktest(trainingIssues, vocabulary));
  if (options.json) printJson(result);
  else console.log(formatBacktestReport(result).join("\n\n"));
}

function formatBacktestReport({ trainingIssues, testIssues, firstLabelHits, labels }: LabelBacktestResult): string[] {
  const formatRatio = (ratio: number | null | undefined) => (ratio == null ? "-" : formatPercent(ratio));
  const rows = labels.map(({ name, issues, likely, precise }) => [
    name,
    issues,
    ...[likely.precision, likely.recall, precise?.minScore, precise?.precision, precise?.recall].map(formatRatio),
  ]);
  return [
    `Learned from ${formatCount(trainingIssues, "labelled issue")}, and tested on the next ${testIssues}. ` +
      `The first label was right for ${formatPercent(firstLabelHits / testIssues)}.`,
    formatTable(["Label", "Issues", "Precision", "Recall", "Threshold", "Precision", "Recall"], rows),
    `The first precision and recall count scores from ${formatPercent(LIKELY_SCORE)}. The second count scores from the threshold,\n` +
      `where the precision is at least ${formatPercent(MIN_PRECISION)}. Claw adds an allowed label only from its threshold.`,
  ];
}
