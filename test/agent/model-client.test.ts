import { describe, expect, it, onTestFinished } from "vitest";
import { failWithNoQuota, failWithRateLimit, failWithServerError, startModel } from "../../fakes/model/index.ts";
import { ModelClient } from "../../src/agent/model-client.ts";
import { LESSON_LIMITS } from "../../src/coding/lessons/store.ts";
import { UserError } from "../../src/lib/user-error.ts";
import { createMemoryHost } from "./memory-host.ts";

async function setUpClient(options = {}) {
  const model = await startModel();
  onTestFinished(() => model.close());
  const models = new ModelClient({ apiKey: model.apiKey, baseUrl: model.baseUrl, model: "gpt-main", ...options });
  const request = { instructions: "", input: [], tools: [], toolChoice: "required" as const, maxOutputTokens: 1000 };
  const createReply = (role = "judge", signal = new AbortController().signal) =>
    models.createReply({ ...request, role, cacheKey: `${role}:1` }, signal);
  return { model, models, createReply, listRequestedModels: () => model.listTurns().map((turn) => turn.model) };
}

describe("createReply", () => {
  it("uses the role's model and the configured reasoning effort", async () => {
    const { model, createReply, listRequestedModels } = await setUpClient({
      roleModels: { reviewer: "gpt-big" },
      reasoningEffort: "high",
    });
    await createReply("reviewer");
    await createReply("judge");
    expect(listRequestedModels()).toEqual(["gpt-big", "gpt-main"]);
    expect(model.listTurns()[0].body.reasoning).toEqual({ effort: "high" });
  });

  it("falls back immediately on a rate limit or outage, and uses the primary model for the next request", async () => {
    const { model, createReply, listRequestedModels } = await setUpClient({ fallbackModels: ["gpt-b", "gpt-c"] });
    model.enqueueSteps("judge", failWithRateLimit(), failWithServerError());
    expect((await createReply()).usage.model).toBe("gpt-c");
    await createReply();
    expect(listRequestedModels()).toEqual(["gpt-main", "gpt-b", "gpt-c", "gpt-main"]);
  });

  it("supports a model without reasoning", async () => {
    const { createReply } = await setUpClient({ model: "gpt-4.1" });
    expect((await createReply()).finishReason).toBe("complete");
  });

  it("retries after a dropped connection", async () => {
    const { model, createReply } = await setUpClient();
    model.injectFault({ drop: "before" });
    expect((await createReply()).finishReason).toBe("complete");
  });

  it.each([
    [{ type: "response.created" }, "complete"],
    [{ type: "response.completed", response: { output: [], usage: { output_tokens: 1000 } } }, "truncated"],
    [{ type: "error", code: "server_error" }, "complete"],
    [{ type: "error", error: { type: "insufficient_quota" } }, "out of credit"],
    [{ type: "response.failed", response: { error: { code: "bio_policy" } } }, "rejected a request"],
    [{ type: "response.failed", response: { error: { code: "context_length_exceeded" } } }, "too large"],
  ])("handles a stream that ends with %j", async (event, outcome) => {
    const { model, createReply } = await setUpClient({ fallbackModels: ["gpt-b"] });
    model.injectFault({ answer: { status: 200, body: `data: ${JSON.stringify(event)}\n\n` } });
    expect(await createReply().then(({ finishReason: ending }) => ending, String)).toContain(outcome);
  });

  it("throws a retryable error if every model stays rate limited", async () => {
    const { model, createReply, listRequestedModels } = await setUpClient({ fallbackModels: ["gpt-b"] });
    model.setDefaultStep("judge", failWithRateLimit());
    const error = await createReply().catch((error) => error);
    expect(error.message).toContain("unavailable");
    expect(error).not.toBeInstanceOf(UserError);
    expect(listRequestedModels()).toHaveLength(8);
  });

  it("aborts during rate limit backoff", async () => {
    const { model, createReply } = await setUpClient();
    const controller = new AbortController();
    model.injectFault({ answer: { status: 429, headers: { "retry-after": "60" } } });
    const outcome = createReply("judge", controller.signal).catch((error) => error);
    await expect.poll(() => model.requests[0]?.status).toBe(429);
    controller.abort(new Error("stopped"));
    expect(await outcome).toBe(controller.signal.reason);
  });

  it.each([
    [{}, "out of credit"],
    [{ apiKey: "sk-wrong-secret" }, "Check `OPENAI_API_KEY`"],
    [{ model: "gtp-typo" }, "gtp-typo does not exist"],
  ])("throws UserError without retrying or leaking a secret, given %j", async (options, reason) => {
    const { model, createReply } = await setUpClient({ fallbackModels: ["gpt-b"], ...options });
    model.setDefaultStep("judge", failWithNoQuota());
    const error = await createReply().catch((error) => error);
    expect(error).toBeInstanceOf(UserError);
    expect(error.message).toContain(reason);
    expect(`${error.message} ${error.cause}`).not.toMatch(/sk-|org-/);
    expect(model.requests).toHaveLength(1);
  });
});

it("relays a request again without reasoning that the server cannot decrypt", async () => {
  const { model, models } = await setUpClient();
  const message = { type: "message", role: "assistant", content: "Hello." };
  const input = [{ type: "reasoning", encrypted_content: "foreign" }, message];
  const body = { model: "gpt-main", stream: true, input };
  await models.relayRequest(body, {}, new AbortController().signal);
  expect(model.listTurns().map((turn) => turn.body.input)).toEqual([[message]]);
});

describe("embedTexts", () => {
  it("returns vectors in input order and records usage", async () => {
    const { models } = await setUpClient();
    const { meter, usage } = createMemoryHost();
    const [crash, theme, duplicate] = await models.embedTexts(["crash on start", "dark theme", "start-up crash"], {
      meter,
    });
    const computeSimilarity = (other: number[]) => crash.reduce((sum, value, index) => sum + value * other[index], 0);
    expect(computeSimilarity(duplicate)).toBeGreaterThan(computeSimilarity(theme));
    expect(usage).toMatchObject([{ model: "text-embedding-3-small", outputTokens: 0 }]);
  });

  it("respects the API's limits for an empty text, a long text and the maximum lesson count", async () => {
    const { models } = await setUpClient();
    const texts = [
      "",
      "語".repeat(20_000),
      ...Array(LESSON_LIMITS.maxAccepted).fill("語".repeat(LESSON_LIMITS.maxLength)),
    ];
    expect(await models.embedTexts(texts, {})).toHaveLength(texts.length);
  });
});

describe("transcribeAudio", () => {
  it("accepts Telegram's file extension for Ogg audio", async () => {
    const { models } = await setUpClient();
    expect(await models.transcribeAudio(Buffer.from("OggS Fix the typo"), "file_1.oga")).toBe("Fix the typo");
  });

  it("declines a recording if transcription is disabled", async () => {
    const { models } = await setUpClient({ transcriptionModel: "none" });
    await expect(models.transcribeAudio(Buffer.from("OggS"), "a.ogg")).rejects.toThrow("Please type");
  });

  it("rejects an oversized recording without sending it", async () => {
    const { model, models } = await setUpClient();
    await expect(models.transcribeAudio(new Uint8Array(26 * 2 ** 20), "long.ogg")).rejects.toThrow("over 25 MB");
    expect(model.requests).toEqual([]);
  });
});
