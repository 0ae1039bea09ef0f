import { posix } from "node:path";
import type { ChangeSet } from "../../git/change-set.ts";
import type { CodingContext } from "../context.ts";
import type { Stage } from "../project/environment.ts";
import { parsePackageJson } from "../project/manifests.ts";
import { readProject, readTextFile } from "../project/project.ts";
import { splitStages } from "./split-stages.ts";
import type { PlannedStage } from "./stage-runner.ts";
import { findTestRunner } from "./test-runners.ts";

/** Returns the stages that check `change`, or the base if it is omitted, in the order in which CI would run them. */
export async function planStages(context: CodingContext, change?: ChangeSet): Promise<PlannedStage[]> {
  const baseStages = (await readProject(context)).stages;
  // The base's stages take precedence, so that a change cannot bypass a check by removing it.
  const addedStages = (await readProject(context, change)).stages.filter(({ kind }) =>
    baseStages.every((stage) => stage.kind !== kind),
  );
  const allStages = [...addedStages.filter(isBuild), ...baseStages, ...addedStages.filter((stage) => !isBuild(stage))];
  const revision = change?.pack ? change.tree : context.base.commit;
  const stages = await splitStages(allStages, async (directory) =>
    parsePackageJson(await readTextFile(context.mirror, revision, posix.join(directory, "package.json"))),
  );
  return stages.map((stage, index) => ({
    ...stage,
    prerequisites: stages
      .slice(0, index)
      .filter(({ isPrerequisite, unmetRequirement }) => isPrerequisite && !unmetRequirement),
  }));
}

const isBuild = ({ kind }: Stage): boolean => kind === "build";

/** Returns `stage` restricted to the test files among `paths`, or undefined if its runner cannot select them. */
export function selectTests(stage: PlannedStage, paths: readonly string[]): PlannedStage | undefined {
  const relativePaths = paths
    .map((path) => posix.relative(`/${stage.directory ?? ""}`, `/${path}`))
    .filter((path) => !path.startsWith("../") && !path.startsWith("-"));
  const command = findTestRunner(stage.command)?.selectTests(relativePaths);
  return command === undefined ? undefined : { ...stage, command };
}
