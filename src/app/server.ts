import { once } from "node:events";
import { createServer } from "node:http";
import { isIPv6 } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import pTimeout from "p-timeout";
import type { Logger } from "pino";
import { createSite } from "../channels/dashboard/site.ts";
import { recoverMissedDeliveries } from "../channels/github/delivery-recovery.ts";
import { startWebhookRelay } from "../channels/github/webhook-relay.ts";
import { createWebhookRoutes } from "../channels/github/webhook-routes.ts";
import type { TelegramBot } from "../channels/telegram/bot.ts";
import { createRelayApp } from "../coding/codex/relay-endpoint.ts";
import type { Env } from "../config/env.ts";
import { OperatorError } from "../lib/user-error.ts";
import { scheduleCleanup } from "./cleanup.ts";
import createProbotApp, { loadProbotApp, WEBHOOK_PATH } from "./probot.ts";
import { type AppServices, openServices } from "./services.ts";
import { startAppWorkers, WORKFLOWS } from "./workers.ts";

/** A worker has its own variable, because it often shares `.env` and a machine with the server. */
const PORT_VARIABLES = { serve: "PORT", worker: "CLAW_WORKER_PORT" } as const;
/** How long startup waits for delivery recovery, which then continues in the background. */
const STARTUP_RECOVERY_TIMEOUT_MS = 5000;
/** How long shutdown waits for requests in progress before it closes their connections. */
const DRAIN_TIMEOUT_MS = 2000;

export interface App {
  services: AppServices;
  /** Undefined for a worker without CLAW_WORKER_PORT. */
  url: string | undefined;
  close(): Promise<void>;
}

/** Both modes run the queue workers. `serve` also receives webhooks and Telegram updates, and serves the dashboard. */
export async function startApp(mode: "serve" | "worker", env: Env, log: Logger): Promise<App> {
  // Disposed here only if startup fails. On success, `move` transfers the resources to `close`.
  await using resources = new AsyncDisposableStack();
  const services = resources.adopt(await openServices(env, log), ({ close }) => close());
  const isServer = mode === "serve";
  const dependencies = { ...services, webhooks: await loadProbotApp(createProbotApp(services), env, log) };
  const telegram = await createTelegramBot(services, env);
  const site = await createSite({ ...services, workflowNames: [...new Set(WORKFLOWS.map(({ name }) => name))] }, env, {
    hasPages: isServer,
  });
  resources.defer(scheduleCleanup(services));
  resources.defer(await startAppWorkers(dependencies, env, telegram?.tasks ?? [], site.instrumentTask));

  const routes = new Hono().onError((error, c) => {
    log.error({ err: error }, "A request failed");
    return c.text("Internal server error. The operator's log has the cause.\n", 500);
  });
  if (isServer) {
    routes.route(WEBHOOK_PATH, createWebhookRoutes(dependencies));
    routes.route("/", createRelayApp(services.redis));
    if (telegram?.webhookRoutes) routes.route("/", telegram.webhookRoutes);
  }
  // Mounted last, because the dashboard's sign-in middleware matches every path.
  routes.route("/", site.routes);

  const port = env[PORT_VARIABLES[mode]];
  const server =
    port === undefined ? undefined : resources.use(await startHttpServer(routes, env.HOST, port, PORT_VARIABLES[mode]));
  if (isServer && server) {
    if (env.WEBHOOK_PROXY_URL) {
      resources.defer(startWebhookRelay(env.WEBHOOK_PROXY_URL, `${server.url}${WEBHOOK_PATH}`, log));
    }
    // GitHub commands sent during the downtime must be stored before pending Telegram updates are.
    await pTimeout(recoverMissedDeliveries(dependencies), {
      milliseconds: STARTUP_RECOVERY_TIMEOUT_MS,
      message: false,
    });
    if (telegram) resources.defer(telegram.startListening());
  }
  const appResources = resources.move();
  return { services, url: server?.url, close: () => appResources.disposeAsync() };
}

async function createTelegramBot(services: AppServices, env: Env): Promise<TelegramBot | undefined> {
  const { links } = services;
  if (!env.TELEGRAM_BOT_TOKEN || !links) return undefined;
  // Imported lazily, so that an installation without a bot never loads grammY.
  const { TelegramBot } = await import("../channels/telegram/bot.ts");
  return new TelegramBot({ ...services, links }, env.TELEGRAM_BOT_TOKEN, env);
}

async function startHttpServer(routes: Hono, host: string, port: number, portVariable: string) {
  const server = createServer(getRequestListener(routes.fetch, { overrideGlobalObjects: false }));
  await once(server.listen(port, host), "listening").catch((error: Error) => {
    throw new OperatorError(`Cannot listen on ${host}:${port} (${error.message}). Set HOST or ${portVariable}.`);
  });
  const address = server.address();
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${typeof address === "object" ? address?.port : port}`,
    async [Symbol.asyncDispose]() {
      using _drainTimer = setTimeout(() => server.closeAllConnections(), DRAIN_TIMEOUT_MS);
      await once(server.close(), "close");
    },
  };
}
