import { setTimeout as sleep } from "node:timers/promises";
import { launchClaw } from "../fakes/claw.ts";

const CLOSE_COUNT = 200;
const DEFAULT_RATE_LIMIT_VARIABLES = { CLAW_WRITES_PER_MINUTE: undefined, CLAW_WRITES_PER_HOUR: undefined };

/**
 * Measures 200 approved closes, with GitHub's content limits enforced, Claw's default write limits, and a restart halfway.
 * It runs in real time, about six minutes. Clownfish, by its source, sends 5 to 7 requests for each close.
 */
export default async function benchmarkCloseCost() {
  const numbers = Array.from({ length: CLOSE_COUNT }, (_, index) => index + 2);
  const issues = [1, ...numbers].map((number) => ({ number, title: "Crash on save", body: "As in #1." }));
  const claw = await launchClaw({ issues, limits: true, env: DEFAULT_RATE_LIMIT_VARIABLES });
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(() => claw.close());
  await claw.postComment(1, `/claw triage ${numbers.map((number) => `#${number}`).join(" ")}`);
  const [initialRequestCount, start] = [claw.github.requests.length, Date.now()];
  const waitForCloses = async (count: number) => {
    while (claw.listGatedWrites().length < count) {
      if (Date.now() - start > 15 * 60_000)
        throw new Error(`Timed out with ${claw.listGatedWrites().length} of ${count} items closed.`);
      await sleep(250);
    }
  };
  await claw.approveProposal(1);
  await waitForCloses(CLOSE_COUNT / 2);
  await claw.restart();
  await waitForCloses(CLOSE_COUNT);
  const seconds = Math.round((Date.now() - start) / 1000);
  await claw.waitUntilIdle();

  const requests = claw.github.requests.slice(initialRequestCount);
  const itemWrites = requests.filter(
    ({ method, path }) => method !== "GET" && Number(/issues\/(\d+)/.exec(path)?.[1]) > 1,
  );
  const progressEdits = requests.filter(({ method, body }) => method === "PATCH" && /done so far/.test(body?.body));
  const rateLimitedRequests = requests.filter(({ status }) => status === 403 || status === 429);
  return [
    {
      name: "close-requests",
      ours: Number((requests.length / CLOSE_COUNT).toFixed(2)),
      baseline: 5,
      unit: "requests per close",
    },
    { name: "close-writes", ours: itemWrites.length / CLOSE_COUNT, baseline: 2, unit: "writes per close" },
    // The baseline is the minimum that the limit of 80 writes a minute allows.
    { name: "close-200-time", ours: seconds, baseline: (2 * CLOSE_COUNT * 60) / 80 - 60, unit: "s" },
    { name: "close-200-rate-limited", ours: rateLimitedRequests.length, baseline: 0, unit: "requests" },
    { name: "close-200-progress-updates", ours: progressEdits.length, baseline: 0, unit: "edits" },
  ];
}
