import { expect, it, onTestFinished } from "vitest";
import { startRelayServer } from "../../../fakes/relay.ts";
import { REPO, startClaw } from "../../support/claw.ts";

it("accepts signed deliveries from a relay, drops others, and recovers those that the relay lost", async () => {
  const relay = await startRelayServer();
  onTestFinished(relay.close);
  const claw = await startClaw({ issues: [{ number: 1, title: "One" }], env: { WEBHOOK_PROXY_URL: relay.url } });
  claw.github.hooks.url = relay.url;
  const maintainer = claw.github.actAs("maintainer");
  const listDeliveryFetches = () => claw.github.requests.filter(({ path }) => /deliveries\/\d/.test(path));
  await expect.poll(() => relay.listeners.size).toBe(1);

  await maintainer.createComment(REPO, 1, "/claw help\n\n<é> 🦀");
  await expect.poll(() => claw.listBotComments(1)).toHaveLength(1);

  const [{ headers, payload }] = claw.github.hooks.deliveries;
  const modifiedPayload = { ...payload, comment: { ...payload.comment, id: 999, body: "/claw status" } };
  await fetch(relay.url, { method: "POST", headers, body: JSON.stringify(modifiedPayload) });
  await fetch(relay.url, { method: "POST", body: "{}" });
  await expect.poll(() => claw.logs.filter(({ msg }) => msg === "Dropped a relayed delivery")).toHaveLength(2);

  const [firstConnection] = relay.listeners;
  firstConnection.destroy();
  await expect.poll(() => relay.listeners.size === 1 && !relay.listeners.has(firstConnection)).toBe(true);
  await maintainer.createComment(REPO, 1, "/claw pending");
  await expect.poll(() => claw.listBotComments(1)).toHaveLength(2);
  await claw.waitUntilIdle();
  expect(listDeliveryFetches()).toEqual([]);

  await claw.restart(async () => {
    await maintainer.createComment(REPO, 1, "/claw lessons");
    await claw.github.hooks.waitUntilIdle();
  });
  await expect.poll(() => claw.listBotComments(1)).toHaveLength(3);
  expect(JSON.stringify(claw.logs)).not.toContain(relay.url);
});
