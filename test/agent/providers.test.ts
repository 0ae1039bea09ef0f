// The streams and errors here have the shapes that each provider documents, or that its users have reported.
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { callFinish, callTool, failWithRateLimit, startModel } from "../../fakes/model/index.ts";
import { Conversation } from "../../src/agent/conversation.ts";
import { defineStrictFunction, defineTool } from "../../src/agent/tool.ts";
import { createModels } from "../../src/app/services.ts";
import { checkModel } from "../../src/cli/doctor/model.ts";
import { listSecrets, readModelEnv } from "../../src/config/env.ts";
import { computeCost } from "../../src/engine/budget.ts";
import { createMemoryHost } from "./memory-host.ts";

const ROLE = "sizer";
const IMAGE = "data:image/png;base64,AAAA";
const echoTool = defineTool({
  name: "echo",
  description: "echo",
  parameters: z.object({ text: z.string().nullable() }),
  readOnly: true,
  formatLabel: () => "echo",
  run: async ({ text }) => `echo ${text}`,
});

let model;
beforeAll(async () => {
  model = await startModel();
});
afterAll(() => model.close());

const readTestEnv = (variables = {}): any =>
  readModelEnv({ OPENAI_API_KEY: model.apiKey, OPENAI_BASE_URL: model.baseUrl, CLAW_MODEL_API: "chat", ...variables });
const ask = (variables = {}, host = createMemoryHost(), message: any = "Do it.") => {
  const role = { name: ROLE, output: z.object({}), tools: [echoTool] };
  return new Conversation(createModels(readTestEnv(variables)), host, role).ask("task", message);
};
const getLastBody = () => model.requests.at(-1).body;

function enqueueStream(...chunks) {
  const body = chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("");
  model.injectFault({ answer: { status: 200, body } });
}
const createChunk = (delta, finish_reason = null) => ({ choices: [{ delta, finish_reason }] });
const createCall = (name: string, json: string, fields = {}) => ({ function: { name, arguments: json }, ...fields });
const FINISH_CHUNK = createChunk({ tool_calls: [createCall("finish", "")] }, "tool_calls");

