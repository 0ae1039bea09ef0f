import { trace } from "@opentelemetry/api";
import { describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import {
  callFinish,
  callTool,
  hangRequest,
  replyWithRefusal,
  replyWithText,
  startModel,
  truncateResponse,
} from "../../fakes/model/index.ts";
import { Conversation } from "../../src/agent/conversation.ts";
import { AgentStalledError } from "../../src/agent/errors.ts";
import { ModelClient } from "../../src/agent/model-client.ts";
import { defineTool, ToolError } from "../../src/agent/tool.ts";
import { createMemoryHost } from "./memory-host.ts";

// These tests cover the loop, so any prompt file can serve as the role.
const ROLE = "loop/rules";
const outputSchema = z.object({ answer: z.string() });

const createTextTool = (name: string, readOnly: boolean, run) =>
  defineTool({
    name,
    description: name,
    parameters: z.object({ text: z.string() }),
    readOnly,
    formatLabel: () => name,
    run,
  });
const echoTool = createTextTool("echo", true, async ({ text }) => text);

async function setUpConversation({ tools = [echoTool], server = {}, client = {}, host: overrides = {} } = {}) {
  const model = await startModel(server);
  onTestFinished(() => model.close());
  const models = new ModelClient({ apiKey: model.apiKey, baseUrl: model.baseUrl, ...client });
  const host = createMemoryHost(overrides);
  // Each call creates a new `Conversation`, as happens after a restart.
  const ask = (key = "task", message = "Do it.", validate?, agentHost = host) =>
    new Conversation(models, agentHost, { name: ROLE, output: outputSchema, tools }).ask(key, message, validate);
  return {
    model,
    host,
    ask,
    enqueueSteps: (...steps) => model.enqueueSteps(ROLE, ...steps),
    getLastTurn: () => model.listTurns().at(-1),
  };
}

describe("Conversation", () => {
  it("runs tools until the model answers, only appending to its requests", async () => {
    const { model, host, ask, enqueueSteps, getLastTurn } = await setUpConversation();
    enqueueSteps(
      callTool("echo", { text: "one ".repeat(2000) }),
      callTool("echo", { text: "two" }),
      callFinish({ answer: "done" }),
    );

    expect(await ask()).toEqual({ answer: "done" });
    expect(getLastTurn().calls[1].output).toBe("two");
    const [first, second, third] = model.listTurns().map(({ body }) => body);
    expect(third).toMatchObject({ store: false, tools: first.tools, prompt_cache_key: first.prompt_cache_key });
    expect(third.input.slice(0, second.input.length)).toEqual(second.input);
    expect(third.input.filter((item) => item.encrypted_content)).toHaveLength(2);
    expect(host.usage.map(({ cachedTokens }) => cachedTokens > 0)).toEqual([false, false, true]);
    expect(host.activities).toEqual(["echo", "echo"]);
  });

  it("continues with a second message, and replays both answers without the model", async () => {
    const { model, ask, enqueueSteps, getLastTurn } = await setUpConversation();
    enqueueSteps(callFinish({ answer: "first" }), callFinish({ answer: "second" }));
    for (let replay = 0; replay < 2; replay++) {
      expect(await ask()).toEqual({ answer: "first" });
      expect(await ask("retry", "Tests failed.")).toEqual({ answer: "second" });
    }
    expect(model.listTurns()).toHaveLength(2);
    expect(getLastTurn().messages).toEqual(["Do it.", "Tests failed."]);
  });

  it.each([0, 1, 2, 3, 4, 5, 6])(
    "repeats at most one model call when killed at write %i",
    async (failingWriteIndex) => {
      const { model, host, ask } = await setUpConversation();
      model.setDefaultStep(ROLE, ({ calls }) => (calls.length < 2 ? callTool("echo") : callFinish({ answer: "done" })));
      let writeCount = 0;
      const append = (...entries) =>
        writeCount++ === failingWriteIndex ? Promise.reject(new Error("killed")) : host.transcript.append(...entries);

      await expect(
        ask("task", "Do it.", undefined, { ...host, transcript: { ...host.transcript, append } }),
      ).rejects.toThrow("killed");
      expect(await ask()).toEqual({ answer: "done" });
      expect(model.listTurns().length).toBeLessThanOrEqual(4);
    },
  );

  it("propagates the run's errors, and repeats only the pending call", async () => {
    const suspension = new Error("waiting for a maintainer");
    const callIds: string[] = [];
    const question = createTextTool("question", true, async (_, { callId }) => {
      if (callIds.push(callId) === 1) throw suspension;
      return "yes";
    });
    const { model, host, ask, enqueueSteps, getLastTurn } = await setUpConversation({ tools: [echoTool, question] });
    enqueueSteps([callTool("question"), callTool("echo", { text: "read" })]);

    await expect(ask()).rejects.toBe(suspension);
    await ask();
    expect(callIds).toEqual([callIds[0], callIds[0]]);
    expect(host.activities).toEqual(["question", "echo", "question"]);
    expect(getLastTurn().calls.map(({ output }) => output)).toEqual(["yes", "read"]);
    expect(model.listTurns()).toHaveLength(2);
  });

  it("skips a pending call if a new message arrives", async () => {
    const { ask, enqueueSteps, getLastTurn } = await setUpConversation({
      tools: [createTextTool("wait", false, () => Promise.reject(new Error("wait")))],
    });
    enqueueSteps(callTool("wait"));
    await expect(ask()).rejects.toThrow("wait");
    await ask("other", "Do this instead.");
    expect(getLastTurn().calls[0].output).toContain("Not run");
  });

  it("runs reads concurrently, and writes sequentially", async () => {
    const log: string[] = [];
    const run = async ({ text }) => {
      log.push(`+${text}`);
      await new Promise(setImmediate);
      log.push(`-${text}`);
      return text;
    };
    const { ask, enqueueSteps } = await setUpConversation({
      tools: [createTextTool("r", true, run), createTextTool("w", false, run)],
    });
    enqueueSteps(["r", "r", "w", "w", "r"].map((name, index) => callTool(name, { text: `${index}` })));
    await ask();
    expect(log.join(" ")).toBe("+0 +1 -0 -1 +2 -2 +3 -3 +4 -4");
  });

  it("returns invalid calls to the model as errors", async () => {
    const rejectingTool = createTextTool("picky", true, () => Promise.reject(new ToolError("Try a shorter text.")));
    const { ask, enqueueSteps, getLastTurn } = await setUpConversation({ tools: [echoTool, rejectingTool] });
    enqueueSteps(
      [callTool("nothing"), callTool("echo", "{oops"), callTool("echo", { text: 1 }), callTool("picky")],
      callFinish({ answer: 1 }),
    );
    await ask();
    expect(getLastTurn().calls.map(({ output }) => output)).toEqual([
      "Error: there is no such tool. Use echo, picky, finish.",
      expect.stringContaining("not valid JSON"),
      expect.stringContaining("at text"),
      "Error: Try a shorter text.",
      expect.stringContaining("at answer"),
    ]);
  });

  it("returns validation errors to the model, fails on the third attempt, and can be resumed", async () => {
    const { ask, getLastTurn } = await setUpConversation();
    const lastAttemptFlags: boolean[] = [];
    const validate = (_, { isLastAttempt }) => (lastAttemptFlags.push(isLastAttempt) <= 3 ? ["#7 was not read."] : []);
    await expect(ask("task", "Judge.", validate)).rejects.toThrow(AgentStalledError);
    expect(lastAttemptFlags).toEqual([false, false, true]);
    expect(getLastTurn().calls[0].output).toContain("- #7 was not read.");
    expect(await ask("task", "Judge.", validate)).toEqual({ answer: "" });
  });

  it("retries after a text-only reply and after a truncated reply", async () => {
    const { ask, enqueueSteps, getLastTurn } = await setUpConversation();
    enqueueSteps(replyWithText("Let me think."), truncateResponse(), callFinish({ answer: "done" }));
    expect(await ask()).toEqual({ answer: "done" });
    expect(getLastTurn().calls).toEqual([]);
    expect(JSON.stringify(getLastTurn().body.input)).toMatch(/no tool call.*output limit/);
  });

  it.each([
    [replyWithText("Hello."), "neither used a tool nor answered", 3],
    [truncateResponse(), "cut off", 3],
    [replyWithRefusal(), "declined", 1],
  ])("throws if the model always responds with %j", async (step, reason, calls) => {
    const { model, host, ask } = await setUpConversation();
    model.setDefaultStep(ROLE, step);
    await expect(ask()).rejects.toThrow(reason);
    expect(host.usage).toHaveLength(calls);
  });

  it("warns a model that repeats its calls, and then stops it", async () => {
    const { model, ask, getLastTurn } = await setUpConversation();
    model.setDefaultStep(ROLE, ({ calls }) => callTool("echo", { text: `${calls.length % 2}` }));
    await expect(ask()).rejects.toThrow("The model is stuck");
    expect(model.listTurns()).toHaveLength(10);
    expect(JSON.stringify(getLastTurn().body.input).match(/You are repeating/g)).toHaveLength(1);
  });

  it.each([
    [replyWithText("Hello."), "neither used a tool nor answered"],
    [truncateResponse(), "cut off"],
    [replyWithRefusal(), "declined"],
  ])("throws if the model always responds with %j in Chat Completions", async (step, reason) => {
    const { model, ask } = await setUpConversation({ client: { api: "chat" } });
    model.setDefaultStep(ROLE, step);
    await expect(ask()).rejects.toThrow(reason);
  });

  it("delivers steering once, even when it arrives during the final answer", async () => {
    const { model, host, ask, enqueueSteps, getLastTurn } = await setUpConversation();
    const createSteeringStep = (text, step) => () => host.steeringMessages.push(text) && step;
    enqueueSteps(
      createSteeringStep("Use tabs.", callTool("echo")),
      createSteeringStep("Add a test.", callFinish({ answer: "early" })),
      callFinish({ answer: "late" }),
    );

    expect(await ask()).toEqual({ answer: "late" });
    expect(model.listTurns()[1].message).toContain("Use tabs.");
    await ask("more", "Go on.");
    expect(getLastTurn().text.match(/Use tabs|Add a test/g)).toEqual(["Use tabs", "Add a test"]);
  });

  it("checks the budget before each call, and limits output to the remaining tokens", async () => {
    const budgetError = new Error("over budget");
    const remainingTokens = [500];
    const meter = { check: async () => remainingTokens.pop() ?? Promise.reject(budgetError), record: async () => {} };
    const { model, ask, enqueueSteps } = await setUpConversation({ host: { meter } });
    enqueueSteps(callTool("echo"));
    await expect(ask()).rejects.toBe(budgetError);
    expect(model.listTurns().map(({ body }) => body.max_output_tokens)).toEqual([500]);
  });

  it("traces model and tool calls without their content", async () => {
    const spans = [];
    const startActiveSpan = (name, { attributes }, work) => {
      const span = { name, ...attributes };
      return work({ setAttribute: (key, value) => Object.assign(span, { [key]: value }), end: () => spans.push(span) });
    };
    trace.setGlobalTracerProvider({ getTracer: (): any => ({ startActiveSpan }) });
    onTestFinished(() => trace.disable());
    const { ask, enqueueSteps } = await setUpConversation({ client: { model: "gpt-main" } });
    enqueueSteps(callTool("echo", { text: "private" }), callFinish({ answer: "private" }));

    await ask("task", "private");
    expect(spans.map(({ name }) => name)).toEqual(["chat gpt-main", "execute_tool echo", "chat gpt-main"]);
    expect(spans[0]["gen_ai.usage.input_tokens"]).toBeGreaterThan(0);
    expect(JSON.stringify(spans)).not.toContain("private");
  });

  it("aborts during a model call", async () => {
    const controller = new AbortController();
    const reason = new Error("stopped");
    const { ask, enqueueSteps } = await setUpConversation({ host: { signal: controller.signal } });
    enqueueSteps(() => {
      controller.abort(reason);
      return hangRequest();
    });
    await expect(ask()).rejects.toBe(reason);
  });
});

describe("a long conversation", () => {
  const largeOutputTool = createTextTool("bulky", true, async () => "word ".repeat(2000));

  it.each([
    ["before the context is full", { contextTokens: 10_000 }, false],
    ["if the actual context is smaller than configured", {}, true],
    ["in Chat Completions", { api: "chat" }, true],
  ])("is compacted %s, keeping the task and the steering", async (_, client, overflows) => {
    const { model, host, ask, enqueueSteps, getLastTurn } = await setUpConversation({
      tools: [largeOutputTool],
      server: { contextTokens: 12_000 },
      client,
    });
    host.steeringMessages.push("Use tabs.");
    enqueueSteps(...Array(9).fill(callTool("bulky")), callFinish({ answer: "done" }));

    expect(await ask()).toEqual({ answer: "done" });
    expect(model.listTurns("compact").length).toBeGreaterThan(0);
    expect(model.requests.some(({ status }) => status === 400)).toBe(overflows);
    expect(getLastTurn().messages).toEqual(["Do it.", expect.stringContaining("Use tabs.")]);
    expect(JSON.stringify(getLastTurn().body.input).match(/Notes: I made/g)).toHaveLength(1);
  });

  it("is summarized without tools if the server ignores tool_choice", async () => {
    const { model, host, ask, enqueueSteps } = await setUpConversation({
      tools: [largeOutputTool],
      client: { api: "chat", contextTokens: 8000 },
    });
    model.setDefaultStep("compact", ({ tools }) => (tools.length > 0 ? callTool("bulky") : undefined));
    enqueueSteps(...Array(5).fill(callTool("bulky")));
    await ask();
    expect(model.listTurns("compact").map(({ tools }) => tools.length)).toEqual([2, 0]);
    expect(host.entries.filter(({ type }) => type === "summary")).toHaveLength(1);
  });

  it("is not compacted when the task itself is what fills the context", async () => {
    const { model, ask, enqueueSteps } = await setUpConversation({ client: { contextTokens: 10_000 } });
    enqueueSteps(callTool("echo"), callTool("echo"));
    await ask("task", "word ".repeat(6_800));
    expect(model.listTurns("compact")).toEqual([]);
  });

  it("rejects a task that exceeds the context", async () => {
    const { ask } = await setUpConversation({ server: { contextTokens: 1000 } });
    await expect(ask("task", "word ".repeat(2000))).rejects.toThrow("too large for the context");
  });
});
