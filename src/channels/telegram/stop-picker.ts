import { canViewRun } from "../../commands/visibility.ts";
import { isActive } from "../../engine/record.ts";
import type { RunStore } from "../../engine/run-store.ts";
import { arrangeInRows, createButton } from "./buttons.ts";
import * as messages from "./messages.ts";
import type { ChatReply } from "./replies.ts";
import type { Sender } from "./sender.ts";

const MAX_LISTED_RUNS = 20;
const MAX_TITLE_LENGTH = 40;

/** Returns a Stop button for each active run of `sender` in repository `repoId`, or undefined unless there are several. */
export async function createStopPicker(runs: RunStore, sender: Sender, repoId: number): Promise<ChatReply | undefined> {
  const viewer = await sender.getViewer(await sender.openRepo(repoId));
  const activeRuns = (await runs.list({ repoId })).filter(
    (run) => isActive(run) && run.origin.actor === sender.link.login && canViewRun(viewer, run),
  );
  // Stopping a parent stops its children.
  const topLevelRuns = activeRuns.filter(({ parentId }) => !activeRuns.some(({ id }) => id === parentId));
  if (topLevelRuns.length < 2) return undefined;
  const buttons = topLevelRuns
    .slice(0, MAX_LISTED_RUNS)
    .map(({ id, title }) => createButton(`⏹ ${[...title].slice(0, MAX_TITLE_LENGTH).join("")} · ${id}`, "stop", id));
  return { markdown: messages.CHOOSE_RUN_TO_STOP, buttons: arrangeInRows(1, buttons) };
}
