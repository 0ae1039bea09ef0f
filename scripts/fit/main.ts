// Fits src/backlog/search/scoring/weights.json to backlogs with marked duplicates: npm run fit -- FILE...
import { writeFileSync } from "node:fs";
import { basename } from "node:path";
import { readBacklog } from "../../src/backlog/file.ts";
import { countHits } from "../../src/backlog/search/backtest.ts";
import { rankCandidates } from "../../src/backlog/search/ranker.ts";
import { PAIR_FEATURES } from "../../src/backlog/search/scoring/features.ts";
import { CALIBRATION_FEATURES, FILING_FEATURES, type RankingModel } from "../../src/backlog/search/scoring/model.ts";
import { formatTable } from "../../src/cli/output.ts";
import { resolvePackagePath } from "../../src/lib/package-path.ts";
import { buildExamples, type Example } from "./examples.ts";
import { fitModel } from "./models.ts";

const MIN_DUPLICATE_COUNT = 50;

function formatRecall(examples: Example[], model: RankingModel): string {
  const ranks = examples
    .filter((example) => example.isQuery)
    .map(({ query, evidence, isCorrect }) =>
      rankCandidates(query, evidence, model).findIndex(({ number }) => isCorrect(number)),
    );
  const { at1, at10 } = countHits(ranks);
  return [at1, at10].map((hitCount) => (hitCount / ranks.length).toFixed(3)).join(" / ");
}

function toNamedWeights(features: string[], { ranking, calibration }: RankingModel) {
  const zipWeights = (names: string[], weights: number[]) =>
    Object.fromEntries(names.map((name, index) => [name, Number(weights[index].toFixed(4))]));
  return { ranking: zipWeights(features, ranking), calibration: zipWeights(CALIBRATION_FEATURES, calibration) };
}

const backlogs = new Map<string, Example[]>();
for (const path of process.argv.slice(2)) {
  console.error(`Replaying ${path}`);
  backlogs.set(path, buildExamples(await readBacklog(path)));
}
const examples = [...backlogs.values()].flat();
const hasEnoughDuplicates = (subset: Example[]) =>
  subset.filter((example) => example.isDuplicate).length >= MIN_DUPLICATE_COUNT;
if (!hasEnoughDuplicates(examples)) {
  console.error(
    `Usage: npm run fit -- FILE...\nThe files need at least ${MIN_DUPLICATE_COUNT} marked duplicates in total.`,
  );
  process.exit(1);
}

const filing = fitModel(examples, FILING_FEATURES.length);
const pair = fitModel(examples, PAIR_FEATURES.length);
const weights = { filing: toNamedWeights(FILING_FEATURES, filing), pair: toNamedWeights(PAIR_FEATURES, pair) };
writeFileSync(resolvePackagePath("src/backlog/search/scoring/weights.json"), `${JSON.stringify(weights, null, 2)}\n`);

const rows = [...backlogs].map(([path, ownExamples]) => {
  const others = [...backlogs.values()].filter((backlogExamples) => backlogExamples !== ownExamples).flat();
  const heldOutRecall = hasEnoughDuplicates(others)
    ? formatRecall(ownExamples, fitModel(others, FILING_FEATURES.length))
    : "too few others";
  return [basename(path), formatRecall(ownExamples, filing), heldOutRecall];
});
console.log(formatTable(["Recall@1 / @10", "Fitted on all", "Fitted without it"], rows));
