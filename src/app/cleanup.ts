import type { Logger } from "pino";
import type { BacklogService } from "../backlog/sync/backlog-service.ts";
import type { GitMirrorCache } from "../git/mirror-cache.ts";
import { HOUR_MS, MINUTE_MS } from "../lib/time.ts";
import type { SandboxProvider } from "../sandbox/sandbox.ts";
import type { Store } from "../storage/store.ts";

const INITIAL_DELAY_MS = 5 * MINUTE_MS;
const INTERVAL_MS = 6 * HOUR_MS;

interface CleanupDependencies {
  backlogs: BacklogService;
  mirrors: GitMirrorCache;
  sandboxes: SandboxProvider;
  store: Store;
  log: Logger;
}

/** Frees the disk space of stale caches and deleted data. A failed step is logged, and the others still run. */
export async function runCleanup({ backlogs, mirrors, sandboxes, store, log }: CleanupDependencies): Promise<void> {
  const steps = {
    indexes: () => backlogs.pruneSnapshots(),
    mirrors: () => mirrors.prune(),
    sandboxes: () => sandboxes.pruneSnapshots(),
    store: () => store.compact(),
  };
  for (const [step, runStep] of Object.entries(steps)) {
    await runStep().catch((error: unknown) => log.warn({ err: error, step }, "A cleanup step failed"));
  }
}

/**
 * Calls `runCleanup` on a timer and returns the stop function. A queued job would run in only one process, but each
 * machine has its own disk.
 */
export function scheduleCleanup(dependencies: CleanupDependencies): () => Promise<void> {
  let currentCleanup: Promise<void> | undefined;
  const startCleanup = () => {
    timer = setTimeout(startCleanup, INTERVAL_MS);
    currentCleanup = runCleanup(dependencies);
  };
  let timer = setTimeout(startCleanup, INITIAL_DELAY_MS);
  return async () => {
    clearTimeout(timer);
    await currentCleanup;
  };
}
