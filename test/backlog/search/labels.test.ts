import { expect, test } from "vitest";
import { BUGS, buildIndex, createBacklogItem, drainGenerator, REWORDED_BUGS } from "../../../fakes/backlog-items.ts";
import { computeLabelMetrics } from "../../../src/backlog/search/labels/backtest.ts";
import { selectTrainingIssues } from "../../../src/backlog/search/labels/classifier.ts";
import { suggestLabels, trainLabelModel } from "../../../src/backlog/search/labels/suggestions.ts";

/** Trains on `count` issues that alternate between two bugs, and suggests labels for a rewording of the first bug. */
function suggestAfterHistory(count: number, getLabels: (number: number) => string[]) {
  const history = Array.from({ length: count }, (_, number) =>
    createBacklogItem(number + 1, ...BUGS[number % 2], { labels: getLabels(number) }),
  );
  const index = buildIndex([...history, createBacklogItem(count + 1, ...REWORDED_BUGS[0])]);
  const model = drainGenerator(trainLabelModel(selectTrainingIssues(index.listEntries()), index.vocabulary));
  return suggestLabels(index, model, count + 1);
}

test("learns labels from the text, with similar issues as examples, and never a claw:* label", () => {
  const suggestions = suggestAfterHistory(20, (number) => (number % 2 ? ["area-b"] : ["area-a", "claw:fix"]));
  expect(suggestions[0]).toMatchObject({ name: "area-a", isPrecise: false });
  expect(suggestions[0].examples.map((number) => number % 2)).toEqual([1, 1]);
  expect(suggestions.map(({ name }) => name)).not.toContain("claw:fix");
});

test("prefers a label that replaced a more frequent one", () => {
  const [first] = suggestAfterHistory(100, (number) => [number % 2 ? "other" : number < 70 ? "retired" : "current"]);
  expect(first.name).toBe("current");
});

test("suggests nothing without labelled issues", () => {
  expect(suggestAfterHistory(5, () => [])).toEqual([]);
});

const createOutcomes = (count: number, score: number, isCorrect: boolean) => Array(count).fill({ score, isCorrect });

test("finds the lowest score at which the precision is at least 90%", () => {
  const outcomes = [
    ...createOutcomes(30, 0.9, true),
    ...createOutcomes(1, 0.8, false),
    ...createOutcomes(10, 0.7, true),
    ...createOutcomes(10, 0.6, true),
    ...createOutcomes(29, 0.6, false),
  ];
  expect(computeLabelMetrics("bug", outcomes)).toEqual({
    name: "bug",
    issues: 50,
    likely: { minScore: 0.5, precision: 50 / 80, recall: 1 },
    precise: { minScore: expect.closeTo(0.65), precision: 40 / 41, recall: 0.8 },
  });
});

test("needs nine correct predictions to measure a precision of 90%", () => {
  const findThreshold = (count: number) => computeLabelMetrics("bug", createOutcomes(count, 0.9, true)).precise;
  expect([findThreshold(8), findThreshold(9)?.minScore]).toEqual([null, 0.9]);
});
