import { defineStateKey } from "../../engine/state-store.ts";
import type { ChangeSet } from "../../git/change-set.ts";
import { importChange, listChangeEntries } from "../../git/changes.ts";
import { WORK_TREE } from "../../sandbox/workspace/scripts.ts";
import { buildProjectRunOptions, buildProjectScript } from "../checkout.ts";
import { readDiff } from "../diffs.ts";
import { buildCommandReport, type CommandReport, commandReportSchema, isFailing } from "./report.ts";
import type { StageRunner } from "./stage-runner.ts";
import type { StageResult } from "./verdict.ts";

/** Formats `change`, unless it is the output of an earlier call, and compares a failure with the base. */
export async function formatChange(
  { changeRunner, baseRunner }: { changeRunner: StageRunner; baseRunner: StageRunner },
  initialChange: ChangeSet,
  command: string,
): Promise<{ change: ChangeSet; result: StageResult }> {
  const { run } = changeRunner.context;
  const getReportKey = async (change: ChangeSet) =>
    defineStateKey(await changeRunner.getResultKey(change, ["format", command]), commandReportSchema);
  const storedReport = await run.load(await getReportKey(initialChange));
  const { change, report } = storedReport
    ? { change: initialChange, report: storedReport }
    : await applyFormatter(changeRunner, initialChange, command);
  await run.save(await getReportKey(change), report);

  const baseStage = { kind: "lint", command, isPrerequisite: false, prerequisites: [] } as const;
  const baseReport = isFailing(report) ? await baseRunner.runStage(undefined, baseStage) : undefined;
  return { change, result: { kind: "format", command, report, baseReport } };
}

/** Applies the formatter's output to the files in `change`, except those that it would also reformat on the base. */
async function applyFormatter(
  runner: StageRunner,
  change: ChangeSet,
  command: string,
): Promise<{ change: ChangeSet; report: CommandReport }> {
  const { mirror } = runner.context;
  const { report, blobs: formatted } = await runFormatter(runner, change, command);
  const rewritten = [...(await readChangedBlobs(runner, change))].flatMap(([path, before]) => {
    const after = formatted.get(path);
    return before && after && after !== before ? [{ path, after }] : [];
  });
  if (rewritten.length === 0 || isFailing(report)) return { change, report };

  const { blobs: unformattedOnBase } = await runFormatter(runner, undefined, command);
  const oldPaths = new Map((await readDiff(mirror, change)).map(({ path, oldPath }) => [path, oldPath]));
  const workspace = await runner.loadChange(change);
  for (const { path, after } of rewritten.filter(({ path }) => !unformattedOnBase.has(oldPaths.get(path) ?? path))) {
    await workspace.sandbox.writeFile(`${WORK_TREE}/${path}`, await mirror.readBlob(after));
  }
  const formattedChange = await workspace.captureChange();
  await importChange(mirror, formattedChange);
  return { change: formattedChange, report };
}

async function runFormatter(runner: StageRunner, initialChange: ChangeSet | undefined, command: string) {
  const workspace = await runner.loadChange(initialChange);
  const { result, change } = await workspace.run(buildProjectScript(command), buildProjectRunOptions(runner.context));
  return { report: buildCommandReport(command, result), blobs: await readChangedBlobs(runner, change) };
}

/** Maps each path that differs from the base to its blob hash, or to null if it is deleted. */
async function readChangedBlobs({ context }: StageRunner, change: ChangeSet): Promise<Map<string, string | null>> {
  return new Map((await listChangeEntries(context.mirror, change)).map(({ path, sha }) => [path, sha]));
}
