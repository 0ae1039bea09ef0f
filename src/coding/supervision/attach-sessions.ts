// Coordinates `claw runs attach` with a run's worker. The two processes share only Redis.

import type { Redis } from "ioredis";
import { z } from "zod";
import type { RunStore } from "../../engine/run-store.ts";
import { defineStateKey } from "../../engine/state-store.ts";
import { isHeld, type Semaphore } from "../../storage/leases.ts";

const attachTargetSchema = z.object({
  sandboxId: z.string(),
  kind: z.enum(["local", "e2b"]),
  machine: z.string(),
  hosts: z.array(z.string()),
});

const ATTACH_TARGET_KEY = defineStateKey("visit/offer", attachTargetSchema.nullable());

/** The sandbox of a paused agent. */
export type AttachTarget = z.infer<typeof attachTargetSchema>;

/** The attaching process holds this lock on a lease, so it expires if that process is killed. */
export const getAttachLock = (runId: string): Semaphore => ({ name: `visit:${runId}` });

export const isOperatorAttached = (redis: Redis, runId: string): Promise<boolean> =>
  isHeld(redis, getAttachLock(runId));

export const setAttachTarget = (runs: RunStore, runId: string, target: AttachTarget | null): Promise<void> =>
  runs.getStateStore(runId).set(ATTACH_TARGET_KEY, target);

export async function readAttachTarget(runs: RunStore, runId: string): Promise<AttachTarget | undefined> {
  return (await runs.getStateStore(runId).get(ATTACH_TARGET_KEY)) ?? undefined;
}
