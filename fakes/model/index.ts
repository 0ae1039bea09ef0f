import { once } from "node:events";
import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type Context, Hono } from "hono";
import { startServer } from "../http.ts";
import { convertChatRequest, serializeChatStream, validateChatRequest } from "./chat.ts";
import type { DuplicateOracle } from "./duplicates.ts";
import { createEmbeddings, transcribeAudio } from "./media.ts";
import { buildResponse, PromptCache, serializeEventStream } from "./responses.ts";
import { createScreener } from "./roles/screener.ts";
import { createTriager } from "./roles/triager.ts";
import { type Action, callFinish, type Step } from "./steps.ts";
import { getInputItems, parseTurn, type Turn } from "./turn.ts";
import { ApiError, createInvalidRequestError, validateReasoningIds, validateRequest } from "./validation.ts";

export * from "./steps.ts";
export type { Turn };

const API_KEY = "sk-fake-3f9a1c7e5b2d48069e7f";

interface ModelOptions {
  latencyMs?: number;
  contextTokens?: number;
  /** Whether requests and turns are recorded. Soak tests disable it. */
  record?: boolean;
  /** Replaces the default rule that items with equal titles are duplicates. */
  oracle?: DuplicateOracle;
}

/** Starts a fake of the OpenAI API. Each role replies with its queued steps, or else as its file in `roles/` defines. */
export async function startModel({ latencyMs = 0, contextTokens = 400_000, record = true, oracle }: ModelOptions = {}) {
  const defaults = await loadDefaultRoles();
  if (oracle) defaults.set("screener", createScreener(oracle)).set("triager", createTriager(oracle));
  const queuedSteps = new Map<string, Step[]>();
  const overrides = new Map<string, Step>();
  const turns: Turn[] = [];
  const cache = new PromptCache();

  async function resolveActions(turn: Turn): Promise<Action[]> {
    for (let step of [queuedSteps.get(turn.role)?.shift(), overrides.get(turn.role), defaults.get(turn.role)]) {
      while (typeof step === "function") step = await step(turn);
      if (step) return [step].flat();
    }
    return [callFinish()];
  }

  const app = new Hono();
  app.onError((error, c) => {
    // An exception in a step is a bug in the test: log it, and respond with 400 so that the client does not retry.
    if (!(error instanceof ApiError)) console.error(error);
    const { status, message, fields } =
      error instanceof ApiError ? error : createInvalidRequestError("script", error.message);
    return c.json({ error: { message, ...fields } }, status as 400, { "retry-after-ms": "5" });
  });
  app.use("/v1/*", async (c, next) => {
    const key = c.req.header("authorization")?.replace(/^Bearer /, "");
    if (key !== API_KEY) throw new ApiError(401, `Incorrect API key provided: ${key}.`, { code: "invalid_api_key" });
    // Read the body during the delay, since the client may disconnect before it ends.
    if (latencyMs > 0) await Promise.all([c.req.arrayBuffer(), sleep(latencyMs)]);
    await next();
  });
  app.post("/v1/embeddings", async (c) => c.json(createEmbeddings(await c.req.json())));
  app.post("/v1/audio/transcriptions", async (c) => c.json(await transcribeAudio(await c.req.parseBody())));
  app.post("/v1/responses", async (c) => {
    const body = await c.req.json();
    return createResponse(c, body, (response) =>
      body.stream ? sendEventStream(c, serializeEventStream(response)) : c.json(response),
    );
  });
  app.post("/v1/chat/completions", async (c) => {
    const body = await c.req.json();
    validateChatRequest(body);
    return createResponse(c, convertChatRequest(body), (response) =>
      sendEventStream(c, serializeChatStream(body, response)),
    );
  });

  async function createResponse(c: Context, body, sendResponse: (response) => Response) {
    validateRequest(body);
    const tokens = cache.countTokens(body);
    if (tokens.input > contextTokens) {
      throw createInvalidRequestError(
        "input",
        "Your input exceeds the context window of this model.",
        "context_length_exceeded",
      );
    }
    const turn = parseTurn(body);
    // Claw relays Codex's items unchanged.
    if (turn.role !== "codex") validateReasoningIds(getInputItems(body));
    if (record) turns.push(turn);
    const actions = await resolveActions(turn);
    if (actions.some(({ kind }) => kind === "hang")) {
      const abortSignal = AbortSignal.any([c.req.raw.signal, server.closing]);
      if (!abortSignal.aborted) await once(abortSignal, "abort");
      return c.body(null, 408);
    }
    return sendResponse(buildResponse(body, actions, tokens));
  }

  const server = await startServer(app, { record });

  return {
    ...server,
    baseUrl: `${server.url}/v1`,
    apiKey: API_KEY,
    /** Queues `steps` for the next requests of `role`, one step per request. */
    enqueueSteps(role: string, ...steps: Step[]) {
      queuedSteps.set(role, [...(queuedSteps.get(role) ?? []), ...steps]);
    },
    /** Overrides the default step of `role`. If a step function returns undefined, the built-in default applies. */
    setDefaultStep(role: string, step: Step) {
      overrides.set(role, step);
    },
    listTurns: (role?: string) => turns.filter((turn) => role === undefined || turn.role === role),
  };
}

export type FakeModel = Awaited<ReturnType<typeof startModel>>;

const sendEventStream = (c: Context, events: string) => c.body(events, 200, { "content-type": "text/event-stream" });

async function loadDefaultRoles(): Promise<Map<string, Step>> {
  const directory = new URL("roles/", import.meta.url);
  const roles = new Map<string, Step>();
  for (const file of readdirSync(directory)) {
    roles.set(file.replace(/\.ts$/, ""), (await import(new URL(file, directory).href)).default);
  }
  return roles;
}
