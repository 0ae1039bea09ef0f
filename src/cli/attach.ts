import { setTimeout as sleep } from "node:timers/promises";
import { createSandboxes } from "../app/services.ts";
import { withStorageServices } from "../app/storage-services.ts";
import {
  type AttachTarget,
  getAttachLock,
  readAttachTarget,
  setAttachTarget,
} from "../coding/supervision/attach-sessions.ts";
import { readSandboxEnv, type SandboxEnv } from "../config/env.ts";
import { readVariables } from "../config/env-file.ts";
import type { RunRecord } from "../engine/record.ts";
import type { RunStore } from "../engine/run-store.ts";
import { OperatorError } from "../lib/user-error.ts";
import { type Sandbox, SandboxTerminatedError } from "../sandbox/sandbox.ts";
import { WORK_TREE } from "../sandbox/workspace/scripts.ts";
import { Lease } from "../storage/leases.ts";
import { requireRun } from "./runs.ts";

const POLL_INTERVAL_MS = 200;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

const SHELL_ENDED_MESSAGE =
  "The shell was closed because the run stopped or moved to another sandbox. The run keeps the edits in its last checkpoint; it takes one every two seconds.";

/** Pauses a run's agent and opens a shell in its sandbox on this terminal. */
export function attachToRun(id: string): Promise<void> {
  const env = readSandboxEnv(readVariables());
  return withStorageServices(async ({ runs, redis }) => {
    const run = await requireRun(runs, id);
    requireAttachableRun(run);
    if (!process.stdin.isTTY) throw new OperatorError("`claw runs attach` opens a shell, so it needs a terminal.");

    const lease = new Lease(redis, env.CLAW_LEASE_SECONDS * 1000, { id: run.id, rank: 0 });
    const session = new AbortController();
    const abortSession = () => session.abort(new OperatorError("Interrupted. The agent resumes."));
    for (const signal of SIGNALS) process.on(signal, abortSession);
    try {
      if (!(await lease.acquire([getAttachLock(run.id)])))
        throw new OperatorError(`Someone else is attached to run ${run.id}.`);
      console.error("Waiting for the agent to finish its step. Ctrl-C cancels.");
      const target = await waitForAttachTarget(runs, run.id, session.signal);
      const sandbox = await connectToSandbox(env, target);
      console.error("The agent is paused. It resumes with your edits when you exit this shell.");
      const shell = sandbox.openShell({ cwd: WORK_TREE, hosts: target.hosts, signal: session.signal });
      await Promise.all([shell.finally(() => session.abort()), watchAttachTarget(runs, run.id, target, session)]);
      console.error("The agent resumes.");
    } catch (error) {
      throw error instanceof SandboxTerminatedError ? new OperatorError(SHELL_ENDED_MESSAGE) : error;
    } finally {
      // The shell must be closed before releasing the lease resumes the agent.
      session.abort();
      await lease.release();
      for (const signal of SIGNALS) process.off(signal, abortSession);
    }
  });
}

function requireAttachableRun({ id, queue, state }: RunRecord): void {
  const prefix = `Run ${id} has no sandbox to attach to`;
  if (queue !== "coding") throw new OperatorError(`${prefix}: it changes no code.`);
  if (state === "waiting")
    throw new OperatorError(`${prefix}: it is waiting, and holds one only while its agent works.`);
  if (state !== "queued" && state !== "running") throw new OperatorError(`${prefix}: it has ended (${state}).`);
}

async function waitForAttachTarget(runs: RunStore, id: string, signal: AbortSignal): Promise<AttachTarget> {
  await setAttachTarget(runs, id, null);
  for (; ; await sleep(POLL_INTERVAL_MS)) {
    signal.throwIfAborted();
    const target = await readAttachTarget(runs, id);
    if (target) return target;
    requireAttachableRun(await requireRun(runs, id));
  }
}

async function connectToSandbox(env: SandboxEnv, { kind, sandboxId, machine }: AttachTarget): Promise<Sandbox> {
  if (kind === "e2b" && !env.E2B_API_KEY)
    throw new OperatorError("The sandbox is on E2B. Set E2B_API_KEY to attach to it.");
  const sandboxes = await createSandboxes(kind === "local" ? { ...env, E2B_API_KEY: undefined } : env);
  return sandboxes.connect(sandboxId).catch((error: unknown) => {
    if (kind === "e2b" || !(error instanceof SandboxTerminatedError)) throw error;
    throw new OperatorError(
      `The sandbox is on the machine ${machine}, and not in ${env.CLAW_DATA_DIR} here. Attach there, with its worker's CLAW_DATA_DIR.`,
    );
  });
}

/** Aborts `session` when the run stops offering this sandbox, because later edits would be lost. */
async function watchAttachTarget(
  runs: RunStore,
  id: string,
  target: AttachTarget,
  session: AbortController,
): Promise<void> {
  for (; !session.signal.aborted; await sleep(POLL_INTERVAL_MS)) {
    if ((await readAttachTarget(runs, id))?.sandboxId !== target.sandboxId)
      session.abort(new OperatorError(SHELL_ENDED_MESSAGE));
  }
}
