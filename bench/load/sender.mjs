// Sends signed deliveries from a worker thread, so that the CPU time of the fakes does not affect its measurements.
import { createHmac, randomUUID } from "node:crypto";
import { once } from "node:events";
import { Agent, request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";

const { url, secret, bodies, perSecond, connections } = workerData;
const agent = new Agent({ keepAlive: true });

const deliveries = bodies.map((text) => ({
  body: Buffer.from(text),
  headers: {
    "content-type": "application/json",
    "x-github-event": "issue_comment",
    "x-github-delivery": randomUUID(),
    "x-hub-signature-256": `sha256=${createHmac("sha256", secret).update(text).digest("hex")}`,
  },
}));

const latenciesMs = [];

async function sendDelivery({ body, headers }, dueAt = performance.now()) {
  const [response] = await once(request(url, { method: "POST", agent, headers }).end(body), "response");
  await once(response.resume(), "end");
  if (response.statusCode !== 200) throw new Error(`A delivery got status ${response.statusCode}`);
  latenciesMs.push(performance.now() - dueAt);
}

const start = performance.now();
const pendingSends = [];
if (perSecond) {
  // Latency is measured from the scheduled send time, which avoids coordinated omission.
  for (const [index, delivery] of deliveries.entries()) {
    const dueAt = start + (1000 * index) / perSecond;
    while (performance.now() < dueAt) await sleep(dueAt - performance.now());
    pendingSends.push(sendDelivery(delivery, dueAt));
  }
} else {
  const remainingDeliveries = deliveries.values();
  const sendRemaining = async () => {
    for (const delivery of remainingDeliveries) await sendDelivery(delivery);
  };
  pendingSends.push(...Array.from({ length: connections }, sendRemaining));
}
await Promise.all(pendingSends);
parentPort.postMessage({ rate: (1000 * latenciesMs.length) / (performance.now() - start), latenciesMs });
agent.destroy();
