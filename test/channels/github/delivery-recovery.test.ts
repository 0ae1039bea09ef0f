import { Queue } from "bullmq";
import { expect, it } from "vitest";
import { deliveryRecoveryTask } from "../../../src/channels/github/delivery-recovery.ts";
import { QUEUE_PREFIX } from "../../../src/queue/job-queue.ts";
import { REPO, startClaw } from "../../support/claw.ts";
import { createCrashReport, startClawWithProposal } from "../../support/duplicates.ts";

const issues = [createCrashReport(12), createCrashReport(15)];
const listDeliveryFetches = (claw) => claw.github.requests.filter(({ path }) => /deliveries\/\d+/.test(path));

it("starts one run for a command that is recovered after downtime and then redelivered twice", async () => {
  const claw = await startClaw({ issues });
  const { hooks } = claw.github;
  await claw.restart(async () => {
    hooks.dropDeliveries();
    await claw.github.actAs("maintainer").createComment(REPO, 12, "/claw triage #12 #15");
  });
  const [missedDelivery] = hooks.deliveries;
  await expect.poll(() => claw.listBotComments(12)).toHaveLength(2);
  expect(listDeliveryFetches(claw)[0].path).toBe(`/app/hook/deliveries/${missedDelivery.id}`);

  hooks.redeliver(missedDelivery);
  hooks.redeliver(missedDelivery);
  await claw.waitUntilIdle();
  const fetchCount = listDeliveryFetches(claw).length;
  await claw.runDelayedJobs();
  expect([(await claw.services.runs.list()).length, claw.listBotComments(12).length]).toEqual([1, 2]);
  expect(listDeliveryFetches(claw)).toHaveLength(fetchCount);
});

it("handles a stop whose delivery failed before a later approval", async () => {
  const claw = await startClawWithProposal();
  claw.github.hooks.dropDeliveries("issue_comment");
  await claw.github.actAs("admin").createComment(REPO, 12, "/claw stop");
  expect(await claw.approveProposal(12)).toEqual([expect.stringContaining("Its run was stopped.")]);
  expect(claw.listGatedWrites()).toEqual([]);
});

it("accepts an approval while GitHub's delivery log is unavailable", async () => {
  const claw = await startClawWithProposal();
  claw.github.injectFault({ path: "/app/hook/deliveries", times: Infinity, answer: { status: 503 } });
  await claw.approveProposal(12);
  expect(claw.listGatedWrites()).toMatchObject([{ action: "issue.closed", number: 15 }]);
});

it("recovers every page, oldest first, and resumes after an error", async () => {
  const claw = await startClaw({ issues });
  await claw.waitUntilIdle();
  const maintainer = claw.github.actAs("maintainer");
  claw.github.hooks.dropDeliveries(undefined, 122);
  await maintainer.createComment(REPO, 12, "/claw first");
  for (let index = 0; index < 120; index++) claw.github.hooks.send("star", { action: "created" });
  await maintainer.createComment(REPO, 12, "/claw second");
  const lastDelivery = claw.github.hooks.deliveries.at(-1);
  claw.github.injectFault({ path: `/deliveries/${lastDelivery.id}`, answer: { status: 502 } });

  await claw.runDelayedJobs();
  await claw.runDelayedJobs();
  expect(claw.listBotComments(12)).toEqual([expect.stringContaining("first"), expect.stringContaining("second")]);
  expect(listDeliveryFetches(claw).map(({ status }) => status)).toEqual([200, 502, 200]);
});

it("replays no delivery that predates the store", async () => {
  const claw = await startClaw({ issues });
  claw.github.advanceClock(-60_000);
  claw.github.hooks.dropDeliveries();
  await claw.github.actAs("maintainer").createComment(REPO, 12, "/claw triage #12 #15");
  claw.github.advanceClock(60_000);
  await claw.restart();
  await claw.runDelayedJobs();
  expect([claw.listBotComments(12), listDeliveryFetches(claw)]).toEqual([[], []]);
});

it("keeps recovering deliveries after the local clock is set back by a day", async () => {
  const claw = await startClaw({ issues });
  const { name, queue } = deliveryRecoveryTask;
  const openQueue = () => new Queue(queue, { connection: claw.services.store.connect(), prefix: QUEUE_PREFIX });
  await claw.waitUntilIdle();
  const futureTime = Date.now() + 86_400_000;
  await claw.services.redis.set("catch-up:since", futureTime);
  await openQueue().removeJobScheduler(name);
  await openQueue().upsertJobScheduler(name, { every: 60_000, startDate: futureTime });

  await claw.restart(async () => {
    claw.github.hooks.dropDeliveries();
    await claw.github.actAs("maintainer").createComment(REPO, 12, "/claw first");
  });
  await expect.poll(() => claw.listBotComments(12)).toHaveLength(1);
  expect((await openQueue().getJobScheduler(name)).next).toBeLessThan(Date.now() + 3_600_000);
});
