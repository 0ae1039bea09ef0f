import type { ChangeSet } from "../../git/change-set.ts";
import { listChangeEntries } from "../../git/changes.ts";
import type { GitMirror } from "../../git/mirror.ts";
import { findUnmetRequirement } from "./findings.ts";
import { hasTestName, isTestFile } from "./inspect.ts";
import { selectTests } from "./plan.ts";
import { isFailing } from "./report.ts";
import type { PlannedStage, StageRunner } from "./stage-runner.ts";
import { findTestRunner } from "./test-runners.ts";
import { hasCleanPasses, isProofOfFix, isRegression, type StageResult } from "./verdict.ts";

/** The test of a fix to types fails only in a type checker. */
const TYPE_CHECKER = /\b(?:tsc|tsd|tstyche|mypy|pyright)\b/;

export interface ComparisonOptions {
  change: ChangeSet;
  /** The test files of `change`, without the fix. */
  testsOnly: ChangeSet;
  changeRunner: StageRunner;
  /** Its sandbox never runs code from the change, which could otherwise make the base fail. */
  baseRunner: StageRunner;
}

/** Runs `stages` on the change, and on other trees only where the result depends on them. */
export async function compareStages(
  stages: readonly PlannedStage[],
  options: ComparisonOptions,
): Promise<StageResult[]> {
  const runnableStages = stages.filter(({ unmetRequirement }) => !unmetRequirement);
  const results = new Map<PlannedStage, StageResult>(
    stages.filter(({ unmetRequirement }) => unmetRequirement).map((stage) => [stage, createResult(stage)]),
  );
  const listResults = () => stages.flatMap((stage) => results.get(stage) ?? []);

  for (const stage of runnableStages.filter(({ isPrerequisite }) => isPrerequisite)) {
    const result = await compareStage(stage, options);
    results.set(stage, result);
    if (isRegression(result)) return listResults();
  }

  const testStages = runnableStages.filter(({ kind }) => kind === "test");
  const ownTestStages = await selectOwnTests(testStages, options);
  for (const [stage, ownTestStage] of ownTestStages) {
    const failure = await findOwnTestFailure({ stage, ownTestStage }, options);
    if (failure) return [...listResults(), failure];
    results.set(stage, {
      ...createResult(stage),
      ownTests: await options.changeRunner.runStage(options.change, ownTestStage),
    });
  }

  // This order keeps build output for as long as possible: only a stage without prerequisites resets the files.
  const getRank = ({ kind, prerequisites }: PlannedStage) =>
    (prerequisites.length > 0 ? 0 : 2) + (kind === "test" ? 0 : 1);
  const remainingStages = runnableStages.filter(({ isPrerequisite }) => !isPrerequisite);
  for (const stage of remainingStages.toSorted((left, right) => getRank(left) - getRank(right))) {
    results.set(stage, { ...results.get(stage), ...(await compareStage(stage, options)) });
  }
  if (listResults().some(isRegression)) return listResults();

  // Stages that select the change's tests are the most likely to prove the fix, and the fastest.
  const typeCheckStages = runnableStages.filter(
    ({ kind, command }) => options.testsOnly.pack && kind === "lint" && TYPE_CHECKER.test(command),
  );
  for (const stage of new Set([...ownTestStages.keys(), ...testStages, ...typeCheckStages])) {
    const result = await addResultWithoutFix(
      results.get(stage) ?? createResult(stage),
      { stage, ownTestStage: ownTestStages.get(stage) },
      options,
    );
    results.set(stage, result);
    if (isProofOfFix(result)) break;
  }
  return listResults();
}

const createResult = ({ kind, command, directory, unmetRequirement }: PlannedStage): StageResult => ({
  kind,
  command,
  directory,
  unmetRequirement,
});

