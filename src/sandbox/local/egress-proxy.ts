import { existsSync } from "node:fs";
import { createServer, type Server as HttpServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import { request as httpsRequest } from "node:https";
import { connect, type Server, type Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";

import { EgressDeniedError, type HostAllowlist } from "./host-allowlist.ts";

/** Above Linux's ephemeral range, and unlikely to be a project's choice. */
const PROXY_PORT = 61080;
const SERVICE_PORT = 61081;
const JAVA_TRUST_STORE = "/etc/ssl/certs/java/cacerts";
/** Connections above this limit are reset. Through a proxy, npm can open one for each package. */
const MAX_CONNECTIONS = 2048;
/** A server that decodes these characters could be vulnerable to path traversal. */
const ENCODED_SLASH = /%2f|%5c/i;

const ignoreError = () => {};
const getErrorStatus = (error: unknown) => (error instanceof EgressDeniedError ? 403 : 502);
const formatErrorBody = (error: unknown) =>
  `Claw's sandbox: ${error instanceof EgressDeniedError ? error.message : "cannot connect."}\n`;

function forwardRequest(url: URL, incoming: IncomingMessage, response: ServerResponse, socket?: Socket): Promise<void> {
  const { "proxy-connection": _, ...headers } = incoming.headers;
  const sendRequest = url.protocol === "https:" ? httpsRequest : request;
  const transportOptions = socket ? { createConnection: () => socket } : { agent: false };
  return new Promise((resolve, reject) => {
    const outgoing = sendRequest(url, {
      method: incoming.method,
      headers: { ...headers, host: url.host },
      ...transportOptions,
    });
    outgoing.on("error", reject).on("response", (upstreamResponse) => {
      try {
        response.writeHead(upstreamResponse.statusCode ?? 502, upstreamResponse.headers).flushHeaders();
        pipeline(upstreamResponse, response, () => resolve());
      } catch (error) {
        reject(error);
      }
    });
    response.on("close", () => outgoing.destroy());
    incoming.pipe(outgoing);
  });
}

function createHttpServer(
  handleRequest: (incoming: IncomingMessage, response: ServerResponse) => Promise<void>,
): HttpServer {
  return createServer((incoming, response) => {
    handleRequest(incoming, response).catch((error) => {
      if (response.headersSent) response.destroy();
      else response.writeHead(getErrorStatus(error)).end(formatErrorBody(error));
    });
  });
}

/** Returns the variables that make programs use the proxy. */
function buildProxyEnv(hosts: readonly string[]): Record<string, string> {
  const proxy = `http://127.0.0.1:${PROXY_PORT}`;
  // Loopback names bypass the proxy and refer to the sandbox itself, unless `hosts` lists them.
  const directHosts = ["localhost", "127.0.0.1"]
    .filter((name) => !hosts.some((host) => host.startsWith(`${name}:`)))
    .join();
  return {
    http_proxy: proxy,
    HTTP_PROXY: proxy,
    https_proxy: proxy,
    HTTPS_PROXY: proxy,
    no_proxy: directHosts,
    NO_PROXY: directHosts,
    // Yarn 2+ and Node's own fetch ignore the usual names.
    YARN_HTTP_PROXY: proxy,
    YARN_HTTPS_PROXY: proxy,
    NODE_USE_ENV_PROXY: "1",
    // Java reads only system properties, and Maven uses them only on request.
    JAVA_TOOL_OPTIONS: [
      ...["http", "https"].flatMap((scheme) => [
        `-D${scheme}.proxyHost=127.0.0.1`,
        `-D${scheme}.proxyPort=${PROXY_PORT}`,
      ]),
      "-Daether.connector.http.useSystemProperties=true",
      "-Daether.transport.apache.useSystemProperties=true",
      // A JDK from conda has its own trust store, which lacks the operator's CAs.
      ...(existsSync(JAVA_TRUST_STORE) ? [`-Djavax.net.ssl.trustStore=${JAVA_TRUST_STORE}`] : []),
    ].join(" "),
  };
}

/** A command's only network access: an HTTP proxy for its allowed hosts, and a route to one of Claw's services. */
export class EgressProxy {
  readonly env: Record<string, string> = {};
  readonly ports = new Map<number, (listener: Server) => void>();
  readonly #sockets = new Set<Duplex>();
  readonly #listeners: Server[] = [];
  #isClosed = false;

  constructor(allowlist: HostAllowlist, service: string | undefined) {
    if (allowlist.hosts.length > 0) this.#addProxy(allowlist);
    if (service) this.#addService(new URL(service));
  }

  [Symbol.dispose](): void {
    this.#isClosed = true;
    for (const listener of this.#listeners) listener.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #addProxy(allowlist: HostAllowlist): void {
    const connectUpstream = async (url: URL, port: number): Promise<Socket> => {
      const addresses = await allowlist.resolve(url.hostname, port);
      return new Promise((resolve, reject) => {
        const socket = connect({
          host: url.hostname,
          port,
          autoSelectFamily: true,
          noDelay: true,
          lookup: (_host, _options, callback) => callback(null, addresses),
        });
        this.#trackSocket(socket);
        socket
          .on("connect", () => resolve(socket))
          .on("close", () => reject(new Error(`Cannot connect to ${url.hostname}:${port}.`)));
      });
    };
    const openTunnel = async (authority: string, client: Duplex, head: Buffer) => {
      const url = new URL(`https://${authority}`);
      const upstream = await connectUpstream(url, Number(url.port || 443));
      client.write("HTTP/1.1 200 Connection Established\r\n\r\n");
      upstream.write(head);
      pipeline(client, upstream, client, ignoreError);
    };
    const proxy = createHttpServer(async (incoming, response) => {
      const url = new URL(incoming.url ?? "");
      if (url.protocol !== "http:") throw new EgressDeniedError("use CONNECT for anything but plain HTTP.");
      await forwardRequest(url, incoming, response, await connectUpstream(url, Number(url.port || 80)));
    }).on("connect", (incoming, client, head) => {
      openTunnel(incoming.url ?? "", client, head).catch((error) => {
        client.end(`HTTP/1.1 ${getErrorStatus(error)} Blocked by Claw's sandbox\r\n\r\n${formatErrorBody(error)}`);
      });
    });
    this.#registerPort(PROXY_PORT, proxy);
    Object.assign(this.env, buildProxyEnv(allowlist.hosts));
  }

  #addService(service: URL): void {
    const prefix = service.pathname.replace(/\/$/, "");
    const serviceServer = createHttpServer(async (incoming, response) => {
      const url = new URL(incoming.url ?? "", service);
      const isWithinService = url.origin === service.origin && `${url.pathname}/`.startsWith(`${prefix}/`);
      if (!isWithinService || ENCODED_SLASH.test(url.pathname))
        throw new EgressDeniedError("that URL is outside the service.");
      await forwardRequest(url, incoming, response);
    });
    this.#registerPort(SERVICE_PORT, serviceServer);
    this.env.CLAW_SERVICE_URL = `http://127.0.0.1:${SERVICE_PORT}${prefix}`;
  }

  #registerPort(port: number, server: HttpServer): void {
    this.ports.set(port, (listener) => {
      this.#listeners.push(listener);
      listener.maxConnections = MAX_CONNECTIONS;
      listener.on("error", ignoreError).on("connection", (socket) => {
        // Nagle's algorithm would delay each small TLS record until the previous one is acknowledged.
        this.#trackSocket(socket.setNoDelay());
        server.emit("connection", socket);
      });
      if (this.#isClosed) listener.close();
    });
  }

  #trackSocket(socket: Duplex): void {
    this.#sockets.add(socket);
    socket.on("error", ignoreError).on("close", () => this.#sockets.delete(socket));
    if (this.#isClosed || this.#sockets.size > 2 * MAX_CONNECTIONS) socket.destroy();
  }
}
