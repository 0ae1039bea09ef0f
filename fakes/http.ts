import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { type Context, Hono } from "hono";

export interface RecordedRequest {
  method: string;
  /** Includes the query string. */
  path: string;
  /** 0 until the response is ready, and for a dropped connection. */
  status: number;
  /** The size of the request body. */
  bytes: number;
  /** Parsed JSON, or null. */
  body: any;
  /** Milliseconds since the epoch. */
  at: number;
}

/** Selects requests and the faults to inject into them. Effects are applied in the order of the fields. */
export interface Fault {
  method?: string;
  /** A substring of the path, or a pattern. */
  path?: string | RegExp;
  /** A substring of the request body, or a pattern. */
  body?: string | RegExp;
  when?: (request: RecordedRequest) => boolean;
  /** The number of requests to match (default 1). With `Infinity`, the fault is active until `remove()`. */
  times?: number;

  before?: (request: RecordedRequest) => unknown;
  delayMs?: number;
  /** Blocks until `release()`, before or after the request is handled. */
  hold?: "before" | "after";
  /** Closes the connection without a response, before or after the request is handled. */
  drop?: "before" | "after";
  /** Handles the request, then closes the connection in the middle of a 200 response. */
  breakOff?: boolean;
  /** Sends this response without handling the request. */
  answer?: FaultResponse;
  after?: (request: RecordedRequest) => unknown;
  /** Handles the request, then sends this response, or status 500 if true. */
  failAfter?: true | FaultResponse;
}

interface FaultResponse {
  status: number;
  headers?: Record<string, string>;
  body?: unknown;
}

interface ServerOptions {
  /** Whether requests are initially recorded. Soak tests disable it. */
  record?: boolean;
  /** Distinguishes the App's requests from users'. Only the App's are recorded and subject to faults. */
  isFromApp?: (c: Context) => boolean;
}

/**
 * Serves `routes` on a free loopback port. Paths that start with `/_` are the fake's control endpoints, which are
 * neither recorded nor subject to faults.
 */
export async function startServer(routes: Hono<any>, { record = true, isFromApp = () => true }: ServerOptions = {}) {
  const requests: RecordedRequest[] = [];
  const faults = new Set<ActiveFault>();
  const shutdown = new AbortController();

  const app = new Hono();
  app.get("/_requests", (c) => c.json(requests));
  app.use(async (c, next) => {
    if (c.req.path.startsWith("/_") || !isFromApp(c) || (!record && faults.size === 0)) return next();
    const { request, text } = await readRequest(c);
    if (record) requests.push(request);
    const fault = [...faults].find((activeFault) => activeFault.matchRequest(request, text));
    const replacement = await (fault
      ? applyFault(fault, request, next, shutdown.signal)
      : next().then(() => undefined));
    if (replacement === "drop" || replacement === "truncate") {
      const { socket } = c.env.incoming;
      if (replacement === "drop") socket.destroy();
      else socket.end("HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 2\r\n\r\n[");
      replaceResponse(c, RESPONSE_ALREADY_SENT);
      return;
    }
    if (replacement) replaceResponse(c, toResponse(replacement));
    request.status = c.res.status;
  });
  app.route("/", routes);

  // By default the adapter replaces the global Request and Response, which the clients under test also use.
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  // Closing an idle connection races with a client that is about to reuse it.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    /** Aborted by `close()`, to end long polls and streams. */
    closing: shutdown.signal,
    setRecording(isRecording: boolean) {
      record = isRecording;
    },
    injectFault(rule: Fault) {
      const activeFault: ActiveFault = new ActiveFault(rule, () => faults.delete(activeFault));
      faults.add(activeFault);
      return activeFault;
    },
    clearFaults() {
      for (const fault of faults) fault.remove();
    },
    async close() {
      shutdown.abort();
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

export type FakeServer = Awaited<ReturnType<typeof startServer>>;

class ActiveFault {
  readonly rule: Fault;
  /** The number of requests that have matched. */
  hitCount = 0;
  /** Resolves when a request matches. With `hold`, it resolves when that request is blocked. */
  readonly reached: Promise<RecordedRequest>;
  readonly released: Promise<void>;
  readonly markReached: (request: RecordedRequest) => void;
  readonly release: () => void;
  readonly #deactivate: () => void;

  constructor(rule: Fault, deactivate: () => void) {
    this.rule = rule;
    this.#deactivate = deactivate;
    ({ promise: this.reached, resolve: this.markReached } = Promise.withResolvers<RecordedRequest>());
    ({ promise: this.released, resolve: this.release } = Promise.withResolvers<void>());
  }

  matchRequest(request: RecordedRequest, text: string) {
    const { method, path, body, when, times = 1 } = this.rule;
    if (this.hitCount >= times || (method && method !== request.method)) return false;
    if (!matchesPattern(request.path, path) || !matchesPattern(text, body) || (when && !when(request))) return false;
    this.hitCount++;
    if (this.hitCount >= times && !this.rule.hold) this.#deactivate();
    return true;
  }

  remove() {
    this.#deactivate();
    this.release();
  }
}

async function applyFault(
  fault: ActiveFault,
  request: RecordedRequest,
  handleRequest: () => Promise<void>,
  signal: AbortSignal,
) {
  const { rule } = fault;
  if (rule.hold !== "after") fault.markReached(request);
  await rule.before?.(request);
  if (rule.delayMs) await sleep(rule.delayMs, undefined, { signal }).catch(() => {});
  if (rule.hold === "before") await fault.released;
  if (rule.drop === "before" || signal.aborted) return "drop";
  if (rule.answer) return rule.answer;
  await handleRequest();
  await rule.after?.(request);
  fault.markReached(request);
  if (rule.hold === "after") await fault.released;
  if (rule.drop === "after") return "drop";
  if (rule.breakOff) return "truncate";
  return rule.failAfter === true ? { status: 500 } : rule.failAfter;
}

async function readRequest(c: Context) {
  const { method } = c.req;
  const raw = Buffer.from(method === "GET" || method === "HEAD" ? new ArrayBuffer(0) : await c.req.arrayBuffer());
  const text = raw.toString();
  const path = c.env.incoming.url;
  const request: RecordedRequest = {
    method,
    path,
    status: 0,
    bytes: raw.length,
    body: parseJsonOrNull(text),
    at: Date.now(),
  };
  return { request, text };
}

function parseJsonOrNull(text: string) {
  try {
    return text ? JSON.parse(text) : null;
  } catch {
    return null;
  }
}

function matchesPattern(text: string, pattern?: string | RegExp) {
  return pattern === undefined || (typeof pattern === "string" ? text.includes(pattern) : text.search(pattern) >= 0);
}

function toResponse({ status, headers, body = { message: "Server Error" } }: FaultResponse) {
  return typeof body === "string" ? new Response(body, { status, headers }) : Response.json(body, { status, headers });
}

function replaceResponse(c: Context, response: Response) {
  // Without this, Hono copies the old response's headers onto the new one.
  c.res = undefined;
  c.res = response;
}