async function compareStage(
  stage: PlannedStage,
  { change, changeRunner, baseRunner }: ComparisonOptions,
): Promise<StageResult> {
  const report = await changeRunner.runStage(change, stage);
  const needsBase = report.outcome !== "passed";
  return {
    ...createResult(stage),
    report,
    baseReport: needsBase ? await baseRunner.runStage(undefined, stage) : undefined,
  };
}

async function listTestPaths(mirror: GitMirror, change: ChangeSet): Promise<string[]> {
  return (await listChangeEntries(mirror, change))
    .filter(({ path, sha }) => sha && isTestFile(path))
    .map(({ path }) => path);
}

/** Maps each stage that can select test files of the change to a stage for only those files. */
async function selectOwnTests(stages: PlannedStage[], { change, changeRunner }: ComparisonOptions) {
  const testPaths = await listTestPaths(changeRunner.context.mirror, change);
  return new Map(
    stages.flatMap((stage) => {
      const ownTestStage = selectTests(stage, testPaths);
      return ownTestStage ? [[stage, ownTestStage] as const] : [];
    }),
  );
}

/** Returns a failing result only if the whole suite would fail too, and the same files pass on the base. */
async function findOwnTestFailure(
  { stage, ownTestStage }: { stage: PlannedStage; ownTestStage: PlannedStage },
  { change, changeRunner, baseRunner }: ComparisonOptions,
): Promise<StageResult | undefined> {
  const report = await changeRunner.runStage(change, ownTestStage);
  if (report.failures.length === 0 || findUnmetRequirement(report.output)) return undefined;
  const { mirror, base } = changeRunner.context;
  const testPaths = await listTestPaths(mirror, change);
  // If nothing passes, the selection may be a helper module, or lack the setup that another test file does.
  const canRunAlone = testPaths.every(hasTestName) && !findTestRunner(stage.command)?.sharesProcess;
  if (report.passed === 0 && !canRunAlone) return undefined;

  const basePaths = new Set(await mirror.listFiles(base.commit));
  const baseStage = selectTests(
    stage,
    testPaths.filter((path) => basePaths.has(path)),
  );
  const passesOnBase = !baseStage || hasCleanPasses(await baseRunner.runStage(undefined, baseStage));
  return passesOnBase ? { ...createResult(ownTestStage), report } : undefined;
}

async function addResultWithoutFix(
  result: StageResult,
  { stage, ownTestStage }: { stage: PlannedStage; ownTestStage: PlannedStage | undefined },
  { change, testsOnly, changeRunner, baseRunner }: ComparisonOptions,
): Promise<StageResult> {
  if (result.report?.outcome === "empty") return result;
  if (!testsOnly.pack) {
    const baseReport = await baseRunner.runStage(undefined, stage);
    // A failure of the base that the change appears to fix may be flaky, so it must occur a second time.
    const seemsFixed = isProofOfFix({ ...result, withoutFix: baseReport });
    return {
      ...result,
      baseReport,
      withoutFix: seemsFixed ? await changeRunner.runStage(undefined, stage, 2) : baseReport,
    };
  }
  if (testsOnly.tree === change.tree) {
    // There is no fix to remove. Only the base can show whether a runner that counts no tests has stopped running them.
    return result.report?.passed || stage.kind !== "test"
      ? result
      : { ...result, baseReport: await baseRunner.runStage(undefined, stage) };
  }

  if (ownTestStage && result.ownTests && hasCleanPasses(result.ownTests)) {
    const withoutFix = await changeRunner.runStage(testsOnly, ownTestStage);
    if (isFailing(withoutFix) || !(await hasUnselectedTests(stage, testsOnly, changeRunner)))
      return { ...result, withoutFix };
  }
  return { ...result, withoutFix: await changeRunner.runStage(testsOnly, stage) };
}

/** Whether `testsOnly` changes a file that `stage` cannot select, such as a fixture, which any test may read. */
async function hasUnselectedTests(stage: PlannedStage, testsOnly: ChangeSet, { context }: StageRunner) {
  return (await listChangeEntries(context.mirror, testsOnly)).some(({ path }) => !selectTests(stage, [path]));
}
