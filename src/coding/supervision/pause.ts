import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { wrapUntrustedText } from "../../agent/prompts.ts";
import { defineStateKey } from "../../engine/state-store.ts";
import { changeSetSchema } from "../../git/change-set.ts";
import { importChange } from "../../git/changes.ts";
import { computeDiff } from "../../git/diff.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";
import { formatPatch } from "../diffs.ts";
import * as messages from "../messages.ts";
import { isOperatorAttached, setAttachTarget } from "./attach-sessions.ts";
import type { SupervisedWorkspace } from "./workspace.ts";

const POLL_INTERVAL_MS = 200;
const POLLS_PER_CHECKPOINT = 10;
const MAX_PATCH_LENGTH = 20_000;

const OPERATOR_EDITS_PROMPT =
  "I paused you and edited the files by hand, as shown below. The edits are already in your working directory and are now part of the change. Keep them and build on them, read those files again before you edit them, and cover them in your summary. If one of them breaks something, fix it and say so.";

/** Stored for the duration of the session, so that another worker can report the edits after a crash. */
const attachSessionSchema = z.object({ id: z.string(), before: changeSetSchema });
type AttachSession = z.infer<typeof attachSessionSchema>;

/** Called between agent steps. Waits while an operator is attached, then adds their edits to the run's steering. */
export async function pauseForOperator(agentWorkspace: SupervisedWorkspace): Promise<void> {
  const { run, services } = agentWorkspace.context;
  const key = defineStateKey(`${agentWorkspace.name}/visit`, attachSessionSchema.nullable());
  const [storedSession, isAttached] = await Promise.all([run.load(key), isOperatorAttached(services.redis, run.id)]);
  if (!storedSession && !isAttached) return;

  const session = storedSession ?? { id: randomUUID(), before: await agentWorkspace.loadCheckpoint() };
  await run.save(key, session);
  if (isAttached) {
    await postSessionStatus(agentWorkspace, `${session.id}/began`, messages.OPERATOR_ATTACHED);
    await run.runUnmetered(() => waitUntilDetached(agentWorkspace));
  }
  await reportEdits(agentWorkspace, session);
  await run.save(key, null);
}

/** The run stays `running` and this worker keeps the sandbox, so neither the reaper nor E2B destroys it. */
async function waitUntilDetached(agentWorkspace: SupervisedWorkspace): Promise<void> {
  const { run, services } = agentWorkspace.context;
  const { sandbox } = await agentWorkspace.open();
  const target = { sandboxId: sandbox.id, kind: services.sandboxes.kind, machine: hostname() };
  try {
    for (let pollCount = 1; !run.signal.aborted && (await isOperatorAttached(services.redis, run.id)); pollCount++) {
      // Set on every poll, because each attaching process clears the target in case a dead worker left it.
      await setAttachTarget(services.runs, run.id, { ...target, hosts: run.settings.network });
      await sleep(POLL_INTERVAL_MS);
      if (pollCount % POLLS_PER_CHECKPOINT === 0) await agentWorkspace.trySaveCheckpoint();
    }
    await agentWorkspace.trySaveCheckpoint();
  } finally {
    await setAttachTarget(services.runs, run.id, null);
  }
  run.signal.throwIfAborted();
}

async function reportEdits(agentWorkspace: SupervisedWorkspace, { id, before }: AttachSession): Promise<void> {
  const { run, mirror, services } = agentWorkspace.context;
  const limitError = await agentWorkspace.trySaveCheckpoint();
  const after = await agentWorkspace.loadCheckpoint();
  await importChange(mirror, before);
  const files = await computeDiff(mirror, before.tree, after.tree);
  if (files.length > 0 || limitError) {
    const patch = formatPatch(files);
    const edits = `${files.map(({ status, path }) => `${status} ${path}`).join("\n")}\n\n${patch}`;
    const limitNotice = limitError ? `Not saved, and not shown: ${limitError.message}\n\n` : "";
    const message = `${OPERATOR_EDITS_PROMPT}\n\n${wrapUntrustedText("edits", truncateMiddle(limitNotice + edits, MAX_PATCH_LENGTH))}`;
    await run.saveArtifact(`by-hand-${id}.patch`, patch);
    await services.runs.steer(run.id, `visit/${id}`, message);
  }
  await postSessionStatus(agentWorkspace, `${id}/ended`, messages.formatOperatorDetached(files.length));
}

/** Bypasses `run.reportStatus`, which deduplicates by text, because a run can have many attach sessions. */
function postSessionStatus(
  { context: { run, services } }: SupervisedWorkspace,
  key: string,
  markdown: SafeMarkdown,
): Promise<void> {
  return services.runs.appendToJournal(run.id, { type: "status", markdown }, `visit/${key}`);
}
