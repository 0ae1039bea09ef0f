import OpenAI, { toFile } from "openai";
import { afterAll, beforeAll, expect, it } from "vitest";
import { callTool, type FakeModel, replyWithText, startModel } from "../../fakes/model/index.ts";

let model: FakeModel;
let client: OpenAI;
beforeAll(async () => {
  model = await startModel({ contextTokens: 1000 });
  client = new OpenAI({ apiKey: model.apiKey, baseURL: model.baseUrl, maxRetries: 0 });
});
afterAll(() => model.close());

const baseRequest = { model: "gpt-6-luna", store: false, input: "Hello" };
const createStrictToolRequest = (parameters) => ({
  tools: [{ type: "function", name: "f", strict: true, parameters }],
});

it.each<[any, string]>([
  [createStrictToolRequest({ type: "object", properties: {} }), "additionalProperties"],
  [
    createStrictToolRequest({ type: "object", properties: { a: { type: "string" } }, additionalProperties: false }),
    "Missing 'a'",
  ],
  [createStrictToolRequest({ anyOf: [] }), "root must be an object"],
  [{ input: [{ type: "function_call_output", call_id: "c", output: "" }] }, "No tool call found"],
  [{ input: [{ type: "function_call", call_id: "c", name: "f", arguments: "{}" }] }, "No tool output found"],
  [{ input: [{ type: "reasoning", id: "rs_1", summary: [] }] }, "not found"],
  [{ input: [{ type: "reasoning", id: "rs_1", summary: [], encrypted_content: "x" }] }, "following item"],
  [{ input: "word ".repeat(1000) }, "context window"],
  [{ max_output_tokens: 5 }, "16 or more"],
])("rejects the requests that OpenAI rejects (%#)", async (request, message) => {
  await expect(client.responses.create({ ...baseRequest, ...request })).rejects.toThrow(message);
});

it("rejects a .oga file", async () => {
  const file = await toFile(Buffer.from("words"), "voice.oga");
  await expect(client.audio.transcriptions.create({ model: "whisper-1", file })).rejects.toThrow("file format");
});

it("streams events that the SDK can assemble", async () => {
  model.enqueueSteps("codex", [replyWithText("On it."), callTool("shell", { command: "ls" })]);
  let streamed = "";
  const stream = client.responses.stream(baseRequest).on("response.output_text.delta", ({ delta }) => {
    streamed += delta;
  });
  const { output } = await stream.finalResponse();
  expect(streamed).toBe("On it.");
  expect(output.at(-1)).toMatchObject({ name: "shell", arguments: '{"command":"ls"}' });
});

it("encodes embeddings as base64, which the SDK requests by default", async () => {
  const { data } = await client.embeddings.create({ model: "text-embedding-3-small", input: "word", dimensions: 8 });
  expect([...data[0].embedding].sort()).toEqual([0, 0, 0, 0, 0, 0, 0, 1]);
});
