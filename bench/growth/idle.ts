import { setTimeout as sleep } from "node:timers/promises";
import { launchClaw, REPO } from "../../fakes/claw.ts";
import { readInfoField } from "./redis-info.ts";

const PROPOSAL_COUNT = 500;
const BATCH_SIZE = 20;
const IDLE_SECONDS = 60;

/** Counts Redis commands, including those inside scripts, in the minute after the last of 500 proposals was posted. */
export async function measureIdleCommands() {
  const issues = Array.from({ length: 2 * PROPOSAL_COUNT }, (_, index) => ({
    number: index + 1,
    title: `Crash in module ${Math.floor(index / 2)}`,
    body: "It crashes.",
    author: "outsider",
  }));
  const claw = await launchClaw({ issues, env: { CLAW_LEASE_SECONDS: "30" } });
  await using _cleanup = { [Symbol.asyncDispose]: () => claw.close() };
  const { redis, proposals } = claw.services;
  const maintainer = claw.github.actAs("maintainer");
  for (let count = 1; count <= PROPOSAL_COUNT; count++) {
    await maintainer.createComment(REPO, 2 * count - 1, `/claw triage #${2 * count}`);
    if (count % BATCH_SIZE === 0) await claw.waitUntilIdle();
  }
  const pendingCount = (await proposals.listOpen()).length;
  if (pendingCount !== PROPOSAL_COUNT) throw new Error(`${pendingCount} proposals are pending.`);
  // The delayed updates of the last runs' comments are not idle work.
  await sleep(5000);

  const initialCount = await readInfoField(redis, "total_commands_processed");
  await sleep(IDLE_SECONDS * 1000);
  const commandCount = (await readInfoField(redis, "total_commands_processed")) - initialCount;
  return [{ name: "growth-idle", ours: commandCount / IDLE_SECONDS, unit: "Redis commands a second" }];
}
