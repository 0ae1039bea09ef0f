import { Hono } from "hono";
import { expect, onTestFinished, test } from "vitest";
import { startServer } from "../../fakes/http.ts";

async function startCounterServer() {
  const state = { count: 0 };
  const routes = new Hono().post("/add", async (c) => {
    state.count += (await c.req.json()).by;
    return c.json(state);
  });
  const server = await startServer(routes, { isFromApp: (c) => !c.req.header("x-user") });
  onTestFinished(server.close);
  const postIncrement = (headers = {}) => fetch(`${server.url}/add`, { method: "POST", body: '{"by":1}', headers });
  return { state, server, postIncrement };
}

test("records the App's requests but not users' requests", async () => {
  const { server, postIncrement } = await startCounterServer();
  await postIncrement();
  await postIncrement({ "x-user": "yes" });
  expect(await (await fetch(`${server.url}/_requests`)).json()).toEqual([
    { method: "POST", path: "/add", status: 200, bytes: 8, body: { by: 1 }, at: expect.any(Number) },
  ]);
});

test("injects faults before or after the handler, for the given number of requests", async () => {
  const { state, server, postIncrement } = await startCounterServer();
  server.injectFault({ path: "/add", answer: { status: 429 }, times: 2 });
  server.injectFault({ body: /by/, failAfter: true });
  server.injectFault({ drop: "after" });
  expect([(await postIncrement()).status, (await postIncrement()).status, state.count]).toEqual([429, 429, 0]);
  expect([(await postIncrement()).status, state.count]).toEqual([500, 1]);
  await expect(postIncrement()).rejects.toThrow();
  expect(await (await postIncrement()).json()).toEqual({ count: 3 });
});

test("holds a request until it is released", async () => {
  const { state, server, postIncrement } = await startCounterServer();
  const fault = server.injectFault({ hold: "before" });
  const response = postIncrement();
  await fault.reached;
  expect(state.count).toBe(0);
  fault.release();
  expect(await (await response).json()).toEqual({ count: 1 });
});