describe("Chat Completions", () => {
  it("separates Gemini's calls, which have no index or unique id, and returns its signature", async () => {
    const extra_content = { google: { thought_signature: "signed" } };
    const calls = [
      createCall("echo", '{"text":"a"}', { id: "echo", extra_content }),
      createCall("echo", "{}", { id: "echo" }),
    ];
    const usage = { prompt_tokens: 10, completion_tokens: 5, total_tokens: 45 };
    enqueueStream({ ...createChunk({ tool_calls: calls }, "stop"), usage });
    enqueueStream(FINISH_CHUNK);
    const host = createMemoryHost();
    await ask({ CLAW_MODEL: "gemini-flash", CLAW_CONTEXT_TOKENS: "10000" }, host);

    const { messages, max_tokens } = getLastBody();
    expect(messages[2].tool_calls.map((call) => call.extra_content)).toEqual([extra_content, undefined]);
    expect(messages.slice(3).map(({ content }) => content)).toEqual(["echo a", "echo null"]);
    expect(messages[3].tool_call_id).not.toBe(messages[4].tool_call_id);
    expect(max_tokens).toBe(2000);
    expect(host.usage[0].outputTokens).toBe(35);
    expect(host.usage[1].inputTokens, "an estimate, because the stream has no usage").toBeGreaterThan(100);
  });

  it("returns OpenRouter's and llama.cpp's reasoning, and not Groq's", async () => {
    const createDetail = (fields) => ({ type: "reasoning.text", index: 0, ...fields });
    enqueueStream(
      createChunk({ reasoning: "a", reasoning_content: "a", reasoning_details: [createDetail({ text: "a" })] }),
      createChunk({ reasoning_content: "b", reasoning_details: [createDetail({ text: "b", signature: "signed" })] }),
      createChunk({ tool_calls: [createCall("echo", "{oops", { index: 0, id: "call_1" })] }, "tool_calls"),
    );
    enqueueStream(FINISH_CHUNK);
    await ask();
    expect(getLastBody().messages[2]).toEqual({
      role: "assistant",
      content: null,
      reasoning_content: "ab",
      reasoning_details: [createDetail({ text: "ab", signature: "signed" })],
      tool_calls: [createCall("echo", "{}", { id: "call_1", type: "function" })],
    });
  });

  it("retries a stream that ends early, and a call that the server could not parse", async () => {
    enqueueStream(createChunk({ content: "Let me" }));
    enqueueStream({ error: { type: "invalid_request_error", code: "tool_use_failed" } });
    await ask();
    expect(getLastBody().messages.at(-1).content).toContain("not a valid tool call");
  });

  it.each([
    ["Anthropic", 400, { error: { message: "prompt is too long: 210000 tokens > 200000 maximum" } }, "too large"],
    ["Anthropic", 400, { error: { message: "Your credit balance is too low." } }, /out of credit.*balance is too low/],
    ["Gemini", 400, [{ error: { code: 400, message: "API key not valid." } }], /OPENAI_API_KEY.*API key not valid/],
    ["Gemini", 400, [{ error: { message: "The input token count (9) exceeds the maximum" } }], "too large"],
    ["OpenRouter", 402, { error: { code: 402, message: "user_2ab has no credits" } }, "[redacted] has no credits"],
    ["Groq", 413, { error: { code: "rate_limit_exceeded", message: "Request too large" } }, "too large"],
    ["vLLM", 400, { object: "error", message: "This model's maximum context length is 8192 tokens." }, "too large"],
    ["llama.cpp", 400, { error: { code: 400, message: "request exceeds the available context size" } }, "too large"],
    ["Ollama", 404, { error: { message: "model 'qwen' not found" } }, "model 'qwen' not found"],
  ])("recognizes %s's error with status %i", async (_, status, body, expected) => {
    model.injectFault({ answer: { status, body } });
    await expect(ask()).rejects.toThrow(expected);
  });
});

describe("reasoning in the Responses API", () => {
  const VARIABLES = { CLAW_MODEL_API: "responses", CLAW_FALLBACK_MODELS: "gpt-spare" };
  const listReasoning = () => getLastBody().input.filter(({ type }) => type === "reasoning");

  it("is replayed with its id, and only to the model that produced it", async () => {
    const firstRequestIndex = model.requests.length;
    model.enqueueSteps(ROLE, callTool("echo"), failWithRateLimit(), callTool("echo", { text: "b" }), callFinish());
    await ask(VARIABLES);
    expect(listReasoning()).toMatchObject([{ id: expect.stringMatching(/^rs_/) }]);
    expect(model.requests.slice(firstRequestIndex).map(({ status }) => status)).toEqual([200, 429, 200, 200]);
  });

  it.each([
    ["another account encrypted it", { id: "rs_1" }, { model: "gpt-6.2-sol" }],
    ["the released version stored it without an id", {}, {}],
  ])("is omitted if %s", async (_, itemFields, entryFields) => {
    const host = createMemoryHost();
    const items = [
      { type: "reasoning", summary: [], encrypted_content: "foreign", ...itemFields },
      { type: "function_call", call_id: "call_1", name: "echo", arguments: '{"text":"a"}', ...itemFields },
    ];
    await host.transcript.append(
      { type: "ask", key: "task", text: "Do it." },
      { type: "reply", items, tokens: 9, ...entryFields },
    );
    await ask(VARIABLES, host);
    expect(listReasoning()).toEqual([]);
    expect(model.listTurns().at(-1).calls[0].output).toBe("echo a");
  });
});

it.each(["chat", "responses"])("sends images in the %s API, and omits them if they are rejected", async (api) => {
  await ask({ CLAW_MODEL_API: api }, undefined, { text: "Look.", images: [IMAGE] });
  expect(model.listTurns().at(-1)).toMatchObject({ task: expect.stringContaining("Look."), images: [IMAGE] });
  await ask({ CLAW_MODEL_API: api }, undefined, { text: "Look.", images: ["data:image/tiff;base64,AAAA"] });
  expect(model.listTurns().at(-1)).toMatchObject({ task: expect.stringContaining("omitted"), images: [] });
});

