import { type Handler, Hono } from "hono";
import type { Redis } from "ioredis";
import pTimeout from "p-timeout";
import type { Env } from "../../config/env.ts";
import type { Task } from "../../queue/job-queue.ts";
import { isPaused } from "../../storage/pause.ts";
import type { ServiceName } from "../../storage/service-health.ts";
import type { MetricsDependencies } from "./metrics.ts";
import { OutcomeCounter } from "./outcome-counter.ts";
import type { DashboardDependencies } from "./routes.ts";

const HEALTH_TIMEOUT_MS = 3000;

export interface Site {
  routes: Hono;
  /** Wraps `task` so that its jobs are recorded in the metrics, if those are enabled. */
  instrumentTask<Dependencies>(task: Task<Dependencies>): Task<Dependencies>;
}

/** Always serves `/healthz`. The metrics and the dashboard, with their libraries, are loaded only if `env` enables them. */
export async function createSite(
  appDependencies: Omit<DashboardDependencies & MetricsDependencies, "outcomes" | "githubUrl" | "serviceNames">,
  env: Env,
  { hasPages }: { hasPages: boolean },
): Promise<Site> {
  const { CLAW_METRICS_TOKEN: token, CLAW_DASHBOARD_PASSWORD: password, githubUrl } = env;
  const serviceNames: ServiceName[] = env.TELEGRAM_BOT_TOKEN ? ["github", "model", "telegram"] : ["github", "model"];
  const dependencies = { ...appDependencies, outcomes: new OutcomeCounter(appDependencies), githubUrl, serviceNames };
  const routes = new Hono().get("/healthz", createHealthHandler(dependencies.redis));

  const metrics = token ? new (await import("./metrics.ts")).Metrics(dependencies, token) : undefined;
  if (metrics) routes.get("/metrics", metrics.handleScrape);
  if (hasPages && (password || dependencies.pageLinks)) {
    const { createDashboard } = await import("./routes.ts");
    routes.route("/", createDashboard(dependencies, password));
  }
  return { routes, instrumentTask: (task) => metrics?.instrumentTask(task) ?? task };
}

/** Checks only Redis, because restarting the process would fix neither a GitHub outage nor a pause. */
function createHealthHandler(redis: Redis): Handler {
  return async (c) => {
    c.header("cache-control", "no-store");
    try {
      // While disconnected, each probe would add a command to the client's offline queue.
      if (redis.status !== "ready") throw new Error(`The Redis connection status is ${redis.status}.`);
      const isAppPaused = await pTimeout(isPaused(redis), { milliseconds: HEALTH_TIMEOUT_MS });
      return c.json({ status: isAppPaused ? "paused" : "ok" });
    } catch {
      return c.json({ status: "Redis does not answer" }, 503);
    }
  };
}
