import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { scanKeys } from "../../src/storage/key-scan.ts";
import { openStore } from "../../src/storage/store.ts";

/** Starts a Redis server for the current test. `open` opens another store on the same data, as a second process would. */
export async function startStore() {
  const resources = new AsyncDisposableStack();
  onTestFinished(() => resources.disposeAsync());
  const dataDir = await mkdtemp(join(tmpdir(), "claw-"));
  resources.defer(() => rm(dataDir, { recursive: true, force: true }));
  const openSharedStore = async () => {
    const store = await openStore({ redisUrl: undefined, dataDir }, pino({ level: "silent" }));
    resources.defer(store.close);
    return store;
  };
  return { ...(await openSharedStore()), dataDir, open: openSharedStore };
}

/** Returns the entries that a backup of `store` would hold. */
export async function exportKeys(store): Promise<any[]> {
  const lastStates = new Map((await Array.fromAsync(scanKeys(store))).map((state) => [state.key, state]));
  return [...lastStates.values()].filter(({ type }) => type !== "none");
}
