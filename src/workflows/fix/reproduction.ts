// Holds a fix to the reproduction that `/claw verify` stored for its issue.
import { z } from "zod";
import { loadPrompt, wrapUntrustedText } from "../../agent/prompts.ts";
import { openCheckout } from "../../coding/checkout.ts";
import type { CodingContext } from "../../coding/context.ts";
import { failUntilResumed } from "../../coding/implementation-loop.ts";
import type { VerifiedWork } from "../../coding/implementer.ts";
import { readProject } from "../../coding/project/project.ts";
import {
  type BugReproduction,
  createReproductionStore,
  reproductionResultSchema,
  runReproduction,
  type StoredReproduction,
  storedReproductionSchema,
  writeReproductionFiles,
} from "../../coding/reproduction.ts";
import type { ChangeSet } from "../../git/change-set.ts";
import { importChange } from "../../git/changes.ts";
import * as messages from "./messages.ts";
import type { FixRequest } from "./plan.ts";

const STILL_FAILING_PROMPT =
  "On a clean checkout of your change, the original reproduction does not pass, and making it pass is the task. Find the cause and fix it. This is its output:";

/** A reproduction was confirmed only for the default branch, so it does not apply to another one. */
export function loadReproduction({ run, services, base }: CodingContext, { item }: FixRequest) {
  return run.step("reproduction", storedReproductionSchema.optional(), async () =>
    item && base.isDefaultBranch
      ? createReproductionStore(services.redis, run.record.repoId, item.pin.number).get()
      : undefined,
  );
}

export function appendReproduction(task: string, stored: StoredReproduction | undefined): string {
  if (!stored) return task;
  const { files, command, failureOutput } = stored.reproduction;
  return [
    task,
    loadPrompt(stored.isFixed ? "fix/regression-test" : "fix/reproduction"),
    wrapUntrustedText("command", command),
    wrapUntrustedText("output while the bug is present", failureOutput),
    wrapUntrustedText("files", files.map(({ path }) => path).join("\n") || "none"),
  ].join("\n\n");
}

/** Returns the change that adds the files of the reproduction to the base, if it has any. */
export async function createReproductionChange(
  context: CodingContext,
  stored: StoredReproduction | undefined,
): Promise<ChangeSet | undefined> {
  if (!stored?.reproduction.files.length) return undefined;
  const { workspace, close } = await openCheckout(context, undefined);
  await writeReproductionFiles(workspace, stored.reproduction);
  const change = await workspace.captureChange();
  await close();
  await importChange(context.mirror, change);
  return change;
}

async function runOnChange(context: CodingContext, reproduction: BugReproduction, change: ChangeSet) {
  await importChange(context.mirror, change);
  const { workspace, close } = await openCheckout(context, await readProject(context, change), change);
  const result = await runReproduction(context, workspace, reproduction);
  await close();
  return result;
}

/**
 * Returns a check that gives feedback for the implementer until the reproduction passes. It restores the original
 * files, so editing them does not help.
 */
export function createReproductionCheck(context: CodingContext, stored: StoredReproduction | undefined) {
  const { run } = context;
  let failureCount = 0;
  return async ({ change }: VerifiedWork, workKey: string): Promise<string | undefined> => {
    if (!stored) return undefined;
    const key = `${workKey}/reproduction`;
    const { status, output } = await run.step(key, reproductionResultSchema, () =>
      runOnChange(context, stored.reproduction, change),
    );
    if (status === "passing") return undefined;
    failureCount++;
    if (await run.step(`${key}/at-limit`, z.boolean(), async () => failureCount >= run.settings.rounds)) {
      await failUntilResumed(run, `${key}/gave-up`, async () => messages.formatReproductionFailing(output));
      failureCount = 0;
    }
    return `${STILL_FAILING_PROMPT}\n\n${wrapUntrustedText("reproduction", output)}`;
  };
}
