import { once } from "node:events";
import type { Logger } from "pino";
import { startApp } from "../app/server.ts";
import { listMissingVariables, listSecrets, readEnv } from "../config/env.ts";
import { readVariables } from "../config/env-file.ts";
import { createLogger } from "../config/logger.ts";

/** Most hosts kill a process 30 s after SIGTERM. A job that is interrupted resumes in another worker. */
const SHUTDOWN_TIMEOUT_MS = 25_000;

/** Runs until SIGINT or SIGTERM. */
export async function runServer(mode: "serve" | "worker"): Promise<void> {
  const missing = listMissingVariables(readVariables());
  if (mode === "serve" && missing.length > 0) await (await import("./setup/setup.ts")).offerSetup(missing);
  const variables = readVariables();
  const env = readEnv(variables);
  const log = createLogger(env.LOG_LEVEL, listSecrets(env));
  const isTraced = env.OTEL_EXPORTER_OTLP_ENDPOINT ?? env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT;
  const flushTraces = isTraced ? (await import("../app/tracing.ts")).startTraceExport(variables, log) : undefined;
  // Workers start before `startApp` returns, so a signal during start-up must also shut them down gracefully.
  const stopRequested = waitForStopSignal(log);
  const app = await startApp(mode, env, log);
  log.info({ url: app.url, sandbox: app.services.sandboxes.kind }, "Claw is ready");
  app.services.sandboxes
    .checkAvailability()
    .catch((error: Error) => log.warn(`Triage works, but coding will not. ${error.message}`));

  await stopRequested;
  await app.close();
  await flushTraces?.();
}

/** Resolves on the first SIGINT or SIGTERM. A second signal terminates the process immediately. */
async function waitForStopSignal(log: Logger): Promise<void> {
  const listenerController = new AbortController();
  await Promise.race(["SIGINT", "SIGTERM"].map((name) => once(process, name, { signal: listenerController.signal })));
  listenerController.abort();
  log.info("Shutting down");
  setTimeout(() => process.exit(1), SHUTDOWN_TIMEOUT_MS).unref();
}
