import { createContext, Script } from "node:vm";

const MAX_ATTEMPTS = 3;

// Only `node:vm` can interrupt synchronous code, including a backtracking regular expression.
const context = createContext();
const callScript = new Script("compute()");

function getThreadCpuMs(): number {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
}

/**
 * Returns the result of `compute`, or undefined if it needs more than about `limitMs` of CPU time. `compute` must be
 * synchronous and free of side effects, because it can be interrupted anywhere and called again.
 */
export function runWithCpuLimit<T>(limitMs: number, compute: () => T): T | undefined {
  let timeoutMs = limitMs;
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const startMs = getThreadCpuMs();
    context.compute = compute;
    try {
      return callScript.runInContext(context, { timeout: Math.ceil(timeoutMs) });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    } finally {
      context.compute = undefined;
    }
    // `timeout` is wall-clock time. On an overloaded host it expires early, so it is scaled to the thread's CPU share.
    const usedMs = getThreadCpuMs() - startMs;
    if (usedMs > limitMs / 2) break;
    timeoutMs *= limitMs / Math.max(usedMs, limitMs / 10);
  }
  return undefined;
}
