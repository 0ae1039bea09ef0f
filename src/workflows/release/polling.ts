import { z } from "zod";
import { formatEnqueued, formatMerged, formatWaitingForMerge } from "../../approvals/actions/messages.ts";
import type { Run } from "../../engine/run.ts";
import { readMergeability } from "../../github/mergeability.ts";
import { readReleaseRuns, type Tag, workflowRunSchema } from "../../github/releases.ts";
import { type SafeMarkdown, safeMarkdownSchema } from "../../lib/safe-markdown.ts";
import { MINUTE_MS } from "../../lib/time.ts";
import * as messages from "./messages.ts";

/** If no GitHub Actions run starts within this time, the release is assumed to trigger none. */
const ACTIONS_START_TIMEOUT_MS = 3 * MINUTE_MS;

/** Waits until pull request `number` leaves the merge queue, and returns the result. A removal also gets a notice. */
export function followMergeQueue(run: Run, number: number): Promise<SafeMarkdown> {
  const options = { key: `dequeued/${number}`, intervalMs: 5 * MINUTE_MS, summary: formatEnqueued(number) };
  return run.pollUntil(options, safeMarkdownSchema, async () => {
    const pullRequest = await readMergeability(run.client, number);
    if (pullRequest?.item.state === "MERGED") return formatMerged(number);
    if (pullRequest?.isInMergeQueue) return undefined;
    const notice = messages.formatQueueRemoval(number, pullRequest?.queueRemovalReason);
    await run.postNotice("dequeued", notice);
    return notice;
  });
}

/** Returns the merge commit of pull request `number`, or null if it was closed without merging. */
export function waitForMerge(run: Run, number: number): Promise<string | null> {
  const options = {
    key: `merged/${number}`,
    intervalMs: 15 * MINUTE_MS,
    summary: formatWaitingForMerge(number),
  };
  return run.pollUntil(options, z.string().nullable(), async () => {
    const pullRequest = await readMergeability(run.client, number);
    if (pullRequest?.item.state === "OPEN") return undefined;
    return (pullRequest?.item.state === "MERGED" && pullRequest.mergeSha) || null;
  });
}

/** Waits for the GitHub Actions runs that `tag` triggered, and posts their conclusions. */
export async function reportActionsRuns(run: Run, tag: Tag): Promise<void> {
  const releasedAt = await run.step("released-at", z.number(), async () => Date.now());
  const options = { key: "workflows", intervalMs: MINUTE_MS, summary: messages.formatWaitingForActions(tag.name) };
  const finishedRuns = await run.pollUntil(options, z.array(workflowRunSchema), async () => {
    const actionsRuns = await readReleaseRuns(run.client, tag);
    const isFinished =
      actionsRuns.length > 0
        ? actionsRuns.every(({ conclusion }) => conclusion)
        : Date.now() > releasedAt + ACTIONS_START_TIMEOUT_MS;
    return isFinished ? actionsRuns : undefined;
  });
  if (finishedRuns.length === 0) return run.reportStatus(messages.NO_ACTIONS_RUNS);
  await run.postNotice("workflows", messages.formatActionsResults(tag.name, finishedRuns));
}
