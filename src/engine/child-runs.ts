import type { JobQueue, TaskRef } from "../queue/job-queue.ts";
import type { RunRecord } from "./record.ts";
import type { RunStore } from "./run-store.ts";

/** Enqueued with the parent's id whenever one of its child runs changes. */
export const CHILD_PROGRESS_TASK: TaskRef = { name: "child-news", queue: "comments" };

/** Returns the key of the signal that a parent receives when the child run is done. */
export const getChildDoneKey = (childId: string): string => `done/${childId}`;

export async function notifyParentRun(
  { jobs, runs }: { jobs: JobQueue; runs: RunStore },
  { id, parentId, state }: RunRecord,
): Promise<void> {
  if (!parentId) return;
  await jobs.enqueueTask(CHILD_PROGRESS_TASK, parentId);
  if (state === "done") await runs.sendSignal(parentId, getChildDoneKey(id), true);
}