it("describes a large maxLength, which llama.cpp cannot compile to a grammar", () => {
  const { parameters } = defineStrictFunction("search", "", z.object({ text: z.string().max(2000).describe("Query") }));
  expect(parameters.properties).toEqual({ text: { type: "string", description: "Query (at most 2000 characters)" } });
});

it("gives a role its own provider, key, API and context size", async () => {
  const localModel = await startModel();
  onTestFinished(() => localModel.close());
  const variables = {
    OPENAI_API_KEY: "default-key",
    CLAW_MODEL_API: "responses",
    CLAW_REASONING_EFFORT: "max",
    CLAW_PROVIDERS: `local=${localModel.baseUrl}`,
    CLAW_PROVIDER_KEYS: `local=${localModel.apiKey}`,
    CLAW_ROLE_MODELS: `${ROLE}=local:gpt-4:8b`,
    CLAW_MODEL_CONTEXT_TOKENS: "local:gpt-4:8b=8000",
  };
  await ask(variables);
  expect(localModel.requests).toMatchObject([{ path: "/v1/chat/completions", body: { model: "gpt-4:8b" } }]);
  expect(localModel.requests[0].body.reasoning_effort).toBeUndefined();
  const models = createModels(readTestEnv(variables));
  expect([ROLE, "triager"].map((role) => models.getContextTokens(role))).toEqual([8000, 250_000]);
  expect(listSecrets(readTestEnv(variables))).toContain(localModel.apiKey);
  await expect(ask({ ...variables, CLAW_PROVIDER_KEYS: "" })).rejects.toThrow("Check `CLAW_PROVIDER_KEYS`");
  expect(() => readTestEnv({ CLAW_PROVIDER_KEYS: "typo=key" })).toThrow("only providers that are in CLAW_PROVIDERS");
});

it.each([
  ["2/0.2/10", 2 + 0.2 + 2.5 + 10],
  ["2/0.2/10/4", 2 + 0.2 + 4 + 10],
])("prices cache writes with CLAW_PRICES of %s", (prices, expected) => {
  const usage = { model: "big", inputTokens: 3e6, cachedTokens: 1e6, cacheWriteTokens: 1e6, outputTokens: 1e6 };
  expect(computeCost(usage, readTestEnv({ CLAW_PRICES: `big=${prices}` }).CLAW_PRICES)).toBeCloseTo(expected);
});

describe("claw doctor", () => {
  it("names the API that the server implements", async () => {
    model.injectFault({ path: "/responses", answer: { status: 404 } });
    expect(await checkModel(readTestEnv({ CLAW_MODEL_API: "responses" }))).toMatchObject({
      status: "fault",
      mend: expect.stringContaining("Choose chat in CLAW_MODEL_API"),
    });
  });

  it("reports rejected images, and a context that is smaller than configured", async () => {
    model.injectFault({
      body: "image_url",
      answer: { status: 500, body: { error: { message: "image input is not supported" } } },
    });
    model.injectFault({
      path: "/models",
      answer: { status: 200, body: { data: [{ id: "a.gguf", meta: { n_ctx: 8192 } }] } },
    });
    expect(await checkModel(readTestEnv())).toMatchObject({
      status: "warning",
      detail: expect.stringMatching(/Rejects images.*8192 tokens/),
      mend: expect.stringContaining("CLAW_MODEL_CONTEXT_TOKENS=gpt-6.2-sol=8192"),
    });
  });

  it("detects a server that ignores tool_choice and truncates its input", async () => {
    const chunk = { ...FINISH_CHUNK, usage: { prompt_tokens: 4096, completion_tokens: 5 } };
    const answer = { status: 200, body: `data: ${JSON.stringify(chunk)}\n\n` };
    model.injectFault({ body: '"tool_choice":"none"', times: 2, answer });
    expect((await checkModel(readTestEnv())).detail).toMatch(/Ignores tool_choice.*4096 tokens/);
  });
});
