import { z } from "zod";
import { wrapUntrustedText } from "../../agent/prompts.ts";
import type { CodingContext } from "../../coding/context.ts";
import { formatPatch, readDiff } from "../../coding/diffs.ts";
import { type ChangeSet, changeSetSchema } from "../../git/change-set.ts";
import { filterChangeByPaths, listChangeEntries } from "../../git/changes.ts";
import { rebaseChange } from "../../git/merge.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";

const MAX_PATCH_LENGTH = 60_000;

const CONFLICT_PROMPT =
  "You made this change before, and it was approved, but the branch has since moved into conflict with it. The checkout is the new branch, with your edits to the non-conflicting files already applied. Redo the rest of the change, and keep the branch's new changes. This is your earlier patch for the conflicting files:";

/** The implementer's first message, and the change that its workspace starts with. */
export const initialPromptSchema = z.object({ message: z.string(), start: changeSetSchema.optional() });
type InitialPrompt = z.infer<typeof initialPromptSchema>;

/** Rebases the non-conflicting files of `outdatedChange` onto `base`, and appends the patch of the others to `task`. */
export async function reapplyChange(
  { mirror, base }: CodingContext,
  outdatedChange: ChangeSet,
  task: string,
): Promise<InitialPrompt> {
  const fullRebase = await rebaseChange(mirror, outdatedChange, base.commit);
  if ("change" in fullRebase) return { message: task, start: fullRebase.change };

  const changedPaths = (await listChangeEntries(mirror, outdatedChange)).map(({ path }) => path);
  const cleanPaths = changedPaths.filter((path) => !fullRebase.conflicts.includes(path));
  const cleanChange = await filterChangeByPaths(mirror, outdatedChange, cleanPaths);
  const partialRebase = await rebaseChange(mirror, cleanChange, base.commit);
  const initialChange = "change" in partialRebase ? partialRebase.change : undefined;

  const appliedPaths = initialChange ? cleanPaths : [];
  const remainingFiles = (await readDiff(mirror, outdatedChange)).filter(({ path }) => !appliedPaths.includes(path));
  const patch = wrapUntrustedText("earlier patch", truncateMiddle(formatPatch(remainingFiles), MAX_PATCH_LENGTH));
  return { message: `${task}\n\n${CONFLICT_PROMPT}\n\n${patch}`, start: initialChange };
}
