import { randomBytes } from "node:crypto";
import { isIP } from "node:net";
import { pipeline } from "node:stream";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { type Context, Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { z } from "zod";
import { startServer } from "../http.ts";
import { createTestSandboxProvider } from "../sandbox.ts";
import { bootMachine, type NetworkRules } from "./machine.ts";

const API_KEY = `e2b_${"0".repeat(40)}`;
const generateId = () => randomBytes(10).toString("hex");

const isAddress = (entry: string) => isIP(entry.split("/")[0]) !== 0;
const egressFields = {
  allowOut: z.array(z.string().refine((entry) => isAddress(entry) || /^(\*\.)?[a-z\d.-]+$/.test(entry))).optional(),
  denyOut: z.array(z.string().refine(isAddress, "Deny lists take no domains")).optional(),
};
const hasDenyAllForDomains = ({ allowOut = [], denyOut = [] }: NetworkRules) =>
  allowOut.every(isAddress) || denyOut.includes("0.0.0.0/0");
const timeoutSchema = z.int().min(0).max(3600, "Timeout cannot be greater than 1 hours");
const newSandboxSchema = z.strictObject({
  templateID: z.string(),
  timeout: timeoutSchema.default(300),
  metadata: z.record(z.string(), z.string()).default({}),
  envVars: z.record(z.string(), z.string()).optional(),
  allow_internet_access: z.boolean().optional(),
  network: z
    .strictObject({ ...egressFields, allowPublicTraffic: z.boolean().optional() })
    .refine(hasDenyAllForDomains)
    .optional(),
});
const networkUpdateSchema = z
  .strictObject({ ...egressFields, allow_internet_access: z.boolean().optional() })
  .refine(hasDenyAllForDomains);
const templateNameSchema = z.string().regex(/^[a-z\d_-]+$/);

function throwHttpError(code: number, message: string): never {
  throw new HTTPException(code as any, { res: Response.json({ code, message }, { status: code }) });
}

async function parseBody<T>(c: Context, schema: z.ZodType<T>) {
  const result = schema.safeParse(await c.req.json());
  return result.success ? result.data : throwHttpError(400, z.prettifyError(result.error));
}

interface E2bOptions {
  /** The loopback servers, as `127.0.0.1:PORT`, that sandboxes treat as internet hosts. */
  internet?: string[];
  /** The maximum number of running sandboxes. The Hobby plan allows 20. */
  concurrency?: number;
  pageSize?: number;
  /** Host directories that simulate the tools that an operator added to the template. */
  toolchains?: string[];
}

/** Starts a fake of E2B's API and sandboxes on one port. Commands are executed in bubblewrap. */
export async function startE2b({ internet = [], concurrency = 20, pageSize = 100, toolchains }: E2bOptions = {}) {
  const localEnvironment = createTestSandboxProvider({ privateHosts: internet, toolchains });
  const sandboxes = new Map<string, any>();
  const templates = new Map<string, any>([["base", { ready: true }]]);
  const snapshots = new Set<string>();
  const pendingShutdowns: Promise<void>[] = [];
  let bootingCount = 0;

  async function killSandbox(id: string) {
    const sandbox = sandboxes.get(id);
    if (!sandbox) return;
    sandboxes.delete(id);
    clearTimeout(sandbox.expiryTimer);
    pendingShutdowns.push(sandbox.machine.shutDown());
    await pendingShutdowns.at(-1);
  }
  function scheduleExpiry(sandbox: any, seconds: number) {
    clearTimeout(sandbox.expiryTimer);
    sandbox.endAt = new Date(Date.now() + seconds * 1000);
    sandbox.expiryTimer = setTimeout(() => void killSandbox(sandbox.sandboxID), seconds * 1000);
  }
  function setRules(sandbox: any, rules: NetworkRules) {
    sandbox.rules = rules;
    sandbox.machine.setRules(rules);
  }
  function paginateItems(c: Context, items: unknown[]) {
    const offset = Number(c.req.query("nextToken") ?? 0);
    if (offset + pageSize < items.length) c.header("x-next-token", String(offset + pageSize));
    return c.json(items.slice(offset, offset + pageSize));
  }
  const requireSandbox = (c: Context) => sandboxes.get(c.req.param("id")) ?? throwHttpError(404, "Sandbox not found");
  const describeSandbox = ({ machine, expiryTimer, rules, envdAccessToken, ...info }: any) => info;
  const describeSandboxWithToken = (sandbox: any) => ({
    ...describeSandbox(sandbox),
    envdAccessToken: sandbox.envdAccessToken,
  });

  async function forwardToEnvd(c: Context, id: string) {
    const sandbox = sandboxes.get(id) ?? throwHttpError(502, "The sandbox was not found");
    if (c.req.header("x-access-token") !== sandbox.envdAccessToken) throwHttpError(401, "unauthorized access");
    const body = Buffer.from(await c.req.arrayBuffer());
    const response = await sandbox.machine
      .sendRequest(c.req.method, c.env.incoming.url, c.req.header(), body)
      .catch(() => throwHttpError(502, "The sandbox was not found"));
    const { connection: _, ...headers } = response.headers;
    pipeline(response, c.env.outgoing.writeHead(response.statusCode, headers), () => {});
    return RESPONSE_ALREADY_SENT;
  }

  const app = new Hono<any>();
  app.use(async (c, next) => {
    const id = c.req.header("e2b-sandbox-id");
    if (id) return forwardToEnvd(c, id);
    if (c.req.header("x-api-key") !== API_KEY) throwHttpError(401, "Invalid API key");
    await next();
  });

  /** The response to each `Idempotency-Key`, or `undefined` while its request is in progress. */
  const idempotentResponses = new Map<string, Response | undefined>();
  app.post("/v2/sandboxes", async (c, next) => {
    const key = c.req.header("idempotency-key");
    if (!key) return next();
    if (idempotentResponses.has(key)) {
      return idempotentResponses.get(key)?.clone() ?? throwHttpError(409, "idempotency_in_progress");
    }
    idempotentResponses.set(key, undefined);
    await next();
    idempotentResponses.set(key, c.res.clone());
  });
  app.post("/v2/sandboxes", async (c) => {
    const { templateID, metadata, network, allow_internet_access, timeout } = await parseBody(c, newSandboxSchema);
    if (!snapshots.has(templateID) && !templates.get(templateID)?.ready)
      throwHttpError(404, `template '${templateID}' not found`);
    if (sandboxes.size + bootingCount >= concurrency)
      throwHttpError(429, "you have reached the maximum number of concurrent sandboxes");
    bootingCount++;
    const localSandbox =
      (await localEnvironment.provider.restore("e2b", templateID)) ?? (await localEnvironment.provider.create("e2b"));
    const machine = await bootMachine(localSandbox, localEnvironment.directory, internet).finally(() => bootingCount--);
    const staticFields = { envdVersion: "0.6.10", state: "running", startedAt: new Date(), cpuCount: 2, memoryMB: 512 };
    const sandbox = {
      ...staticFields,
      sandboxID: generateId(),
      envdAccessToken: generateId(),
      templateID,
      metadata,
      machine,
    };
    sandboxes.set(sandbox.sandboxID, sandbox);
    setRules(sandbox, { ...network, allow_internet_access });
    scheduleExpiry(sandbox, timeout);
    return c.json(describeSandboxWithToken(sandbox), 201);
  });
  app.get("/v2/sandboxes", (c) => {
    const requestedMetadata = [...new URLSearchParams(c.req.query("metadata"))].map((pair) =>
      pair.map(decodeURIComponent),
    );
    const matchingSandboxes = [...sandboxes.values()].filter(({ metadata }) =>
      requestedMetadata.every(([key, value]) => metadata[key] === value),
    );
    return paginateItems(c, matchingSandboxes.map(describeSandbox));
  });
  app.post("/v2/sandboxes/:id/connect", async (c) => {
    scheduleExpiry(
      requireSandbox(c),
      (await parseBody(c, z.strictObject({ timeout: timeoutSchema.default(300) }))).timeout,
    );
    return c.json(describeSandboxWithToken(requireSandbox(c)));
  });
  app.post("/sandboxes/:id/timeout", async (c) => {
    scheduleExpiry(requireSandbox(c), (await parseBody(c, z.strictObject({ timeout: timeoutSchema }))).timeout);
    return c.body(null, 204);
  });
  app.put("/sandboxes/:id/network", async (c) => {
    setRules(requireSandbox(c), await parseBody(c, networkUpdateSchema));
    return c.body(null, 204);
  });
  app.delete("/sandboxes/:id", async (c) => {
    await killSandbox(requireSandbox(c).sandboxID);
    return c.body(null, 204);
  });

  const describeSnapshot = (snapshotID: string) => ({ snapshotID, names: [snapshotID] });
  app.post("/sandboxes/:id/snapshots", async (c) => {
    const id = `team/${(await parseBody(c, z.strictObject({ name: templateNameSchema.default(generateId) }))).name}:default`;
    await requireSandbox(c).machine.localSandbox.saveSnapshot(id);
    snapshots.add(id);
    return c.json(describeSnapshot(id), 201);
  });
  app.get("/snapshots", (c) => paginateItems(c, [...snapshots].map(describeSnapshot)));
  app.delete("/templates/:id", (c) => {
    const id = c.req.param("id");
    if ([...sandboxes.values()].some(({ templateID }) => templateID === id)) {
      throwHttpError(400, `cannot delete template '${id}' because there are running sandboxes using it`);
    }
    return snapshots.delete(id) ? c.body(null, 204) : throwHttpError(404, "Template not found");
  });

  // Template builds are recorded but not executed: every sandbox uses the host's tools.
  const requireTemplate = (c: Context) => templates.get(c.req.param("id")) ?? throwHttpError(404, "Template not found");
  app.get(
    "/templates/aliases/:id",
    (c) => requireTemplate(c) && c.json({ templateID: c.req.param("id"), public: false }),
  );
  app.post("/v3/templates", async (c) => {
    const size = { cpuCount: z.int().min(1).max(8), memoryMB: z.int().min(128).max(8192).multipleOf(2) };
    const { name, ...machine } = await parseBody(c, z.object({ name: templateNameSchema, ...size }));
    const builds = templates.get(name)?.builds ?? [];
    for (const build of builds.filter(({ status }) => status === "waiting" || status === "building")) {
      Object.assign(build, { status: "error", reason: { message: "The build was superseded by a newer one." } });
    }
    const buildID = generateId();
    builds.unshift({ buildID, status: "waiting", createdAt: new Date() });
    templates.set(name, { ...templates.get(name), ...machine, builds });
    return c.json({ templateID: name, buildID, tags: [], names: [name], aliases: [name] }, 202);
  });
  const requireBuild = (c: Context) =>
    requireTemplate(c).builds.find(({ buildID }) => buildID === c.req.param("build")) ??
    throwHttpError(404, "Build not found");
  app.post("/v2/templates/:id/builds/:build", async (c) => {
    const recipe = await c.req.json();
    if (requireBuild(c).status !== "waiting") throwHttpError(400, "build is not in waiting state");
    Object.assign(requireTemplate(c), { recipe });
    requireBuild(c).status = "building";
    return c.body(null, 202);
  });
  // A build completes when its status is first read.
  app.get("/templates/:id/builds/:build/status", (c) => {
    const build = requireBuild(c);
    if (build.status === "building") {
      build.status = "ready";
      requireTemplate(c).ready = true;
    }
    return c.json({ ...build, templateID: c.req.param("id"), logs: [], logEntries: [] });
  });
  app.get("/templates/:id", (c) => c.json({ templateID: c.req.param("id"), builds: requireTemplate(c).builds ?? [] }));

  const server = await startServer(app);
  return {
    ...server,
    /** Connection options for the E2B sandbox provider. */
    connection: { apiKey: API_KEY, apiUrl: server.url, sandboxUrl: server.url },
    sandboxes,
    snapshots,
    templates,
    /** Terminates a sandbox without notifying its client. */
    kill: killSandbox,
    async close() {
      await server.close();
      await Promise.all([...[...sandboxes.keys()].map(killSandbox), ...pendingShutdowns]);
      await localEnvironment.close();
    },
  };
}
