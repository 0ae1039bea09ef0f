import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { pino } from "pino";
import { describe, expect, it, onTestFinished } from "vitest";
import { openRelay } from "../../../src/coding/codex/relay.ts";
import {
  createRelayApp,
  createSubscriber,
  getRelayChannel,
  RELAY_PATH,
} from "../../../src/coding/codex/relay-endpoint.ts";
import { applyRequestOverrides, parseRelayRequest } from "../../../src/coding/codex/request-filter.ts";
import { startStore } from "../../support/store.ts";

const MODEL_CHOICE = { model: "gpt-a", effort: "medium" } as const;
const parseRequest = (fields) =>
  parseRelayRequest(JSON.stringify({ model: "gpt-a", input: [], ...fields }), MODEL_CHOICE);
const createInputWithPart = (part) => ({ input: [{ type: "message", role: "user", content: [part] }] });

describe("a request from the sandbox", () => {
  it("is forwarded with Claw's overrides and without unlisted fields", () => {
    const stored = { store: true, previous_response_id: "r", conversation: "c", prompt: { id: "p" }, background: true };
    const expensive = { service_tier: "priority", max_output_tokens: 1e6, reasoning: { effort: "xhigh", mode: "pro" } };
    const tools = [{ type: "namespace", name: "n", tools: [{ type: "custom", name: "exec" }] }];
    expect(applyRequestOverrides(parseRequest({ ...stored, ...expensive, tools }) as any, MODEL_CHOICE, 500)).toEqual({
      model: "gpt-a",
      input: [],
      tools,
      store: false,
      stream: true,
      include: ["reasoning.encrypted_content"],
      reasoning: { effort: "medium" },
      max_output_tokens: 500,
    });
  });

  it.each([
    [{ model: "gpt-b" }, "only the model gpt-a"],
    ...["web_search", "mcp", "code_interpreter", "shell", "file_search", "tool_search", "new"].map((type) => [
      { tools: [{ type }] },
      "tools[0]",
    ]),
    [{ tools: [{ type: "namespace", tools: [{ type: "mcp" }] }] }, "tools[0].tools[0]"],
    [{ input: [{ type: "additional_tools", tools: [{ type: "web_search" }] }] }, "input[0].tools[0]"],
    [{ input: [{ type: "item_reference", id: "msg_1" }] }, "input[0]"],
    [{ tool_choice: { type: "web_search" } }, "tool_choice"],
    [createInputWithPart({ type: "input_image", image_url: "https://example.com/a.png" }), "input[0].content"],
    [createInputWithPart({ type: "input_file", file_id: "file_1" }), "input[0].content"],
  ])("is rejected with %j", (fields, reason) => expect(parseRequest(fields)).toContain(reason));
});

describe("the relay", () => {
  it("serves one route through another process, serializes calls, and revokes its token on close", async () => {
    const { redis, open } = await startStore();
    const server = createServer(
      getRequestListener(createRelayApp((await open()).redis).fetch, { overrideGlobalObjects: false }),
    );
    await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => server.close().closeAllConnections());
    const publicUrl = `http://127.0.0.1:${(server.address() as any).port}`;
    const services: any = { redis, log: pino({ level: "silent" }), sandboxes: { kind: "e2b" }, publicUrl };
    const events = [];
    const relay = await openRelay(services, async ({ body, headers }) => {
      events.push(headers);
      await redis.ping();
      events.push("answered");
      return { status: 200, body: `${body} back` };
    });
    expect(relay.url).toBe(publicUrl + RELAY_PATH);
    const postRequest = (body: string, path = "/responses", token = relay.token) =>
      fetch(relay.url + path, {
        method: "POST",
        headers: { authorization: `Bearer ${token}`, "session-id": "s", "openai-project": "another" },
        body,
      });

    const texts = await Promise.all(["a", "é"].map(async (body) => (await postRequest(body)).text()));
    expect(texts).toEqual(["a back", "é back"]);
    expect(events).toEqual([{ "session-id": "s" }, "answered", { "session-id": "s" }, "answered"]);
    expect((await postRequest("a", "/responses", "invalid-token")).status).toBe(401);
    for (const path of ["/files", "/responses/compact"]) expect((await postRequest("a", path)).status).toBe(404);
    expect((await postRequest("a".repeat(8 * 1024 * 1024))).status).toBe(413);

    await relay.close();
    await expect.poll(async () => (await postRequest("a")).status).toBe(401);
    expect(events).toHaveLength(4);
  });
});

it("streams a comment line for each heartbeat until the reply arrives", async () => {
  const { redis } = await startStore();
  const worker = createSubscriber(redis);
  onTestFinished(() => worker.disconnect());
  await worker.subscribe(getRelayChannel("token"));
  const received = once(worker, "message");
  const request = { method: "POST", headers: { authorization: "Bearer token" }, body: "a" };
  const pendingResponse = createRelayApp(redis).request(`${RELAY_PATH}/responses`, request);
  const { replyTo } = JSON.parse((await received)[1]);

  await redis.publish(replyTo, "");
  const response = await pendingResponse;
  expect(response.headers.get("content-type")).toBe("text/event-stream");
  await redis.publish(replyTo, "");
  await redis.publish(replyTo, JSON.stringify({ status: 200, body: "done" }));
  expect(await response.text()).toBe(":\n\n:\n\ndone");
});
