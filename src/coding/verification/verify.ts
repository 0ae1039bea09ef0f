import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { defineStateKey } from "../../engine/state-store.ts";
import { type ChangeSet, changeSetSchema } from "../../git/change-set.ts";
import { importChange } from "../../git/changes.ts";
import { computeDiff, type FileDiff } from "../../git/diff.ts";
import { listRawLfsFiles } from "../../git/lfs.ts";
import type { GitMirror } from "../../git/mirror.ts";
import type { CodingContext } from "../context.ts";
import { readDiff } from "../diffs.ts";
import { readProject, readTextFile } from "../project/project.ts";
import { formatChange } from "./format.ts";
import { type Inspection, inspectPatch, isRejected, needsFullText, type PatchFile } from "./inspect.ts";
import { listMirrorLeaks, listPackageMirrors, removeMirrorUrls } from "./package-mirrors.ts";
import { planStages } from "./plan.ts";
import type { CommandReport } from "./report.ts";
import { compareStages } from "./stage-comparison.ts";
import { type PlannedStage, StageRunner } from "./stage-runner.ts";
import { verificationSchema } from "./verdict.ts";
import { removeFix } from "./without-fix.ts";

export const verifiedChangeSchema = z.object({ change: changeSetSchema, verification: verificationSchema });

/**
 * `verification` applies to exactly `change`, which differs from the input change only by formatting and by the URLs in
 * lockfiles.
 */
export type VerifiedChange = z.infer<typeof verifiedChangeSchema>;

/** Returns the state key of the verification result for the turn or step `stepKey`. */
export const getVerificationKey = (stepKey: string) => defineStateKey(`${stepKey}/proof`, verifiedChangeSchema);

/** Verifies `change` in fresh sandboxes, which receive nothing from the agent except the change itself. */
export async function verifyChange(context: CodingContext, agentChange: ChangeSet): Promise<VerifiedChange> {
  await importChange(context.mirror, agentChange);
  const initialChange = await removeMirrorUrls(
    context.mirror,
    agentChange,
    listPackageMirrors(context.services.sandboxes.env),
  );
  const stages = await planStages(context, initialChange);
  const testStages = stages.filter(({ kind }) => kind === "test");
  const testCommand = joinTestCommands(stages);
  const formatCommand =
    (await readProject(context)).commands.format ?? (await readProject(context, initialChange)).commands.format;
  const initialInspection = await inspectChange(context, initialChange, testCommand);
  const unchecked = { change: initialChange, verification: { inspection: initialInspection, stages: [] } };
  if (isRejected(initialInspection) || (!formatCommand && stages.length === 0)) return unchecked;

  await using changeRunner = new StageRunner(context);
  await using baseRunner = new StageRunner(context);
  // Only a failure of the base can prove a fix without tests. Until the change is loaded, one sandbox serves both.
  const initialTestsOnly = await removeFix(context.mirror, initialChange, testCommand);
  if (!initialTestsOnly.pack) await runOnBase(changeRunner, testStages);
  const setup = await changeRunner.findSetupFailure(initialChange);
  if (setup) return { ...unchecked, verification: { ...unchecked.verification, setup } };

  const formatted = formatCommand
    ? await formatChange({ changeRunner, baseRunner }, initialChange, formatCommand)
    : undefined;
  const change = formatted?.change ?? initialChange;
  const isReformatted = change.tree !== initialChange.tree;
  const inspection = isReformatted ? await inspectChange(context, change, testCommand) : initialInspection;
  const testsOnly = isReformatted ? await removeFix(context.mirror, change, testCommand) : initialTestsOnly;
  const results = await compareStages(stages, { change, testsOnly, changeRunner, baseRunner });
  return { change, verification: { inspection, stages: [...(formatted ? [formatted.result] : []), ...results] } };
}

export const joinTestCommands = (stages: readonly { kind: string; command: string }[]): string =>
  stages.flatMap(({ kind, command }) => (kind === "test" ? [command] : [])).join("\n");

/** Runs `stages` on the unmodified base. A run repeats a stage there only for another `attempt`. */
export async function runOnBase(
  runner: StageRunner,
  stages: readonly PlannedStage[],
  attempt = 1,
): Promise<CommandReport[]> {
  const reports = [];
  for (const stage of stages.filter(({ unmetRequirement }) => !unmetRequirement)) {
    reports.push(await runner.runStage(undefined, stage, attempt));
  }
  return reports;
}

/** Returns the report of each test stage on the unmodified base. */
export async function runBaseTests(context: CodingContext, attempt = 1): Promise<CommandReport[]> {
  await using runner = new StageRunner(context);
  return await runOnBase(
    runner,
    (await planStages(context)).filter(({ kind }) => kind === "test"),
    attempt,
  );
}

export async function inspectChange(
  context: CodingContext,
  change: ChangeSet,
  testCommand?: string,
): Promise<Inspection> {
  const { mirror, base, services } = context;
  const inspection = await inspectDiff(context, change, testCommand);
  // A rebase adds nothing that is not already pushed.
  if (base.publishedCommit) return inspection;
  const leakPaths = await listMirrorLeaks(mirror, change, listPackageMirrors(services.sandboxes.env));
  const secrets = [
    ...inspection.secrets,
    ...leakPaths.map((path) => ({ path, kind: "address of a private package mirror" })),
  ];
  return { ...inspection, secrets, rawLfsFiles: await listRawLfsFiles(mirror, change) };
}

async function inspectDiff(
  { mirror, base }: CodingContext,
  change: ChangeSet,
  testCommand?: string,
): Promise<Inspection> {
  const inspection = inspectPatch(await loadFullTexts(mirror, change, await readDiff(mirror, change)), testCommand);
  if (!base.publishedCommit || inspection.secrets.length === 0) return inspection;
  const unpublished = { base: base.publishedCommit, tree: change.tree };
  const files = await loadFullTexts(mirror, unpublished, await computeDiff(mirror, unpublished.base, unpublished.tree));
  const { secrets: added } = inspectPatch(files, undefined);
  const secrets = inspection.secrets.filter((secret) => added.some((other) => isDeepStrictEqual(secret, other)));
  return { ...inspection, secrets };
}

async function loadFullTexts(mirror: GitMirror, { base, tree }: Omit<ChangeSet, "pack">, diffs: readonly FileDiff[]) {
  const files: PatchFile[] = [];
  for (const file of diffs) {
    const fullText = needsFullText(file) && {
      before: await readTextFile(mirror, base, file.oldPath),
      after: await readTextFile(mirror, tree, file.path),
    };
    files.push({ ...file, ...fullText });
  }
  return files;
}
